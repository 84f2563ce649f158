#include "targets/linux/net/interfaces.hpp"

#include <algorithm>

#include "cpu/digest.hpp"

namespace targets::linux {
namespace {

const Interface* first_with(const std::vector<Interface>& all, const auto& holds) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const Interface& one) {
        return std::any_of(one.addresses.begin(), one.addresses.end(), holds);
    });
    return found == all.end() ? nullptr : &*found;
}

// What is not given matches anything.
bool matches(const Route& route, const Route& wanted) {
    return route.destination == wanted.destination && route.prefix == wanted.prefix &&
           (is_any(wanted.gateway) || route.gateway == wanted.gateway) &&
           (wanted.interface == 0 || route.interface == wanted.interface) &&
           (wanted.metric == 0 || route.metric == wanted.metric);
}

}  // namespace

void Interface::set_flags(u32 wanted, u32 mask) {
    constexpr u32 kChangeable = 0xf3a5;  // as in __dev_change_flags
    flags ^= (flags ^ wanted) & mask & kChangeable;
}

const InterfaceAddress* Interface::first_ipv4() const {
    const auto found = std::find_if(addresses.begin(), addresses.end(), [](auto& one) { return is_ipv4(one.address); });
    return found == addresses.end() ? nullptr : &*found;
}

Interfaces::Interfaces() {
    constexpr u32 kEthernet = Interface::kUp | Interface::kBroadcast | Interface::kMulticast;
    // clang-format off
    all = {
        {kLoopbackIndex, "lo", Interface::kUp | Interface::kLoopback, 65536, {},
         {{kLoopbackIpv4, 8}, {kLoopbackIpv6, 128}}},
        {kUplinkIndex, "eth0", kEthernet, 1500, {2, 0, 0, 0, 0, 1}, {{ipv4(10, 0, 2, 15), 24, ipv4(10, 0, 2, 255)}}},
        {kLanIndex, "br0", kEthernet, 1500, {2, 0, 0, 0, 0, 2}, {{ipv4(192, 168, 1, 1), 24, ipv4(192, 168, 1, 255)}}}};
    // clang-format on
    added_routes = {{.gateway = ipv4(10, 0, 2, 2), .interface = kUplinkIndex}};
}

const Interface* Interfaces::find(std::string_view name) const {
    const auto found = std::find_if(all.begin(), all.end(), [&](const Interface& one) { return one.name == name; });
    return found == all.end() ? nullptr : &*found;
}

const Interface* Interfaces::owner_of(const IpAddress& address) const {
    if (is_loopback(address)) return find(kLoopbackIndex);
    return first_with(all, [&](const InterfaceAddress& one) { return one.address == address; });
}

const Interface* Interfaces::broadcaster_of(const IpAddress& address) const {
    if (!is_ipv4(address) || is_any(address)) return nullptr;
    return first_with(all, [&](const InterfaceAddress& one) {
        return one.broadcast == address ||
               (one.prefix < 31 && with_host_bits(one.address, one.prefix, true) == address);
    });
}

std::vector<Route> Interfaces::routes() const {
    std::vector<Route> routes = added_routes;
    for (const Interface& one : all) {
        for (const auto& [address, prefix, broadcast] : one.addresses) {
            if (is_ipv4(address) && !is_loopback(address))
                routes.push_back({with_host_bits(address, prefix, false), prefix, kAnyIpv4, one.index});
        }
    }
    std::erase_if(routes, [&](const Route& route) { return !(find(route.interface)->flags & Interface::kUp); });
    return routes;
}

int Interfaces::route_to(const IpAddress& address) const {
    if (const Interface* owner = owner_of(address)) return owner->index;
    if (const Interface* broadcaster = broadcaster_of(address)) return broadcaster->index;
    if (!is_ipv4(address)) return is_multicast(address) ? kUplinkIndex : 0;
    Route best;
    for (const Route& route : routes()) {
        const bool is_better = best.interface == 0 || route.prefix > best.prefix;
        if (is_better && is_in_subnet(address, route.destination, route.prefix)) best = route;
    }
    return best.interface;
}

IpAddress Interfaces::source_on(int index, const IpAddress& destination) const {
    if (!is_loopback(destination) && owner_of(destination)) return destination;
    if (!is_ipv4(destination)) return kLoopbackIpv6;
    const InterfaceAddress* own = index == 0 ? nullptr : find(index)->first_ipv4();
    return own ? own->address : kLoopbackIpv4;
}

Error Interfaces::add_address(int index, const InterfaceAddress& address) {
    std::vector<InterfaceAddress>& addresses = (*this)[index].addresses;
    const auto is_same = [&](const InterfaceAddress& one) { return one.address == address.address; };
    if (std::any_of(addresses.begin(), addresses.end(), is_same)) return Error::file_exists;
    if (addresses.size() >= kMaxEntries) return Error::no_buffer_space;
    addresses.push_back(address);
    return kOk;
}

Error Interfaces::remove_address(int index, const IpAddress& address) {
    const auto is_same = [&](const InterfaceAddress& one) { return one.address == address; };
    return std::erase_if((*this)[index].addresses, is_same) != 0 ? kOk : Error::address_not_available;
}

Error Interfaces::add_route(Route route) {
    if (with_host_bits(route.destination, route.prefix, false) != route.destination) return Error::invalid_argument;
    for (const Route& other : routes()) {
        if (matches(other, route) && other.metric == route.metric) return Error::file_exists;
        const bool leads_there = is_any(other.gateway) && is_in_subnet(route.gateway, other.destination, other.prefix);
        if (route.interface == 0 && leads_there) route.interface = other.interface;
    }
    if (route.interface == 0) return is_any(route.gateway) ? Error::no_such_device : Error::network_unreachable;
    if (added_routes.size() >= kMaxEntries) return Error::no_buffer_space;
    added_routes.push_back(route);
    return kOk;
}

Error Interfaces::remove_route(const Route& route) {
    const auto found =
        std::find_if(added_routes.begin(), added_routes.end(), [&](const Route& one) { return matches(one, route); });
    if (found == added_routes.end()) return Error::no_such_process;
    added_routes.erase(found);
    return kOk;
}

void Interfaces::add_to(cpu::Digest& digest) const {
    for (const Interface& one : all) {
        digest.add(one.flags, one.mtu, one.hardware_address, one.queue_length);
        for (const InterfaceAddress& own : one.addresses) digest.add(own.address, own.prefix, own.broadcast);
    }
    for (const Route& one : added_routes)
        digest.add(one.destination, one.prefix, one.gateway, one.interface, one.metric);
}

}  // namespace targets::linux
