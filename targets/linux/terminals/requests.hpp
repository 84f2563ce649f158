#pragma once

#include "targets/linux/syscalls/call.hpp"

// What the console and the ptys have in common of ioctl.
namespace targets::linux {

// clang-format off
enum TerminalRequest : u32 {
    kGetMode = 0x5401, kSetMode, kSetModeAfterOutput, kSetModeAndFlush, kDrain = 0x5409, kControlFlow, kFlush,
    kTakeTerminal = 0x540e, kGetGroup, kSetGroup, kCountOutput, kGetWindow = 0x5413, kSetWindow,
    kLeaveTerminal = 0x5422, kGetSession = 0x5429, kOpenPeer = 0x5441,
    kGetMode2 = 0x802c'542a, kSetMode2 = 0x402c'542b, kSetMode2AfterOutput, kSetMode2AndFlush,
    kGetNumber = 0x8004'5430, kSetLock = 0x4004'5431,
};
// clang-format on

constexpr bool sets_mode(u32 request) {
    return (request >= kSetMode && request <= kSetModeAndFlush) ||
           (request >= kSetMode2 && request <= kSetMode2AndFlush);
}
constexpr bool drops_input(u32 request) { return request == kSetModeAndFlush || request == kSetMode2AndFlush; }
// Those that a background job is stopped for.
constexpr bool changes_terminal(u32 request) {
    return sets_mode(request) || (request >= kDrain && request <= kFlush) || request == kSetGroup;
}

Error store_mode(SyscallContext& call, u32 request, TerminalMode mode, Address address);
Result<TerminalMode> fetch_mode(SyscallContext& call, Address address);
Error store_window(SyscallContext& call, const std::array<u16, 4>& size, Address address);

Outcome control_console(SyscallContext& call, HostStream& console, u32 request, Address address);

}  // namespace targets::linux
