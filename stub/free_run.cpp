#include "stub/free_run.hpp"

#include <csignal>
#include <limits>

namespace stub {

using targets::Event;

FreeRun::FreeRun(Guest& guest)
    : guest_(guest),
      host_signals_{SIGINT, SIGTERM},
      limit_(guest.options().limit.value_or(std::numeric_limits<Tick>::max())) {}

// A guest with a handler gets the signal. One that ignores or blocks it ends all the same, so that Ctrl-C always works.
void FreeRun::take_host_signal() {
    constexpr targets::HostTime kInterval = 1'000'000;
    next_look_ = targets::host_now() + kInterval;
    const std::optional<int> signal = host_signals_.take();
    if (!signal) return;
    guest_.machine().raise(*signal);
    if (!guest_.machine().environment().pending_signal()) end_ = Event{.kind = Event::Kind::Killed, .number = *signal};
}

Event FreeRun::run(Tick limit, const targets::Observer& observer) {
    if (end_) return *end_;
    Event event = guest_.timeline().run(std::min(limit, limit_), observer);
    if (event.is_exit() || event.kind == Event::Kind::Finished || event.kind == Event::Kind::Stopped ||
        (event.kind == Event::Kind::Paused && guest_.machine().now() >= limit_)) {
        end_ = event;
    } else if (event.kind == Event::Kind::Blocked) {
        event.wait.readable.push_back(host_signals_.descriptor());
        targets::wait_for(event.wait);
        take_host_signal();
        return {};
    } else if (targets::host_now() >= next_look_) {
        take_host_signal();
    }
    return event;
}

Event FreeRun::run_to_end() {
    while (!end_) run(limit_, {});
    return *end_;
}

}  // namespace stub
