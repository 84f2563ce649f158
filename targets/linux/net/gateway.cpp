#include "targets/linux/net/gateway.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "targets/config/path.hpp"
#include "targets/files/host.hpp"
#include "targets/files/host_record.hpp"
#include "targets/linux/net/socket_address.hpp"

namespace targets::linux {
namespace {

using files::Descriptor;
using files::HostRecord;
using files::or_errno;

constexpr size_t kLargestRead = 64 << 10;

struct HostAddress {
    HostAddress() = default;
    explicit HostAddress(const Endpoint& endpoint) {
        const bool is_short = is_ipv4(endpoint.address);
        storage.sin6_family = is_short ? AF_INET : AF_INET6;
        storage.sin6_port = htons(endpoint.port);
        const ByteView bytes = wire_bytes(endpoint.address);
        std::copy(bytes.begin(), bytes.end(), place().begin());
    }

    sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
    std::span<u8> place() {
        if (storage.sin6_family == AF_INET6) return storage.sin6_addr.s6_addr;
        return {reinterpret_cast<u8*>(&storage) + offsetof(sockaddr_in, sin_addr), sizeof(in_addr)};
    }
    Endpoint endpoint() { return {from_wire(place()), ntohs(storage.sin6_port)}; }

    sockaddr_in6 storage{};  // the larger kind; both begin with the family and the port
    socklen_t size = sizeof(storage);
};

Error error_of(const Answer& answer) { return static_cast<Error>(std::max<i64>(-answer.value, 0)); }

void turn_on(int socket, int level, int option) {
    const int on = 1;
    setsockopt(socket, level, option, &on, sizeof(on));
}

void reset_on_close(int socket) {
    const linger at_once{1, 0};
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

int open_socket(const Endpoint& endpoint, bool is_udp) {
    return socket(is_ipv4(endpoint.address) ? AF_INET : AF_INET6,
                  (is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

std::string name_of_port(const Publication& port) { return to_text(port.host) + (port.is_udp ? "/udp" : ""); }

// A port stays bound while emustub lives, since a debugger may start the guest again.
int bound_port(const Publication& port) {
    static std::map<std::string, Descriptor> bound;
    Descriptor& kept = bound[name_of_port(port)];
    if (kept) return kept.get();
    HostAddress address(port.host);
    Descriptor made(open_socket(port.host, port.is_udp));
    if (made && !port.is_udp) turn_on(made.get(), SOL_SOCKET, SO_REUSEADDR);
    if (made && !is_ipv4(port.host.address)) turn_on(made.get(), IPPROTO_IPV6, IPV6_V6ONLY);
    if (!made || bind(made.get(), address.get(), address.size) < 0 ||
        (!port.is_udp && listen(made.get(), SOMAXCONN) < 0))
        throw std::runtime_error(fmt::format("--publish cannot use {}: {}", name_of_port(port), std::strerror(errno)));
    kept = std::move(made);
    return kept.get();
}

void resolve(const Reach& reach, std::vector<Gateway::Destination>& destinations) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* list = nullptr;
    if (const int error = getaddrinfo(reach.host.c_str(), nullptr, &hints, &list))
        throw std::runtime_error(fmt::format("--reach cannot find {}: {}", printable(reach.host), gai_strerror(error)));
    for (const addrinfo* found = list; found != nullptr; found = found->ai_next) {
        HostAddress address;
        std::memcpy(&address.storage, found->ai_addr, std::min(found->ai_addrlen, address.size));
        destinations.push_back(
            {parse_ip_address(reach.host) ? "" : reach.host, {address.endpoint().address, reach.port}});
    }
    freeaddrinfo(list);
}

// The usual soft limit of 1024 is less than a guest may have.
void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 16384));
    setrlimit(RLIMIT_NOFILE, &limit);
}

Answer receive_now(int socket, u64 count, HostAddress& from) {
    std::array<u8, kLargestRead> buffer;
    const i64 size =
        or_errno(recvfrom(socket, buffer.data(), std::min(count, buffer.size()), 0, from.get(), &from.size));
    return {size, {buffer.begin(), buffer.begin() + std::max<i64>(size, 0)}};
}

}  // namespace

Gateway::Gateway(const NetworkOptions& options)
    : published_(options.published), events_(epoll_create1(EPOLL_CLOEXEC)), next_link_(published_.size() + 1) {
    if (!events_) throw std::system_error(errno, std::generic_category(), "cannot watch the host's sockets");
    raise_descriptor_limit();
    destinations_ = files::host_fact("--reach", [&] {
        std::vector<Destination> found;
        for (const Reach& reach : options.reached) resolve(reach, found);
        return found;
    });
    if (HostRecord::confines_guest()) return;
    for (const Publication& port : published_) {
        const int socket = bound_port(port);
        if (std::find(ports_.begin(), ports_.end(), socket) != ports_.end())
            throw std::runtime_error(fmt::format("--publish names {} twice", name_of_port(port)));
        ports_.push_back(socket);
        watch(socket, ports_.size(), EPOLLIN);
    }
}

bool Gateway::reaches(const Endpoint& endpoint) const {
    return std::any_of(destinations_.begin(), destinations_.end(), [&](auto& one) { return one.endpoint == endpoint; });
}

void Gateway::watch(int socket, LinkId id, u32 events) {
    epoll_event event{events | EPOLLET, {.u64 = id}};
    epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket, &event);
}

