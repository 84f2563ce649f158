#pragma once

#include "targets/linux/net/socket.hpp"

namespace targets::linux {

// The SIOC requests of ioctl, which any socket takes.
Outcome control_interface(SyscallContext& call, u32 request, Address argument);

}  // namespace targets::linux
