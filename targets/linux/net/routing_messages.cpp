#include "targets/linux/net/routing_messages.hpp"

#include <fmt/core.h>

namespace targets::linux {
namespace {

// From linux/netlink.h, rtnetlink.h, if_link.h and if_addr.h.
// clang-format off
enum MessageType : u16 {
    kError = 2, kDone, kNewLink = 16, kDeleteLink, kGetLink, kSetLink, kNewAddress, kDeleteAddress, kGetAddress,
    kNewRoute = 24, kDeleteRoute, kGetRoute, kGetNeighbour = 30,
};
enum MessageFlag : u16 { kRequest = 1, kMultipart = 2, kAcknowledge = 4, kDump = 0x300 };
enum LinkAttribute : u16 { kHardware = 1, kHardwareBroadcast, kLinkName, kMtu, kQueueLength = 13, kOperState = 16 };
enum AddressAttribute : u16 { kAddress = 1, kLocal, kLabel, kBroadcast };
enum RouteAttribute : u16 { kDestination = 1, kOutput = 4, kGateway, kPriority, kSource, kTable = 15 };
enum Group : u32 { kLinks = 0x1, kIpv4Addresses = 0x10, kIpv4Routes = 0x40, kIpv6Addresses = 0x100 };
// clang-format on

constexpr size_t kHeaderSize = 16, kLinkSize = 16, kAddressSize = 8, kRouteSize = 12;
constexpr u8 kMainTable = 254, kLinkScope = 253, kHostScope = 254;

// One thing that the kernel knows, as the body of the message that says it is new.
struct Fact {
    MessageType type;
    Group group;
    Record body;

    u8 family() const { return body.view()[0]; }
    bool operator==(const Fact& other) const {
        return type == other.type && std::ranges::equal(body.view(), other.body.view());
    }
};

struct Request {
    u16 type = 0;
    u16 flags = 0;
    u32 sequence = 0;
    Record body;

