#pragma once

#include "targets/linux/net/ip_socket.hpp"

namespace targets::linux {

// Its other end is a socket of the machine, or a link to the host. Nothing is ever lost or on its way.
class TcpSocket final : public Cloned<TcpSocket, IpSocket> {
public:
    static constexpr u64 kUsualSendBuffer = 16384, kUsualReceiveBuffer = 131'072;

    Error connect(SyscallContext& call, const SocketAddress& address) override;
    Error listen(SyscallContext& call, size_t length) override;
    Result<ObjectId> accept(SyscallContext& call) override;
    Error shut_down(SyscallContext& call, bool input, bool output) override;
    Result<u64> send(SyscallContext& call, const Outgoing& outgoing) override;
    Result<Message> receive(SyscallContext& call, u64 count, u32 flags) override;
    bool has_peer() const override { return state == State::Connected && !(has_output_ended && has_peer_finished_); }
    void take_traffic(SyscallContext& call, LinkId link) override;
    void add_to(cpu::Digest& digest) const override;

    // From the host, as many as the guest's listeners have room for.
    static void admit_visitors(SyscallContext& call, LinkId port);

private:
    void leave(SyscallContext& call) override;
    bool is_writable(SyscallContext& call) override;
    Error start_connecting(SyscallContext& call, const SocketAddress& address);
    void knock(SyscallContext& call, TcpSocket& listener);
    TcpSocket& spawn(SyscallContext& call, const Endpoint& own, const Endpoint& theirs);
    void admit_held_up(SyscallContext& call);
    void stop_listening(SyscallContext& call);
    void hang_up(SyscallContext& call, bool resets);
    void disconnect(SyscallContext& call);
    void take_reset(SyscallContext& call, Error cause);
    void take_finish(SyscallContext& call);
    u64 room_in(SyscallContext& call, TcpSocket& other);
    Result<u64> send_to_host(SyscallContext& call, const Outgoing& outgoing);
    void read_from_host(SyscallContext& call);

    bool is_connect_unreported_ = false;
    bool has_peer_finished_ = false;  // FIN
    LinkId link_ = 0;
    bool is_link_full_ = false;
    bool may_link_have_more_ = false;
};

}  // namespace targets::linux
