// System V's message queues.
#include <deque>

#include "cpu/digest.hpp"
#include "targets/linux/ipc/system_v.hpp"

namespace targets::linux {
namespace {

constexpr i64 kLargestMessage = 8192;  // MSGMAX
constexpr u64 kUsualCapacity = 16384, kLargestCapacity = 1 << 18;

struct MessageQueue final : Cloned<MessageQueue, IpcObject> {
    static constexpr IpcKind kKind = IpcKind::Messages;

    void add_to(cpu::Digest& digest) const override {
        IpcObject::add_to(digest);
        digest.add(messages, capacity, sender, receiver, sent, received);
    }
    u64 bytes() const override { return sizeof(*this) + held + messages.size() * 64; }

    std::deque<std::pair<i64, Bytes>> messages;
    u64 held = 0;
    u64 capacity = kUsualCapacity;
    ProcessId sender = 0, receiver = 0;
    i64 sent = 0, received = 0;
};

Outcome wait_for_change(SyscallContext& call, const MessageQueue& queue) {
    call.progress.place = queue.self;
    call.wait_for(queue.self);
    return call.block(Restart::Never);
}

// A negative type asks for the lowest up to its size.
auto choose(MessageQueue& queue, i64 type, u32 flags) {
    constexpr u32 kExcept = 020000;
    auto& all = queue.messages;
    if (type >= 0)
        return std::ranges::find_if(
            all, [&](const auto& one) { return type == 0 || (one.first == type) != ((flags & kExcept) != 0); });
    const auto lowest = std::ranges::min_element(all, {}, [](const auto& one) { return one.first; });
    return lowest != all.end() && -lowest->first >= type ? lowest : all.end();
}

}  // namespace

Outcome sys_msgget(SyscallContext& call, int key, u32 flags) {
    const auto found = find_by_key(call, IpcKind::Messages, key, flags);
    if (!found) return found.error();
    return *found ? (*found)->id
                  : register_ipc(call, call.kernel.objects.make(MessageQueue{}), IpcKind::Messages, key, flags);
}

Outcome sys_msgsnd(SyscallContext& call, int id, Address address, i64 size, u32 flags) {
    const unsigned word = call.abi.word_size;
    if (size < 0 || size > kLargestMessage) return Error::invalid_argument;
    auto record = call.fetch(address, word + size);
    if (!record) return Error::bad_address;
    const i64 type = record->next_signed(word);
    const auto found = type < 1 ? Error::invalid_argument : find_ipc<MessageQueue>(call, id, kMayWrite);
    if (!found) return found.error();
    MessageQueue& queue = **found;
    if (queue.held + size > queue.capacity || queue.messages.size() >= queue.capacity)
        return flags & kIpcNoWait ? Error::resource_unavailable_try_again : wait_for_change(call, queue);
    queue.messages.emplace_back(type, Bytes(record->view().begin() + word, record->view().end()));
    queue.held += size;
    queue.sender = call.process.id;
    queue.sent = ipc_now(call);
    call.wake(queue.self);
    return 0;
}

Outcome sys_msgrcv(SyscallContext& call, int id, Address address, i64 size, i64 type, u32 flags) {
    constexpr u32 kMayCut = 010000, kCopy = 040000;
    if (flags & kCopy) return Error::function_not_supported;
    const auto found = size < 0 ? Error::invalid_argument : find_ipc<MessageQueue>(call, id, kMayRead);
    if (!found) return found.error();
    MessageQueue& queue = **found;
    const auto chosen = choose(queue, type, flags);
    if (chosen == queue.messages.end()) return flags & kIpcNoWait ? Error::no_message : wait_for_change(call, queue);
    if (std::ssize(chosen->second) > size && !(flags & kMayCut)) return Error::argument_list_too_long;
    const u64 count = std::min<u64>(size, chosen->second.size());
    const Error error =
        call.store(address, call.record().add_word(chosen->first).add_bytes(ByteView(chosen->second).first(count)));
    queue.held -= chosen->second.size();
    queue.messages.erase(chosen);
    queue.receiver = call.process.id;
    queue.received = ipc_now(call);
    call.wake(queue.self);
    return error == kOk ? Outcome(count) : error;
}

Outcome sys_msgctl(SyscallContext& call, int id, int command, Address address) {
    command &= ~kNewLayout;
    if (command < kRemove || command > kGetStatus) return refuse_ipc_command(call);
    const auto found = find_ipc<MessageQueue>(call, id, command == kGetStatus ? kMayRead : 0);
    if (!found) return found.error();
    MessageQueue& queue = **found;
    Record record = queue.permissions(call);
    record.add(8, queue.sent)
        .add(8, queue.received)
        .add(8, queue.changed)
        .add_word(queue.held)
        .add_word(queue.messages.size());
    if (command == kSetStatus && queue.is_owned(call)) {
        const auto capacity = call.memory().read_integer(address + record.size(), call.abi.word_size);
        if (!capacity) return Error::bad_address;
        if (*capacity > (call.can(Capability::Resources) ? kLargestCapacity : kUsualCapacity))
            return Error::operation_not_permitted;
        queue.capacity = *capacity;
    }
    if (command != kGetStatus) return change_ipc(call, IpcKind::Messages, id, command, address);
    return call.store(
        address, record.add_word(queue.capacity).add(4, queue.sender).add(4, queue.receiver).add_word(0).add_word(0));
}

}  // namespace targets::linux
