// Files and the console.
#include <cstdio>

#include "targets/hooks/wide_text.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

using files::Error;

constexpr u64 kInvalid = ~u64{0};
constexpr u32 kInvalidHandle = 6, kInvalidParameter = 87, kAlreadyExists = 183;

u32 code_of(Error error) {
    constexpr std::pair<Error, u32> kCodes[] = {{Error::no_such_file_or_directory, 2},
                                                {Error::not_a_directory, 3},
                                                {Error::too_many_files_open, 4},
                                                {Error::bad_file_descriptor, kInvalidHandle},
                                                {Error::file_exists, 80},
                                                {Error::invalid_argument, kInvalidParameter},
                                                {Error::no_space_on_device, 112},
                                                {Error::directory_not_empty, 145}};
    constexpr u32 kAccessDenied = 5;
    for (const auto& [known, code] : kCodes) {
        if (known == error) return code;
    }
    return kAccessDenied;
}

u64 truth_of(Call& call, Error error) { return error == files::kOk ? 1 : call.fail(code_of(error)); }
OpenFile* take_file(Call& call) { return find_file(call, descriptor_of_handle(call.word())); }

u64 get_standard_handle(Call& call) {
    constexpr i64 kInput = -10;
    const i64 descriptor = kInput - call.integer();
    return descriptor >= 0 && descriptor <= 2 ? handle_of(static_cast<int>(descriptor))
                                              : call.fail(kInvalidHandle, kInvalid);
}

template <bool kIsWide>
u64 create_file(Call& call) {
    constexpr u64 kReads = 0x9000'0001, kWrites = 0x5000'0002, kAppends = 4;  // generic, "all" and specific rights
    enum Disposition : u8 { kCreateNew = 1, kCreateAlways, kOpenExisting, kOpenAlways, kTruncateExisting };
    const std::string path = call.text(kIsWide);
    const u64 rights = call.words<3>()[0];
    const i32 how = call.integer();
    if (how < kCreateNew || how > kTruncateExisting) return call.fail(kInvalidParameter, kInvalid);
    const files::OpenMode mode{.read = (rights & kReads) != 0,
                               .write = (rights & (kWrites | kAppends)) != 0,
                               .create = how != kOpenExisting && how != kTruncateExisting,
                               .exclusive = how == kCreateNew,
                               .truncate = how == kCreateAlways || how == kTruncateExisting};
    const bool existed = mode.create && call.process.view.find(call.host(), to_guest_path(call, path));
    const auto descriptor = open_file(call, path, mode, {.appends = (rights & (kWrites | kAppends)) == kAppends});
    if (!descriptor) return call.fail(code_of(descriptor.error()), kInvalid);
    return call.fail(existed ? kAlreadyExists : 0, handle_of(*descriptor));
}

u64 close_handle(Call& call) {
    const u64 handle = call.word();
    return handle == kOnlyObject ? 1 : truth_of(call, close_file(call, descriptor_of_handle(handle)));
}

template <bool kIsWide>
u64 write(Call& call) {
    OpenFile* file = take_file(call);
    const Address start = call.word();
    const u32 count = call.integer();
    const Address written = call.word();
    if (written != 0) call.probe(written, 4, cpu::kWrite);
    const Error error = kIsWide ? write_file(call, file, hooks::from_utf16(call.read(start, u64{count} * 2)))
                                : write_file(call, file, start, count);
    call.store_if_asked(written, 4, error == files::kOk ? count : 0);
    return truth_of(call, error);
}

// A console gives a line at a time, which ends in CR LF.
template <bool kIsConsole>
u64 read(Call& call) {
    OpenFile* file = take_file(call);
    const Address start = call.word();
    const u32 size = call.integer();
    if (file == nullptr || !file->reads) return call.fail(kInvalidHandle);
    const bool is_text = std::exchange(file->is_text, kIsConsole);
    Input input(call, file);
    std::string bytes = input.read(size, !kIsConsole, kIsConsole ? '\n' : EOF);
    file->is_text = is_text;
    if (kIsConsole && bytes.ends_with('\n') && bytes.size() < size) bytes.insert(bytes.end() - 1, '\r');
    call.write(start, bytes);
    call.store_if_asked(call.word(), 4, bytes.size());
    input.commit();
    return 1;
}

u64 set_file_pointer(Call& call) {
    OpenFile* file = take_file(call);
    const i32 low = call.integer();
    const Address high = call.word();
    const i64 offset = high == 0 ? low : static_cast<i64>(call.load(high, 4) << 32 | static_cast<u32>(low));
    const auto position = seek_file(call, file, offset, call.integer());
    if (!position) return call.fail(code_of(position.error()), UINT32_MAX);
    call.store_if_asked(high, 4, *position >> 32);
    return static_cast<u32>(*position);
}

u64 get_file_size(Call& call) {
    const OpenFile* file = take_file(call);
    if (file == nullptr) return call.fail(kInvalidHandle, UINT32_MAX);
    const u64 size = size_of_file(call, *file);
    call.store_if_asked(call.word(), 4, size >> 32);
    return static_cast<u32>(size);
}

u64 get_file_size_ex(Call& call) {
    const OpenFile* file = take_file(call);
    if (file == nullptr) return call.fail(kInvalidHandle);
    call.store(call.word(), 8, size_of_file(call, *file));
    return 1;
}

u64 get_file_type(Call& call) {
    constexpr u64 kDisk = 1, kCharacter = 2;
    const OpenFile* file = take_file(call);
    return file == nullptr ? call.fail(kInvalidHandle) : file->stream ? kCharacter : kDisk;
}

template <bool kIsWide>
u64 get_file_attributes(Call& call) {
    constexpr u64 kDirectory = 0x10, kArchive = 0x20;
    const auto entry = call.process.view.find(call.host(), to_guest_path(call, call.text(kIsWide)));
    if (!entry) return call.fail(code_of(entry.error()), UINT32_MAX);
    return entry->type == files::FileType::Directory ? kDirectory : kArchive;
}

template <bool kIsWide>
u64 delete_file(Call& call) {
    return truth_of(call, call.process.view.remove(call.host(), to_guest_path(call, call.text(kIsWide)), false));
}

template <bool kIsWide>
u64 get_current_directory(Call& call) {
    const auto [capacity, buffer] = call.words<2>();
    return call.give_text(to_windows_path(call.process.folder), kIsWide, buffer, capacity);
}

u64 get_console_mode(Call& call) {
    constexpr u64 kProcessedAndWrapped = 3;
    const OpenFile* file = take_file(call);
    if (file == nullptr || !file->stream) return call.fail(kInvalidHandle);
    call.store(call.word(), 4, kProcessedAndWrapped);
    return 1;
}

constexpr Import kRows[] = {
    {"GetStdHandle", get_standard_handle, 1},
    {"CreateFileA", create_file<false>, 7},
    {"CreateFileW", create_file<true>, 7},
    {"CloseHandle", close_handle, 1},
    {"WriteFile", write<false>, 5},
    {"WriteConsoleA", write<false>, 5},
    {"WriteConsoleW", write<true>, 5},
    {"ReadFile", read<false>, 5},
    {"ReadConsoleA", read<true>, 5},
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
    {"FlushFileBuffers", returns<1>, 1},
    {"GetConsoleMode", get_console_mode, 2},
    {"SetConsoleMode", returns<1>, 2},
    {"SetConsoleOutputCP", returns<1>, 1},
    {"SetConsoleTextAttribute", returns<1>, 2},
    {"SetConsoleTitleA", returns<1>, 1},
};

}  // namespace

std::span<const Import> kernel32_files() { return kRows; }

}  // namespace targets::windows
