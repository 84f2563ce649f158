#pragma once

#include <map>

#include "targets/linux/signals.hpp"

namespace targets::linux {

constexpr i64 kSecond = 1'000'000'000;

// One of setitimer's three, or one from timer_create. All run on the host's monotonic clock.
struct Timer {
    std::optional<HostTime> deadline;
    i64 interval = 0;
    int clock = 0;      // on which an absolute setting is read
    SignalInfo signal;  // number 0 sends none
    u32 overruns = 0;   // that the latest signal stood for
};

class Timers {
public:
    static constexpr size_t kMaxCount = 1024;

    Timers();

    static int interval_timer(int which) { return -1 - which; }  // the id of ITIMER_REAL, _VIRTUAL or _PROF
    Timer* find(int id);
    std::optional<int> create(Timer timer);
    void erase(int id) { timers_.erase(id); }

    std::optional<HostTime> next_deadline() const;
    void fire(HostTime now, Signals& signals);

private:
    std::map<int, Timer> timers_;
    int next_id_ = 0;
};

}  // namespace targets::linux
