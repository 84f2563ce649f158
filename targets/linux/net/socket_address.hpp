#pragma once

#include "targets/config/network.hpp"
#include "targets/linux/abi.hpp"
#include "targets/linux/record.hpp"

namespace cpu {
class Digest;
}

namespace targets::linux {

enum AddressFamily : u16 { kNoFamily, kUnixFamily, kIpv4Family, kIpv6Family = 10, kNetlinkFamily = 16 };

constexpr IpAddress kAnyIpv4 = ipv4(0, 0, 0, 0), kLoopbackIpv4 = ipv4(127, 0, 0, 1);
constexpr IpAddress kEveryone = ipv4(255, 255, 255, 255);
constexpr IpAddress kAnyIpv6{}, kLoopbackIpv6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

inline bool is_any(const IpAddress& address) { return address == kAnyIpv4 || address == kAnyIpv6; }
bool is_loopback(const IpAddress& address);
bool is_multicast(const IpAddress& address);
bool is_in_subnet(const IpAddress& address, const IpAddress& subnet, unsigned prefix);
// With the bits after the prefix all set, or all clear.
IpAddress with_host_bits(IpAddress address, unsigned prefix, bool are_set);
inline IpAddress netmask_of(unsigned prefix) { return with_host_bits(kEveryone, prefix, false); }
std::optional<unsigned> prefix_of(const IpAddress& netmask);

// As they travel: four bytes or sixteen.
ByteView wire_bytes(const IpAddress& address);
IpAddress from_wire(ByteView bytes);

// Any struct sockaddr.
struct SocketAddress {
    u16 family = kNoFamily;
    Endpoint ip;
    std::string path;  // of a unix socket; an abstract name begins with NUL
    u32 port_id = 0;   // of a netlink socket
    u32 groups = 0;

    void add_to(cpu::Digest& digest) const;
};

Result<SocketAddress> read_socket_address(const Record& record);
Record& add_socket_address(Record& record, const SocketAddress& address);  // nothing for kNoFamily

}  // namespace targets::linux
