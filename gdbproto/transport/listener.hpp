#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "gdbproto/transport/stream.hpp"

namespace gdbproto {

struct Endpoint {
    std::string host;
    std::uint16_t port = 0;
    std::string path;  // of a unix socket, in place of the two above

    // `HOST:PORT`, `[IPV6]:PORT`, `:PORT`, `PORT` or `unix:PATH`. The host defaults to 127.0.0.1. Throws.
    static Endpoint parse(std::string_view text);
    std::string to_string() const;
};

struct Client {
    std::unique_ptr<Stream> stream;  // null if the client was turned away
    bool trusted = false;            // known to be this user or root, on this machine
};

// A TCP port or a unix socket. Unless it listens off loopback, it serves only the same user and root.
class Listener {
public:
    // Throws if the endpoint cannot be had.
    explicit Listener(const Endpoint& endpoint);
    ~Listener();

    // With the port that was picked, if port 0 was asked for.
    const Endpoint& endpoint() const { return endpoint_; }
    // Readable when `accept` would not block.
    int descriptor() const;
    Client accept();

private:
    struct Sockets;

    Endpoint endpoint_;
    std::unique_ptr<Sockets> sockets_;
};

}  // namespace gdbproto
