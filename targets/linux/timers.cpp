#include "targets/linux/timers.hpp"

#include <climits>

#include "targets/linux/signal_routing.hpp"

namespace targets::linux {
namespace {

// A timer whose signal is still queued only counts an overrun.
void expire(SyscallContext& call, Process& process, Timer& timer, int id, i64 time) {
    const i64 missed = timer.interval == 0 ? 0 : (time - *timer.deadline) / timer.interval;
    timer.deadline = *timer.deadline + (missed + 1) * timer.interval;
    if (timer.interval == 0) timer.deadline.reset();
    Task* task = timer.thread != 0 && process.tasks.contains(timer.thread) ? &call.kernel.tasks[timer.thread] : nullptr;
    if (timer.signal.number == 0 || (timer.thread != 0 && !task)) return;
    if (SignalInfo* queued = id >= 0 ? (task ? task->signals : process.signals).queued_by_timer(id) : nullptr) {
        timer.overruns = queued->user = std::min<i64>(queued->user + missed + 1, INT_MAX);
        return;
    }
    SignalInfo info = timer.signal;
    if (id >= 0) timer.overruns = info.user = std::min<i64>(missed, INT_MAX);
    if (id == Timers::kCpuLimit && static_cast<u64>(time / kSecond) >= process.limits[Limit::kCpuTime].hard)
        info.number = kSigKill;
    task ? send_to_thread(call, task->id, std::move(info)) : send_to_process(call, process.id, std::move(info));
}

void fire(SyscallContext& call, Process& process, HostTime now) {
    for (auto& [id, timer] : process.timers.all) {
        if (!timer.deadline || timer.next_look > now) continue;
        const Result<i64> time = timer.counts_cpu_time() ? call.read_clock(timer.clock) : now;
        if (!time) timer.deadline.reset();
        if (time && *timer.deadline <= *time) expire(call, process, timer, id, *time);
        if (timer.deadline) timer.next_look = now + (*timer.deadline - *time);
    }
    review_timers(call, process);
}

i64 time_for(SyscallContext& call, const Timer& timer) {
    return timer.counts_cpu_time() ? *call.read_clock(timer.clock) : call.now();
}

}  // namespace

Timers first_timers(ProcessId process) {
    Timers timers;
    int which = 0;
    for (const int signal : {kSigAlarm, kSigVirtualAlarm, kSigProfile, kSigCpuLimit}) {
        timers.all[Timers::interval_timer(which++)] = {
            .clock = signal == kSigAlarm ? kMonotonicClock : cpu_clock_of(process, false),
            .signal = {.number = signal, .code = kFromKernel}};
    }
    return timers;
}

Timer* Timers::find(int id) {
    const auto found = all.find(id);
    return found == all.end() ? nullptr : &found->second;
}

std::optional<int> Timers::create(Timer timer) {
    if (all.size() >= kMaxCount || next_id == INT_MAX) return std::nullopt;
    timer.signal.sender = next_id;
    all[next_id] = std::move(timer);
    return next_id++;
}

void arm(SyscallContext& call, Timer& timer, i64 delay) {
    timer.deadline = time_for(call, timer) + delay;
    timer.next_look = timer.counts_cpu_time() ? call.now() + delay : *timer.deadline;
}

// A timer that is armed never shows zero, which would mean that it is not.
i64 time_left(SyscallContext& call, const Timer& timer) {
    constexpr i64 kMicrosecond = 1000;
    return timer.deadline ? std::max(*timer.deadline - time_for(call, timer), kMicrosecond) : 0;
}

// SIGXCPU comes each second from the soft limit on, and SIGKILL at the hard one.
void apply_cpu_limit(SyscallContext& call, Process& process) {
    Timer& timer = *process.timers.find(Timers::kCpuLimit);
    const u64 seconds = process.limits[Limit::kCpuTime].soft;
    timer.deadline.reset();
    timer.interval = kSecond;
    if (seconds < INT_MAX)
        arm(call, timer, std::max<i64>(static_cast<i64>(seconds) * kSecond - time_for(call, timer), 1));
    review_timers(call, process);
}

void review_timers(SyscallContext& call, Process& process) {
    std::array<std::optional<HostTime>, 2> looks;
    for (const auto& [id, timer] : process.timers.all) {
        std::optional<HostTime>& first = looks[timer.counts_cpu_time()];
        if (timer.deadline) first = std::min(timer.next_look, first.value_or(timer.next_look));
    }
    for (size_t kind = 0; kind < looks.size(); ++kind) {
        if (const auto old = process.timers.looks[kind]) call.kernel.timer_looks[kind].erase({*old, process.id});
        if (const auto look = looks[kind]) call.kernel.timer_looks[kind].edit({*look, process.id});
    }
    process.timers.looks = looks;
}

void fire_due_timers(SyscallContext& call, HostTime now) {
    for (const auto& looks : call.kernel.timer_looks) {
        while (!looks.empty() && looks.begin()->first.first <= now)
            fire(call, call.kernel.processes[looks.begin()->first.second], now);
    }
}

}  // namespace targets::linux
