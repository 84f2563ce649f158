#pragma once

#include "targets/linux/net/socket_transfer.hpp"

// The control messages of sendmsg and recvmsg.
namespace targets::linux {

Error read_ancillary(SyscallContext& call, const Socket& socket, const Record& control, Outgoing& outgoing);
// Gives the message's files descriptors. What does not fit into `room` is lost, and the reception's flags say so.
Record make_ancillary(SyscallContext& call, const Socket& socket, u32 flags, u64 room, Reception& reception);

}  // namespace targets::linux
