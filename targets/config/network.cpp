#include "targets/config/network.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace targets {
namespace {

constexpr size_t kMappedPrefix = 12;

// Takes the port that follows the last colon off the text, with that colon. Gives 0 if there is none.
u16 take_port(std::string& text) {
    const size_t colon = text.rfind(':');
    const std::string_view digits = std::string_view(text).substr(colon + 1);
    u16 port = 0;
    if (std::from_chars(digits.begin(), digits.end(), port).ptr != digits.end()) return 0;
    text.resize(colon == std::string::npos ? 0 : colon);
    return port;
}

std::string without_brackets(const std::string& host) {
    return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace

bool is_ipv4(const IpAddress& address) {
    return std::equal(address.begin(), address.begin() + kMappedPrefix, ipv4(0, 0, 0, 0).begin());
}

std::optional<IpAddress> parse_ip_address(const std::string& text) {
    IpAddress address = ipv4(0, 0, 0, 0);
    if (inet_pton(AF_INET, text.c_str(), &address[kMappedPrefix]) == 1) return address;
    return inet_pton(AF_INET6, text.c_str(), address.data()) == 1 ? std::optional(address) : std::nullopt;
}

std::string to_text(const IpAddress& address) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return is_ipv4(address) ? inet_ntop(AF_INET, &address[kMappedPrefix], text.data(), text.size())
                            : inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

std::string to_text(const Endpoint& endpoint) {
    const std::string address = to_text(endpoint.address);
    return fmt::format("{}:{}", is_ipv4(endpoint.address) ? address : '[' + address + ']', endpoint.port);
}

Publication parse_publication(const std::string& text) {
    const bool is_udp = text.ends_with("/udp");
    std::string rest = is_udp || text.ends_with("/tcp") ? text.substr(0, text.size() - 4) : text;
    const u16 guest_port = take_port(rest);
    const u16 host_port = take_port(rest);
    if (guest_port == 0 || host_port == 0) {
        throw std::runtime_error(
            fmt::format("'{}' is not [ADDR:]HOSTPORT:GUESTPORT[/udp] with ports from 1 to 65535, like 8080:80", text));
    }
    const auto address =
        rest.empty() || rest == "localhost" ? ipv4(127, 0, 0, 1) : parse_ip_address(without_brackets(rest));
    if (!address) throw std::runtime_error(fmt::format("'{}' is not an address like 127.0.0.1 or [::1]", rest));
    return {{*address, host_port}, guest_port, is_udp};
}

Reach parse_reach(const std::string& text) {
    std::string host = text;
    const u16 port = take_port(host);
    if (port == 0 || without_brackets(host).empty()) {
        throw std::runtime_error(
            fmt::format("'{}' is not HOST:PORT with a port from 1 to 65535, like 127.0.0.1:5432", text));
    }
    return {without_brackets(host), port};
}

}  // namespace targets
