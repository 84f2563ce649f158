// Files and the console.
#include <cstdio>

#include "targets/hooks/wide_text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

using files::Error;

constexpr u64 kInvalid = ~u64{0};
constexpr u32 kReadOnlyAttribute = 1;

u32 code_of(Error error) {
    constexpr std::pair<Error, u32> kCodes[] = {{Error::no_such_file_or_directory, 2},
                                                {Error::not_a_directory, kErrorPathNotFound},
                                                {Error::too_many_files_open, 4},
                                                {Error::bad_file_descriptor, kErrorInvalidHandle},
                                                {kSharingViolation, 32},
                                                {Error::file_exists, 80},
                                                {Error::invalid_argument, kErrorInvalidParameter},
                                                {Error::value_too_large, kErrorInvalidParameter},
                                                {Error::no_space_on_device, 112},
                                                {Error::result_out_of_range, 131},
                                                {Error::directory_not_empty, 145},
                                                {Error::file_too_large, 223}};
    for (const auto& [known, code] : kCodes) {
        if (known == error) return code;
    }
    return kErrorAccessDenied;
}

// Windows tells a missing file from a missing folder.
u32 code_of(ImportContext& call, Error error, const std::string& windows_path) {
    if (error != Error::no_such_file_or_directory) return code_of(error);
    const std::string path = to_guest_path(call, windows_path);
    return !path.empty() && call.process.view.find(call.host(), parent_of(path)) ? code_of(error) : kErrorPathNotFound;
}

u64 truth_of(ImportContext& call, Error error) { return error == files::kOk ? 1 : call.fail(code_of(error)); }
OpenFile* take_file(ImportContext& call) { return find_file(call, descriptor_of_handle(call.word())); }

// All ones is also how a failure looks, so the guest will ask GetLastError.
u64 give_halves(ImportContext& call, u64 value, Address high) {
    call.store_if_asked(high, 4, value >> 32);
    return static_cast<u32>(value) == UINT32_MAX ? call.fail(0, UINT32_MAX) : static_cast<u32>(value);
}

OpenFile describe_opening(u32 rights, u32 shares, u32 flags) {
    // Each has the generic right, GENERIC_ALL, MAXIMUM_ALLOWED and the specific rights.
    constexpr u32 kReads = 0x9200'0001, kWrites = 0x5200'0002, kAppends = 4, kDeletes = 0x1001'0000;
    constexpr u32 kDeleteOnClose = 0x0400'0000, kOverlapped = 0x4000'0000;
    return {.reads = (rights & kReads) != 0,
            .writes = (rights & (kWrites | kAppends)) != 0,
            .deletes = (rights & kDeletes) || (flags & kDeleteOnClose),
            .shares = shares,
            .appends = (rights & (kWrites | kAppends)) == kAppends,
            .is_temporary = (flags & kDeleteOnClose) != 0,
            .is_overlapped = (flags & kOverlapped) != 0};
}

template <bool kIsWide>
u64 create_file(ImportContext& call) {
    constexpr u32 kWriteThrough = 0x8000'0000;
    enum Disposition : u8 { kCreateNew = 1, kCreateAlways, kOpenExisting, kOpenAlways, kTruncateExisting };
    const std::string path = call.text(kIsWide);
    const auto [rights, shares, security] = call.words<3>();
    const i32 how = call.integer();
    const u32 flags = call.integer();
    const OpenFile like = describe_opening(rights, shares, flags);
    if (how < kCreateNew || how > kTruncateExisting || (how == kTruncateExisting && (!like.writes || like.appends)))
        return call.fail(kErrorInvalidParameter, kInvalid);
    files::OpenMode mode{.create = how != kOpenExisting && how != kTruncateExisting,
                         .exclusive = how == kCreateNew,
                         .truncate = how == kCreateAlways || how == kTruncateExisting};
    if (flags & kWriteThrough) mode.sync = files::Sync::File;
    if (flags & kReadOnlyAttribute) mode.permissions = kReadOnlyPermissions;
    const bool existed = mode.create && call.process.view.find(call.host(), to_guest_path(call, path));
    const auto descriptor = open_file(call, path, mode, like, kStandardFiles);
    if (!descriptor) return call.fail(code_of(call, descriptor.error(), path), kInvalid);
    return call.fail(existed ? kErrorAlreadyExists : 0, handle_of(*descriptor));
}

