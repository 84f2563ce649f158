#include "targets/linux/net/udp_socket.hpp"

#include "cpu/digest.hpp"

namespace targets::linux {
namespace {

using namespace socket_option;

constexpr u64 kLargestIpv4 = 65507, kLargestIpv6 = 65527;
constexpr u8 kUsualHops = 64;
// More than the host's buffer holds. So if there are this many, some came just now, and that is news again.
constexpr int kMostAtOnce = 1024;

bool is_broadcast(SyscallContext& call, const IpAddress& address) {
    return address == kEveryone || interfaces_of(call).broadcaster_of(address);
}

// The oldest is forgotten, once the ports that visitors seem to have are used up.
Endpoint seen_as(Network& network, LinkId port, const Endpoint& real, const IpAddress& address) {
    for (const Network::Visitor& known : *network.visitors) {
        if (known.port == port && known.real == real && known.seen.address == address) return known.seen;
    }
    const size_t place = network.visits++ % kVisitorPorts;
    std::vector<Network::Visitor>& visitors = network.visitors.edit();
    visitors.resize(std::max(visitors.size(), place + 1));
    visitors[place] = {port, real, {address, static_cast<u16>(kFirstVisitorPort + place)}};
    return visitors[place].seen;
}

const Network::Visitor* visitor_at(const Network& network, const Endpoint& seen) {
    const size_t place = seen.port - size_t{kFirstVisitorPort};
    return place < network.visitors->size() && (*network.visitors)[place].seen == seen ? &(*network.visitors)[place]
                                                                                       : nullptr;
}

}  // namespace

Error UdpSocket::bind(SyscallContext& call, const SocketAddress& address) {
    if (const Error refusal = IpSocket::bind(call, address); refusal != kOk) return refusal;
    suggest_publishing(call);
    for (const LinkId port : publications_of(call, protocol, local.ip.port)) admit_visitors(call, port);
    return kOk;
}

int UdpSocket::interface_for(SyscallContext& call, const IpAddress& to) const {
    const Interfaces& interfaces = interfaces_of(call);
    if (const Interface* owner = interfaces.owner_of(to)) return owner->index;
    const i64 chosen = is_multicast(to) ? option(is_ipv4(to) ? kMulticastInterface : kMulticastInterface6) : 0;
    if (chosen != 0 || option(kDevice)) return static_cast<int>(chosen != 0 ? chosen : option(kDevice));
    const Interface* own = is_multicast(to) || to == kEveryone ? interfaces.owner_of(local.ip.address) : nullptr;
    return own ? own->index : interfaces.route_to(to);
}

// Programs connect just to learn their own address, so any with a route will do until something is sent.
Error UdpSocket::connect(SyscallContext& call, const SocketAddress& address) {
    if (address.family == kNoFamily) {
        state = State::Idle;
        if (!chosen_ || chosen_->port == 0) give_up_port(call);
        local.ip = chosen_.value_or(Endpoint{family == kIpv4Family ? kAnyIpv4 : kAnyIpv6});
        return kOk;
    }
    const auto to = destination_of(address);
    if (!to) return to.error();
    if (is_broadcast(call, to->address) && !option(kBroadcast)) return Error::permission_denied;
    const int interface = interface_for(call, to->address);
    if (interface == 0 && !(gateway_of(call) && gateway_of(call)->reaches(*to))) return Error::network_unreachable;
    if (!chosen_ || is_any(chosen_->address)) {
        local.ip.address = kAnyIpv6;
        local.ip.address = source_for(call, to->address, interface);
    }
    take_port(call);
    remote = {family, *to};
    state = State::Connected;
    return kOk;
}

Error UdpSocket::shut_down(SyscallContext& call, bool input, bool output) {
    has_input_ended |= input;
    has_output_ended |= output;
    call.wake(id);
    return has_peer() ? kOk : Error::not_connected;
}

// It is lost if there is no room.
void UdpSocket::take(SyscallContext& call, Message message) {
    if (room_within(call, option(kReceiveBuffer, kUsualBuffer)) == 0 || check_buffer_room(call) != kOk) return;
    message.from.family = family;
    add_datagram(call, std::move(message));
}

// ICMP's "port unreachable".
void UdpSocket::take_refusal(SyscallContext& call) {
    if (!has_peer() && !option(kReceiveErrors) && !option(kReceiveErrors6)) return;
    error = Error::connection_refused;
    call.wake(id, kFailed);
}

// Once any socket is in a group, all that are bound to the port hear it.
void UdpSocket::deliver_to_all(SyscallContext& call, u16 port, const Message& message) const {
    const Objects& objects = call.kernel.objects;
    const std::vector<ObjectId> bound = network_of(call).bound_to(protocol, port);
    const auto is_member = [&](ObjectId one) {
        return objects.get<UdpSocket>(one)->memberships.contains({message.to, message.interface});
    };
    const bool is_group = is_multicast(message.to);
    if (is_group && !option(is_ipv4(message.to) ? kMulticastLoop : kMulticastLoop6, 1)) return;
    if (is_group && std::none_of(bound.begin(), bound.end(), is_member)) return;
    for (const ObjectId one : bound) {
        const UdpSocket& other = *objects.get<UdpSocket>(one);
        const bool wants = !is_group || other.option(kMulticastAll, 1) || is_member(one);
        if (wants && other.fit(message.to, message.interface) != 0 && other.hears(message.from.ip))
            socket_at<UdpSocket>(call, one)->take(call, message);
    }
}

Error UdpSocket::send_to_host(SyscallContext& call, const Endpoint& to, ByteView data) {
    const auto known = std::find_if(links_.begin(), links_.end(), [&](const auto& one) { return one.second == to; });
    const auto link = known != links_.end() ? known->first : open_link(call, to);
    if (!link) return link.error();
    links_[*link] = to;
    const Error outcome = gateway_of(call)->send(books_of(call), *link, data).error();
    return outcome == kWouldBlock || (outcome == Error::connection_refused && !has_peer()) ? kOk : outcome;
}

Error UdpSocket::deliver(SyscallContext& call, const Endpoint& to, Message message) {
    if (const Network::Visitor* visitor = visitor_at(network_of(call), to)) {
        const Error outcome = gateway_of(call)->send_to(books_of(call), visitor->port, visitor->real, message.data);
        return outcome == kWouldBlock ? kOk : outcome;
    }
    const auto fit = [&](const IpSocket& one) {
        const int own =
            static_cast<const UdpSocket&>(one).hears(message.from.ip) ? one.fit(to.address, message.interface) : 0;
        return own != 0 && one.has_peer() ? own + 8 : own;
    };
    const bool is_local = interfaces_of(call).owner_of(to.address) != nullptr;
    if (IpSocket* other = is_local ? choose_socket(call, protocol, to.port, local.ip.port, fit) : nullptr) {
        static_cast<UdpSocket&>(*other).take(call, std::move(message));
    } else if (is_multicast(to.address) || is_broadcast(call, to.address)) {
        deliver_to_all(call, to.port, message);
    } else if (!is_local || (gateway_of(call) && gateway_of(call)->reaches(to))) {
        return send_to_host(call, to, message.data);
    } else {
        take_refusal(call);
    }
    return kOk;
}

Result<u64> UdpSocket::hold_back(SyscallContext& call, ByteView data) {
    if (const Error refusal = check_buffer_room(call); refusal != kOk) return refusal;
    network_of(call).buffered += data.size();
    unsent_.insert(unsent_.end(), data.begin(), data.end());
    return data.size();
}

Result<u64> UdpSocket::send(SyscallContext& call, const Outgoing& outgoing) {
    take_port(call);
    if (outgoing.flags & message_flag::kOutOfBand) return Error::operation_not_supported;
    if (!outgoing.to && !has_peer()) return Error::destination_address_required;
    const auto to = outgoing.to ? destination_of(*outgoing.to) : remote.ip;
    if (!to || to->port == 0) return to ? Error::invalid_argument : to.error();
    const bool is_short = is_ipv4(to->address);
    if (unsent_.size() + outgoing.data.size() > (is_short ? kLargestIpv4 : kLargestIpv6)) return Error::message_size;
    if (is_broadcast(call, to->address) && !option(kBroadcast)) return Error::permission_denied;
    if (error != kOk || has_output_ended) return error != kOk ? take_error() : Error::broken_pipe;
    if (outgoing.flags & message_flag::kMore) return hold_back(call, outgoing.data);
    network_of(call).buffered -= unsent_.size();
    unsent_.insert(unsent_.end(), outgoing.data.begin(), outgoing.data.end());
    const int interface = outgoing.interface != 0 ? outgoing.interface : interface_for(call, to->address);
    const IpAddress source = is_any(outgoing.source) ? source_for(call, to->address, interface) : outgoing.source;
    const i64 hops = is_multicast(to->address) ? option(is_short ? kMulticastTimeToLive : kMulticastHops6, 1)
                                               : option(is_short ? kTimeToLive : kHops6, kUsualHops);
    const Error outcome = deliver(call, *to,
                                  {.data = std::exchange(unsent_, {}),
                                   .from = {family, {source, local.ip.port}},
                                   .to = to->address,
                                   .interface = interface,
                                   .hops = static_cast<u8>(hops)});
    return outcome == kOk ? Result<u64>(outgoing.data.size()) : outcome;
}

// A link that a new future has spoilt is opened again by the next datagram.
void UdpSocket::take_traffic(SyscallContext& call, LinkId link) {
    const Endpoint from = links_.at(link);
    const int interface = interfaces_of(call).route_to(from.address);
    for (int i = 0; i < kMostAtOnce; ++i) {
        auto bytes = gateway_of(call)->receive(books_of(call), link, kLargestIpv6);
        if (bytes && hears(from)) {
            take(call, {.data = std::move(*bytes),
                        .from = {family, from},
                        .to = source_for(call, from.address, interface),
                        .interface = interface,
                        .hops = kUsualHops});
        } else if (bytes.error() == Error::connection_refused) {
            take_refusal(call);
        } else if (!bytes) {
            if (bytes.error() != kWouldBlock) close_link(call, links_.extract(link).key(), false);
            return;
        }
    }
}

void UdpSocket::admit_visitors(SyscallContext& call, LinkId port) {
    Gateway& gateway = *gateway_of(call);
    const u16 guest_port = gateway.published()[port - 1].guest_port;
    for (int i = 0; i < kMostAtOnce; ++i) {
        const IpSocket* any = choose_socket(call, kUdpProtocol, guest_port, 0, fit_for_visitors);
        auto datagram = any ? gateway.receive_from(books_of(call), port) : kWouldBlock;
        if (!datagram) return;
        const Visit visit = visit_to(call, *any);
        const Endpoint from = seen_as(network_of(call), port, datagram->from, visit.from);
        const auto fit = [&](const IpSocket& one) {
            return one.has_peer() ? (one.remote.ip == from ? 8 : 0) : fit_for_visitors(one);
        };
        if (auto* socket = static_cast<UdpSocket*>(choose_socket(call, kUdpProtocol, guest_port, from.port, fit))) {
            socket->take(call, {.data = std::move(datagram->data),
                                .from = {kNoFamily, from},
                                .to = visit.to,
                                .interface = visit.interface,
                                .hops = kUsualHops});
        }
    }
}

void UdpSocket::leave(SyscallContext& call) {
    network_of(call).buffered -= unsent_.size();
    for (const auto& [link, to] : links_) close_link(call, link, false);
    give_up_port(call);
}

void UdpSocket::add_to(cpu::Digest& digest) const {
    IpSocket::add_to(digest);
    digest.add(unsent_);
    for (const auto& [link, to] : links_) digest.add(link, to.address, to.port);
}

}  // namespace targets::linux
