// Traffic from the host.
#include "targets/linux/kernel.hpp"
#include "targets/linux/net/tcp_socket.hpp"
#include "targets/linux/net/udp_socket.hpp"

namespace targets::linux {

std::optional<int> Kernel::network_descriptor() const {
    const auto& gateway = state_.settings->gateway;
    return gateway ? std::optional(gateway->descriptor()) : std::nullopt;
}

bool Kernel::has_traffic(bool polls) const {
    const auto* network = static_cast<const Network*>(state_.objects.find(kNetworkService));
    return state_.settings->gateway->has_news(network ? network->ledger.exchanges : 0, polls);
}

void Kernel::take_traffic(Machine& machine) {
    SyscallProgress none;
    SyscallContext call(machine, state_, none);
    Gateway& gateway = *gateway_of(call);
    const auto& owners = network_of(call).link_owners;
    for (const LinkId link : gateway.news(books_of(call))) {
        if (link <= gateway.published().size()) {
            (gateway.published()[link - 1].is_udp ? UdpSocket::admit_visitors : TcpSocket::admit_visitors)(call, link);
        } else if (const auto owner = owners.find(link); owner != owners.end()) {
            socket_at(call, owner->second)->take_traffic(call, link);
        }
    }
}

void Kernel::hang_up() const {
    if (state_.settings->gateway) state_.settings->gateway->hang_up();
}

}  // namespace targets::linux
