#include "targets/linux/net/socket_options.hpp"

#include <fmt/core.h>

#include "targets/linux/net/netlink_socket.hpp"
#include "targets/linux/net/socket_numbers.hpp"
#include "targets/linux/net/tcp_socket.hpp"

namespace targets::linux {
namespace {

using namespace socket_option;

constexpr u32 kNetlinkLevel = 270;
constexpr u32 general(u32 name) { return option_key(kSocketLevel, name); }
constexpr u32 of_ip(u32 name) { return option_key(kIpProtocol, name); }
constexpr u32 of_tcp(u32 name) { return option_key(kTcpProtocol, name); }
constexpr u32 of_ipv6(u32 name) { return option_key(kIpv6Protocol, name); }

// clang-format off
enum OtherOption : u32 {
    kType = general(3), kError = general(4), kPeerCredentials = general(17), kSendLowWater = general(19),
    kDeviceName = general(25), kIsListening = general(30), kPeerSecurity = general(31), kForcedSendBuffer = general(32),
    kForcedReceiveBuffer = general(33), kProtocol = general(38), kDomain = general(39), kWideTimestamp = general(63),
    kWideFineTimestamp = general(64), kWideReceiveTimeout = general(66), kWideSendTimeout = general(67),
    kIpOptions = of_ip(4), kMtu = of_ip(14), kJoin = of_ip(35), kLeave = of_ip(36), kJoinGroup = of_ip(42),
    kLeaveGroup = of_ip(45), kJoin6 = of_ipv6(20), kLeave6 = of_ipv6(21), kJoinGroup6 = of_ipv6(42),
    kLeaveGroup6 = of_ipv6(45), kTcpInfo = of_tcp(11), kJoinNetlink = option_key(kNetlinkLevel, 1),
    kLeaveNetlink = option_key(kNetlinkLevel, 2), kOriginalDestination = of_ip(80),
};
// clang-format on

// An option that is one int. With no `most` it is on or off.
struct Number {
    u32 key;
    i64 usual = 0;
    i64 least = 0;
    i64 most = 0;
};

// Those that go by a number here tune what a network without delay, loss or routers cannot show.
// clang-format off
constexpr Number kNumbers[] = {
    {kReuseAddress}, {kReusePort}, {kBroadcast}, {kUrgentInline}, {kPassCredentials},
    {general(1)} /* DEBUG */, {general(5)} /* DONTROUTE */, {general(9)} /* KEEPALIVE */, {general(11)} /* NO_CHECK */,
    {general(12), 0, INT32_MIN, INT32_MAX} /* PRIORITY */, {general(14)} /* BSDCOMPAT */,
    {general(36), 0, INT32_MIN, INT32_MAX} /* MARK */,
    {kTimeToLive, 64, 1, 255}, {kMulticastTimeToLive, 1, 0, 255}, {kPacketInfo}, {kReceiveErrors}, {kReceiveTimeToLive},
    {kFreeBind}, {kMulticastLoop, 1}, {kMulticastAll, 1}, {kHeaderIncluded},
    {of_ip(1), 0, 0, 255} /* TOS */, {of_ip(10), 1, 0, 5} /* MTU_DISCOVER */, {of_ip(24)} /* BIND_ADDRESS_NO_PORT */,
    {kHops6, 64, 0, 255}, {kMulticastHops6, 1, 0, 255}, {kMulticastLoop6, 1}, {kIpv6Only}, {kPacketInfo6},
    {kReceiveHops6}, {kReceiveErrors6}, {of_ipv6(23), 1, 0, 5} /* MTU_DISCOVER */,
    {of_ipv6(67), 0, 0, 255} /* TCLASS */,
    {of_tcp(1)} /* NODELAY */, {of_tcp(2), 536, 0, 32767} /* MAXSEG */, {of_tcp(3)} /* CORK */,
    {of_tcp(4), 7200, 1, 32767} /* KEEPIDLE */, {of_tcp(5), 75, 1, 32767} /* KEEPINTVL */,
    {of_tcp(6), 9, 1, 127} /* KEEPCNT */, {of_tcp(7), 6, 1, 127} /* SYNCNT */, {of_tcp(8), 60, -1, 120} /* LINGER2 */,
    {of_tcp(9), 0, 0, INT32_MAX} /* DEFER_ACCEPT */, {of_tcp(12), 1} /* QUICKACK */,
    {of_tcp(18), 0, 0, INT32_MAX} /* USER_TIMEOUT */, {of_tcp(23), 0, 0, INT32_MAX} /* FASTOPEN */,
    {of_tcp(25), 0, 0, INT32_MAX} /* NOTSENT_LOWAT */,
    {option_key(kNetlinkLevel, 11)} /* EXT_ACK */};
// clang-format on

const Number* find_number(u32 key) {
    const auto* found =
        std::find_if(std::begin(kNumbers), std::end(kNumbers), [&](auto& one) { return one.key == key; });
    return found == std::end(kNumbers) ? nullptr : found;
}

bool is_ip(const Socket& socket) { return socket.family == kIpv4Family || socket.family == kIpv6Family; }
bool is_tcp(const Socket& socket) { return is_ip(socket) && socket.is_stream(); }

Result<u32> key_for(SyscallContext& call, const Socket& socket, u32 guest_level, u32 name, bool sets) {
    const SocketNumbers& numbers = socket_numbers(call.abi);
    const u32 level = numbers.levels.to_generic(guest_level);
    if (level == kSocketLevel) name = numbers.options.to_generic(name);
    if (level != kSocketLevel && socket.family == kUnixFamily) return Error::operation_not_supported;
    const bool is_foreign = (level == kTcpProtocol && !is_tcp(socket)) || (level == kIpProtocol && !is_ip(socket)) ||
                            (level == kIpv6Protocol && socket.family != kIpv6Family) ||
                            (level == kNetlinkLevel && socket.family != kNetlinkFamily);
    if (is_foreign && !sets && socket.family == kIpv4Family) return Error::operation_not_supported;
    if (is_foreign || level > UINT16_MAX || name > UINT16_MAX) return Error::no_protocol_option;
    return option_key(level, name);
}

// Programs ask for these two to learn whether there is such a thing.
Error refuse_option(SyscallContext& call, u32 key) {
    constexpr u32 kStrictChecks = option_key(kNetlinkLevel, 12);
    if (key == kPeerSecurity || key == kStrictChecks) return Error::no_protocol_option;
    return refuse(call, fmt::format("socket option {} of level {}", key & 0xffff, key >> 16),
                  Error::no_protocol_option);
}

// ---- Setting

Error set_timeout(SyscallContext& call, Socket& socket, u32 key, Record value) {
    constexpr i64 kMicroseconds = 1'000'000;
    const unsigned size = key == kReceiveTimeout || key == kSendTimeout ? call.abi.word_size : 8;
    if (value.size() < size_t{2} * size) return Error::invalid_argument;
    const i64 seconds = std::min<i64>(value.next_signed(size), INT32_MAX);
    const i64 fraction = cpu::sign_extend(value.next(size), 8 * call.abi.word_size);
    if (fraction < 0 || fraction >= kMicroseconds) return Error::argument_out_of_domain;
    socket.options[key == kReceiveTimeout || key == kWideReceiveTimeout ? kReceiveTimeout : kSendTimeout] =
        seconds < 0 ? -1 : seconds * kSecond + fraction * 1000;
    return kOk;
}

Error set_interface(SyscallContext& call, Socket& socket, u32 key, int index) {
    if (index != 0 && !interfaces_of(call).find(index)) return Error::no_such_device;
    socket.options.erase(key);
    if (index != 0) socket.options[key] = index;
    return kOk;
}

Error set_device_name(SyscallContext& call, Socket& socket, ByteView bytes) {
    const std::string name(bytes.begin(), std::find(bytes.begin(), bytes.end(), 0));
    const Interface* device = name.empty() ? nullptr : find_interface(call, name.substr(0, 15));
    return device || name.empty() ? set_interface(call, socket, kDevice, device ? device->index : 0)
                                  : Error::no_such_device;
}

// From struct in_addr, ip_mreq or ip_mreqn. It is 0 for any, and -1 if no interface has the address.
int interface_in(SyscallContext& call, const Record& value) {
    if (value.size() >= 12 && value.get(8, 4) != 0) return static_cast<int>(value.get(8, 4));
    const IpAddress address = from_wire(value.view().subspan(value.size() >= 8 ? 4 : 0, 4));
    const Interface* owner = interfaces_of(call).owner_of(address);
    return owner ? owner->index : is_any(address) ? 0 : -1;
}

Error set_membership(SyscallContext& call, Socket& socket, u32 key, const Record& value) {
    constexpr size_t kMaxGroups = 64;
    const bool is_short = key == kJoin || key == kLeave;
    const bool is_long = key == kJoin6 || key == kLeave6;
    const size_t word = call.abi.word_size;
    if (value.size() < (is_short ? 8 : is_long ? 20 : word + 128)) return Error::invalid_argument;
    if (socket.is_stream()) return Error::protocol_error;
    const IpAddress group = is_short || is_long
                                ? from_wire(value.view().first(is_short ? 4 : 16))
                                : read_socket_address(call.record().add_bytes(value.view().subspan(word)))->ip.address;
    int index = is_short ? interface_in(call, value) : static_cast<int>(value.get(is_long ? 16 : 0, 4));
    if (!is_multicast(group)) return Error::invalid_argument;
    if (index == 0) index = interfaces_of(call).route_to(group);
    if (!interfaces_of(call).find(index)) return Error::no_such_device;
    auto& groups = static_cast<IpSocket&>(socket).memberships;
    if (key == kLeave || key == kLeave6 || key == kLeaveGroup || key == kLeaveGroup6)
        return groups.erase({group, index}) != 0 ? kOk : Error::address_not_available;
    if (groups.size() >= kMaxGroups) return Error::no_buffer_space;
    return groups.emplace(group, index).second ? kOk : Error::address_in_use;
}

// Linux doubles the size, for its own bookkeeping.
Error set_buffer(SyscallContext& call, Socket& socket, u32 key, i64 size) {
    constexpr u64 kLargest = 4 << 20, kLeastToSend = 4608, kLeastToReceive = 2304;
    const bool sends = key == kSendBuffer || key == kForcedSendBuffer;
    if (key != kSendBuffer && key != kReceiveBuffer && !call.can(Capability::Network))
        return Error::operation_not_permitted;
    socket.options[sends ? kSendBuffer : kReceiveBuffer] =
        static_cast<i64>(std::max(2 * std::min<u64>(size, kLargest), sends ? kLeastToSend : kLeastToReceive));
    call.wake(sends ? socket.id : socket.peer, kWritable);
    return kOk;
}

// A timestamp's option holds the name by which it was set.
Error set_timestamp(Socket& socket, u32 key, bool is_on) {
    socket.options[kTimestamp] = socket.options[kFineTimestamp] = 0;
    if (is_on) socket.options[key == kTimestamp || key == kWideTimestamp ? kTimestamp : kFineTimestamp] = key & 0xffff;
    return kOk;
}

Error set_plain_number(SyscallContext& call, Socket& socket, u32 key, i64 number) {
    const Number* row = find_number(key);
    if (!row) return refuse_option(call, key);
    if (key == kIpv6Only && socket.local.ip.port != 0) return Error::invalid_argument;
    if (number == -1 && row->most == 255) number = row->usual;
    if (key == of_ip(1)) number &= 0xff;
    if (row->most != 0 && (number < row->least || number > row->most)) return Error::invalid_argument;
    socket.options[key] = row->most == 0 ? number != 0 : number;
    return kOk;
}

Error set_number(SyscallContext& call, Socket& socket, u32 key, i64 number) {
    switch (key) {
        case kSendBuffer:
        case kReceiveBuffer:
        case kForcedSendBuffer:
        case kForcedReceiveBuffer: return set_buffer(call, socket, key, number);
        case kTimestamp:
        case kFineTimestamp:
        case kWideTimestamp:
        case kWideFineTimestamp: return set_timestamp(socket, key, number != 0);
        case kDevice:
        case kMulticastInterface6: return set_interface(call, socket, key, static_cast<int>(number));
        case kLowWater: socket.options[key] = number < 0 ? INT32_MAX : std::max<i64>(number, 1); return kOk;
        case kJoinNetlink:
        case kLeaveNetlink: return static_cast<NetlinkSocket&>(socket).subscribe(call, number, key == kJoinNetlink);
        case kType:
        case kError:
        case kSendLowWater:
        case kIsListening:
        case kProtocol:
        case kDomain: return Error::no_protocol_option;
        default: return set_plain_number(call, socket, key, number);
    }
}

// ---- Getting

std::optional<i64> get_number(SyscallContext& call, Socket& socket, u32 key) {
    switch (key) {
        case kType: return socket_numbers(call.abi).types.to_guest(socket.kind);
        case kError: return call.abi.errors.to_guest(static_cast<u32>(socket.take_error()));
        case kIsListening: return socket.state == Socket::State::Listening;
        case kProtocol: return socket.protocol;
        case kDomain: return socket.family;
        case kSendBuffer:
            return socket.option(key, is_tcp(socket) ? TcpSocket::kUsualSendBuffer : Socket::kUsualBuffer);
        case kReceiveBuffer:
            return socket.option(key, is_tcp(socket) ? TcpSocket::kUsualReceiveBuffer : Socket::kUsualBuffer);
        case kLowWater:
        case kSendLowWater: return socket.option(key, 1);
        case kTimestamp:
        case kFineTimestamp: return socket.option(key) != 0;
        case kDevice:
        case kMulticastInterface6: return socket.option(key);
        default: break;
    }
    const Number* row = find_number(key);
    return row ? std::optional(socket.option(key, row->usual)) : std::nullopt;
}

void get_timeout(SyscallContext& call, const Socket& socket, u32 key, Record& value) {
    const unsigned size = key == kReceiveTimeout || key == kSendTimeout ? call.abi.word_size : 8;
    const i64 time = std::max<i64>(
        socket.option(key == kReceiveTimeout || key == kWideReceiveTimeout ? kReceiveTimeout : kSendTimeout), 0);
    value.add(size, time / kSecond).add(size, time % kSecond / 1000);
}

// False if it is not such an option.
bool get_structure(SyscallContext& call, const Socket& socket, u32 key, Record& value) {
    constexpr size_t kTcpInfoSize = 104;
    const Interfaces& interfaces = interfaces_of(call);
    const Interface* device = interfaces.find(static_cast<int>(socket.option(key == kDeviceName ? kDevice : key)));
    const Identity& peer = socket.peer_identity;
    switch (key) {
        case kReceiveTimeout:
        case kSendTimeout:
        case kWideReceiveTimeout:
        case kWideSendTimeout: get_timeout(call, socket, key, value); break;
        case kLinger: value.add(4, socket.option(key, -1) >= 0).add(4, std::max<i64>(socket.option(key), 0)); break;
        case kPeerCredentials: value.add(4, peer.process).add(4, peer.user).add(4, peer.group); break;
        case kDeviceName: value.add_bytes(as_bytes(device ? device->name + '\0' : "")); break;
        case kMulticastInterface:
            value.add_bytes(wire_bytes(device ? interfaces.source_on(device->index, kAnyIpv4) : kAnyIpv4));
            break;
        case kTcpInfo: value.add(1, socket.tcp_state()).pad_to(kTcpInfoSize); break;
        case kOriginalDestination: add_socket_address(value, {kIpv4Family, socket.local.ip}); break;  // there is no NAT
        case kIpOptions: break;
        default: return false;
    }
    return true;
}

}  // namespace

Error set_option(SyscallContext& call, Socket& socket, u32 level, u32 name, const Record& value) {
    const auto key = key_for(call, socket, level, name, true);
    if (!key) return key.error();
    switch (*key) {
        case kReceiveTimeout:
        case kSendTimeout:
        case kWideReceiveTimeout:
        case kWideSendTimeout: return set_timeout(call, socket, *key, value);
        case kDeviceName: return set_device_name(call, socket, value.view());
        case kJoin:
        case kLeave:
        case kJoinGroup:
        case kLeaveGroup:
        case kJoin6:
        case kLeave6:
        case kJoinGroup6:
        case kLeaveGroup6: return set_membership(call, socket, *key, value);
        case kIpOptions: return value.size() == 0 ? kOk : refuse_option(call, *key);
        case kLinger:
            if (value.size() < 8) return Error::invalid_argument;
            socket.options[kLinger] = value.get(0, 4) != 0 ? static_cast<i64>(value.get(4, 4)) : -1;
            return kOk;
        case kMulticastInterface:
            if (value.size() < 4) return Error::invalid_argument;
            return set_interface(call, socket, *key, interface_in(call, value)) == kOk ? kOk
                                                                                       : Error::address_not_available;
        default: break;
    }
    const unsigned size = value.size() < 4 && *key >> 16 == kIpProtocol ? 1 : 4;  // IP also takes a byte
    if (value.size() < size) return Error::invalid_argument;
    return set_number(call, socket, *key, cpu::sign_extend(value.get(0, size), 32));
}

Error get_option(SyscallContext& call, Socket& socket, u32 level, u32 name, u64 room, Record& value) {
    const auto key = key_for(call, socket, level, name, false);
    if (!key || get_structure(call, socket, *key, value)) return key.error();
    if (*key == kMtu && !socket.has_peer()) return Error::not_connected;
    const Interface* way =
        interfaces_of(call).find(*key == kMtu ? interfaces_of(call).route_to(socket.remote.ip.address) : 0);
    const auto number = way ? std::min<i64>(way->mtu, UINT16_MAX) : get_number(call, socket, *key);
    if (!number) return refuse_option(call, *key);
    value.add(room < 4 && *key >> 16 == kIpProtocol ? 1 : 4, *number);
    return kOk;
}

}  // namespace targets::linux
