#pragma once

#include "targets/linux/syscalls/call.hpp"

// Pseudo-terminals.
namespace targets::linux {

// Each turns a file that was opened by name into an end of one: /dev/ptmx, /dev/pts/N, or /dev/tty.
Error connect_new_pty(SyscallContext& call, OpenFile& file);
Error connect_pty(SyscallContext& call, OpenFile& file);
Error connect_own_pty(SyscallContext& call, OpenFile& file);

void release_own_pty(SyscallContext& call);  // for the leader of a session that is ending
// A session's terminal, as its device number and its foreground group; 0 and -1 if it has none.
std::pair<u32, ProcessId> terminal_of(const KernelState& kernel, ProcessId session);

}  // namespace targets::linux
