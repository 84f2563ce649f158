#pragma once

#include "stub/debugger/deliveries.hpp"
#include "stub/debugger/registers/register_view.hpp"
#include "stub/debugger/trace_collector.hpp"

namespace stub {

// Turns what a client has asked for into the machine's observer, which differs from thread to thread.
class Lookout {
public:
    // `condition` is asked at each breakpoint.
    Lookout(Guest& guest, const Inferiors& inferiors, const Deliveries& deliveries, RegisterViews& views,
            TraceCollector& collector, std::function<bool(Address)> condition)
        : guest_(guest),
          inferiors_(inferiors),
          deliveries_(deliveries),
          views_(views),
          collector_(collector),
          condition_(std::move(condition)) {}

    // Both stay valid and unchanged until the next call.
    void prepare(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers);
    targets::Observer& observer() { return observer_; }
    const std::vector<ThreadId>& held() const { return observer_.held; }
    bool sees_selected() const;  // whether the client is to hear of what that thread does

    bool stops_at_bad_returns = false;
    bool has_paused_for_trace = false;  // the latest Breakpoint event is not for the client

private:
    std::vector<ThreadId> threads_left_out() const;
    const targets::Observer& focus();
    targets::Observer& observer_of_process();
    targets::Observer& unseen_observer();
    void add_tracepoints(cpu::Probes& probes);

    Guest& guest_;
    const Inferiors& inferiors_;
    const Deliveries& deliveries_;
    RegisterViews& views_;
    TraceCollector& collector_;
    std::function<bool(Address)> condition_;
    const gdbproto::Resume* resume_ = nullptr;
    const gdbproto::Triggers* triggers_ = nullptr;
    std::optional<decltype(gdbproto::Triggers::passed_signals)> passed_signals_;
    std::bitset<targets::kSignalCount> signals_;  // the others
    targets::Observer observer_;
    std::map<ProcessId, targets::Observer> by_process_;
    std::map<ProcessId, targets::Observer> traced_unseen_;
    targets::Observer unseen_{.lifetimes = true};
    struct {
        ThreadId thread = 0;
        targets::Observer* observer = nullptr;
        bool is_seen = false;
        std::bitset<targets::kSignalCount> signals;
    } focused_;
};

}  // namespace stub
