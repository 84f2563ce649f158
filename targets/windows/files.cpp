#include "targets/windows/files.hpp"

#include "targets/config/text.hpp"
#include "targets/files/redirection.hpp"
#include "targets/files/standard_streams.hpp"
#include "targets/pause.hpp"
#include "targets/windows/loans.hpp"

namespace targets::windows {
namespace {

using files::Error;
using files::kOk;
using files::Result;

// As in msvcrt.dll, a critical section follows each FILE after the first ones. mingw's programs enter it.
u64 later_stream_size(unsigned word_size) { return stream_size(word_size) + u64{4} * word_size + 8; }

void install(ImportContext& call, int descriptor, OpenFile file) {
    if (file.identity == 0) file.identity = ++call.process.files_opened;
    file.shown_indicators.reset();
    call.has_used_files = true;
    call.process.open_files[descriptor] = std::move(file);
    call.store(stream_of(call, descriptor) + (call.word_size() == 4 ? 16 : 28), 4, descriptor);  // FILE::_file
}

OpenFile inherit(const std::shared_ptr<files::HostStream>& stream, int descriptor) {
    return {.stream = stream,
            .reads = descriptor == 0,
            .writes = descriptor != 0,
            .offset = stream ? stream->first_offset() : 0};
}

// A closed one keeps its number, or the next file that is opened would get the guest's output.
OpenFile open_target(ImportContext& call, const Redirection& redirection) {
    if (redirection.kind == Redirection::Kind::Close) return inherit(files::closed_stream(), redirection.descriptor);
    if (redirection.kind == Redirection::Kind::Duplicate) {
        const OpenFile* source = find_file(call, redirection.source);
        if (source == nullptr || (source->stream && source->stream->is_closed()))
            files::refuse(redirection, Error::bad_file_descriptor);
        return *source;
    }
    const files::OpenMode mode = files::mode_of(redirection);
    OpenFile file{.reads = mode.read, .writes = mode.write, .appends = redirection.kind == Redirection::Kind::Append};
    if (redirection.path == "/dev/null") return file;
    file.handle = files::open_redirection(call.process.view, call.process.folder, redirection);
    if (file.handle.entry.type != files::FileType::Regular) files::refuse(redirection, Error::is_a_directory);
    return file;
}

u32 rights_of(const OpenFile& file) {
    return (file.reads ? kMayRead : 0) | (file.writes ? kMayWrite : 0) | (file.deletes ? kMayDelete : 0);
}

// An opening that asks for no right is in nobody's way.
Error check_sharing(const ImportContext& call, const std::string& path, u32 rights, u32 shares) {
    for (const auto& [descriptor, other] : call.process.open_files) {
        if (other.handle.entry.path != path || rights == 0 || rights_of(other) == 0) continue;
        if ((rights & ~other.shares) || (rights_of(other) & ~shares)) return kSharingViolation;
    }
    return kOk;
}

Error check_deleting(const ImportContext& call, const std::string& path) {
    return check_sharing(call, path, kMayDelete, kMayRead | kMayWrite | kMayDelete);
}

// The files that are open go with the name, which is to be `to`, or none.
void follow_name(ImportContext& call, const std::string& from, const std::string& to) {
    for (auto& [descriptor, file] : call.process.open_files) {
        if (file.handle.entry.path == from) file.handle.entry.path = to;
    }
}

Result<files::Handle> open_in_view(ImportContext& call, const std::string& path, files::OpenMode mode,
                                   const OpenFile& like) {
    files::View& view = call.process.view;
    mode.read = like.reads;
    mode.write = like.writes || mode.truncate;
    if (const auto entry = view.find(call.host(), path); entry && !(mode.create && mode.exclusive)) {
        if (entry->type != files::FileType::Regular) return Error::permission_denied;
        if ((mode.write || like.is_temporary) && is_read_only(call, path)) return Error::permission_denied;
        const u32 rights = rights_of(like) | (mode.write ? kMayWrite : 0);
        if (const Error error = check_sharing(call, entry->path, rights, like.shares); error != kOk) return error;
    }
    auto handle = view.open(call.host(), path, mode);
    if (handle.error() == files::kStillCopying) call.interrupt(pause_event());
    if (handle.error() == Error::no_such_file_or_directory) view.note_missing(path);
    return handle;
}

}  // namespace

// Lines that the guest prints end as the host's do, but those that it reads may end in CR LF.
void open_standard_files(ImportContext& call, const std::vector<Redirection>& redirections) {
    for (int descriptor = 0; descriptor < kStandardFiles; ++descriptor)
        install(call, descriptor, inherit(call.runtime.streams[descriptor], descriptor));
    for (const Redirection& redirection : redirections) {
        const int descriptor = redirection.descriptor;
        if (descriptor < 0 || descriptor >= Process::kMaxFiles) files::refuse(redirection, Error::bad_file_descriptor);
        if (redirection.kind == Redirection::Kind::Duplicate && redirection.source == descriptor) continue;
        OpenFile file = open_target(call, redirection);
        close_file(call, descriptor);
        install(call, descriptor, std::move(file));
    }
    find_file(call, 0)->is_text = true;
}

Result<int> open_file(ImportContext& call, const std::string& windows_path, files::OpenMode mode, OpenFile like,
                      int lowest) {
    int descriptor = lowest;
    while (call.process.open_files.contains(descriptor)) ++descriptor;
    if (descriptor >= Process::kMaxFiles) return Error::too_many_files_open;
    if (call.failed() || windows_path.empty()) return Error::no_such_file_or_directory;
    const std::string device = lower_case(windows_path.substr(windows_path.find_last_of("/\\") + 1));
    if (device == "conin$" || device == "conout$" || device == "con") {
        like.stream = call.runtime.streams[like.writes && device != "conin$" ? 1 : 0];
        like.offset = like.stream ? like.stream->first_offset() : 0;
    } else if (device != "nul" && device != "nul:") {
        auto handle = open_in_view(call, to_guest_path(call, windows_path), mode, like);
        if (!handle) return handle.error();
        like.handle = std::move(*handle);
    }
    install(call, descriptor, std::move(like));
    return descriptor;
}

Error close_file(ImportContext& call, int descriptor) {
    if (find_file(call, descriptor) == nullptr) return Error::bad_file_descriptor;
    auto closed = call.process.open_files.extract(descriptor);
    OpenFile& file = closed.mapped();
    give_back_unread(call, file);
    if (!file.is_in_view()) return kOk;
    bool is_duplicated = false;
    bool is_last = true;
    for (auto& [number, other] : call.process.open_files) {
        if (other.handle.entry.path != file.handle.entry.path) continue;
        is_duplicated |= other.identity == file.identity;
        is_last = false;
        other.is_temporary |= file.is_temporary;
    }
    if (!is_duplicated) call.process.view.close(file.handle);
    if (is_last && file.is_temporary) call.process.view.remove(call.host(), file.handle.entry.path, false);
    return kOk;
}

// The standard streams stay, for `peek_stdout_buffer`.
void close_all_files(ImportContext& call) {
    close_named_files(call);
    for (auto& [descriptor, file] : call.process.open_files) give_back_unread(call, file);
}

void close_named_files(ImportContext& call) {
    for (int descriptor = 0; descriptor < Process::kMaxFiles; ++descriptor) {
        if (const OpenFile* file = find_file(call, descriptor); file && file->is_in_view())
            close_file(call, descriptor);
    }
}

OpenFile* find_file(ImportContext& call, u64 descriptor) {
    const auto found = call.process.open_files.find(static_cast<int>(descriptor));
    if (found == call.process.open_files.end()) return nullptr;
    take_back_buffer(call, found->first, found->second);
    return &found->second;
}

bool is_read_only(ImportContext& call, const std::string& path) {
    const auto entry = call.process.view.find(call.host(), path);
    if (!entry || entry->type != files::FileType::Regular) return false;
    return (call.process.view.status(call.host(), *entry)->permissions & 0222) == 0;
}

Error remove_file(ImportContext& call, const std::string& path) {
    constexpr std::string_view kNoName = "(deleted)";
    if (const Error error = check_deleting(call, path); error != kOk) return error;
    if (is_read_only(call, path)) return Error::permission_denied;
    const Error error = call.process.view.remove(call.host(), path, false);
    if (error == kOk) follow_name(call, path, std::string(kNoName));
    return error;
}

// It replaces nothing, but can change the letter case of a name.
Error rename_file(ImportContext& call, const std::string& windows_from, const std::string& windows_to) {
    const std::string from = to_guest_path(call, windows_from);
    std::string to = to_guest_path(call, windows_to);
    if (to == from) {
        to = join(parent_of(to), windows_to.substr(windows_to.find_last_of("/\\:") + 1));
    } else if (call.process.view.find(call.host(), to)) {
        return Error::file_exists;
    }
    if (const Error error = check_deleting(call, from); error != kOk) return error;
    const Error error = call.process.view.rename(call.host(), from, to);
    if (error != kOk) return error;
    follow_name(call, from, to);
    call.process.names.note_renaming(call.process.view, call.host(), to);
    return kOk;
}

Address stream_of(unsigned word_size, int descriptor) {
    const int first = std::min(descriptor, kFirstStreams);
    return address_of(CrtVariable::Files) + first * stream_size(word_size) +
           (descriptor - first) * later_stream_size(word_size);
}

int descriptor_of(const ImportContext& call, Address stream) {
    const Address later = stream_of(call, kFirstStreams);
    const u64 index = stream < later ? (stream - stream_of(call, 0)) / stream_size(call.word_size())
                                     : kFirstStreams + (stream - later) / later_stream_size(call.word_size());
    return index < Process::kMaxFiles ? static_cast<int>(index) : -1;
}

}  // namespace targets::windows
