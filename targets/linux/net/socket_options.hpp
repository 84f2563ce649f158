#pragma once

#include "targets/linux/net/socket.hpp"

// The level and the name are in the guest's numbering.
namespace targets::linux {

Error set_option(SyscallContext& call, Socket& socket, u32 level, u32 name, const Record& value);
Error get_option(SyscallContext& call, Socket& socket, u32 level, u32 name, u64 room, Record& value);

}  // namespace targets::linux
