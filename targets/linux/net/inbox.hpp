#pragma once

#include <deque>

#include "targets/linux/net/network.hpp"

namespace targets::linux {

// struct ucred
struct Identity {
    u32 process = 0;
    u32 user = ~u32{0};
    u32 group = ~u32{0};

    bool operator==(const Identity&) const = default;
};

// A datagram, or a stretch of a stream.
struct Message {
    Bytes data;
    SocketAddress from;
    std::vector<OpenFileId> files;  // it holds a use of each
    Identity sender;
    IpAddress to{};
    int interface = 0;
    u8 hops = 0;
    bool is_urgent = false;  // one byte, at the mark
    i64 time = 0;            // of its arrival, if that was wanted
};

// What a socket has received.
class Inbox {
public:
    struct Manner {
        bool peeks = false;
        bool splits_by_sender = false;
        bool has_urgent_inline = false;
    };

    bool empty() const { return messages_.empty(); }
    u64 size() const { return size_; }
    u64 weight() const;  // as it counts against a buffer's size
    const std::deque<Message>& messages() const { return messages_; }
    std::optional<u8>& urgent_byte() { return urgent_byte_; }  // until it is read
    bool has_mark() const { return has_mark_; }
    bool is_at_mark() const { return !empty() && messages_.front().is_urgent; }

    void add_datagram(SyscallContext& call, Message message);
    void add_to_stream(SyscallContext& call, Message message);
    Message take_datagram(SyscallContext& call, bool peeks);
    Message take_from_stream(SyscallContext& call, u64 count, Manner manner);
    void clear(SyscallContext& call);

    void add_to(cpu::Digest& digest) const;

private:
    void consume(SyscallContext& call, u64 count, size_t whole_messages);

    std::deque<Message> messages_;
    u64 taken_ = 0;  // of the first
    u64 size_ = 0;
    std::optional<u8> urgent_byte_;
    bool has_mark_ = false;
};

// A use of each, for a message.
std::vector<OpenFileId> hold_files(SyscallContext& call, const std::vector<OpenFileId>& files);
void drop_files(SyscallContext& call, const std::vector<OpenFileId>& files);

}  // namespace targets::linux
