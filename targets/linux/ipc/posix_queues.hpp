#pragma once

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// A process that closes any descriptor of a POSIX message queue is no longer told of its messages.
void cancel_notification(SyscallContext& call, const OpenFile& file);

}  // namespace targets::linux
