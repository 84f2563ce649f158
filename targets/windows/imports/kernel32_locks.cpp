// The locks that lie in the guest's own memory. Their addresses are the keys that threads wait for.
// dlls/crt/kernel32.cpp takes and releases those that nobody waits for.
#include <fmt/core.h>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

// A CRITICAL_SECTION: a pointer, LockCount, RecursionCount, OwningThread, and two more words.
struct Section {
    static constexpr i32 kFree = -1, kHeld = -2, kAwaited = -6;  // values of LockCount

    Section(ImportContext& of, Address at) : call(of), start(at) {}

    Address state_field() const { return start + call.word_size(); }
    Address depth_field() const { return state_field() + 4; }
    u64 owner() const { return call.load_word(depth_field() + 4); }
    u32 depth() const { return call.load(depth_field(), 4); }

    bool is_held() const {
        const auto state = static_cast<i32>(call.load(state_field(), 4));
        return state == kHeld || state == kAwaited;
    }

    void set(u32 depth) const {
        if (depth == 0 || !is_held()) call.store(state_field(), 4, depth == 0 ? kFree : kHeld);
        call.store(depth_field(), 4, depth);
        call.store_word(depth_field() + 4, depth == 0 ? 0 : call.process.selected);
        if (depth == 0) call.wake_all(start);
    }

    bool try_to_enter() const {
        const bool is_free = !is_held() || owner() == static_cast<u64>(call.process.selected);
        if (is_free) set(is_held() ? depth() + 1 : 1);
        return is_free;
    }

    bool enter() const {
        if (try_to_enter()) return true;
        call.store(state_field(), 4, kAwaited);
        call.wait({start}, ImportContext::kForever,
                  fmt::format("the critical section at {:#x}, held by thread {}", start, owner()));
        return false;
    }

    void leave() const {
        if (depth() != 0) call.store(depth_field(), 4, depth() - 1);
        if (depth() == 0) set(0);
    }

    ImportContext& call;
    Address start;
};

u64 initialize_section(ImportContext& call) {
    const Section section(call, call.word());
    call.fill(section.start, 4 * call.word_size() + 8, 0);
    call.store_word(section.start, ~u64{0});
    section.set(0);
    return 1;
}

// An SRWLOCK is one word: 1 for a writer, and else 4 for each reader. A thread that waits adds 2.
struct SlimLock {
    static constexpr u64 kWriter = 1, kAwaited = 2, kReader = 4;

    bool try_to_enter() const {
        const u64 held = call.load_word(start);
        const bool is_free = is_shared ? (held & kWriter) == 0 : held == 0;
        if (is_free) call.store_word(start, held + (is_shared ? kReader : kWriter));
        return is_free;
    }

    bool enter() const {
        if (try_to_enter()) return true;
        call.store_word(start, call.load_word(start) | kAwaited);
        call.wait({start}, ImportContext::kForever, fmt::format("the SRW lock at {:#x}", start));
        return false;
    }

    void leave() const {
        const u64 held = call.load_word(start);
        call.store_word(start, is_shared && held >= kReader ? (held & ~kAwaited) - kReader : 0);
        call.wake_all(start);
    }

    ImportContext& call;
    Address start;
    bool is_shared;
};

template <bool kIsShared>
SlimLock slim(ImportContext& call) {
    return {call, call.word(), kIsShared};
}

// It is tried again until it has been woken, or its time is over, and has the lock back.
template <class Lock>
u64 sleep_on_condition(ImportContext& call, Address condition, const Lock& lock, u32 time) {
    using Sleep = WindowsThread::Sleep;
    WindowsThread& thread = call.thread();
    if (!call.is_retry()) {
        lock.leave();
        if (call.failed()) return 0;
        std::tie(thread.condition, thread.sleep) = std::pair(condition, Sleep::Asleep);
    }
    if (thread.sleep == Sleep::Asleep) {
        if (call.wait({condition}, time, fmt::format("the condition variable at {:#x}", condition))) return 0;
        thread.sleep = Sleep::TimedOut;
    }
    if (!lock.enter()) return 0;
    return thread.sleep == Sleep::Woken ? 1 : call.fail(kErrorTimeout);
}