u64 close_handle(ImportContext& call) {
    const u64 handle = call.word();
    return call.process.objects.close(handle) ? 1 : truth_of(call, close_file(call, descriptor_of_handle(handle)));
}

// The arguments of ReadFile and WriteFile, and of their kin for the console, which have no OVERLAPPED.
struct Transfer {
    Transfer(ImportContext& call, bool is_console)
        : file(take_file(call)),
          buffer(call.word()),
          size(call.integer()),
          count(call.word()),
          overlapped(is_console ? 0 : call.word()) {
        if (count != 0) call.probe(count, 4, cpu::kWrite);
        if (overlapped != 0) call.probe(overlapped, u64{2} * call.word_size(), cpu::kWrite);
    }

    // The code with which it fails at once, or 0.
    u32 refusal(bool writes) const {
        if (file == nullptr) return kErrorInvalidHandle;
        if (!(writes ? file->writes : file->reads)) return kErrorAccessDenied;
        return file->is_overlapped && file->is_seekable() && overlapped == 0 ? kErrorInvalidParameter : 0;
    }

    std::optional<i64> offset(ImportContext& call) const {
        if (overlapped == 0 || !file->is_seekable()) return std::nullopt;
        return call.load(overlapped + u64{2} * call.word_size(), 8);
    }

    u64 finish(ImportContext& call, u32 code, u64 done) const {
        constexpr u32 kStatusEndOfFile = 0xc000'0011, kStatusUnsuccessful = 0xc000'0001;
        call.store_if_asked(count, 4, done);
        if (overlapped != 0) {
            call.store_word(overlapped, code == 0                 ? 0
                                        : code == kErrorHandleEof ? kStatusEndOfFile
                                                                  : kStatusUnsuccessful);
            call.store_word(overlapped + call.word_size(), done);
        }
        return code == 0 ? 1 : call.fail(code);
    }

    OpenFile* file;
    Address buffer;
    u32 size;
    Address count;
    Address overlapped;
};

// A long write is made in several tries, of which the first alone moves the file pointer.
Error place_write(ImportContext& call, OpenFile* file, std::optional<i64> offset) {
    constexpr i64 kAtEnd = -1, kAtPointer = -2;
    const u64 done = call.take_printed();
    call.keep_printed(done);
    if (!offset || *offset == kAtPointer || done != 0) return files::kOk;
    if (*offset < kAtPointer) return Error::invalid_argument;
    return (*offset == kAtEnd ? seek_file(call, file, 0, SEEK_END) : seek_file(call, file, *offset, SEEK_SET)).error();
}

// kernel32 knows nothing of the C runtime's text mode.
template <bool kIsConsole, bool kIsWide = false>
u64 write(ImportContext& call) {
    const Transfer transfer(call, kIsConsole);
    if (const u32 code = transfer.refusal(true)) return transfer.finish(call, code, 0);
    OpenFile* file = transfer.file;
    Error error = place_write(call, file, transfer.offset(call));
    const bool is_text = std::exchange(file->is_text, false);
    if (error == files::kOk) {
        error = kIsWide ? write_file(call, file, hooks::from_utf16(call.read(transfer.buffer, u64{transfer.size} * 2)))
                        : write_file(call, file, transfer.buffer, transfer.size);
    }
    file->is_text = is_text;
    return error == files::kOk ? transfer.finish(call, 0, transfer.size) : transfer.finish(call, code_of(error), 0);
}

// What a try that had to pause has read lies ahead of the file pointer, and is kept.
Error place_read(ImportContext& call, OpenFile* file, std::optional<i64> offset) {
    if (!offset || static_cast<u64>(*offset) == *tell_file(call, file)) return files::kOk;
    return *offset < 0 ? Error::invalid_argument : seek_file(call, file, *offset, SEEK_SET).error();
}

