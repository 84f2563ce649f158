#include "targets/windows/files.hpp"

#include <algorithm>
#include <cstdio>

#include "targets/pause.hpp"
#include "targets/text.hpp"

namespace targets::windows {
namespace {

using files::Error;
using files::Result;

constexpr u64 kReadAhead = 16 << 10;
constexpr u64 kLongestLine = 64 << 20;

u64 stream_size(const Call& call) { return call.word_size() == 4 ? 32 : 48; }

void install(Call& call, int descriptor, OpenFile file) {
    call.process.open_files[descriptor] = std::move(file);
    call.store(stream_of(call, descriptor) + (call.word_size() == 4 ? 16 : 28), 4, descriptor);  // FILE::_file
}

void drop_read_ahead(OpenFile& file) {
    file.offset -= std::min<u64>(file.offset, file.ahead.size() - file.taken);
    file.ahead.clear();
    file.taken = 0;
}

}  // namespace

std::string to_windows_path(std::string_view path) {
    std::string out = "C:" + std::string(path);
    std::replace(out.begin(), out.end(), '/', '\\');
    return out;
}

std::string to_guest_path(Call& call, std::string path) {
    std::replace(path.begin(), path.end(), '\\', '/');
    if (path.starts_with("//?/")) path.erase(0, 4);
    if (path.size() >= 2 && path[1] == ':') path.erase(0, 2);
    if (path.empty()) return path;
    if (!path.starts_with('/')) path = files::join(call.process.folder, path);
    return match_case(call.process.view, call.host(), files::without_dots(path));
}

std::string match_case(const files::View& view, files::Host host, const std::string& path) {
    constexpr size_t kLongestPath = 4096;
    if (path.size() <= 1 || path.size() > kLongestPath || view.find(host, path)) return path;
    const std::string parent = match_case(view, host, std::string(files::parent_of(path)));
    const auto folder = view.find(host, parent);
    const auto entries = folder ? view.list(host, *folder) : folder.error();
    const std::string wanted = lower_case(files::name_of(path));
    for (const files::DirectoryEntry& entry : *entries) {
        if (lower_case(entry.name) == wanted) return files::join(parent, entry.name);
    }
    return files::join(parent, files::name_of(path));
}

// Lines that the guest prints end as the host's do, but those that it reads may end in CR LF.
void open_standard_files(Call& call) {
    const auto& input = call.runtime.streams[0];
    install(call, 0, {.stream = 0, .reads = true, .is_text = true, .offset = input ? input->first_offset() : 0});
    install(call, 1, {.stream = 1, .writes = true});
    install(call, 2, {.stream = 2, .writes = true});
}

Result<int> open_file(Call& call, const std::string& windows_path, const files::OpenMode& mode, OpenFile like) {
    Process& process = call.process;
    int descriptor = 0;
    while (process.open_files.contains(descriptor)) ++descriptor;
    if (descriptor == Process::kMaxFiles) return Error::too_many_files_open;
    if (call.failed() || windows_path.empty()) return Error::no_such_file_or_directory;
    const std::string device = lower_case(windows_path);
    if (device == "conin$" || device == "conout$" || device == "con") {
        like.stream = mode.write && device != "conin$" ? 1 : 0;
    } else {
        const std::string path = to_guest_path(call, windows_path);
        auto handle = process.view.open(call.host(), path, mode);
        if (handle.error() == files::kStillCopying) call.interrupt(pause_event());
        if (handle.error() == Error::no_such_file_or_directory) process.view.note_missing(path);
        if (!handle) return handle.error();
        like.handle = std::move(*handle);
        if (like.handle.entry.type != files::FileType::Regular) {
            process.view.close(like.handle);
            return Error::permission_denied;
        }
    }
    like.reads = mode.read;
    like.writes = mode.write;
    install(call, descriptor, std::move(like));
    return descriptor;
}

Error close_file(Call& call, int descriptor) {
    const OpenFile* file = find_file(call, descriptor);
    if (file == nullptr) return Error::bad_file_descriptor;
    if (!file->stream) call.process.view.close(file->handle);
    call.process.open_files.erase(descriptor);
    return files::kOk;
}

OpenFile* find_file(Call& call, u64 descriptor) {
    const auto found = call.process.open_files.find(static_cast<int>(descriptor));
    return found == call.process.open_files.end() ? nullptr : &found->second;
}

Address stream_of(const Call& call, int descriptor) {
    return address_of(Variable::Files) + descriptor * stream_size(call);
}

int descriptor_of(const Call& call, Address stream) {
    const u64 index = (stream - address_of(Variable::Files)) / stream_size(call);
    return index < Process::kMaxFiles ? static_cast<int>(index) : -1;
}

Error write_file(Call& call, OpenFile* file, std::string_view bytes) {
    if (file == nullptr || !file->writes || call.failed()) return Error::bad_file_descriptor;
    if (file->stream) return call.print(*file->stream, bytes) ? files::kOk : Error::io_error;
    Bytes out(bytes.begin(), file->is_text ? bytes.begin() : bytes.end());
    for (const char c : bytes.substr(out.size())) {
        if (c == '\n') out.push_back('\r');
        out.push_back(c);
    }
    drop_read_ahead(*file);
    if (file->appends) file->offset = size_of_file(call, *file);
    const auto count = call.process.view.write(call.host(), file->handle, file->offset, out);
    file->offset += *count;
    return count && *count < out.size() ? Error::no_space_on_device : count.error();
}

Error write_file(Call& call, OpenFile* file, Address start, u64 size) {
    constexpr u64 kPieceSize = 1 << 20;
    if (!call.probe(start, size, cpu::kRead) || file == nullptr || !file->writes) return Error::bad_file_descriptor;
    if (file->stream) return call.print(*file->stream, start, size) ? files::kOk : Error::io_error;
    const u64 first = call.take_printed();
    for (u64 done = first; done < size; done += kPieceSize) {
        if (done - first >= kBytesBetweenPauses) {
            call.keep_printed(done);
            call.interrupt(pause_event());
        }
        const Error error = write_file(call, file, call.read(start + done, std::min(size - done, kPieceSize)));
        if (error != files::kOk) return error;
    }
    return files::kOk;
}

Result<u64> seek_file(Call& call, OpenFile* file, i64 offset, int whence) {
    if (file == nullptr) return Error::bad_file_descriptor;
    if (file->stream || whence < SEEK_SET || whence > SEEK_END) return Error::invalid_argument;
    drop_read_ahead(*file);
    const u64 target = (whence == SEEK_SET   ? 0
                        : whence == SEEK_CUR ? file->offset
                                             : size_of_file(call, *file)) +
                       offset;
    if (static_cast<i64>(target) < 0) return Error::invalid_argument;
    return file->offset = target;
}

u64 size_of_file(Call& call, const OpenFile& file) {
    return file.stream ? 0 : call.process.view.status(call.host(), file.handle)->size;
}

void Input::read_ahead() {
    if (fetched_ >= kBytesBetweenPauses) return call_.interrupt(pause_event());
    if (file_->ahead.size() - file_->taken > Call::kLargestBlock) {
        return call_.abort("a function that emustub serves cannot read more than 1G at once");
    }
    const linux::Stream* stream = file_->stream ? call_.runtime.streams[0].get() : nullptr;
    const auto bytes = stream != nullptr ? stream->read(call_.machine.journal(), file_->offset, kReadAhead)
                       : file_->stream || file_->is_whole
                           ? Bytes{}
                           : call_.process.view.read(call_.host(), file_->handle, file_->offset, kReadAhead);
    if (stream != nullptr && bytes.error() == Error::resource_unavailable_try_again) {
        call_.interrupt({.kind = Event::Kind::Blocked, .wait = {.readable = {stream->descriptor()}}});
    }
    file_->ahead.erase(0, std::exchange(file_->taken, 0));
    file_->ahead.append(reinterpret_cast<const char*>(bytes->data()), bytes->size());
    file_->offset += bytes->size();
    fetched_ += bytes->size();
    met_end_ = bytes->empty();
}

int Input::byte_at(size_t index) {
    while (file_ != nullptr && file_->taken + index >= file_->ahead.size() && !met_end_ && !call_.failed())
        read_ahead();
    if (file_ == nullptr || call_.failed() || file_->taken + index >= file_->ahead.size()) return EOF;
    return static_cast<u8>(file_->ahead[file_->taken + index]);
}

int Input::peek() {
    if (byte_at(position_) == '\r' && file_->is_text && byte_at(position_ + 1) == '\n') ++position_;
    return byte_at(position_);
}

int Input::get() {
    const int c = call_.step() ? peek() : EOF;
    if (c != EOF) ++position_;
    return c;
}

std::string Input::read(u64 limit, bool is_eager, int delimiter) {
    if (file_ == nullptr || limit == 0) return {};
    // A block is fetched before any of it is copied, or each wait on the way would have it copied again.
    if (delimiter == EOF && !(is_eager && file_->stream))
        byte_at(position_ + std::min(limit, Call::kLargestBlock + kReadAhead) - 1);
    std::string bytes;
    while (bytes.size() < limit && !call_.failed()) {
        if (is_eager && !bytes.empty() && file_->stream && file_->taken + position_ == file_->ahead.size()) break;
        if (peek() == EOF) break;
        // Up to the delimiter, or to where `peek` has to look at a CR again.
        std::string_view run = std::string_view(file_->ahead).substr(file_->taken + position_, limit - bytes.size());
        if (delimiter != EOF) run = run.substr(0, std::min(run.find(static_cast<char>(delimiter)), run.size()) + 1);
        if (file_->is_text) run = run.substr(0, run.find('\r', 1));
        bytes += run;
        position_ += run.size();
        if (static_cast<u8>(run.back()) == delimiter) break;
        if (delimiter != EOF && bytes.size() > kLongestLine) call_.abort("a line of input is longer than 64M");
    }
    return bytes;
}

void Input::commit() {
    if (file_ == nullptr || call_.failed()) return;
    file_->taken += std::exchange(position_, 0);
    file_->at_end = met_end_ && file_->taken == file_->ahead.size();
    // Or each checkpoint would copy a large block that has been read.
    if (file_->taken > kBytesBetweenPauses) file_->ahead = file_->ahead.substr(std::exchange(file_->taken, 0));
}

}  // namespace targets::windows
