#pragma once

#include "targets/linux/net/inbox.hpp"
#include "targets/linux/poll_events.hpp"

namespace targets::linux {

enum SocketType : u32 { kStreamType = 1, kDatagramType, kRawType, kPacketStreamType = 5 };
enum Protocol : u32 {
    kIpProtocol,
    kSocketLevel,
    kIcmpProtocol = 1,
    kTcpProtocol = 6,
    kUdpProtocol = 17,
    kIpv6Protocol = 41
};

namespace message_flag {
constexpr u32 kOutOfBand = 0x1, kPeek = 0x2, kControlTruncated = 0x8, kTruncated = 0x20, kDontWait = 0x40;
constexpr u32 kWaitAll = 0x100, kErrorQueue = 0x2000, kNoSignal = 0x4000, kMore = 0x8000, kWaitForOne = 0x1'0000;
constexpr u32 kFastOpen = 0x2000'0000, kCloseOnExec = 0x4000'0000;
}  // namespace message_flag

// An option's level and name, in generic numbering.
constexpr u32 option_key(u32 level, u32 name) { return level << 16 | name; }

// Those that change what a socket does here.
namespace socket_option {
constexpr u32 kReuseAddress = option_key(kSocketLevel, 2), kBroadcast = option_key(kSocketLevel, 6);
constexpr u32 kSendBuffer = option_key(kSocketLevel, 7), kReceiveBuffer = option_key(kSocketLevel, 8);
constexpr u32 kUrgentInline = option_key(kSocketLevel, 10), kLinger = option_key(kSocketLevel, 13);
constexpr u32 kReusePort = option_key(kSocketLevel, 15), kPassCredentials = option_key(kSocketLevel, 16);
constexpr u32 kLowWater = option_key(kSocketLevel, 18), kReceiveTimeout = option_key(kSocketLevel, 20);
constexpr u32 kSendTimeout = option_key(kSocketLevel, 21), kDevice = option_key(kSocketLevel, 62);
constexpr u32 kTimestamp = option_key(kSocketLevel, 29), kFineTimestamp = option_key(kSocketLevel, 35);
constexpr u32 kTimeToLive = option_key(kIpProtocol, 2), kPacketInfo = option_key(kIpProtocol, 8);
constexpr u32 kReceiveErrors = option_key(kIpProtocol, 11), kReceiveTimeToLive = option_key(kIpProtocol, 12);
constexpr u32 kFreeBind = option_key(kIpProtocol, 15), kMulticastInterface = option_key(kIpProtocol, 32);
constexpr u32 kMulticastTimeToLive = option_key(kIpProtocol, 33), kMulticastLoop = option_key(kIpProtocol, 34);
constexpr u32 kMulticastAll = option_key(kIpProtocol, 49), kHeaderIncluded = option_key(kIpProtocol, 3);
constexpr u32 kHops6 = option_key(kIpv6Protocol, 16), kMulticastInterface6 = option_key(kIpv6Protocol, 17);
constexpr u32 kMulticastHops6 = option_key(kIpv6Protocol, 18), kMulticastLoop6 = option_key(kIpv6Protocol, 19);
constexpr u32 kReceiveErrors6 = option_key(kIpv6Protocol, 25), kIpv6Only = option_key(kIpv6Protocol, 26);
constexpr u32 kPacketInfo6 = option_key(kIpv6Protocol, 49), kReceiveHops6 = option_key(kIpv6Protocol, 51);
}  // namespace socket_option

// What the guest gives to send.
struct Outgoing {
    ByteView data;
    u32 flags = 0;
    std::optional<SocketAddress> to;
    std::vector<OpenFileId> files;
    std::optional<Identity> sender;
    IpAddress source{};  // these two come of IP_PKTINFO
    int interface = 0;
};

// What all families share. As in a FileObject nothing waits, and whatever changes its events wakes its id.
class Socket : public FileObject {
public:
    enum class State : u8 { Idle, Listening, Connecting, Connected, Closed };
    static constexpr u64 kUsualBuffer = 212'992;
    static constexpr int kMaxBacklog = 4096;

