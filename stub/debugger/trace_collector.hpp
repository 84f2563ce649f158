#pragma once

#include <map>
#include <set>

#include "gdbproto/target.hpp"
#include "gdbproto/trace/run.hpp"
#include "stub/guest.hpp"

namespace stub {

// Serves gdb's tracepoints: tells the run of each hit and step, once, and goes to a frame's tick to show it.
//
// The processes that are traced are those that have the program image in which the run was started: that process, and
// its forks, up to an exec.
class TraceCollector final : public gdbproto::Tracing {
public:
    // `target` is where actions read registers and memory.
    TraceCollector(Guest& guest, gdbproto::Target& target) : guest_(guest), target_(target) {}

    void start() override;
    u64 now() const override { return guest_.machine().now(); }
    bool show(const gdbproto::TraceFrame& frame, const std::function<void()>& on_progress) override;
    void show_present(const std::function<void()>& on_progress) override;
    bool is_showing_frame() const { return present_.has_value(); }
    void note_load();

    // ---- While the guest runs forward
    using Sites = std::map<Address, std::vector<gdbproto::Tracepoint*>>;
    Sites sites();  // by pc, in the selected thread's process
    // The running thread is about to run the instruction at `pc`. True if the machine is to pause, because there are
    // steps to take or the run has stopped.
    bool hit(Address pc, const std::vector<gdbproto::Tracepoint*>& tracepoints);
    bool has_steps() const { return run.is_running() && !steps_.empty(); }
    bool is_stepping(targets::ThreadId thread) const { return run.is_running() && steps_.contains(thread); }
    void collect_steps();  // after each tick of such a thread

private:
    // Where a thread was last seen at tracepoints. A MIPS branch and its delay slot are one tick.
    struct Arrival {
        Tick own_ticks = 0;
        std::vector<Address> places;
    };
    struct Steps {
        gdbproto::Tracepoint* tracepoint = nullptr;
        u64 left = 0;
        Tick own_ticks = 0;
    };

    Tick own_ticks(targets::ThreadId thread) const;
    bool is_new(Address pc);
    void watch_for_changes();
    void note_change();
    void seek(Tick tick, const std::function<void()>& on_progress);

    Guest& guest_;
    gdbproto::Target& target_;
    Tick image_ = 0;   // when the traced program was executed
    Tick latest_ = 0;  // ticks before it have had their turn
    std::map<targets::ThreadId, Arrival> arrivals_;
    std::map<targets::ThreadId, std::vector<Steps>> steps_;
    std::set<Tick> changes_;                             // that a debugger has made since the start
    std::pair<targets::ThreadId, Address> interrupted_;  // by the latest of those, at a tracepoint
    u64 watched_load_ = ~u64{0};
    std::optional<Timeline::Place> present_;  // while a frame is shown
};

}  // namespace stub
