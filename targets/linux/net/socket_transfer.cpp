#include "targets/linux/net/socket_transfer.hpp"

#include "targets/linux/signal_routing.hpp"
#include "targets/linux/syscalls/buffers.hpp"

namespace targets::linux {
namespace {

using namespace message_flag;
using namespace socket_option;

constexpr u64 kStreamPiece = 64 << 10;
constexpr u64 kLargestDatagram = 8 << 20;

u32 with_file_flags(u32 flags, const OpenFile& file) {
    return flags | (file.flags & open_flag::kNonBlocking ? kDontWait : 0);
}

// What has been moved already counts for more than an error, which is kept for the next call.
Outcome wait_or_fail(SyscallContext& call, OpenSocket open, u32 flags, u32 timeout_option, Error error) {
    const u64 done = call.progress.transferred;
    if (done != 0 && error == Error::connection_reset) open->error = error;
    Outcome outcome = error;
    if (error == kWouldBlock && !(flags & kDontWait)) outcome = wait_on_socket(call, open, timeout_option);
    if (done == 0) return outcome;
    call.restart = Restart::Never;
    return outcome.kind == Outcome::Kind::Blocked ? outcome : done;
}

Outcome send_datagram(SyscallContext& call, OpenSocket open, const Buffers& buffers, Outgoing& outgoing) {
    if (buffers.size() > kLargestDatagram) return Error::message_size;
    if (buffers.is_cut_short() || buffers.page_in(0, buffers.size()) != buffers.size()) return Error::bad_address;
    const Bytes data = buffers.gather(0, buffers.size());
    outgoing.data = data;
    call.work += data.size();
    const auto sent = open->send(call, outgoing);
    return sent ? Outcome(sent) : wait_or_fail(call, open, outgoing.flags, kSendTimeout, sent.error());
}

// Files go with the first byte, and urgency with the last.
Outcome send_stream(SyscallContext& call, OpenSocket open, const Buffers& buffers, Outgoing& outgoing) {
    const u32 flags = outgoing.flags;
    u64& done = call.progress.transferred;
    do {
        if (call.must_pause()) return call.pause();
        const Bytes piece = buffers.gather(done, buffers.page_in(done, std::min(buffers.size() - done, kStreamPiece)));
        if (piece.empty() && (buffers.size() != 0 || buffers.is_cut_short()))
            return done == 0 ? Outcome(Error::bad_address) : done;
        if (done != 0) outgoing.files.clear();
        outgoing.data = piece;
        outgoing.flags = done + piece.size() < buffers.size() ? flags & ~kOutOfBand : flags;
        const auto sent = open->send(call, outgoing);
        if (sent.error() == Error::broken_pipe && done == 0 && !(flags & kNoSignal))
            send_to_thread(call, call.task.id, call.own_signal(kSigPipe));
        if (!sent) return wait_or_fail(call, open, flags, kSendTimeout, sent.error());
        call.work += *sent;
        done += *sent;
    } while (done < buffers.size());
    buffers.touch_watched(done);
    return done;
}

Outcome receive_datagram(SyscallContext& call, OpenSocket open, const Buffers& buffers, u32 flags,
                         Reception& reception) {
    auto message = open->receive(call, buffers.size(), flags);
    if (!message) return wait_or_fail(call, open, flags, kReceiveTimeout, message.error());
    reception.message = std::move(*message);
    const ByteView data = reception.message.data;
    const u64 count = std::min(data.size(), buffers.size());
    if ((count < data.size() && buffers.is_cut_short()) || buffers.page_in(0, count) != count)
        return Error::bad_address;
    buffers.scatter(0, data.first(count));
    call.work += data.size();
    if (count < data.size()) reception.flags |= kTruncated;
    return flags & kTruncated ? data.size() : count;
}

// How many bytes are worth returning for.
u64 least_wanted(OpenSocket open, const Buffers& buffers, u32 flags) {
    if (flags & kOutOfBand) return 1;
    return std::min<u64>(buffers.size(), flags & kWaitAll ? buffers.size() : open->option(kLowWater, 1));
}

Outcome receive_stream(SyscallContext& call, OpenSocket open, const Buffers& buffers, u32 flags, Reception& reception) {
    if (buffers.is_unusable()) return Error::bad_address;
    const u64 least = least_wanted(open, buffers, flags);
    const bool may_grow = open->has_peer() && !open->has_input_ended && open->family != kUnixFamily;
    if ((flags & kPeek) && least > 1 && open->inbox.size() < least && may_grow && !(flags & kDontWait)) {
        if (const Outcome outcome = wait_on_socket(call, open, kReceiveTimeout); outcome.kind == Outcome::Kind::Blocked)
            return outcome;
    }
    u64& done = call.progress.transferred;
    do {
        if (call.must_pause()) return call.pause();
        const u64 room = buffers.page_in(done, std::min(buffers.size() - done, kBytesBetweenPauses));
        if (room == 0 && buffers.size() != 0) return done == 0 ? Outcome(Error::bad_address) : done;
        auto message = open->receive(call, room, flags);
        if (!message) return wait_or_fail(call, open, flags, kReceiveTimeout, message.error());
        reception.message = std::move(*message);
        const ByteView data = reception.message.data;
        if (!(flags & kTruncated) || open->family == kUnixFamily) buffers.scatter(done, data);  // TCP discards them
        call.work += data.size();
        done += data.size();
        if (data.empty() || (flags & kPeek) || !reception.message.files.empty() || open->inbox.is_at_mark()) break;
    } while (done < least);
    reception.flags |= flags & kOutOfBand;
    if (done > reception.message.data.size()) buffers.touch_watched(done);
    return done;
}

}  // namespace

Result<OpenSocket> open_socket_at(SyscallContext& call, int descriptor) {
    OpenFile* file = call.kept_file(descriptor);
    if (!file || (file->flags & open_flag::kPathOnly)) return Error::bad_file_descriptor;
    Socket* socket = call.kernel.objects.get<Socket>(file->object);
    return socket ? Result<OpenSocket>({file, socket}) : Error::not_a_socket;
}

// With a timeout, a signal's handler always ends the call.
Outcome wait_on_socket(SyscallContext& call, OpenSocket open, u32 timeout_option, Error instead) {
    if (open.file->flags & open_flag::kNonBlocking) return instead;
    const i64 timeout = open->option(timeout_option);
    if (timeout != 0) call.set_timeout(timeout);
    if (call.timed_out()) return instead;
    open->wait(call, *open.file, 0);
    return call.block(timeout != 0 ? Restart::Never : Restart::IfAsked);
}

Outcome send_from(SyscallContext& call, OpenSocket open, const Buffers& buffers, Outgoing outgoing) {
    outgoing.flags = with_file_flags(outgoing.flags, *open.file);
    return (open->is_stream() ? send_stream : send_datagram)(call, open, buffers, outgoing);
}

// The queue of errors is always empty: the one that can come, a refusal, is told as the socket's error.
Outcome receive_into(SyscallContext& call, OpenSocket open, const Buffers& buffers, u32 flags, Reception& reception) {
    if (flags & kErrorQueue) return kWouldBlock;
    flags = with_file_flags(flags, *open.file);
    return (open->is_stream() ? receive_stream : receive_datagram)(call, open, buffers, flags, reception);
}

Result<SocketAddress> fetch_socket_address(SyscallContext& call, Address address, int size) {
    constexpr int kLargest = 128;  // struct sockaddr_storage
    if (size < 0 || size > kLargest) return Error::invalid_argument;
    const auto record = call.fetch(address, size);
    return record ? read_socket_address(*record) : Error::bad_address;
}

Error store_socket_address(SyscallContext& call, const SocketAddress& value, Address address, Address size_address) {
    const auto room = call.memory().read_integer(size_address, 4);
    if (!room) return Error::bad_address;
    if (*room > INT32_MAX) return Error::invalid_argument;
    Record record = call.record();
    add_socket_address(record, value);
    const Error error = call.store(address, record.view().first(std::min(*room, record.size())));
    return error == kOk ? call.store(size_address, call.record().add(4, record.size())) : error;
}

}  // namespace targets::linux
