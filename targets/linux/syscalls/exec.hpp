#pragma once

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// The second tick of an exec, which replaces the process with Task::next_program. The context is of no use afterwards.
Event finish_exec(SyscallContext& call);

}  // namespace targets::linux