    // Those that follow a fixed part of this size. Empty if there is none.
    ByteView attribute(size_t start, u16 wanted) const {
        for (size_t offset = start; offset + 4 <= body.size();) {
            const size_t size = body.get(offset, 2);
            if (size < 4 || size > body.size() - offset) break;
            if (body.get(offset + 2, 2) == wanted) return body.view().subspan(offset + 4, size - 4);
            offset += cpu::align_up(size, u64{4});
        }
        return {};
    }
    std::optional<u32> number(size_t start, u16 wanted) const {
        const ByteView bytes = attribute(start, wanted);
        return bytes.size() == 4 ? std::optional<u32>(body.get(bytes.data() - body.view().data(), 4)) : std::nullopt;
    }
    std::optional<IpAddress> address(size_t start, u16 wanted) const {
        const ByteView bytes = attribute(start, wanted);
        return bytes.size() == (body.view()[0] == kIpv6Family ? 16 : 4) ? std::optional(from_wire(bytes))
                                                                        : std::nullopt;
    }
};

void add_attribute(Record& record, u16 type, ByteView value) {
    record.add(2, 4 + value.size()).add(2, type).add_bytes(value).pad_to(cpu::align_up(record.size(), u64{4}));
}
void add_attribute(Record& record, u16 type, u32 value) { record.add(2, 8).add(2, type).add(4, value); }

Fact link_fact(Record body, const Interface& link) {
    constexpr u8 kUnknown = 0, kDown = 2, kUp = 6;
    const bool is_loopback = link.flags & Interface::kLoopback;
    body.add(2, 0).add(2, link.hardware_type()).add(4, link.index).add(4, link.shown_flags()).add(4, 0);
    add_attribute(body, kLinkName, as_bytes(link.name + '\0'));
    add_attribute(body, kQueueLength, link.queue_length);
    add_attribute(body, kOperState, Bytes{!(link.flags & Interface::kUp) ? kDown : is_loopback ? kUnknown : kUp});
    add_attribute(body, kMtu, link.mtu);
    add_attribute(body, kHardware, link.hardware_address);
    add_attribute(body, kHardwareBroadcast, Bytes(6, is_loopback ? 0 : 0xff));
    return {kNewLink, kLinks, std::move(body)};
}

Fact address_fact(Record body, const Interface& link, const InterfaceAddress& own) {
    constexpr u8 kPermanent = 0x80;
    const bool is_short = is_ipv4(own.address);
    body.add(1, is_short ? kIpv4Family : kIpv6Family).add(1, own.prefix).add(1, kPermanent);
    body.add(1, is_loopback(own.address) ? kHostScope : 0).add(4, link.index);
    add_attribute(body, kAddress, wire_bytes(own.address));
    if (is_short) add_attribute(body, kLocal, wire_bytes(own.address));
    if (!is_any(own.broadcast)) add_attribute(body, kBroadcast, wire_bytes(own.broadcast));
    if (is_short) add_attribute(body, kLabel, as_bytes(link.name + '\0'));
    return {kNewAddress, is_short ? kIpv4Addresses : kIpv6Addresses, std::move(body)};
}

Fact route_fact(Record body, const Route& route, const IpAddress& source) {
    constexpr u8 kByKernel = 2, kAtBoot = 3, kUnicast = 1;
    const bool is_direct = is_any(route.gateway);
    body.add(1, kIpv4Family).add(1, route.prefix).add(2, 0).add(1, kMainTable).add(1, is_direct ? kByKernel : kAtBoot);
    body.add(1, is_direct ? kLinkScope : 0).add(1, kUnicast).add(4, 0);
    add_attribute(body, kTable, kMainTable);
    if (route.prefix != 0) add_attribute(body, kDestination, wire_bytes(route.destination));
    if (route.metric != 0) add_attribute(body, kPriority, route.metric);
    add_attribute(body, is_direct ? kSource : kGateway, wire_bytes(is_direct ? source : route.gateway));
    add_attribute(body, kOutput, route.interface);
    return {kNewRoute, kIpv4Routes, std::move(body)};
}

std::vector<Fact> all_facts(SyscallContext& call) {
    const Interfaces& interfaces = interfaces_of(call);
    std::vector<Fact> facts;
    for (const Interface& link : interfaces.all) facts.push_back(link_fact(call.record(), link));
    for (const bool is_short : {true, false}) {
        for (const Interface& link : interfaces.all) {
            for (const InterfaceAddress& own : link.addresses) {
                if (is_ipv4(own.address) == is_short) facts.push_back(address_fact(call.record(), link, own));
            }
        }
    }
    for (const Route& route : interfaces.routes())
        facts.push_back(route_fact(call.record(), route, interfaces.source_on(route.interface, kAnyIpv4)));
    return facts;
}

Record message(SyscallContext& call, u16 type, u16 flags, u32 sequence, u32 port, const Record& body) {
    return call.record()
        .add(4, kHeaderSize + body.size())
        .add(2, type)
        .add(2, flags)
        .add(4, sequence)
        .add(4, port)
        .add_bytes(body.view());
}

void announce(SyscallContext& call, const Fact& fact, u16 type) {
    const auto ports = network_of(call).netlink_ports;
    for (const auto& [port, id] : ports) {
        if (std::as_const(call.kernel).objects.get<Socket>(id)->local.groups & fact.group)
            socket_at<NetlinkSocket>(call, id)->take(call, message(call, type, 0, 0, 0, fact.body), fact.group);
    }
}

// Several to a datagram, and the end in one of its own. No neighbour is ever known.
void dump(SyscallContext& call, NetlinkSocket& socket, const Request& request) {
    constexpr size_t kDatagramSize = 3072;
    const u8 family = request.type == kGetLink ? 0 : request.body.view()[0];
    Record datagram = call.record();
    for (const Fact& fact : all_facts(call)) {
        if (fact.type + 2 != request.type ||
            (fact.family() != family && (family == kIpv4Family || family == kIpv6Family)))
            continue;
        if (datagram.size() > kDatagramSize) socket.take(call, std::exchange(datagram, call.record()));
        datagram.add_bytes(
            message(call, fact.type, kMultipart, request.sequence, socket.local.port_id, fact.body).view());
    }
    if (datagram.size() != 0) socket.take(call, datagram);
    socket.take(call,
                message(call, kDone, kMultipart, request.sequence, socket.local.port_id, call.record().add(4, 0)));
}

Result<const Interface*> link_in(SyscallContext& call, const Request& request) {
    if (request.body.size() < kLinkSize) return Error::invalid_argument;
    const ByteView name = request.attribute(kLinkSize, kLinkName);
    const auto index = static_cast<int>(request.body.get(4, 4));
    const Interface* link =
        index != 0 ? interfaces_of(call).find(index)
                   : find_interface(call, std::string(name.begin(), std::find(name.begin(), name.end(), 0)));
    return link ? Result<const Interface*>(link) : Error::no_such_device;
}

Error set_link(SyscallContext& call, const Request& request) {
    const auto found = link_in(call, request);
    if (!found) return found.error();
    return change_interfaces(call, [&, index = (*found)->index](Interfaces& interfaces) {
        Interface& link = interfaces[index];
        const u32 flags = request.body.get(8, 4), mask = request.body.get(12, 4);
        if (flags != 0 || mask != 0) link.set_flags(flags, mask != 0 ? mask : ~u32{0});
        link.mtu = request.number(kLinkSize, kMtu).value_or(link.mtu);
        link.queue_length = request.number(kLinkSize, kQueueLength).value_or(link.queue_length);
        if (const ByteView bytes = request.attribute(kLinkSize, kHardware);
            bytes.size() == link.hardware_address.size())
            std::copy(bytes.begin(), bytes.end(), link.hardware_address.begin());
        return kOk;
    });
}

Error change_address(SyscallContext& call, const Request& request) {
    auto address = request.address(kAddressSize, kLocal);
    if (!address) address = request.address(kAddressSize, kAddress);
    if (!address || request.body.get(1, 1) > 8 * wire_bytes(*address).size()) return Error::invalid_argument;
    const auto index = static_cast<int>(request.body.get(4, 4));
    if (!interfaces_of(call).find(index)) return Error::no_such_device;
    const InterfaceAddress own{*address, request.body.view()[1],
                               request.address(kAddressSize, kBroadcast).value_or(kAnyIpv4)};
    return change_interfaces(call, [&](Interfaces& interfaces) {
        return request.type == kNewAddress ? interfaces.add_address(index, own)
                                           : interfaces.remove_address(index, *address);
    });
}

Error change_route(SyscallContext& call, const Request& request) {
    if (request.body.size() < kRouteSize || request.body.get(1, 1) > 128) return Error::invalid_argument;
    if (request.body.get(0, 1) != kIpv4Family || request.body.get(4, 1) != kMainTable)
        return refuse(call, "a route outside IPv4's main table", Error::operation_not_supported);
    const Route route{request.address(kRouteSize, kDestination).value_or(kAnyIpv4), request.body.view()[1],
                      request.address(kRouteSize, kGateway).value_or(kAnyIpv4),
                      static_cast<int>(request.number(kRouteSize, kOutput).value_or(0)),
                      request.number(kRouteSize, kPriority).value_or(0)};
    if (route.prefix > 32) return Error::invalid_argument;
    if (route.interface != 0 && !interfaces_of(call).find(route.interface)) return Error::no_such_device;
    return change_interfaces(call, [&](Interfaces& interfaces) {
        return request.type == kNewRoute ? interfaces.add_route(route) : interfaces.remove_route(route);
    });
}

Error serve(SyscallContext& call, NetlinkSocket& socket, const Request& request) {
    switch (request.type) {
        case kGetLink: {
            const auto link = link_in(call, request);
            if (link)
                socket.take(call, message(call, kNewLink, 0, request.sequence, socket.local.port_id,
                                          link_fact(call.record(), **link).body));
            return link.error();
        }
        case kNewLink:
        case kSetLink: return set_link(call, request);
        case kNewAddress:
        case kDeleteAddress: return change_address(call, request);
        case kNewRoute:
        case kDeleteRoute: return change_route(call, request);
        default: return refuse(call, fmt::format("netlink request {}", request.type), Error::operation_not_supported);
    }
}

bool is_dump(const Request& request) {
    return (request.flags & kDump) != 0 && (request.type == kGetLink || request.type == kGetAddress ||
                                            request.type == kGetRoute || request.type == kGetNeighbour);
}

}  // namespace

void serve_routing_requests(SyscallContext& call, NetlinkSocket& socket, ByteView requests) {
    while (requests.size() >= kHeaderSize && socket.error == kOk) {
        const Record header = call.record().add_bytes(requests.first(kHeaderSize));
        const size_t size = header.get(0, 4);
        if (size < kHeaderSize || size > requests.size()) return;
        const ByteView whole = requests.first(size);
        requests = requests.subspan(std::min(requests.size(), cpu::align_up(size, u64{4})));
        const Request request{static_cast<u16>(header.get(4, 2)), static_cast<u16>(header.get(6, 2)),
                              static_cast<u32>(header.get(8, 4)), call.record().add_bytes(whole.subspan(kHeaderSize))};
        const bool asks = (request.flags & kRequest) && request.type >= kNewLink && request.body.size() != 0;
        if (asks && is_dump(request)) {
            dump(call, socket, request);
            continue;
        }
        const Error error = asks ? serve(call, socket, request) : kOk;
        if (error == kOk && !(request.flags & kAcknowledge)) continue;
        Record body = call.record().add(4, -call.abi.errors.to_guest(static_cast<u32>(error)));
        body.add_bytes(error == kOk ? header.view() : whole).pad_to(cpu::align_up(body.size(), u64{4}));
        socket.take(call, message(call, kError, 0, request.sequence, socket.local.port_id, body));
    }
}

// A link that has changed is new again, without having been deleted.
Error change_interfaces(SyscallContext& call, const std::function<Error(Interfaces&)>& change) {
    if (!call.can(Capability::Network)) {
        call.notify_once("the guest was refused a change to its interfaces, which takes --user 0");
        return Error::operation_not_permitted;
    }
    const std::vector<Fact> before = all_facts(call);
    const Error error = change(network_of(call).interfaces.edit());
    const std::vector<Fact> after = all_facts(call);
    for (const Fact& fact : before) {
        if (fact.type != kNewLink && std::find(after.begin(), after.end(), fact) == after.end())
            announce(call, fact, fact.type + 1);
    }
    for (const Fact& fact : after) {
        if (std::find(before.begin(), before.end(), fact) == before.end()) announce(call, fact, fact.type);
    }
    return error;
}

}  // namespace targets::linux
