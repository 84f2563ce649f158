#pragma once

#include "targets/linux/net/socket.hpp"

namespace targets::linux {

// NETLINK_ROUTE, whose only peer is the kernel.
class NetlinkSocket final : public Cloned<NetlinkSocket, Socket> {
public:
    Error bind(SyscallContext& call, const SocketAddress& address) override;
    Error connect(SyscallContext& call, const SocketAddress& address) override;
    Error shut_down(SyscallContext& /*call*/, bool /*input*/, bool /*output*/) override {
        return Error::operation_not_supported;
    }
    Result<u64> send(SyscallContext& call, const Outgoing& outgoing) override;
    Error subscribe(SyscallContext& call, i64 group, bool joins);
    void take(SyscallContext& call, const Record& messages, u32 groups = 0);
    void take_from_kernel(SyscallContext& call, ByteView message) override {
        take(call, call.record().add_bytes(message));
    }

private:
    void leave(SyscallContext& call) override;
};

}  // namespace targets::linux
