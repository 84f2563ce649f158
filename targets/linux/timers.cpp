#include "targets/linux/timers.hpp"

#include <climits>

namespace targets::linux {

Timers::Timers() {
    int which = 0;
    for (const int signal : {kSigAlarm, kSigVirtualAlarm, kSigProfile}) {
        timers_[interval_timer(which++)].signal = {.number = signal, .code = kFromKernel};
    }
}

Timer* Timers::find(int id) {
    const auto found = timers_.find(id);
    return found == timers_.end() ? nullptr : &found->second;
}

std::optional<int> Timers::create(Timer timer) {
    if (timers_.size() >= kMaxCount || next_id_ == INT_MAX) return std::nullopt;
    timer.signal.sender = next_id_;
    timers_[next_id_] = std::move(timer);
    return next_id_++;
}

std::optional<HostTime> Timers::next_deadline() const {
    std::optional<HostTime> first;
    for (const auto& [id, timer] : timers_) {
        if (timer.deadline && (!first || *timer.deadline < *first)) first = timer.deadline;
    }
    return first;
}

void Timers::fire(HostTime now, Signals& signals) {
    for (auto& [id, timer] : timers_) {
        if (!timer.deadline || *timer.deadline > now) continue;
        const i64 missed = timer.interval == 0 ? 0 : (now - *timer.deadline) / timer.interval;
        timer.deadline = *timer.deadline + (missed + 1) * timer.interval;
        if (timer.interval == 0) timer.deadline.reset();
        if (timer.signal.number == 0) continue;
        if (SignalInfo* queued = id >= 0 ? signals.queued_by_timer(id) : nullptr) {
            timer.overruns = queued->user += missed + 1;
            continue;
        }
        SignalInfo info = timer.signal;
        if (id >= 0) timer.overruns = info.user = missed;
        signals.send(std::move(info));
    }
}

}  // namespace targets::linux
