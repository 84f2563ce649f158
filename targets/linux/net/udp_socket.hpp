#pragma once

#include "targets/linux/net/ip_socket.hpp"

namespace targets::linux {

class UdpSocket final : public Cloned<UdpSocket, IpSocket> {
public:
    Error bind(SyscallContext& call, const SocketAddress& address) override;
    Error connect(SyscallContext& call, const SocketAddress& address) override;
    Error shut_down(SyscallContext& call, bool input, bool output) override;
    Result<u64> send(SyscallContext& call, const Outgoing& outgoing) override;
    void take_traffic(SyscallContext& call, LinkId link) override;
    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return IpSocket::bytes() + unsent_.size(); }

    static void admit_visitors(SyscallContext& call, LinkId port);  // the datagrams that the host has for it

private:
    void leave(SyscallContext& call) override;
    int interface_for(SyscallContext& call, const IpAddress& to) const;
    bool hears(const Endpoint& from) const { return !has_peer() || remote.ip == from; }
    void take(SyscallContext& call, Message message);
    void take_refusal(SyscallContext& call);
    Error deliver(SyscallContext& call, const Endpoint& to, Message message);
    void deliver_to_all(SyscallContext& call, u16 port, const Message& message) const;
    Result<u64> hold_back(SyscallContext& call, ByteView data);
    Error send_to_host(SyscallContext& call, const Endpoint& to, ByteView data);

    std::map<LinkId, Endpoint> links_;
    Bytes unsent_;  // given with MSG_MORE
};

}  // namespace targets::linux
