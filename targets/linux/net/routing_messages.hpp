#pragma once

#include "targets/linux/net/netlink_socket.hpp"

// The messages of rtnetlink, about links, addresses and routes.
namespace targets::linux {

void serve_routing_requests(SyscallContext& call, NetlinkSocket& socket, ByteView requests);

// Each change to the interfaces is made through this, which checks the caller's rights and tells those who subscribe.
Error change_interfaces(SyscallContext& call, const std::function<Error(Interfaces&)>& change);

}  // namespace targets::linux
