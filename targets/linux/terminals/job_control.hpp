#pragma once

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// Whose terminal it is: none's, with a session of 0.
struct TerminalOwner {
    ProcessId session = 0;
    ProcessId foreground = 0;
};

inline TerminalOwner console_owner(const KernelState& kernel) { return {kOutsidePid, kernel.foreground}; }

// Keeps a background job from its terminal, with SIGTTIN or SIGTTOU. kOk if the thread may go on, and kWouldBlock if it
// is to try again after the signal.
Error check_foreground(SyscallContext& call, const TerminalOwner& owner, int signal);
Error set_foreground(SyscallContext& call, ProcessId session, ProcessId& foreground, Address argument);  // TIOCSPGRP

}  // namespace targets::linux
