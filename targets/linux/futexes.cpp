#include "targets/linux/futexes.hpp"

#include "cpu/digest.hpp"
#include "cpu/memory/shared_memory.hpp"

namespace targets::linux {
namespace {

// One entry of a robust list. Its lowest bit says that the lock inherits priority.
void release_robust_lock(SyscallContext& call, Address entry, i64 offset, bool is_pending) {
    const Address address = ((entry & ~Address{1}) + offset) & cpu::low_bits(call.machine.traits().address_bits);
    const bool inherits = entry & 1;
    const auto word = address % 4 == 0 ? call.memory().read_integer(address, 4) : std::nullopt;
    if (!word) return;
    // It may have died between unlocking and waking.
    if (is_pending && !inherits && (*word & kFutexOwner) == 0) return wake_futex(call, address);
    if ((*word & kFutexOwner) != static_cast<u32>(call.task.id)) return;
    call.memory().write_integer(address, 4, (*word & kFutexWaiters) | kFutexOwnerDied);
    if (!inherits && (*word & kFutexWaiters)) wake_futex(call, address);
}

void release_robust_list(SyscallContext& call, Address head) {
    constexpr int kMostEntries = 2048;  // ROBUST_LIST_LIMIT, against a list that is circular
    const unsigned word = call.abi.word_size;
    auto fields = call.fetch(head, size_t{3} * word);
    if (!fields) return;
    Address entry = fields->next_word();
    const i64 offset = fields->next_signed(word);
    const Address pending = fields->next_word();
    for (int count = 0; (entry & ~Address{1}) != head && count < kMostEntries; ++count) {
        const auto next = call.memory().read_integer(entry & ~Address{1}, word);
        if (entry != pending) release_robust_lock(call, entry, offset, false);
        if (!next) return;
        entry = *next;
    }
    if (pending != 0) release_robust_lock(call, pending, offset, true);
}

}  // namespace

const Futexes::Waiter* Futexes::find(ThreadId thread) const {
    const auto found = waiters_.find(thread);
    return found == waiters_.end() ? nullptr : &found->second;
}

std::vector<ThreadId> Futexes::first_on(const FutexKey& key, size_t count, u32 bits) const {
    std::vector<ThreadId> threads;
    const auto queue = queues_.find(key);
    if (queue == queues_.end()) return threads;
    for (auto next = queue->second.begin(); next != queue->second.end() && threads.size() < count; ++next) {
        if (waiters_.at(*next).bits & bits) threads.push_back(*next);
    }
    return threads;
}

void Futexes::add(ThreadId thread, const Waiter& waiter) {
    std::deque<ThreadId>& queue = queues_[waiter.key];
    const auto goes_first = [&](ThreadId other) { return waiters_.at(other).priority >= waiter.priority; };
    queue.insert(std::find_if(queue.rbegin(), queue.rend(), goes_first).base(), thread);
    waiters_[thread] = waiter;
}

void Futexes::remove(ThreadId thread) {
    const auto node = waiters_.extract(thread);
    if (!node) return;
    std::deque<ThreadId>& queue = queues_.at(node.mapped().key);
    queue.erase(std::find(queue.begin(), queue.end(), thread));
    if (queue.empty()) queues_.erase(node.mapped().key);
}

void Futexes::set_owner(const FutexKey& key, ThreadId owner) {
    for (const ThreadId thread : first_on(key, kMaxTasks)) waiters_.at(thread).owner = owner;
}

void Futexes::add_to(cpu::Digest& digest) const {
    digest.add(queues_);
    for (const auto& [thread, waiter] : waiters_) digest.add(waiter.bits, waiter.lock, waiter.owner);
}

Result<FutexKey> futex_key(SyscallContext& call, Address address, bool is_private) {
    if (address % 4 != 0) return Error::invalid_argument;
    if (is_private) return FutexKey{call.task.space, address};
    const cpu::Region* region = call.memory().find(address);
    if (!region || !(region->access & cpu::kRead)) return Error::bad_address;
    if (!region->is_shared()) return FutexKey{call.task.space, address};
    return FutexKey{0, cpu::SharedMemory::place_of(region->file, region->offset_of(address))};
}

void wake_waiter(SyscallContext& call, ThreadId thread) {
    futexes_of(call).remove(thread);
    call.machine.scheduler().wake(thread, call.machine.now());
}

void wake_futex(SyscallContext& call, Address address) {
    const auto key = futex_key(call, address, false);
    if (!key) return;
    for (const ThreadId thread : futexes_of(call).first_on(*key, 1)) wake_waiter(call, thread);
}

bool hand_over_lock(SyscallContext& call, const FutexKey& key, u32 bits) {
    Futexes& futexes = futexes_of(call);
    const std::vector<ThreadId> first = futexes.first_on(key, 1);
    if (first.empty() || futexes.find(first[0])->owner == 0) return false;
    const ThreadId heir = first[0];
    cpu::Memory& memory = call.machine.core().space(call.kernel.tasks[heir].space).memory();
    memory.write_integer(futexes.find(heir)->lock, 4, heir | kFutexWaiters | bits);
    wake_waiter(call, heir);
    futexes.set_owner(key, heir);
    review_priority(call, heir);
    review_priority(call, call.task.id);
    return true;
}

// It goes on along a chain of locks, until nothing changes.
void review_priority(SyscallContext& call, ThreadId thread) {
    const Futexes& futexes = futexes_of(call);
    Scheduler& scheduler = call.machine.scheduler();
    while (const Task* task = std::as_const(call.kernel).tasks.find(thread)) {
        const Scheduling& own = task->scheduling;
        Scheduler::Priority priority{own.priority, own.policy != Scheduling::kFifo,
                                     own.policy == Scheduling::kIdle ? 19 : own.nice};
        for (const auto& [id, waiter] : futexes.waiters()) {
            if (waiter.owner == thread) priority.level = std::max(priority.level, scheduler.priority_of(id).level);
        }
        const bool changes = priority.level != scheduler.priority_of(thread).level;
        scheduler.set_priority(thread, priority, call.machine.now());
        thread = changes && futexes.find(thread) ? futexes.find(thread)->owner : 0;
    }
}

void release_futexes(SyscallContext& call) {
    if (const Address head = std::exchange(call.task.robust_list, 0)) release_robust_list(call, head);
    std::set<FutexKey> owned;
    for (const auto& [id, waiter] : futexes_of(call).waiters()) {
        if (waiter.owner == call.task.id) owned.insert(waiter.key);
    }
    for (const FutexKey& key : owned) hand_over_lock(call, key, kFutexOwnerDied);
}

}  // namespace targets::linux
