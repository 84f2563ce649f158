#pragma once

#include <deque>

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// The bits of a futex word whose owner the kernel knows.
constexpr u32 kFutexWaiters = 0x8000'0000, kFutexOwnerDied = 0x4000'0000, kFutexOwner = 0x3fff'ffff;
constexpr u32 kAnyFutexBits = 0xffff'ffff;

// The same for every way to one word: a space and an address, or else 0 and a place in shared memory.
using FutexKey = std::pair<cpu::SpaceId, Address>;

// The threads that wait on futex words. One that is no longer here has been woken.
class Futexes final : public Cloned<Futexes> {
public:
    static constexpr ObjectId kService = kFutexService;

    struct Waiter {
        FutexKey key;
        u32 bits = kAnyFutexBits;
        int priority = 0;
        // Of a priority-inheriting lock that it waits for, or is to be moved to: where it sees the word, and who owns
        // it.
        Address lock = 0;
        ThreadId owner = 0;
    };

    const Waiter* find(ThreadId thread) const;
    const std::map<ThreadId, Waiter>& waiters() const { return waiters_; }
    std::vector<ThreadId> first_on(const FutexKey& key, size_t count, u32 bits = kAnyFutexBits) const;
    void add(ThreadId thread, const Waiter& waiter);  // behind those of its priority
    void remove(ThreadId thread);
    void set_owner(const FutexKey& key, ThreadId owner);

    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return waiters_.size() * 160 + queues_.size() * 640; }

private:
    std::map<ThreadId, Waiter> waiters_;
    std::map<FutexKey, std::deque<ThreadId>> queues_;
};

inline Futexes& futexes_of(SyscallContext& call) { return call.kernel.objects.service<Futexes>(); }

Result<FutexKey> futex_key(SyscallContext& call, Address address, bool is_private);
void wake_waiter(SyscallContext& call, ThreadId thread);
void wake_futex(SyscallContext& call, Address address);  // one waiter

// Gives a priority-inheriting lock to its first waiter, with these bits set too. False if it has none.
bool hand_over_lock(SyscallContext& call, const FutexKey& key, u32 bits);
// Tells the scheduler a thread's priority: its own, or that of the best thread that waits for it.
void review_priority(SyscallContext& call, ThreadId thread);
// For a thread that is leaving: marks the locks that it holds, and wakes those that wait for them.
void release_futexes(SyscallContext& call);

}  // namespace targets::linux
