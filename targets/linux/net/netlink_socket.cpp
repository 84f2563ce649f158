#include "targets/linux/net/netlink_socket.hpp"

#include "targets/linux/net/routing_messages.hpp"

namespace targets::linux {

// The first socket of a process has its id, and the others have negative ones.
Error NetlinkSocket::bind(SyscallContext& call, const SocketAddress& address) {
    constexpr u32 kFirstSpare = -4097U;
    if (address.family != kNetlinkFamily) return Error::invalid_argument;
    auto& ports = network_of(call).netlink_ports;
    if (local.port_id != 0 && address.port_id != 0 && address.port_id != local.port_id) return Error::invalid_argument;
    if (local.port_id == 0) {
        if (ports.contains(address.port_id)) return Error::address_in_use;
        local.port_id = address.port_id != 0 ? address.port_id : call.process.id;
        while (ports.contains(local.port_id)) local.port_id = kFirstSpare - network_of(call).turn++ % INT32_MAX;
        ports.edit(local.port_id) = id;
    }
    local.groups = address.groups;
    return kOk;
}

Error NetlinkSocket::connect(SyscallContext& call, const SocketAddress& address) {
    if (address.family != kNetlinkFamily && address.family != kNoFamily) return Error::invalid_argument;
    if (address.port_id != 0 || address.groups != 0)
        return refuse(call, "netlink between programs", Error::operation_not_permitted);
    remote = {kNetlinkFamily};
    state = State::Connected;
    return bind(call, local);
}

Error NetlinkSocket::subscribe(SyscallContext& call, i64 group, bool joins) {
    if (group < 1 || group > 32) return Error::invalid_argument;
    const u32 bit = u32{1} << (group - 1);
    local.groups = joins ? local.groups | bit : local.groups & ~bit;
    return bind(call, local);
}

Result<u64> NetlinkSocket::send(SyscallContext& call, const Outgoing& outgoing) {
    constexpr size_t kLargest = 32 << 10;
    if (outgoing.data.size() > kLargest) return Error::message_size;
    if (const Error refusal = connect(call, outgoing.to.value_or(SocketAddress{})); refusal != kOk) return refusal;
    serve_routing_requests(call, *this, outgoing.data);
    return outgoing.data.size();
}

// Linux makes a dump as it is read. Here it is made at once, so replies get more room than the option gives.
void NetlinkSocket::take(SyscallContext& call, const Record& messages, u32 groups) {
    constexpr u64 kRoomForReplies = 4 << 20;
    const u64 capacity = groups == 0 ? kRoomForReplies : option(socket_option::kReceiveBuffer, kUsualBuffer);
    if (room_within(call, capacity) == 0 || check_buffer_room(call) != kOk) {
        error = Error::no_buffer_space;
        return call.wake(id, kFailed);
    }
    add_datagram(call, {.data = {messages.view().begin(), messages.view().end()},
                        .from = {.family = kNetlinkFamily, .groups = groups},
                        .sender = {0, 0, 0}});
}

void NetlinkSocket::leave(SyscallContext& call) {
    if (local.port_id != 0) network_of(call).netlink_ports.erase(local.port_id);
}

}  // namespace targets::linux
