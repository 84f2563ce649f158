#include "targets/linux/net/socket_address.hpp"

#include "cpu/digest.hpp"

namespace targets::linux {
namespace {

constexpr size_t kIpv4Size = 16, kOldIpv6Size = 24, kNetlinkSize = 12, kUnixSize = 110;

Endpoint read_endpoint(ByteView bytes, size_t offset, size_t size) {
    return {from_wire(bytes.subspan(offset, size)), static_cast<u16>(bytes[2] << 8 | bytes[3])};
}

Record& add_port(Record& record, u16 port) { return record.add(1, port >> 8).add(1, port & 0xff); }

}  // namespace

bool is_loopback(const IpAddress& address) {
    return address == kLoopbackIpv6 || is_in_subnet(address, kLoopbackIpv4, 8);
}

bool is_multicast(const IpAddress& address) {
    return address[0] == 0xff || is_in_subnet(address, ipv4(224, 0, 0, 0), 4);
}

IpAddress with_host_bits(IpAddress address, unsigned prefix, bool are_set) {
    const unsigned first = prefix + (is_ipv4(address) ? 96 : 0);
    for (unsigned i = first / 8; i < address.size(); ++i) {
        const u8 bits = i == first / 8 ? 0xff >> first % 8 : 0xff;
        address[i] = are_set ? address[i] | bits : address[i] & ~bits;
    }
    return address;
}

bool is_in_subnet(const IpAddress& address, const IpAddress& subnet, unsigned prefix) {
    return is_ipv4(address) == is_ipv4(subnet) &&
           with_host_bits(address, prefix, false) == with_host_bits(subnet, prefix, false);
}

std::optional<unsigned> prefix_of(const IpAddress& netmask) {
    for (unsigned prefix = 0; prefix <= 32; ++prefix) {
        if (netmask_of(prefix) == netmask) return prefix;
    }
    return std::nullopt;
}

ByteView wire_bytes(const IpAddress& address) { return ByteView(address).last(is_ipv4(address) ? 4 : 16); }

IpAddress from_wire(ByteView bytes) {
    IpAddress address = kAnyIpv4;
    std::copy_backward(bytes.begin(), bytes.end(), address.end());
    return address;
}

void SocketAddress::add_to(cpu::Digest& digest) const {
    digest.add(family, ip.address, ip.port, path, port_id, groups);
}

// Old programs leave the family of an IPv4 address out, and Linux bears with that.
Result<SocketAddress> read_socket_address(const Record& record) {
    const ByteView bytes = record.view();
    if (bytes.size() < 2) return Error::invalid_argument;
    SocketAddress address{static_cast<u16>(record.get(0, 2)), {kAnyIpv4}};
    if (address.family == kUnixFamily) {
        if (bytes.size() > kUnixSize) return Error::invalid_argument;
        address.path.assign(bytes.begin() + 2, bytes.end());
        if (!address.path.starts_with('\0'))
            address.path.resize(std::min(address.path.find('\0'), address.path.size()));
    } else if (address.family == kIpv4Family || (address.family == kNoFamily && bytes.size() >= kIpv4Size)) {
        if (bytes.size() < kIpv4Size) return Error::invalid_argument;
        address.ip = read_endpoint(bytes, 4, 4);
    } else if (address.family == kIpv6Family) {
        if (bytes.size() < kOldIpv6Size) return Error::invalid_argument;
        address.ip = read_endpoint(bytes, 8, 16);
    } else if (address.family == kNetlinkFamily) {
        if (bytes.size() < kNetlinkSize) return Error::invalid_argument;
        address.port_id = record.get(4, 4);
        address.groups = record.get(8, 4);
    }
    return address;
}

Record& add_socket_address(Record& record, const SocketAddress& address) {
    if (address.family == kNoFamily) return record;
    record.add(2, address.family);
    switch (address.family) {
        case kIpv4Family:
            return add_port(record, address.ip.port).add_bytes(ByteView(address.ip.address).last(4)).add(8, 0);
        case kIpv6Family: return add_port(record, address.ip.port).add(4, 0).add_bytes(address.ip.address).add(4, 0);
        case kNetlinkFamily: return record.add(2, 0).add(4, address.port_id).add(4, address.groups);
        default:
            record.add_bytes(as_bytes(address.path));
            return address.path.empty() || address.path.starts_with('\0') ? record : record.add(1, 0);
    }
}

}  // namespace targets::linux
