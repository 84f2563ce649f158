#pragma once

#include <map>

#include "targets/linux/signals.hpp"

namespace targets::linux {

struct Process;
struct SyscallContext;

constexpr i64 kSecond = 1'000'000'000;
constexpr int kRealTimeClock = 0, kMonotonicClock = 1, kProcessClock = 2, kThreadClock = 3;

// As clock_getcpuclockid and pthread_getcpuclockid make them.
constexpr int kClockOfThread = 4, kSchedulerClock = 2;
constexpr int cpu_clock_of(ThreadId id, bool is_thread) {
    return ~id * 8 | (is_thread ? kClockOfThread : 0) | kSchedulerClock;
}

// One of setitimer's three, or one from timer_create.
struct Timer {
    bool counts_cpu_time() const { return clock < 0; }

    std::optional<i64> deadline;  // in CPU time, or else on the host's monotonic clock
    HostTime next_look = 0;       // it cannot be due before this
    i64 interval = 0;
    int clock = 0;        // on which an absolute setting is read
    SignalInfo signal;    // number 0 sends none
    ThreadId thread = 0;  // that gets it, if not the process
    u32 overruns = 0;     // that the latest signal stood for
};

struct Timers {
    static constexpr size_t kMaxCount = 1024;
    // The ids of ITIMER_REAL, _VIRTUAL and _PROF, and of the one behind RLIMIT_CPU. Those of timer_create start at 0.
    static constexpr int interval_timer(int which) { return -1 - which; }
    static constexpr int kCpuLimit = -4;

    Timer* find(int id);
    std::optional<int> create(Timer timer);

    std::map<int, Timer> all;
    int next_id = 0;
    std::array<std::optional<HostTime>, 2> looks;  // as KernelState::timer_looks has them
};

Timers first_timers(ProcessId process);
void arm(SyscallContext& call, Timer& timer, i64 delay);
i64 time_left(SyscallContext& call, const Timer& timer);
void apply_cpu_limit(SyscallContext& call, Process& process);
void review_timers(SyscallContext& call, Process& process);  // after any change to them
void fire_due_timers(SyscallContext& call, HostTime now);

}  // namespace targets::linux