Answer Gateway::ask(Books books, Question question, const auto& live) {
    ++books.ledger.exchanges;
    return books.journal.ask(question, [&] {
        ++exchanges_;
        if (question == Question::Read && HostRecord::is_writing())
            HostRecord::present->note(HostRecord::Topic::Read, "the network");
        return live();
    });
}

// A value above zero is so much traffic, which cannot be taken back.
Answer Gateway::ask_link(Books books, Question question, LinkId id, const auto& live) {
    u64& known = books.ledger.traffic.edit(id);
    Answer answer = ask(books, question, [&] {
        const auto link = links_.find(id);
        if (link == links_.end() || link->second.traffic != known) return Answer{-ECONNRESET};
        Answer given = live(link->second.socket.get());
        link->second.traffic += std::max<i64>(given.value, 0);
        return given;
    });
    known += std::max<i64>(answer.value, 0);
    return answer;
}

bool Gateway::has_news(u64 known_exchanges, bool polls) const {
    pollfd request{events_.get(), POLLIN, 0};
    return known_exchanges != exchanges_ || (polls && poll(&request, 1, 0) > 0);
}

// It counts as an exchange, so that any new future learns of it.
void Gateway::hang_up() {
    links_.clear();
    ++exchanges_;
}

std::vector<LinkId> Gateway::ready_links() {
    std::array<epoll_event, 256> events;
    std::vector<LinkId> ids(std::max(epoll_wait(events_.get(), events.data(), events.size(), 0), 0));
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = events[i].data.u64;
    return ids;
}

// Resets the connections that a discarded future has used. That future may have heard any news, so all is named.
std::vector<LinkId> Gateway::reconcile(const Ledger& ledger) {
    std::erase_if(links_, [&](const auto& link) {
        const auto known = ledger.traffic.find(link.first);
        const bool is_spoilt = known == ledger.traffic.end() || known->second != link.second.traffic;
        if (is_spoilt) reset_on_close(link.second.socket.get());
        return is_spoilt;
    });
    std::vector<LinkId> ids;
    for (const auto& [id, traffic] : ledger.traffic) ids.push_back(id);
    for (LinkId port = 1; port <= ports_.size(); ++port) ids.push_back(port);
    return ids;
}

std::vector<LinkId> Gateway::news(Books books) {
    const Answer answer = ask(books, Question::Poll, [&] {
        Record list(ByteOrder::Little, 8);
        for (const LinkId id : books.ledger.exchanges == exchanges_ ? ready_links() : reconcile(books.ledger))
            list.add_word(id);
        return Answer{static_cast<i64>(exchanges_), {list.view().begin(), list.view().end()}};
    });
    books.ledger.exchanges = answer.value;
    Record list(ByteOrder::Little, 8, answer.data);
    std::vector<LinkId> ids(list.size() / 8);
    for (LinkId& id : ids) id = list.next_word();
    require_sound(std::ranges::count(ids, 0) == 0);
    return ids;
}

