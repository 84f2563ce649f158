#pragma once

#include "targets/linux/net/socket_address.hpp"

namespace targets::linux {

struct InterfaceAddress {
    IpAddress address{};
    unsigned prefix = 0;
    IpAddress broadcast = kAnyIpv4;
};

struct Interface {
    enum Flag : u32 {
        kUp = 1,
        kBroadcast = 2,
        kLoopback = 8,
        kRunning = 0x40,
        kMulticast = 0x1000,
        kLowerUp = 0x1'0000
    };

    u32 shown_flags() const { return flags | (flags & kUp ? kRunning | kLowerUp : 0); }
    u16 hardware_type() const { return flags & kLoopback ? 772 : 1; }  // ARPHRD_LOOPBACK and ARPHRD_ETHER
    void set_flags(u32 wanted, u32 mask);
    const InterfaceAddress* first_ipv4() const;
    InterfaceAddress* first_ipv4() { return const_cast<InterfaceAddress*>(std::as_const(*this).first_ipv4()); }

    int index = 0;
    std::string name;
    u32 flags = 0;
    u32 mtu = 1500;
    std::array<u8, 6> hardware_address{};
    std::vector<InterfaceAddress> addresses;
    u32 queue_length = 1000;
};

// Of IPv4.
struct Route {
    IpAddress destination = kAnyIpv4;
    unsigned prefix = 0;
    IpAddress gateway = kAnyIpv4;
    int interface = 0;
    u32 metric = 0;
};

// A router's usual three, with no wire behind any of them.
struct Interfaces {
    static constexpr int kLoopbackIndex = 1, kUplinkIndex = 2, kLanIndex = 3;
    static constexpr size_t kMaxEntries = 64;  // addresses of one interface, or routes

    Interfaces();

    const Interface* find(std::string_view name) const;
    const Interface* find(int index) const {
        return index >= 1 && index <= std::ssize(all) ? &all[index - 1] : nullptr;
    }
    Interface& operator[](int index) { return all[index - 1]; }
    const Interface* owner_of(const IpAddress& address) const;
    const Interface* broadcaster_of(const IpAddress& address) const;
    std::vector<Route> routes() const;
    int route_to(const IpAddress& address) const;  // an interface, or 0
    IpAddress source_on(int index, const IpAddress& destination) const;

    Error add_address(int index, const InterfaceAddress& address);
    Error remove_address(int index, const IpAddress& address);
    Error add_route(Route route);
    Error remove_route(const Route& route);
    void add_to(cpu::Digest& digest) const;

    std::vector<Interface> all;
    std::vector<Route> added_routes;
};

}  // namespace targets::linux
