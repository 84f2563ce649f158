#pragma once

#include "stub/guest.hpp"
#include "stub/host/signals.hpp"

namespace stub {

// Runs a guest that has no debugger: waits when it is blocked, passes signals on to it, and keeps to --limit.
class FreeRun {
public:
    // `on_lifetime` gets each event in the life of a process, and the Signal of each fault whose handler has just been
    // entered, if the observer asks for those, as `usual_observer` does.
    FreeRun(Guest& guest, std::function<void(const targets::Event&)> on_lifetime);
    ~FreeRun();

    static targets::Observer usual_observer();
    void report(const targets::Event& event) { on_lifetime_(event); }

    // As Timeline::run, but never Blocked.
    targets::Event run(Tick limit, const targets::Observer& observer);
    targets::Event run_to_end();  // Paused at the --limit
    bool run_to_followed();       // the program that --follow names, if any; false if the run ends first
    bool was_interrupted() const { return ending_signal_ != 0; }
    // How the run ended, once it has.
    const std::optional<targets::Event>& end() const { return end_; }

    // Calls Guest::close_run, unless that has been done.
    void close(bool failed);
    // Gives the exit status that `command` gives, and closes the run afterwards, also if that throws.
    int close_after(const std::function<int()>& command);

private:
    bool is_insisted_on(int signal);
    void pass_on(int signal);
    void take_host_signals();
    void finish(targets::Event end);

    Guest& guest_;
    std::function<void(const targets::Event&)> on_lifetime_;
    HostSignals host_signals_;
    Tick limit_;
    targets::HostTime next_look_ = 0;
    std::optional<targets::Event> end_;
    std::optional<targets::Event> fault_;  // that the next tick delivers
    int ending_signal_ = 0;                // the latest SIGINT or SIGTERM
    targets::HostTime last_ending_signal_ = 0;
    unsigned in_a_row_ = 0;
    bool is_closed_ = false;
};

}  // namespace stub
