#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "gdbproto/text.hpp"
#include "gdbproto/transport/listener.hpp"

namespace gdbproto {

Endpoint Endpoint::parse(std::string_view text) {
    constexpr std::string_view kUnix = "unix:";
    if (text.starts_with(kUnix) && text != kUnix) return {.path = std::string(text.substr(kUnix.size()))};

    const size_t colon = text.rfind(':');
    std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
    const std::string_view port = text.substr(colon + 1);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

    Endpoint endpoint{.host = host.empty() ? "127.0.0.1" : std::string(host)};
    const auto [end, error] = std::from_chars(port.begin(), port.end(), endpoint.port);
    if (error != std::errc{} || end != port.end()) {
        throw std::runtime_error(
            fmt::format("'{}' is not an endpoint: write HOST:PORT, PORT (0 to 65535) or unix:PATH", printable(text)));
    }
    return endpoint;
}

std::string Endpoint::to_string() const {
    if (!path.empty()) return "unix:" + path;
    if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
    return fmt::format("{}:{}", host, port);
}

}  // namespace gdbproto
