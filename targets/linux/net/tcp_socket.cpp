#include "targets/linux/net/tcp_socket.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"

namespace targets::linux {
namespace {

using namespace socket_option;

constexpr u64 kGrownSendBuffer = 2'626'560;  // what Linux gives a connection on loopback, unless a size was set

}  // namespace

// ---- Connecting

TcpSocket& TcpSocket::spawn(SyscallContext& call, const Endpoint& own, const Endpoint& theirs) {
    auto& served = make_socket<TcpSocket>(call, family, kind, protocol);
    served.state = State::Connected;
    served.user = user;
    served.options = options;
    served.local.ip = own;
    served.remote = {family, theirs};
    add_pending(call, served);
    return served;
}

void TcpSocket::knock(SyscallContext& call, TcpSocket& listener) {
    if (listener.is_backlog_full()) {
        listener.held_up.insert(id);
        peer = listener.id;
        return;
    }
    peer = 0;
    if (check_socket_room(call, 1) != kOk) return take_reset(call, Error::connection_refused);
    TcpSocket& served = listener.spawn(call, remote.ip, local.ip);
    served.peer = id;
    peer = served.id;
    state = State::Connected;
    call.wake(id);
}

// The machine's own listener comes before one that --reach names.
Error TcpSocket::start_connecting(SyscallContext& call, const SocketAddress& address) {
    const auto to = destination_of(address);
    if (!to) return to.error();
    const Interfaces& interfaces = interfaces_of(call);
    const Interface* owner = interfaces.owner_of(to->address);
    const auto fit = [&](const IpSocket& one) {
        return one.state == State::Listening ? one.fit(to->address, owner->index) : 0;
    };
    IpSocket* listener = owner ? choose_socket(call, protocol, to->port, network_of(call).turn, fit) : nullptr;
    if (!listener && (!owner || (gateway_of(call) && gateway_of(call)->reaches(*to)))) {
        const auto link = open_link(call, *to);
        if (!link) return link.error();
        link_ = *link;
    }
    local.ip.address = source_for(call, to->address, interfaces.route_to(to->address));
    take_port(call);
    remote = {family, *to};
    state = State::Connecting;
    is_connect_unreported_ = true;
    if (listener) knock(call, static_cast<TcpSocket&>(*listener));
    if (!listener && link_ == 0) take_reset(call, Error::connection_refused);
    return Error::operation_in_progress;
}

// As on Linux, a later call tells how the first came out.
Error TcpSocket::connect(SyscallContext& call, const SocketAddress& address) {
    if (address.family == kNoFamily) {
        disconnect(call);
        return kOk;
    }
    if (state == State::Idle) return start_connecting(call, address);
    if (state == State::Connecting) return Error::connection_already_in_progress;
    if (!std::exchange(is_connect_unreported_, false)) return Error::already_connected;
    if (state == State::Connected) return kOk;
    const Error cause = error != kOk ? error : Error::connection_aborted;
    disconnect(call);
    return cause;
}

// ---- Listening

Error TcpSocket::listen(SyscallContext& call, size_t length) {
    if (state != State::Idle && state != State::Listening) return Error::invalid_argument;
    if (state == State::Idle && has_port_ && is_in_conflict(call, local.ip)) return Error::address_in_use;
    take_port(call);
    state = State::Listening;
    backlog = length;
    suggest_publishing(call);
    admit_held_up(call);
    return kOk;
}

void TcpSocket::admit_held_up(SyscallContext& call) {
    while (!held_up.empty() && !is_backlog_full())
        socket_at<TcpSocket>(call, held_up.extract(held_up.begin()).value())->knock(call, *this);
    for (const LinkId port : publications_of(call, protocol, local.ip.port)) admit_visitors(call, port);
}

void TcpSocket::admit_visitors(SyscallContext& call, LinkId port) {
    Gateway& gateway = *gateway_of(call);
    Network& network = network_of(call);
    const u16 guest_port = gateway.published()[port - 1].guest_port;
    const auto fit = [](const IpSocket& one) { return one.state == State::Listening ? fit_for_visitors(one) : 0; };
    while (true) {
        const auto from = static_cast<u16>(kFirstVisitorPort + network.visits % kVisitorPorts);
        auto* listener = static_cast<TcpSocket*>(choose_socket(call, kTcpProtocol, guest_port, from, fit));
        if (!listener || listener->is_backlog_full() || check_socket_room(call, 1) != kOk) return;
        const auto link = gateway.accept(books_of(call), port);
        if (!link && link.error() != kWouldBlock)
            call.notify_once("the host cannot accept a client: " + std::make_error_code(link.error()).message());
        if (!link) return;
        const Visit visit = visit_to(call, *listener);
        TcpSocket& served = listener->spawn(call, {visit.to, guest_port}, {visit.from, from});
        served.link_ = *link;
        network.link_owners.edit(*link) = served.id;
        ++network.visits;
        served.read_from_host(call);
    }
}

Result<ObjectId> TcpSocket::accept(SyscallContext& call) {
    const bool was_full = is_backlog_full();
    const auto accepted = Socket::accept(call);
    if (accepted && was_full) admit_held_up(call);
    return accepted;
}

void TcpSocket::stop_listening(SyscallContext& call) {
    drop_pending(call);
    for (const ObjectId other : std::exchange(held_up, {}))
        socket_at<TcpSocket>(call, other)->take_reset(call, Error::connection_refused);
}

// ---- Ending

void TcpSocket::take_finish(SyscallContext& call) {
    has_peer_finished_ = has_input_ended = true;
    call.wake(id);
}

void TcpSocket::take_reset(SyscallContext& call, Error cause) {
    if (!has_peer_finished_ || !has_output_ended) error = has_peer_finished_ ? Error::broken_pipe : cause;
    state = State::Closed;
    has_input_ended = has_output_ended = true;
    peer = 0;
    if (link_ != 0) close_link(call, std::exchange(link_, 0), true);
    call.wake(id);
}

void TcpSocket::hang_up(SyscallContext& call, bool resets) {
    if (state == State::Listening) stop_listening(call);
    if (link_ != 0) close_link(call, std::exchange(link_, 0), resets);
    TcpSocket* other = socket_at<TcpSocket>(call, std::exchange(peer, 0));
    if (!other) return;
    other->held_up.erase(id);
    if (state != State::Connected) return;
    other->peer = 0;
    resets ? other->take_reset(call, Error::connection_reset) : other->take_finish(call);
}

void TcpSocket::disconnect(SyscallContext& call) {
    hang_up(call, true);
    inbox.clear(call);
    held_up.clear();
    state = State::Idle;
    error = kOk;
    has_input_ended = has_output_ended = has_peer_finished_ = is_connect_unreported_ = is_link_full_ = false;
    if (!chosen_ || chosen_->port == 0) give_up_port(call);
    local.ip = chosen_.value_or(Endpoint{family == kIpv4Family ? kAnyIpv4 : kAnyIpv6});
    call.wake(id);
}

Error TcpSocket::shut_down(SyscallContext& call, bool input, bool output) {
    if (state == State::Connecting || (state == State::Listening && input))
        disconnect(call);
    else if (state != State::Listening && !has_peer())
        return Error::not_connected;
    if (state != State::Connected) return kOk;
    has_input_ended |= input;
    if (output && !std::exchange(has_output_ended, true)) {
        if (link_ != 0) gateway_of(call)->end_output(books_of(call), link_);
        if (TcpSocket* other = socket_at<TcpSocket>(call, peer)) other->take_finish(call);
    }
    call.wake(id);
    return kOk;
}

// The peer is reset if something of its own is lost.
void TcpSocket::leave(SyscallContext& call) {
    hang_up(call, !inbox.empty() || is_unaccepted || option(kLinger, -1) == 0);
    give_up_port(call);
}

// ---- Data

// It is woken when that changes.
u64 TcpSocket::room_in(SyscallContext& call, TcpSocket& other) {
    const u64 room = other.room_within(
        call, option(kSendBuffer, kGrownSendBuffer) + other.option(kReceiveBuffer, kUsualReceiveBuffer));
    if (room == 0) other.held_up.insert(id);
    return room;
}

bool TcpSocket::is_writable(SyscallContext& call) {
    TcpSocket* other = socket_at<TcpSocket>(call, peer);
    return has_output_ended || (other ? room_in(call, *other) != 0 : !is_link_full_);
}

Result<u64> TcpSocket::send_to_host(SyscallContext& call, const Outgoing& outgoing) {
    if (outgoing.flags & message_flag::kOutOfBand)
        return refuse(call, "MSG_OOB to the host", Error::operation_not_supported);
    const auto sent = gateway_of(call)->send(books_of(call), link_, outgoing.data);
    is_link_full_ = sent.error() == kWouldBlock;
    if (sent || is_link_full_) return sent;
    take_reset(call, sent.error());
    return take_error();
}

// What is sent to a peer that has closed is answered with a reset.
Result<u64> TcpSocket::send(SyscallContext& call, const Outgoing& outgoing) {
    if (outgoing.flags & message_flag::kFastOpen) return refuse(call, "MSG_FASTOPEN", Error::operation_not_supported);
    if (error != kOk) return take_error();
    if (state == State::Connecting) return kWouldBlock;
    if (state != State::Connected || has_output_ended) return Error::broken_pipe;
    if (outgoing.data.empty()) return 0;
    if (link_ != 0) return send_to_host(call, outgoing);
    TcpSocket* other = socket_at<TcpSocket>(call, peer);
    if (!other) {
        take_reset(call, Error::connection_reset);
        return outgoing.data.size();
    }
    const ByteView part = outgoing.data.first(std::min(room_in(call, *other), outgoing.data.size()));
    if (part.empty()) return kWouldBlock;
    if (const Error refusal = check_buffer_room(call); refusal != kOk) return refusal;
    const bool ends_urgently = (outgoing.flags & message_flag::kOutOfBand) && part.size() == outgoing.data.size();
    other->add_to_stream(call, {{part.begin(), part.end()}}, ends_urgently);
    return part.size();
}

Result<Message> TcpSocket::receive(SyscallContext& call, u64 count, u32 flags) {
    if (state == State::Listening) return Error::not_connected;
    auto message = receive_from_stream(call, count, flags);
    if (!(flags & message_flag::kPeek)) wake_held_up(call);
    if (may_link_have_more_) read_from_host(call);
    if (message.error() != kWouldBlock) return message;
    if (!inbox.empty() && readable_bytes() != 0) return receive_from_stream(call, count, flags);
    if (error != kOk && !has_peer_finished_) return take_error();
    if (has_input_ended) return Message{};
    return state == State::Idle ? Error::not_connected : kWouldBlock;
}

void TcpSocket::read_from_host(SyscallContext& call) {
    may_link_have_more_ = false;
    while (link_ != 0) {
        const u64 room = room_within(call, option(kReceiveBuffer, kUsualReceiveBuffer));
        may_link_have_more_ = room == 0;
        if (room == 0) return;
        auto bytes = gateway_of(call)->receive(books_of(call), link_, room);
        if (bytes.error() == kWouldBlock) return;
        if (!bytes) return take_reset(call, bytes.error());
        if (bytes->empty()) return has_peer_finished_ ? void() : take_finish(call);
        add_to_stream(call, {std::move(*bytes)}, false);
    }
}

void TcpSocket::take_traffic(SyscallContext& call, LinkId link) {
    if (state == State::Connecting) {
        const Error outcome = gateway_of(call)->finish_connecting(books_of(call), link);
        if (outcome == kWouldBlock) return;
        if (outcome != kOk) return take_reset(call, outcome);
        state = State::Connected;
        call.wake(id);
    }
    if (std::exchange(is_link_full_, false)) call.wake(id, kWritable);
    read_from_host(call);
}

void TcpSocket::add_to(cpu::Digest& digest) const {
    IpSocket::add_to(digest);
    digest.add(is_connect_unreported_, has_peer_finished_, link_, is_link_full_, may_link_have_more_);
}

}  // namespace targets::linux
