#pragma once

#include "stub/guest.hpp"
#include "stub/host_signals.hpp"

namespace stub {

// Runs a guest that has no debugger: waits when it is blocked, passes Ctrl-C on to it, and keeps to --limit.
class FreeRun {
public:
    explicit FreeRun(Guest& guest);

    // As Timeline::run, but never Blocked.
    targets::Event run(Tick limit, const targets::Observer& observer);
    targets::Event run_to_end();  // Paused at the --limit
    // How the run ended, once it has.
    const std::optional<targets::Event>& end() const { return end_; }

private:
    void take_host_signal();

    Guest& guest_;
    HostSignals host_signals_;
    Tick limit_;
    targets::HostTime next_look_ = 0;
    std::optional<targets::Event> end_;
};

}  // namespace stub