    virtual Error bind(SyscallContext& call, const SocketAddress& address) = 0;
    // operation_in_progress and connection_already_in_progress ask for waiting too.
    virtual Error connect(SyscallContext& call, const SocketAddress& address) = 0;
    virtual Error listen(SyscallContext& /*call*/, size_t /*backlog*/) { return Error::operation_not_supported; }
    virtual Result<ObjectId> accept(SyscallContext& call);
    virtual Error shut_down(SyscallContext& call, bool input, bool output) = 0;
    virtual Result<u64> send(SyscallContext& call, const Outgoing& outgoing) = 0;
    // A datagram comes whole, whatever the count.
    virtual Result<Message> receive(SyscallContext& call, u64 count, u32 flags);
    virtual bool has_peer() const { return state == State::Connected; }
    virtual void take_traffic(SyscallContext& /*call*/, LinkId /*link*/) {}
    void add_pending(SyscallContext& call, Socket& connection);
    void drop_pending(SyscallContext& call);
    void destroy(SyscallContext& call);  // all but erasing it

    Result<Bytes> read(SyscallContext& call, OpenFile& file, u64 count) override;
    Result<u64> write(SyscallContext& call, OpenFile& file, ByteView bytes) override;
    std::optional<Outcome> transfer(SyscallContext& call, OpenFile& file, const Buffers& buffers, bool writes) override;
    u32 events(SyscallContext& call, const OpenFile& file) override;
    void wait(SyscallContext& call, const OpenFile& file, u32 wanted) override;
    Outcome control(SyscallContext& call, OpenFile& file, u32 request, Address argument) override;
    bool close(SyscallContext& call, const OpenFile& file) override;
    std::string name(const OpenFile& file) const override;
    files::FileType type() const override { return files::FileType::Socket; }
    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return 1024 + inbox.weight(); }

    bool is_stream() const { return kind == kStreamType; }
    bool has_connections() const { return is_stream() || kind == kPacketStreamType; }
    bool is_backlog_full() const { return pending.size() > backlog; }
    u8 tcp_state() const;  // as Linux numbers it, for any kind of socket
    i64 option(u32 key, i64 usual = 0) const;
    Error take_error() { return std::exchange(error, kOk); }
    u64 room_within(SyscallContext& call, u64 capacity) const;  // in the inbox
    void add_datagram(SyscallContext& call, Message message);
    void add_to_stream(SyscallContext& call, Message message, bool ends_urgently);

    ObjectId id = 0;
    u16 family = kNoFamily;
    u32 kind = kStreamType;
    u32 protocol = 0;
    u32 user = 0;
    State state = State::Idle;
    bool has_input_ended = false;
    bool has_output_ended = false;
    bool is_unaccepted = false;
    Error error = kOk;
    SocketAddress local;
    SocketAddress remote;
    ObjectId peer = 0;  // in the machine
    Identity peer_identity;
    Inbox inbox;
    std::map<u32, i64> options;  // that have been set

    size_t backlog = 0;
    std::deque<ObjectId> pending;  // connections that are yet to be accepted
    std::set<ObjectId> held_up;    // the sockets that wait for room in this one

protected:
    virtual void leave(SyscallContext& call) = 0;  // tells its peer, and gives up its address
    virtual bool is_writable(SyscallContext& /*call*/) { return true; }
    Result<Message> receive_from_stream(SyscallContext& call, u64 count, u32 flags);
    u64 readable_bytes() const { return inbox.size() - (inbox.has_mark() && !option(socket_option::kUrgentInline)); }
    void wake_held_up(SyscallContext& call);
};

Error check_socket_room(SyscallContext& call, size_t count);
Error check_buffer_room(SyscallContext& call);
Identity identity_of(SyscallContext& call, bool is_effective);

template <class Made>
Made& make_socket(SyscallContext& call, u16 family, u32 kind, u32 protocol) {
    const ObjectId id = call.kernel.objects.new_key();
    Made& socket = call.kernel.objects.add(id, Made{});
    socket.id = id;
    socket.local.family = socket.family = family;
    socket.local.ip.address = family == kIpv4Family ? kAnyIpv4 : kAnyIpv6;
    socket.kind = kind;
    socket.protocol = protocol;
    socket.user = call.task.credentials.user.for_files;
    ++network_of(call).sockets;
    return socket;
}

// Null if it is gone.
template <class Kind = Socket>
Kind* socket_at(SyscallContext& call, ObjectId id) {
    return static_cast<Kind*>(call.kernel.objects.find(id));
}

void discard_socket(SyscallContext& call, ObjectId id);  // that no open file has

}  // namespace targets::linux
