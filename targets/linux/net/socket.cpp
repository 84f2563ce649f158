#include "targets/linux/net/socket.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"
#include "targets/linux/net/interface_requests.hpp"
#include "targets/linux/net/socket_transfer.hpp"
#include "targets/linux/syscalls/buffers.hpp"

namespace targets::linux {

using namespace socket_option;

i64 Socket::option(u32 key, i64 usual) const {
    const auto found = options.find(key);
    return found == options.end() ? usual : found->second;
}

u8 Socket::tcp_state() const {
    enum Number : u8 { kEstablished = 1, kSynSent, kFinWait = 5, kClosed = 7, kCloseWait, kListening = 10 };
    if (state == State::Listening || state == State::Connecting)
        return state == State::Listening ? kListening : kSynSent;
    return !has_peer() ? kClosed : has_input_ended ? kCloseWait : has_output_ended ? kFinWait : kEstablished;
}

// Under pressure each socket still has some room, so that whoever reads can go on.
u64 Socket::room_within(SyscallContext& call, u64 capacity) const {
    constexpr u64 kLeast = 8 << 10;
    if (network_of(call).buffered >= kMaxBuffered / 2) {
        call.notify_once(fmt::format("the guest's sockets hold {} MiB, so each now takes little", kMaxBuffered >> 21));
        capacity = std::min(capacity, kLeast);
    }
    return capacity - std::min(capacity, inbox.weight());
}

void Socket::add_datagram(SyscallContext& call, Message message) {
    if (option(kTimestamp) || option(kFineTimestamp)) message.time = *call.read_clock(kRealTimeClock);
    inbox.add_datagram(call, std::move(message));
    call.wake(id, kReadable);
}

void Socket::add_to_stream(SyscallContext& call, Message message, bool ends_urgently) {
    Message last{.from = message.from, .sender = message.sender, .is_urgent = true};
    if (ends_urgently) {
        last.data = {message.data.back()};
        message.data.pop_back();
        if (message.data.empty()) last.files = std::exchange(message.files, {});
    }
    if (!message.data.empty()) inbox.add_to_stream(call, std::move(message));
    if (ends_urgently) inbox.add_to_stream(call, std::move(last));
    call.wake(id, kReadable | kUrgent);
}

Result<ObjectId> Socket::accept(SyscallContext& call) {
    if (!has_connections()) return Error::operation_not_supported;
    if (state != State::Listening) return Error::invalid_argument;
    if (pending.empty()) return kWouldBlock;
    const ObjectId first = pending.front();
    pending.pop_front();
    socket_at(call, first)->is_unaccepted = false;
    return first;
}

Result<Message> Socket::receive(SyscallContext& call, u64 /*count*/, u32 flags) {
    if (error != kOk) return take_error();
    if (!inbox.empty()) return inbox.take_datagram(call, flags & message_flag::kPeek);
    const bool is_over = has_input_ended && (has_connections() || !(flags & message_flag::kDontWait));
    return is_over ? Result<Message>(Message{}) : kWouldBlock;
}

// It gives kWouldBlock whenever there are no bytes.
Result<Message> Socket::receive_from_stream(SyscallContext& call, u64 count, u32 flags) {
    const bool peeks = flags & message_flag::kPeek;
    const bool is_inline = option(kUrgentInline) != 0;
    if (flags & message_flag::kOutOfBand) {
        if (is_inline || !inbox.urgent_byte()) return Error::invalid_argument;
        return Message{.data = {*(peeks ? inbox.urgent_byte() : std::exchange(inbox.urgent_byte(), {}))}};
    }
    if (inbox.empty()) return kWouldBlock;
    Message taken = inbox.take_from_stream(call, count, {peeks, option(kPassCredentials) != 0, is_inline});
    if (count == 0 || !taken.data.empty()) return taken;
    drop_files(call, taken.files);
    return kWouldBlock;
}

Result<Bytes> Socket::read(SyscallContext& call, OpenFile& /*file*/, u64 count) {
    auto message = receive(call, count, 0);
    if (!message) return message.error();
    drop_files(call, message->files);
    message->data.resize(std::min(count, message->data.size()));
    return std::move(message->data);
}

Result<u64> Socket::write(SyscallContext& call, OpenFile& /*file*/, ByteView bytes) { return send(call, {bytes}); }

std::optional<Outcome> Socket::transfer(SyscallContext& call, OpenFile& file, const Buffers& buffers, bool writes) {
    if (writes) return send_from(call, {&file, this}, buffers, {});
    if (buffers.size() == 0 && !buffers.is_cut_short()) return 0;
    Reception reception;
    const Outcome outcome = receive_into(call, {&file, this}, buffers, 0, reception);
    drop_files(call, reception.message.files);
    return outcome;
}

u32 Socket::events(SyscallContext& call, const OpenFile& /*file*/) {
    const u32 failed = error != kOk ? kFailed : 0;
    if (state == State::Listening) return failed | (pending.empty() && !has_input_ended ? 0 : kReadable);
    if (state == State::Connecting) return failed;
    const bool is_tcp = protocol == kTcpProtocol && is_stream();
    const bool has_input =
        is_stream() ? readable_bytes() >= static_cast<u64>(is_tcp ? option(kLowWater, 1) : 1) : !inbox.empty();
    const bool is_hung_up = (has_input_ended && has_output_ended) || (has_connections() && state != State::Connected);
    return failed | (has_input ? kReadable : 0) | (inbox.urgent_byte() ? kUrgent : 0) | (is_hung_up ? kHungUp : 0) |
           (has_input_ended ? kReadable | kPeerHungUp : 0) |
           (is_writable(call) ? kWritable | (is_tcp ? 0 : kWriteBand) : 0);
}

// A wait for a client, or for the host, may last for ever.
void Socket::wait(SyscallContext& call, const OpenFile& /*file*/, u32 /*wanted*/) {
    call.wait_for(id);
    call.wait.can_deadlock &= peer != 0;
}

Outcome Socket::control(SyscallContext& call, OpenFile& /*file*/, u32 request, Address argument) {
    constexpr u32 kCountOutput = 0x5411, kIsAtMark = 0x8905;
    const auto give = [&](u64 value) { return call.store(argument, call.record().add(4, value)); };
    if (request == kIsAtMark && is_stream()) return give(inbox.is_at_mark());
    if (request != kCountInputRequest && request != kCountOutput) return control_interface(call, request, argument);
    if (state == State::Listening) return Error::invalid_argument;
    if (request == kCountOutput) return give(0);  // what is sent has arrived
    return give(has_connections() ? readable_bytes() : inbox.empty() ? 0 : inbox.messages().front().data.size());
}

void Socket::add_pending(SyscallContext& call, Socket& connection) {
    connection.is_unaccepted = true;
    pending.push_back(connection.id);
    call.wake(id, kReadable);
}

void Socket::drop_pending(SyscallContext& call) {
    for (const ObjectId connection : std::exchange(pending, {})) discard_socket(call, connection);
}

void Socket::wake_held_up(SyscallContext& call) {
    for (const ObjectId other : std::exchange(held_up, {})) call.wake(other, kWritable);
}

void Socket::destroy(SyscallContext& call) {
    leave(call);
    drop_pending(call);
    inbox.clear(call);
    --network_of(call).sockets;
}

bool Socket::close(SyscallContext& call, const OpenFile& /*file*/) {
    destroy(call);
    return true;
}

std::string Socket::name(const OpenFile& /*file*/) const { return fmt::format("socket:[{}]", id); }

void Socket::add_to(cpu::Digest& digest) const {
    digest.add(id, family, kind, protocol, user, state, has_input_ended, has_output_ended, error, peer, options);
    digest.add(peer_identity.process, peer_identity.user, peer_identity.group, backlog, pending, held_up);
    local.add_to(digest);
    remote.add_to(digest);
    inbox.add_to(digest);
}

Error check_socket_room(SyscallContext& call, size_t count) {
    if (network_of(call).sockets + count <= kMaxSockets) return kOk;
    call.notify_once(fmt::format("the guest was refused more than {} sockets", kMaxSockets));
    return Error::too_many_files_open_in_system;
}

Error check_buffer_room(SyscallContext& call) {
    if (network_of(call).buffered < kMaxBuffered) return kOk;
    call.notify_once(fmt::format("the guest was refused more than {} MiB in its sockets", kMaxBuffered >> 20));
    return Error::no_buffer_space;
}

Identity identity_of(SyscallContext& call, bool is_effective) {
    const Credentials& who = call.task.credentials;
    return {static_cast<u32>(call.process.id), is_effective ? who.user.effective : who.user.real,
            is_effective ? who.group.effective : who.group.real};
}

void discard_socket(SyscallContext& call, ObjectId id) {
    socket_at(call, id)->destroy(call);
    call.kernel.objects.erase(id);
}

}  // namespace targets::linux