u64 read_file(ImportContext& call) {
    const Transfer transfer(call, false);
    if (const u32 code = transfer.refusal(false)) return transfer.finish(call, code, 0);
    OpenFile* file = transfer.file;
    const std::optional<i64> offset = transfer.offset(call);
    if (const Error error = place_read(call, file, offset); error != files::kOk)
        return transfer.finish(call, code_of(error), 0);
    const bool is_text = std::exchange(file->is_text, false);
    Input input(call, file, Input::Buffering::Off);
    const std::string bytes = input.read(transfer.size);
    call.write(transfer.buffer, bytes);
    input.commit();
    file->is_text = is_text;
    if (!bytes.empty() || transfer.size == 0) return transfer.finish(call, 0, bytes.size());
    if (input.error() != files::kOk) return transfer.finish(call, code_of(input.error()), 0);
    const bool is_pipe = file->stream && file->stream->type() == files::FileType::Pipe;
    return transfer.finish(call, offset ? kErrorHandleEof : is_pipe ? kErrorBrokenPipe : 0, 0);
}

// A console gives a line at a time, which ends in CR LF.
template <bool kIsWide>
u64 read_console(ImportContext& call) {
    const Transfer transfer(call, true);
    if (transfer.refusal(false) != 0) return call.fail(kErrorInvalidHandle);
    const bool is_text = std::exchange(transfer.file->is_text, true);
    Input input(call, transfer.file);
    std::string bytes = input.read(transfer.size, '\n');
    transfer.file->is_text = is_text;
    if (bytes.ends_with('\n') && bytes.size() < transfer.size) bytes.insert(bytes.end() - 1, '\r');
    if (kIsWide) bytes = hooks::to_utf16(bytes);
    call.write(transfer.buffer, bytes);
    input.commit();
    return transfer.finish(call, 0, bytes.size() / (kIsWide ? 2 : 1));
}

u64 set_file_pointer(ImportContext& call) {
    OpenFile* file = take_file(call);
    const i32 low = call.integer();
    const Address high = call.word();
    if (high != 0) call.probe(high, 4, cpu::kWrite);
    const i64 offset = high == 0 ? low : static_cast<i64>(call.load(high, 4) << 32 | static_cast<u32>(low));
    const auto position = seek_file(call, file, offset, call.integer(), high == 0 ? UINT32_MAX : INT64_MAX);
    return position ? give_halves(call, *position, high) : call.fail(code_of(position.error()), UINT32_MAX);
}

u64 get_file_size(ImportContext& call) {
    const OpenFile* file = take_file(call);
    if (file == nullptr) return call.fail(kErrorInvalidHandle, UINT32_MAX);
    return give_halves(call, size_of_file(call, *file), call.word());
}

u64 get_file_size_ex(ImportContext& call) {
    const OpenFile* file = take_file(call);
    if (file == nullptr) return call.fail(kErrorInvalidHandle);
    call.store(call.word(), 8, size_of_file(call, *file));
    return 1;
}

u64 get_file_type(ImportContext& call) {
    constexpr u64 kDisk = 1, kCharacter = 2, kPipe = 3;
    const OpenFile* file = take_file(call);
    if (file == nullptr || (file->stream && file->stream->is_closed())) return call.fail(kErrorInvalidHandle);
    if (!file->stream) return file->is_in_view() ? kDisk : kCharacter;
    return file->stream->is_file()                                    ? kDisk
           : file->stream->type() == files::FileType::CharacterDevice ? kCharacter
                                                                      : kPipe;
}

template <bool kIsWide>
u64 get_file_attributes(ImportContext& call) {
    constexpr u64 kDirectory = 0x10, kArchive = 0x20;
    const std::string name = call.text(kIsWide);
    const auto entry = call.process.view.find(call.host(), to_guest_path(call, name));
    if (!entry) return call.fail(code_of(call, entry.error(), name), UINT32_MAX);
    if (entry->type == files::FileType::Directory) return kDirectory;
    return kArchive | (is_read_only(call, entry->path) ? kReadOnlyAttribute : 0);
}

template <bool kIsWide>
u64 delete_file(ImportContext& call) {
    const std::string name = call.text(kIsWide);
    const Error error = remove_file(call, to_guest_path(call, name));
    return error == files::kOk ? 1 : call.fail(code_of(call, error, name));
}

