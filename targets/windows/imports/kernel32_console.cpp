// The standard handles, and the console's settings.
#include <fmt/core.h>

#include <algorithm>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

u64* take_standard_handle(ImportContext& call) {
    constexpr i64 kInput = -10;
    const u64 index = kInput - call.integer();
    return index < kStandardFiles ? &call.process.standard_handles[index] : nullptr;
}

u64 get_standard_handle(ImportContext& call) {
    const u64* handle = take_standard_handle(call);
    return handle != nullptr ? *handle : call.fail(kErrorInvalidHandle, ~u64{0});
}

u64 set_standard_handle(ImportContext& call) {
    u64* handle = take_standard_handle(call);
    return handle != nullptr ? (*handle = call.word(), 1) : call.fail(kErrorInvalidHandle);
}

OpenFile* take_console(ImportContext& call) {
    OpenFile* file = find_file(call, descriptor_of_handle(call.word()));
    return file != nullptr && file->stream && file->stream->is_terminal() ? file : nullptr;
}

u64 get_console_mode(ImportContext& call) {
    const OpenFile* file = take_console(call);
    return file != nullptr ? (call.store(call.word(), 4, file->console_mode), 1) : call.fail(kErrorInvalidHandle);
}

// The host's terminal stays as it is, so input always comes by lines.
u64 set_console_mode(ImportContext& call) {
    constexpr u32 kLineInput = 2;
    OpenFile* file = take_console(call);
    const u32 mode = call.integer();
    if (file == nullptr) return call.fail(kErrorInvalidHandle);
    if (file->reads && (mode & kLineInput) == 0) return call.fail(kErrorInvalidParameter);
    file->console_mode = mode;
    return 1;
}

// Windows numbers colours as blue, green and red; a terminal as red, green and blue.
u64 set_text_attribute(ImportContext& call) {
    constexpr u32 kDefault = 7;
    OpenFile* file = take_console(call);
    const u32 colours = call.integer();
    if (file == nullptr) return call.fail(kErrorInvalidHandle);
    const auto code = [](u32 c) { return ((c & 8) != 0 ? 90 : 30) + ((c & 1) << 2 | (c & 2) | (c >> 2 & 1)); };
    const std::string text =
        (colours & 0xff) == kDefault
            ? "\x1b[0m"
            : fmt::format("\x1b[{};{}m", code(colours), (colours & 0xf0) == 0 ? 49 : code(colours >> 4) + 10);
    return write_file(call, file, text) == files::kOk ? 1 : call.fail(kErrorAccessDenied);
}

// Ctrl-C is emustub's own, so no handler is ever due.
u64 set_control_handler(ImportContext& call) {
    constexpr size_t kMostHandlers = 1024;
    std::vector<Address>& handlers = call.process.control_handlers;
    const Address handler = call.word();
    if (handler == 0) return 1;
    if (call.integer() != 0 && handlers.size() < kMostHandlers) return handlers.push_back(handler), 1;
    return handlers.size() < kMostHandlers && std::erase(handlers, handler) != 0 ? 1
                                                                                 : call.fail(kErrorInvalidParameter);
}

// The terminal's title is not the guest's.
u64 set_title(ImportContext& call) { return call.fail(kErrorAccessDenied); }

constexpr Import kRows[] = {
    {"GetStdHandle", get_standard_handle, 1},
    {"SetStdHandle", set_standard_handle, 2},
    {"GetConsoleMode", get_console_mode, 2},
    {"SetConsoleMode", set_console_mode, 2},
    {"SetConsoleTextAttribute", set_text_attribute, 2},
    {"SetConsoleCtrlHandler", set_control_handler, 2},
    {"SetConsoleTitleA", set_title, 1},
    {"SetConsoleTitleW", set_title, 1},
};

}  // namespace

std::span<const Import> kernel32_console() { return kRows; }

}  // namespace targets::windows
