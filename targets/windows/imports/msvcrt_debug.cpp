// What a debug build needs from ucrtbased.dll and vcruntime140d.dll.
#include <fmt/core.h>

#include <csignal>

#include "targets/config/text.hpp"
#include "targets/windows/imports/print.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

// A warning is printed. An error or a failed assertion ends the program, as the first button of its box would.
template <bool kIsWide>
u64 report(ImportContext& call) {
    constexpr u32 kWarning = 0;
    const auto [kind, file, line, module, pattern] = call.words<5>();
    std::string text =
        pattern == 0 ? "" : format_text(call, call.text_at(pattern, kIsWide), hooks::rest_of(call), {kIsWide});
    if (static_cast<u32>(kind) == kWarning) return call.print(2, text), 0;
    if (file != 0) text += fmt::format(", file {}, line {}", call.text_at(file, kIsWide), static_cast<i32>(line));
    call.interrupt({.kind = Event::Kind::Killed,
                    .number = SIGABRT,
                    .message = "a check of its debug build failed: " + printable(text)});
    return 0;
}

template <const std::string_view& kName>
u64 like_kernel32(ImportContext& call) {
    return find_import("kernel32.dll", kName)->serve(call);
}

constexpr std::string_view kFileName = "GetModuleFileNameW", kHandle = "GetModuleHandleW", kLoad = "LoadLibraryExW";

constexpr Import kRows[] = {
    {"_CrtDbgReport", report<false>},
    {"_CrtDbgReportW", report<true>},
    {"__vcrt_GetModuleFileNameW", like_kernel32<kFileName>},
    {"__vcrt_GetModuleHandleW", like_kernel32<kHandle>},
    {"__vcrt_LoadLibraryExW", like_kernel32<kLoad>},
    {"_crt_debugger_hook", returns<0>},  // it is only a place for a breakpoint
    // These are guest code.
};

}  // namespace

std::span<const Import> msvcrt_debug() { return kRows; }

}  // namespace targets::windows
