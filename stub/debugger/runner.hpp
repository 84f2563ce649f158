#pragma once

#include "stub/debugger/lookout.hpp"
#include "stub/debugger/steps.hpp"
#include "stub/explain/crash/lifetimes.hpp"

namespace stub {

// Carries out one resume of a debugger at a time, forwards or backwards, and says why it ended.
class Runner {
public:
    // `target` is where conditions read registers and memory.
    Runner(Guest& guest, gdbproto::Target& target, Inferiors& inferiors, RegisterViews& views);

    void resume(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers);
    // A stop's thread is the selected one, as it is after `interrupt`.
    gdbproto::Progress run_slice(gdbproto::Console& console);
    bool is_step() const { return !steps_.empty(); }  // of the present resume, before it has begun
    void interrupt();
    void forget_stop();
    void note_move();  // that the debugger did not ask for
    Deliveries& deliveries() { return deliveries_; }
    TraceCollector& collector() { return collector_; }

    // A debugger knows a breakpoint by the pc. So at one that it set on another address of the running code, it is
    // shown that address. It tells a step into a call by the return address, so a register with that moves alike.
    struct Alias {
        struct Register {
            size_t index = 0;
            Address real = 0;
            Address shown = 0;
        };
        Tick tick = 0;
        std::vector<Register> registers;  // the pc first
    };
    const std::optional<Alias>& alias() const { return alias_; }  // of the latest such stop
    // How many modules of firmware the client has listed, if it can be told to list them again.
    std::optional<size_t> listed_modules;

private:
    bool breakpoint_holds(Address address);
    std::optional<targets::Event> advance(gdbproto::Console& console);
    bool has_new_modules() const;
    std::optional<targets::Event> go_forward();
    void follow_trace(targets::Event& event);
    targets::Event give_way();
    targets::Event run_until(Tick tick);
    targets::Event run_checked(Tick tick);
    std::optional<targets::Event> go_back(gdbproto::Console& console);
    std::string explain_history_start(ThreadId stepped) const;

    // stops.cpp
    bool is_for_client(const targets::Event& event);
    bool is_none_resumed() const;
    void select_for_stop();
    void tell_if_stuck(const targets::Wait& wait, gdbproto::Console& console);
    gdbproto::Stop to_stop(const targets::Event& event);
    gdbproto::Stop breakpoint_stop();
    gdbproto::Stop lifetime_stop(const targets::Event& event);

    Guest& guest_;
    gdbproto::Target& target_;
    Inferiors& inferiors_;
    Deliveries deliveries_{guest_, inferiors_};
    TraceCollector collector_{guest_, target_};
    Lookout lookout_;
    Steps steps_;
    explain::LifetimeReporter report_lifetime_{guest_};
    gdbproto::Resume resume_;
    const gdbproto::Triggers* triggers_ = nullptr;
    gdbproto::ThreadId home_;  // selected at the resume
    Tick start_ = 0;
    Tick played_until_ = 0;  // of a recording: the latest event that has been seen
    std::optional<Alias> alias_;
    size_t known_code_ = 0;  // how many stretches there were when the breakpoints were placed
    bool is_step_ = false;
    bool may_announce_ = false;  // new modules
    bool searching_ = false;
    bool has_told_of_wait_ = false;
    targets::HostTime next_report_ = 0;
    std::optional<Tick> unseen_stop_;     // where the debugger does not know that it has a breakpoint to step over
    std::optional<Tick> checked_return_;  // a bad one that has had its stop
};

}  // namespace stub
