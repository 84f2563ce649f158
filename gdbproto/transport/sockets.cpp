// Everything that needs Asio, which is slow to compile.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <asio/basic_socket_acceptor.hpp>
#include <asio/generic/stream_protocol.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <cstring>

#include "gdbproto/text.hpp"
#include "gdbproto/transport/connect.hpp"
#include "gdbproto/transport/listener.hpp"
#include "gdbproto/transport/peer.hpp"

namespace gdbproto {
namespace {

using Protocol = asio::generic::stream_protocol;
using asio::ip::tcp;

// Reads and writes block, so a packet costs one system call each way.
template <class Handle>
size_t read_from(Handle& handle, std::span<char> buffer) {
    asio::error_code error;
    size_t size = 0;
    do {
        size = handle.read_some(asio::buffer(buffer.data(), buffer.size()), error);
    } while (error == asio::error::interrupted);
    return size;
}

template <class Handle>
bool write_to(Handle& handle, std::string_view bytes) {
    asio::error_code error;
    do {
        bytes.remove_prefix(handle.write_some(asio::buffer(bytes), error));
    } while (!bytes.empty() && (!error || error == asio::error::interrupted));
    return bytes.empty();
}

class SocketStream final : public Stream {
public:
    explicit SocketStream(Protocol::socket socket) : socket_(std::move(socket)) {}

    size_t read(std::span<char> buffer) override { return read_from(socket_, buffer); }
    bool write(std::string_view bytes) override { return write_to(socket_, bytes); }
    bool wait_readable(const Wait& other) override { return gdbproto::wait_readable(socket_.native_handle(), other); }

private:
    Protocol::socket socket_;
};

class DescriptorStream final : public Stream {
public:
    DescriptorStream(int input, int output) : input_(context_, input), output_(context_, output) {}

    size_t read(std::span<char> buffer) override { return read_from(input_, buffer); }
    bool write(std::string_view bytes) override { return write_to(output_, bytes); }
    bool wait_readable(const Wait& other) override { return gdbproto::wait_readable(input_.native_handle(), other); }

private:
    asio::io_context context_;
    asio::posix::stream_descriptor input_;
    asio::posix::stream_descriptor output_;
};

// A name such as localhost means its IPv4 address where it has one, since every client tries that.
tcp::endpoint resolve(asio::io_context& context, const Endpoint& endpoint) {
    const auto results =
        tcp::resolver(context).resolve(endpoint.host, std::to_string(endpoint.port), tcp::resolver::numeric_service);
    for (const auto& result : results) {
        if (result.endpoint().address().is_v4()) return result;
    }
    return *results.begin();
}

// A killed server leaves its socket behind. Any other file, and a socket in use, stays.
void remove_if_stale(asio::io_context& context, const std::string& path) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
    asio::error_code error;
    asio::local::stream_protocol::socket(context).connect(path, error);
    if (error == asio::error::connection_refused) unlink(path.c_str());
}

}  // namespace

std::unique_ptr<Stream> descriptor_stream(int input, int output) {
    return std::make_unique<DescriptorStream>(input, output);
}

// Not Asio's reactor: it cannot wait on a regular file, which the guest's input may be.
bool wait_readable(int descriptor, const Wait& other) {
    std::vector<pollfd> set{{.fd = descriptor, .events = POLLIN}};
    for (const int extra : other.readable) set.push_back({.fd = extra, .events = POLLIN});
    for (const int extra : other.writable) set.push_back({.fd = extra, .events = POLLOUT});
    return poll(set.data(), set.size(), other.timeout_ms) > 0 && set.front().revents != 0;
}

int connect_to(const Endpoint& endpoint, int timeout_ms) {
    asio::io_context context;
    Protocol::endpoint address;
    try {
        address = endpoint.path.empty() ? Protocol::endpoint(resolve(context, endpoint))
                                        : Protocol::endpoint(asio::local::stream_protocol::endpoint(endpoint.path));
    } catch (const asio::system_error& error) {
        throw std::runtime_error(
            fmt::format("cannot connect to {}: {}", printable(endpoint.to_string()), error.code().message()));
    }
    Protocol::socket socket(context);
    asio::error_code result = asio::error::timed_out;
    socket.async_connect(address, [&](const asio::error_code& error) { result = error; });
    context.run_for(std::chrono::milliseconds(timeout_ms));
    if (result) return -result.value();
    if (endpoint.path.empty()) socket.set_option(tcp::no_delay(true));
    return socket.release();
}

struct Listener::Sockets {
    asio::io_context context;
    asio::basic_socket_acceptor<Protocol> acceptor{context};
    bool open_to_all = false;

    void listen(const Protocol::endpoint& address) {
        acceptor.open(address.protocol());
        fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
        acceptor.set_option(asio::socket_base::reuse_address(true));
        acceptor.bind(address);
        acceptor.listen();
    }

    std::uint16_t port() const {
        const Protocol::endpoint bound = acceptor.local_endpoint();
        tcp::endpoint address;
        std::memcpy(address.data(), bound.data(), bound.size());
        return address.port();
    }
};

Listener::Listener(const Endpoint& endpoint) : endpoint_(endpoint), sockets_(std::make_unique<Sockets>()) {
    try {
        if (endpoint.path.empty()) {
            const tcp::endpoint address = resolve(sockets_->context, endpoint);
            sockets_->open_to_all = !address.address().is_loopback();
            sockets_->listen(address);
            endpoint_.port = sockets_->port();
        } else {
            remove_if_stale(sockets_->context, endpoint.path);
            sockets_->listen(asio::local::stream_protocol::endpoint(endpoint.path));
        }
    } catch (const asio::system_error& error) {
        throw std::runtime_error(
            fmt::format("cannot listen on {}: {}", printable(endpoint.to_string()), error.code().message()));
    }
}

Listener::~Listener() {
    if (!endpoint_.path.empty()) unlink(endpoint_.path.c_str());
}

int Listener::descriptor() const { return sockets_->acceptor.native_handle(); }

Client Listener::accept() {
    asio::error_code error;
    Protocol::socket socket = sockets_->acceptor.accept(error);
    if (error) return {};
    const auto user = peer_user(socket.native_handle());
    const bool trusted = user && (*user == geteuid() || *user == 0);
    if (!trusted && !sockets_->open_to_all) return {};
    if (endpoint_.path.empty()) {
        socket.set_option(tcp::no_delay(true), error);
        socket.set_option(asio::socket_base::keep_alive(true), error);
    }
    return {std::make_unique<SocketStream>(std::move(socket)), trusted};
}

}  // namespace gdbproto
