#include "targets/linux/net/ip_socket.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"

namespace targets::linux {

using namespace socket_option;

bool IpSocket::covers(const IpAddress& address) const {
    const IpAddress& own = local.ip.address;
    if (!is_any(own)) return own == address;
    return own == kAnyIpv4 ? is_ipv4(address) : !is_ipv4(address) || !option(kIpv6Only);
}

int IpSocket::fit(const IpAddress& address, int interface) const {
    if (!covers(address) || !is_on(interface)) return 0;
    return 1 + (family == kIpv4Family) + 2 * options.contains(kDevice) + 4 * !is_any(local.ip.address);
}

bool IpSocket::is_in_conflict(SyscallContext& call, const Endpoint& wanted) const {
    const bool is_dual = wanted.address == kAnyIpv6 && !option(kIpv6Only);
    const auto is_rival = [&](ObjectId other_id) {
        const IpSocket& other = *std::as_const(call.kernel).objects.get<IpSocket>(other_id);
        const IpAddress& theirs = other.local.ip.address;
        const bool overlaps = is_dual || other.covers(wanted.address) ||
                              (is_any(wanted.address) && is_ipv4(wanted.address) == is_ipv4(theirs));
        const bool shares = (option(kReuseAddress) && other.option(kReuseAddress) && other.state != State::Listening) ||
                            (option(kReusePort) && other.option(kReusePort) && other.user == user);
        return other_id != id && overlaps && !shares &&
               (!option(kDevice) || other.is_on(static_cast<int>(option(kDevice))));
    };
    const std::vector<ObjectId> bound = network_of(call).bound_to(protocol, wanted.port);
    return std::any_of(bound.begin(), bound.end(), is_rival);
}

// Any user may have a low port, as where ip_unprivileged_port_start is 0.
Error IpSocket::bind(SyscallContext& call, const SocketAddress& address) {
    const IpAddress& wanted = address.ip.address;
    if (family == kIpv6Family && address.family == kIpv4Family) return Error::invalid_argument;
    if (address.family != family && (address.family != kNoFamily || family != kIpv4Family || !is_any(wanted)))
        return Error::address_family_not_supported;
    if (local.ip.port != 0 || state != State::Idle || (family == kIpv6Family && is_ipv4(wanted) && option(kIpv6Only)))
        return Error::invalid_argument;
    const Interfaces& interfaces = interfaces_of(call);
    if (!is_any(wanted) && !interfaces.owner_of(wanted) && !is_multicast(wanted) && wanted != kEveryone &&
        !interfaces.broadcaster_of(wanted) && !option(kFreeBind)) {
        call.notify_once(fmt::format("the guest cannot bind to {}, which none of its interfaces has", to_text(wanted)));
        return Error::address_not_available;
    }
    if (kind != kRawType && address.ip.port != 0 && is_in_conflict(call, address.ip)) return Error::address_in_use;
    chosen_ = address.ip;
    local.ip.address = wanted;
    if (kind != kRawType) take_port(call, address.ip.port);
    return kOk;
}

void IpSocket::take_port(SyscallContext& call, u16 port) {
    if (has_port_) return;
    Network& network = network_of(call);
    local.ip.port = port != 0 ? port : network.free_port(protocol);
    network.bind(protocol, local.ip.port, id);
    has_port_ = true;
}

void IpSocket::give_up_port(SyscallContext& call) {
    if (std::exchange(has_port_, false)) network_of(call).unbind(protocol, local.ip.port, id);
}

// A wildcard stands for this machine.
Result<Endpoint> IpSocket::destination_of(const SocketAddress& address) const {
    Endpoint to = address.ip;
    if (address.family != kIpv4Family && address.family != family && address.family != kNoFamily)
        return Error::address_family_not_supported;
    if (is_stream() && address.family != family) return Error::invalid_argument;
    if (is_any(to.address)) to.address = is_ipv4(to.address) ? kLoopbackIpv4 : kLoopbackIpv6;
    const bool has_family =
        is_any(local.ip.address) ? covers(to.address) : is_ipv4(local.ip.address) == is_ipv4(to.address);
    return has_family ? Result<Endpoint>(to) : Error::network_unreachable;
}

IpAddress IpSocket::source_for(SyscallContext& call, const IpAddress& destination, int interface) const {
    const Interfaces& interfaces = interfaces_of(call);
    return interfaces.owner_of(local.ip.address) ? local.ip.address : interfaces.source_on(interface, destination);
}

Result<LinkId> IpSocket::open_link(SyscallContext& call, const Endpoint& to) {
    Gateway* gateway = gateway_of(call);
    if (!gateway || !gateway->reaches(to)) {
        call.notify_once(
            fmt::format("the guest's network is private; --reach {} would let it out to there", to_text(to)));
        return Error::network_unreachable;
    }
    const auto link = gateway->connect(books_of(call), to, !is_stream());
    if (link) network_of(call).link_owners.edit(*link) = id;
    return link;
}

void IpSocket::close_link(SyscallContext& call, LinkId link, bool resets) {
    gateway_of(call)->close(books_of(call), link, resets);
    network_of(call).link_owners.erase(link);
}

// A port that the guest left to the kernel is for its own use, as is a high one of UDP.
void IpSocket::suggest_publishing(SyscallContext& call) const {
    constexpr u16 kFirstFreePort = 1024, kShift = 8000;
    const u16 port = local.ip.port;
    if (!is_stream() && port >= kFirstSparePort) return;
    if (!chosen_ || chosen_->port == 0 || !publications_of(call, protocol, port).empty()) return;
    call.notify_once(fmt::format("the guest listens on {} port {}; to reach it, add --publish {}:{}{}",
                                 is_stream() ? "TCP" : "UDP", port, port < kFirstFreePort ? port + kShift : port, port,
                                 is_stream() ? "" : "/udp"));
}

void IpSocket::add_to(cpu::Digest& digest) const {
    Socket::add_to(digest);
    digest.add(memberships, has_port_, chosen_.has_value());
}

IpSocket* choose_socket(SyscallContext& call, u32 protocol, u16 port, u16 sender,
                        const std::function<int(const IpSocket&)>& fit) {
    std::vector<ObjectId> best;
    int best_fit = 1;
    for (const ObjectId id : network_of(call).bound_to(protocol, port)) {
        const int own = fit(*std::as_const(call.kernel).objects.get<IpSocket>(id));
        if (own > best_fit) best.clear();
        if (own >= best_fit) best.push_back(id);
        best_fit = std::max(best_fit, own);
    }
    if (best.empty()) return nullptr;
    auto* latest = socket_at<IpSocket>(call, best.back());
    return latest->option(kReusePort) ? socket_at<IpSocket>(call, best[sender % best.size()]) : latest;
}

// A neighbour on the LAN, unless the socket is bound elsewhere. Routers trust their own loopback more than any client.
Visit visit_to(SyscallContext& call, const IpSocket& socket) {
    const Interfaces& interfaces = interfaces_of(call);
    IpAddress to = socket.local.ip.address;
    if (!interfaces.owner_of(to)) {
        const auto index = static_cast<int>(socket.option(kDevice, Interfaces::kLanIndex));
        to = interfaces.source_on(index, socket.covers(kAnyIpv4) || is_ipv4(to) ? kAnyIpv4 : kAnyIpv6);
    }
    IpAddress from = to;
    if (!is_loopback(to)) from.back() = to.back() == 2 ? 3 : 2;
    return {from, to, interfaces.owner_of(to)->index};
}

int fit_for_visitors(const IpSocket& socket) {
    const IpAddress& own = socket.local.ip.address;
    const bool is_hidden = is_loopback(own) || !socket.is_on(Interfaces::kLanIndex);
    return 1 + (is_ipv4(own) || socket.covers(kAnyIpv4)) + 2 * !is_hidden;
}

std::vector<LinkId> publications_of(SyscallContext& call, u32 protocol, u16 guest_port) {
    std::vector<LinkId> ports;
    const Gateway* gateway = gateway_of(call);
    for (size_t i = 0; gateway && i < gateway->published().size(); ++i) {
        const Publication& one = gateway->published()[i];
        if (one.guest_port == guest_port && one.is_udp == (protocol == kUdpProtocol)) ports.push_back(i + 1);
    }
    return ports;
}

}  // namespace targets::linux
