#pragma once

#include "targets/linux/net/socket.hpp"

namespace targets::linux {

class UnixSocket final : public Cloned<UnixSocket, Socket> {
public:
    void join(UnixSocket& other, const Identity& own, const Identity& theirs);

    Error bind(SyscallContext& call, const SocketAddress& address) override;
    Error connect(SyscallContext& call, const SocketAddress& address) override;
    Error listen(SyscallContext& call, size_t length) override;
    Result<ObjectId> accept(SyscallContext& call) override;
    Error shut_down(SyscallContext& call, bool input, bool output) override;
    Result<u64> send(SyscallContext& call, const Outgoing& outgoing) override;
    Result<Message> receive(SyscallContext& call, u64 count, u32 flags) override;

private:
    void leave(SyscallContext& call) override;
    bool is_writable(SyscallContext& call) override;
    Result<UnixSocket*> find(SyscallContext& call, const SocketAddress& address) const;
    Error connect_datagrams(SyscallContext& call, const SocketAddress& address);
    Result<UnixSocket*> receiver_of(SyscallContext& call, const Outgoing& outgoing);
    u64 room_in(SyscallContext& call, UnixSocket& other);

    std::string key_;  // in Network::unix_names
};

// Frees the sockets that only messages hold, and that nobody can receive.
void collect_socket_cycles(SyscallContext& call);

}  // namespace targets::linux