// `make_socket` gives a descriptor, or -errno. The guest's writes go out as it made them.
Result<LinkId> Gateway::open_link(Books books, const auto& make_socket) {
    const Answer answer = ask(books, Question::File, [&] {
        const auto socket = static_cast<int>(make_socket());
        if (socket < 0) return Answer{socket};
        turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
        watch(socket, next_link_, EPOLLIN | EPOLLOUT);
        links_[next_link_].socket = Descriptor(socket);
        return Answer{static_cast<i64>(next_link_++)};
    });
    if (answer.value < 0) return error_of(answer);
    require_sound(answer.value > std::ssize(published_) && !books.ledger.traffic.contains(answer.value));
    next_link_ = std::max<LinkId>(next_link_, answer.value + u64{1});  // a recording's links were another gateway's
    books.ledger.traffic.edit(answer.value) = 0;
    return static_cast<LinkId>(answer.value);
}

Result<LinkId> Gateway::accept(Books books, LinkId port) {
    return open_link(books, [&] {
        return ports_.empty() ? -EAGAIN
                              : or_errno(accept4(ports_[port - 1], nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    });
}

Result<LinkId> Gateway::connect(Books books, const Endpoint& to, bool is_udp) {
    return open_link(books, [&] {
        if (HostRecord::confines_guest()) return -ENETUNREACH;
        HostAddress address(to);
        const int socket = open_socket(to, is_udp);
        if (socket < 0) return -errno;
        if (::connect(socket, address.get(), address.size) == 0 || errno == EINPROGRESS) return socket;
        const Descriptor failed(socket);
        return -errno;
    });
}

Error Gateway::finish_connecting(Books books, LinkId link) {
    return error_of(ask_link(books, Question::Poll, link, [](int socket) {
        pollfd request{socket, POLLOUT, 0};
        int error = EAGAIN;
        socklen_t size = sizeof(error);
        if (poll(&request, 1, 0) > 0) getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
        return Answer{-error};
    }));
}

Result<Bytes> Gateway::receive(Books books, LinkId link, u64 count) {
    HostAddress from;
    Answer answer = ask_link(books, Question::Read, link, [&](int socket) { return receive_now(socket, count, from); });
    require_sound(answer.data.size() <= count);
    return answer.value < 0 ? Result<Bytes>(error_of(answer)) : std::move(answer.data);
}

Result<u64> Gateway::send(Books books, LinkId link, ByteView bytes) {
    const Answer answer = ask_link(books, Question::Write, link, [&](int socket) {
        return Answer{or_errno(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL))};
    });
    require_sound(answer.value <= std::ssize(bytes));
    return answer.value < 0 ? Result<u64>(error_of(answer)) : static_cast<u64>(answer.value);
}

void Gateway::end_output(Books books, LinkId link) {
    ask_link(books, Question::Write, link, [](int socket) { return Answer{shutdown(socket, SHUT_WR) == 0}; });
}

void Gateway::close(Books books, LinkId link, bool resets) {
    const u64 known = books.ledger.traffic.edit(link);
    books.ledger.traffic.erase(link);
    ask(books, Question::Write, [&] {
        const auto found = links_.find(link);
        if (found == links_.end() || found->second.traffic != known) return Answer{};
        if (resets) reset_on_close(found->second.socket.get());
        links_.erase(found);
        return Answer{};
    });
}

// The answer's value is the sender's port, and its address comes after the data.
Result<Gateway::Datagram> Gateway::receive_from(Books books, LinkId port) {
    Answer answer = ask(books, Question::Read, [&] {
        if (ports_.empty()) return Answer{-EAGAIN};
        HostAddress from;
        Answer given = receive_now(ports_[port - 1], kLargestRead, from);
        if (given.value < 0) return given;
        const Endpoint sender = from.endpoint();
        given.data.insert(given.data.end(), sender.address.begin(), sender.address.end());
        return Answer{sender.port, std::move(given.data)};
    });
    if (answer.value < 0) return error_of(answer);
    require_sound(answer.data.size() >= sizeof(IpAddress));
    const Endpoint from{from_wire(ByteView(answer.data).last(sizeof(IpAddress))), static_cast<u16>(answer.value)};
    answer.data.resize(answer.data.size() - sizeof(IpAddress));
    return Datagram{from, std::move(answer.data)};
}

Error Gateway::send_to(Books books, LinkId port, const Endpoint& to, ByteView bytes) {
    return error_of(ask(books, Question::Write, [&] {
        if (ports_.empty()) return Answer{-ENETUNREACH};
        HostAddress address(to);
        return Answer{or_errno(sendto(ports_[port - 1], bytes.data(), bytes.size(), 0, address.get(), address.size))};
    }));
}

}  // namespace targets::linux
