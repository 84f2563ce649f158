#include "targets/linux/net/network.hpp"

#include <fmt/core.h>

#include <cstring>

#include "cpu/digest.hpp"

namespace targets::linux {

std::vector<ObjectId> Network::bound_to(u32 protocol, u16 port) const {
    const u32 key = protocol << 16 | port;
    std::vector<ObjectId> ids;
    for (auto next = ports.lower_bound(std::pair{key, ObjectId{0}}); next != ports.end() && next->first.first == key;
         ++next)
        ids.push_back(next->first.second);
    return ids;
}

// There are more of these than sockets.
void Network::bind(u32 protocol, u16 port, ObjectId socket) { ports.edit({protocol << 16 | port, socket}); }
void Network::unbind(u32 protocol, u16 port, ObjectId socket) { ports.erase({protocol << 16 | port, socket}); }

u16 Network::free_port(u32 protocol) {
    while (true) {
        const auto port = static_cast<u16>(kFirstSparePort + turn++ % (kLastSparePort + 1 - kFirstSparePort));
        if (bound_to(protocol, port).empty()) return port;
    }
}

void Network::add_to(cpu::Digest& digest) const {
    interfaces->add_to(digest);
    digest.add(ports, unix_names, netlink_ports, sockets, buffered, turn, files_in_flight, ledger.traffic, link_owners,
               visits);
    for (const Visitor& one : *visitors) digest.add(one.port, one.real.address, one.real.port, one.seen.address);
}

// Copies share most pages of its tables.
u64 Network::bytes() const { return sizeof(*this) + 16 * sockets + visitors->size() * sizeof(Visitor); }

Network& network_of(SyscallContext& call) { return call.kernel.objects.service<Network>(); }

const Interface* find_interface(SyscallContext& call, std::string_view name) {
    const Interface* found = interfaces_of(call).find(name);
    if (!found)
        call.notify_once(
            fmt::format("the guest asked for the interface '{}'; there are lo, eth0 and br0", printable(name)));
    return found;
}

Error refuse(SyscallContext& call, std::string_view what, Error error) {
    call.notify_once(fmt::format("{} is not emulated, and gives {}", what, strerrorname_np(static_cast<int>(error))));
    return error;
}

}  // namespace targets::linux
