#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "cpu/types.hpp"

// Internet addresses, and the openings in a guest's private network.
namespace targets {

// In network order. One of IPv4 is mapped, as ::ffff:A.B.C.D.
using IpAddress = std::array<u8, 16>;

constexpr IpAddress ipv4(u8 a, u8 b, u8 c, u8 d) { return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d}; }
bool is_ipv4(const IpAddress& address);
std::optional<IpAddress> parse_ip_address(const std::string& text);
std::string to_text(const IpAddress& address);

struct Endpoint {
    IpAddress address{};
    u16 port = 0;

    bool operator==(const Endpoint&) const = default;
};
std::string to_text(const Endpoint& endpoint);

struct Publication {
    Endpoint host;
    u16 guest_port = 0;
    bool is_udp = false;
};

struct Reach {
    std::string host;  // a name or an address
    u16 port = 0;
};

struct NetworkOptions {
    std::vector<Publication> published;
    std::vector<Reach> reached;

    bool is_private() const { return published.empty() && reached.empty(); }
};

void fields(auto& codec, Endpoint& endpoint) { codec(endpoint.address, endpoint.port); }

// Each throws std::runtime_error.
Publication parse_publication(const std::string& text);
Reach parse_reach(const std::string& text);

}  // namespace targets
