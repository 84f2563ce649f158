#include "targets/linux/net/raw_socket.hpp"

namespace targets::linux {
namespace {

constexpr u8 kEchoReply = 0, kEchoRequest = 8, kTimeToLive = 64;
constexpr size_t kIpHeaderSize = 20, kIcmpHeaderSize = 8, kLargestPacket = 65535;

// RFC 1071
u16 checksum(ByteView bytes) {
    u64 sum = 0;
    for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
    while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
    return static_cast<u16>(~sum);
}

Bytes echo_reply(ByteView request, const IpAddress& from, const IpAddress& to) {
    Record packet(ByteOrder::Big, 4);
    packet.add(2, 0x4500).add(2, kIpHeaderSize + request.size()).add(4, 0).add(1, kTimeToLive).add(1, kIcmpProtocol);
    packet.add(2, 0).add_bytes(wire_bytes(from)).add_bytes(wire_bytes(to));
    packet.set(10, 2, checksum(packet.view()));
    packet.add(1, kEchoReply).add(1, 0).add(2, 0).add_bytes(request.subspan(4));
    packet.set(kIpHeaderSize + 2, 2, checksum(packet.view().subspan(kIpHeaderSize)));
    return {packet.view().begin(), packet.view().end()};
}

}  // namespace

Error RawSocket::connect(SyscallContext& /*call*/, const SocketAddress& address) {
    const auto to = destination_of(address);
    if (!to) return to.error();
    remote = {family, *to};
    state = address.family == kNoFamily ? State::Idle : State::Connected;
    return kOk;
}

Result<u64> RawSocket::send(SyscallContext& call, const Outgoing& outgoing) {
    if (!outgoing.to && !has_peer()) return Error::destination_address_required;
    const auto to = outgoing.to ? destination_of(*outgoing.to) : remote.ip;
    if (!to) return to.error();
    const ByteView data = outgoing.data;
    if (data.size() + kIpHeaderSize > kLargestPacket) return Error::message_size;
    const Interface* owner = interfaces_of(call).owner_of(to->address);
    if (!owner || family != kIpv4Family || protocol != kIcmpProtocol || option(socket_option::kHeaderIncluded) ||
        data.size() < kIcmpHeaderSize || data[0] != kEchoRequest)
        return refuse(call, "a raw packet other than a ping to the guest's own IPv4 address",
                      Error::network_unreachable);
    if (checksum(data) != 0 || room_within(call, option(socket_option::kReceiveBuffer, kUsualBuffer)) == 0 ||
        check_buffer_room(call) != kOk)
        return data.size();
    const IpAddress own = source_for(call, to->address, owner->index);
    add_datagram(call, {.data = echo_reply(data, to->address, own),
                        .from = {family, {to->address}},
                        .to = own,
                        .interface = owner->index,
                        .hops = kTimeToLive});
    return data.size();
}

}  // namespace targets::linux