u64 sleep_with_section(ImportContext& call) {
    const auto [condition, section, time] = call.words<3>();
    return sleep_on_condition(call, condition, Section(call, section), time);
}

u64 sleep_with_slim_lock(ImportContext& call) {
    const auto [condition, lock, time, flags] = call.words<4>();
    return sleep_on_condition(call, condition, SlimLock{call, lock, (flags & 1) != 0}, time);
}

template <bool kWakesAll>
u64 wake_condition(ImportContext& call) {
    const Address condition = call.word();
    for (auto& [id, thread] : call.process.threads) {
        if (thread.sleep != WindowsThread::Sleep::Asleep || thread.condition != condition) continue;
        thread.sleep = WindowsThread::Sleep::Woken;
        call.machine.scheduler().wake(id, call.machine.now());
        if (!kWakesAll) break;
    }
    return 0;
}

// The low bits of an INIT_ONCE say whether its function is running or done, and the others hold what it gave.
u64 execute_once(ImportContext& call) {
    constexpr u64 kRunning = 1, kDone = 2;
    const std::array<u64, 4> arguments = call.words<4>();
    const Address once = arguments[0], context = arguments[3];
    const u64 state = call.load_word(once);
    if (state % 4 == kDone) return call.store_if_asked(context, call.word_size(), state - kDone), 1;
    if (state % 4 == kRunning) return call.wait({once}, ImportContext::kForever, "an initialisation"), 0;
    call.store_word(once, kRunning);
    return call.call_back(arguments[1], {once, arguments[2], context}, [=](ImportContext& again, u64 result) -> u64 {
        const bool is_done = static_cast<u32>(result) != 0;
        again.store_word(once, !is_done ? 0 : (context != 0 ? again.load_word(context) & ~u64{3} : 0) | kDone);
        again.wake_all(once);
        return is_done;
    });
}

u64 clear_word(ImportContext& call) { return call.store_word(call.word(), 0), 0; }

constexpr Import kRows[] = {
    {"InitializeCriticalSection", initialize_section, 1},
    {"InitializeCriticalSectionAndSpinCount", initialize_section, 2},
    {"InitializeCriticalSectionEx", initialize_section, 3},
    {"SetCriticalSectionSpinCount", returns<0>, 2},  // with one processor it is always 0
    {"DeleteCriticalSection", initialize_section, 1},
    {"EnterCriticalSection", [](ImportContext& call) -> u64 { return !Section(call, call.word()).enter(); }, 1},
    {"TryEnterCriticalSection", [](ImportContext& call) -> u64 { return Section(call, call.word()).try_to_enter(); },
     1},
    {"LeaveCriticalSection", [](ImportContext& call) -> u64 { return Section(call, call.word()).leave(), 0; }, 1},
    {"InitializeSRWLock", clear_word, 1},
    {"AcquireSRWLockExclusive", [](ImportContext& call) -> u64 { return slim<false>(call).enter(); }, 1},
    {"AcquireSRWLockShared", [](ImportContext& call) -> u64 { return slim<true>(call).enter(); }, 1},
    {"TryAcquireSRWLockExclusive", [](ImportContext& call) -> u64 { return slim<false>(call).try_to_enter(); }, 1},
    {"TryAcquireSRWLockShared", [](ImportContext& call) -> u64 { return slim<true>(call).try_to_enter(); }, 1},
    {"ReleaseSRWLockExclusive", [](ImportContext& call) -> u64 { return slim<false>(call).leave(), 0; }, 1},
    {"ReleaseSRWLockShared", [](ImportContext& call) -> u64 { return slim<true>(call).leave(), 0; }, 1},
    {"InitializeConditionVariable", clear_word, 1},
    {"SleepConditionVariableCS", sleep_with_section, 3},
    {"SleepConditionVariableSRW", sleep_with_slim_lock, 4},
    {"WakeConditionVariable", wake_condition<false>, 1},
    {"WakeAllConditionVariable", wake_condition<true>, 1},
    {"InitOnceInitialize", clear_word, 1},
    {"InitOnceExecuteOnce", execute_once, 4},
};

}  // namespace

std::span<const Import> kernel32_locks() { return kRows; }

}  // namespace targets::windows