// Nothing is buffered.
u64 flush_file_buffers(ImportContext& call) {
    const OpenFile* file = take_file(call);
    if (file == nullptr || !file->writes) return call.fail(file == nullptr ? kErrorInvalidHandle : kErrorAccessDenied);
    if (!file->stream) return truth_of(call, call.process.view.sync(call.host(), file->handle, files::Sync::File));
    return file->stream->is_file() ? truth_of(call, call.host().sync(file->stream->descriptor(), files::Sync::File))
                                   : 1;
}

template <bool kIsWide>
u64 get_current_directory(ImportContext& call) {
    const auto [capacity, buffer] = call.words<2>();
    return call.give_text(to_windows_path(call.process.folder), kIsWide, buffer, capacity);
}

u64 set_file_pointer_ex(ImportContext& call) {
    OpenFile* file = take_file(call);
    const auto offset = static_cast<i64>(call.next(abi::Type::Long));
    const Address out = call.word();
    if (out != 0) call.probe(out, 8, cpu::kWrite);
    const auto position = seek_file(call, file, offset, call.integer());
    if (position) call.store_if_asked(out, 8, *position);
    return truth_of(call, position.error());
}

u64 set_end_of_file(ImportContext& call) {
    OpenFile* file = take_file(call);
    if (file == nullptr || !file->is_in_view()) return call.fail(kErrorInvalidHandle);
    if (!file->writes) return call.fail(kErrorAccessDenied);
    return truth_of(call, call.process.view.resize(call.host(), file->handle, *tell_file(call, file)));
}

template <bool kIsWide>
u64 set_current_directory(ImportContext& call) {
    const std::string name = call.text(kIsWide);
    const auto entry = call.process.view.find(call.host(), to_guest_path(call, name));
    if (!entry) return call.fail(code_of(call, entry.error(), name));
    if (entry->type != files::FileType::Directory) return call.fail(kErrorDirectory);
    call.process.folder = entry->path;
    return 1;
}

template <bool kIsWide>
u64 create_directory(ImportContext& call) {
    const std::string name = call.text(kIsWide);
    const Error error = call.process.view.make_directory(call.host(), to_guest_path(call, name), 0755);
    return error == files::kOk
               ? 1
               : call.fail(error == Error::file_exists ? kErrorAlreadyExists : code_of(call, error, name));
}

constexpr Import kRows[] = {
    {"CreateFileA", create_file<false>, 7},
    {"CreateFileW", create_file<true>, 7},
    {"CloseHandle", close_handle, 1},
    {"WriteFile", write<false>, 5},
    {"WriteConsoleA", write<true>, 5},
    {"WriteConsoleW", write<true, true>, 5},
    {"ReadFile", read_file, 5},
    {"ReadConsoleA", read_console<false>, 5},
    {"ReadConsoleW", read_console<true>, 5},
    {"SetFilePointer", set_file_pointer, 4},
    {"GetFileSize", get_file_size, 2},
    {"GetFileSizeEx", get_file_size_ex, 2},
    {"GetFileType", get_file_type, 1},
    {"GetFileAttributesA", get_file_attributes<false>, 1},
    {"GetFileAttributesW", get_file_attributes<true>, 1},
    {"DeleteFileA", delete_file<false>, 1},
    {"DeleteFileW", delete_file<true>, 1},
    {"GetCurrentDirectoryA", get_current_directory<false>, 2},
    {"GetCurrentDirectoryW", get_current_directory<true>, 2},
    {"FlushFileBuffers", flush_file_buffers, 1},
    {"SetFilePointerEx", set_file_pointer_ex, 5},
    {"SetEndOfFile", set_end_of_file, 1},
    {"SetCurrentDirectoryA", set_current_directory<false>, 1},
    {"SetCurrentDirectoryW", set_current_directory<true>, 1},
    {"CreateDirectoryA", create_directory<false>, 2},
    {"CreateDirectoryW", create_directory<true>, 2},
};

}  // namespace

std::span<const Import> kernel32_files() { return kRows; }

}  // namespace targets::windows
