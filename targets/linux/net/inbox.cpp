#include "targets/linux/net/inbox.hpp"

#include "cpu/digest.hpp"
#include "targets/linux/open_files.hpp"

namespace targets::linux {
namespace {

constexpr u64 kOverhead = 768;  // of a message, about as on Linux
constexpr u64 kLongestStretch = 64 << 10;

bool is_plain(const Message& message) { return message.files.empty() && !message.is_urgent; }

}  // namespace

u64 Inbox::weight() const { return size_ + kOverhead * messages_.size(); }

void Inbox::add_datagram(SyscallContext& call, Message message) {
    size_ += message.data.size();
    network_of(call).buffered += message.data.size() + kOverhead;
    messages_.push_back(std::move(message));
}

void Inbox::add_to_stream(SyscallContext& call, Message message) {
    if (message.is_urgent) {
        for (Message& older : messages_) older.is_urgent = false;
        urgent_byte_ = message.data.front();
        has_mark_ = true;
    }
    Message* last = empty() ? nullptr : &messages_.back();
    if (!last || !is_plain(*last) || !is_plain(message) || last->sender != message.sender ||
        last->data.size() + message.data.size() > kLongestStretch)
        return add_datagram(call, std::move(message));
    last->data.insert(last->data.end(), message.data.begin(), message.data.end());
    size_ += message.data.size();
    network_of(call).buffered += message.data.size();
}

void Inbox::consume(SyscallContext& call, u64 count, size_t whole_messages) {
    size_ -= count;
    network_of(call).buffered -= count + kOverhead * whole_messages;
    for (; whole_messages != 0; --whole_messages) {
        if (messages_.front().is_urgent) urgent_byte_.reset();
        has_mark_ &= !messages_.front().is_urgent;
        messages_.pop_front();
    }
}

Message Inbox::take_datagram(SyscallContext& call, bool peeks) {
    Message message = peeks ? messages_.front() : std::move(messages_.front());
    if (peeks) {
        hold_files(call, message.files);
    } else {
        consume(call, message.data.size(), 1);
    }
    return message;
}

// It ends before the mark, and after bytes that came with files.
Message Inbox::take_from_stream(SyscallContext& call, u64 count, Manner manner) {
    Message taken{.from = messages_.front().from, .sender = messages_.front().sender};
    u64 offset = taken_;
    u64 passed = 0;
    size_t whole = 0;
    for (Message& next : messages_) {
        if (taken.data.size() == count || !taken.files.empty() || (next.is_urgent && !taken.data.empty())) break;
        if (manner.splits_by_sender && next.sender != taken.sender) break;
        const ByteView part =
            ByteView(next.data).subspan(offset, std::min(next.data.size() - offset, count - taken.data.size()));
        if (!next.is_urgent || manner.has_urgent_inline) taken.data.insert(taken.data.end(), part.begin(), part.end());
        taken.files = manner.peeks ? hold_files(call, next.files) : std::exchange(next.files, {});
        passed += part.size();
        offset += part.size();
        if (offset < next.data.size()) break;
        offset = 0;
        ++whole;
    }
    if (manner.peeks) return taken;
    taken_ = offset;
    consume(call, passed, whole);
    return taken;
}

void Inbox::clear(SyscallContext& call) {
    std::vector<OpenFileId> files;
    for (const Message& message : messages_) files.insert(files.end(), message.files.begin(), message.files.end());
    taken_ = 0;
    consume(call, size_, messages_.size());
    drop_files(call, files);
}

void Inbox::add_to(cpu::Digest& digest) const {
    digest.add(taken_, urgent_byte_, messages_.size());
    for (const Message& one : messages_) {
        one.from.add_to(digest);
        digest.add(one.data, one.files, one.sender.process, one.sender.user, one.sender.group);
        digest.add(one.to, one.interface, one.hops, one.is_urgent, one.time);
    }
}

std::vector<OpenFileId> hold_files(SyscallContext& call, const std::vector<OpenFileId>& files) {
    for (const OpenFileId id : files) ++call.kernel.files[id].uses;
    if (!files.empty()) network_of(call).files_in_flight += files.size();
    return files;
}

// Releasing a socket drops the files in it, and so on. The outermost call does it all, so that a chain takes no stack.
void drop_files(SyscallContext& call, const std::vector<OpenFileId>& files) {
    if (files.empty()) return;
    Network& network = network_of(call);
    std::vector<OpenFileId>& dropped = network.dropped_files;
    const bool is_outermost = dropped.empty();
    network.files_in_flight -= files.size();
    dropped.insert(dropped.end(), files.begin(), files.end());
    if (!is_outermost) return;
    for (size_t i = 0; i < dropped.size(); ++i) release_file(call, dropped[i]);
    dropped.clear();
}

}  // namespace targets::linux
