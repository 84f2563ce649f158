#pragma once

#include "targets/linux/net/socket.hpp"

namespace targets::linux {

// What sockets of IPv4 and IPv6 share: their addresses and ports.
class IpSocket : public Socket {
public:
    Error bind(SyscallContext& call, const SocketAddress& address) override;
    void add_to(cpu::Digest& digest) const override;

    bool covers(const IpAddress& address) const;  // what is sent there could be for it
    bool is_on(int interface) const { return option(socket_option::kDevice, interface) == interface; }
    // How well it fits, or 0 if not at all: a socket that was bound more narrowly goes first.
    int fit(const IpAddress& address, int interface) const;

    std::set<std::pair<IpAddress, int>> memberships;  // multicast groups, with their interfaces

protected:
    Result<Endpoint> destination_of(const SocketAddress& address) const;
    bool is_in_conflict(SyscallContext& call, const Endpoint& wanted) const;
    void take_port(SyscallContext& call, u16 port = 0);  // unless it has one; 0 is any
    void give_up_port(SyscallContext& call);
    IpAddress source_for(SyscallContext& call, const IpAddress& destination, int interface) const;
    Result<LinkId> open_link(SyscallContext& call, const Endpoint& to);  // if --reach allows it
    void close_link(SyscallContext& call, LinkId link, bool resets);
    void suggest_publishing(SyscallContext& call) const;

    bool has_port_ = false;           // in Network::ports
    std::optional<Endpoint> chosen_;  // by bind
};

// The best of those bound to a port by `fit`, or null. Equals, as under SO_REUSEPORT, share by the sender's port.
IpSocket* choose_socket(SyscallContext& call, u32 protocol, u16 port, u16 sender,
                        const std::function<int(const IpSocket&)>& fit);

// Where a client of a published port seems to be, and what it seems to call.
struct Visit {
    IpAddress from{};
    IpAddress to{};
    int interface = 0;
};
constexpr u16 kFirstVisitorPort = 61000, kVisitorPorts = 4096;
Visit visit_to(SyscallContext& call, const IpSocket& socket);
int fit_for_visitors(const IpSocket& socket);
std::vector<LinkId> publications_of(SyscallContext& call, u32 protocol, u16 guest_port);

}  // namespace targets::linux
