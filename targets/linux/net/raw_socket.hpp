#pragma once

#include "targets/linux/net/ip_socket.hpp"

namespace targets::linux {

// Most are opened only for the interface ioctls. All that one can send is ICMP's echo request to the machine itself.
class RawSocket final : public Cloned<RawSocket, IpSocket> {
public:
    Error connect(SyscallContext& call, const SocketAddress& address) override;
    Error shut_down(SyscallContext& /*call*/, bool /*input*/, bool /*output*/) override { return Error::not_connected; }
    Result<u64> send(SyscallContext& call, const Outgoing& outgoing) override;

private:
    void leave(SyscallContext& /*call*/) override {}
};

}  // namespace targets::linux
