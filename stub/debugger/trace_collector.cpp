#include "stub/debugger/trace_collector.hpp"

#include <algorithm>
#include <utility>

#include "stub/debugger/breakpoint_address.hpp"
#include "stub/explain/frames/threads.hpp"

namespace stub {

using gdbproto::Tracepoint;
using targets::ThreadId;

Tick TraceCollector::own_ticks(ThreadId thread) const { return guest_.machine().scheduler().ticks_of(thread, now()); }

// As with a breakpoint, a tracepoint where the thread stands is behind it.
void TraceCollector::start() {
    const targets::Machine& machine = guest_.machine();
    const std::string_view pc = machine.architecture().registers()[machine.traits().pc_register].name;
    const auto& registers = run.description.registers;
    run.pc_register = std::ranges::find(registers, pc, &gdbproto::Register::name) - registers.begin();
    image_ = machine.inspection().lineage().back().since;
    latest_ = 0;
    arrivals_ = {{machine.thread(), {own_ticks(machine.thread()), {machine.state().pc}}}};
    steps_.clear();
    changes_.clear();
    watch_for_changes();
}

void TraceCollector::note_load() {
    run.buffer.forget_moments_from(0);
    latest_ = 0;
    arrivals_.clear();
    steps_.clear();
    changes_.clear();
    if (run.is_running()) watch_for_changes();
}

void TraceCollector::watch_for_changes() {
    if (std::exchange(watched_load_, guest_.loads()) == guest_.loads()) return;
    std::function<void()>& hook = guest_.machine().before_intervention;
    hook = [this, earlier = hook] {
        if (earlier) earlier();
        if (!guest_.machine().is_on_trial) note_change();
    };
}

// In the past it discards the future, whose ticks are then to be traced anew.
void TraceCollector::note_change() {
    const ThreadId thread = guest_.machine().thread();
    const auto arrival = arrivals_.find(thread);
    if (arrival != arrivals_.end() && arrival->second.own_ticks == own_ticks(thread))
        interrupted_ = {thread, arrival->second.places[0]};
    changes_.erase(changes_.upper_bound(now()), changes_.end());
    changes_.insert(now());
    if (latest_ <= now()) return;
    run.buffer.forget_moments_from(now() + 1);
    latest_ = now();
    arrivals_.clear();
    steps_.clear();
}

TraceCollector::Sites TraceCollector::sites() {
    const targets::Machine& machine = guest_.machine();
    Sites sites;
    if (!run.is_running() || machine.inspection().lineage().back().since != image_) return sites;
    for (Tracepoint& tracepoint : run.tracepoints) {
        if (!tracepoint.is_enabled) continue;
        for (const Address pc : places_of(tracepoint.place, machine)) sites[pc].push_back(&tracepoint);
    }
    return sites;
}

// An instruction is asked about again after a stop there, even one in which other threads ran or the debugger called a
// function, and in each replay.
bool TraceCollector::is_new(Address pc) {
    if (now() < latest_) return false;
    const ThreadId thread = guest_.machine().thread();
    Arrival& arrival = arrivals_[thread];
    if (const Tick ticks = own_ticks(thread); std::exchange(arrival.own_ticks, ticks) != ticks) arrival.places.clear();
    if (std::ranges::count(arrival.places, pc) != 0) return false;
    arrival.places.push_back(pc);
    latest_ = now();
    return interrupted_ != std::pair(thread, pc) || !changes_.contains(now());
}

bool TraceCollector::hit(Address pc, const std::vector<Tracepoint*>& tracepoints) {
    if (!run.is_running() || !is_new(pc)) return false;
    const ThreadId thread = guest_.machine().thread();
    bool pauses = false;
    for (Tracepoint* tracepoint : tracepoints) {
        const bool held = run.hit(*tracepoint, target_, {now(), static_cast<u64>(thread)});
        if (!run.is_running()) return true;
        if (!held || tracepoint->step_count == 0) continue;
        steps_[thread].push_back({tracepoint, tracepoint->step_count, own_ticks(thread)});
        pauses = true;
    }
    return pauses;
}

void TraceCollector::collect_steps() {
    targets::Machine& machine = guest_.machine();
    if (now() < latest_) return;
    const explain::KeptThread kept(machine);
    for (auto& [thread, list] : steps_) {
        const bool is_there = machine.scheduler().has_thread(thread);
        if (is_there) machine.select_thread(thread);
        if (!is_there || machine.inspection().lineage().back().since != image_) list.clear();
        for (Steps& steps : list) {
            if (own_ticks(thread) <= steps.own_ticks || !run.is_running()) continue;
            steps.own_ticks = own_ticks(thread);
            latest_ = now();
            run.step(*steps.tracepoint, target_, {now(), static_cast<u64>(thread)}, --steps.left == 0);
        }
        std::erase_if(list, [](const Steps& steps) { return steps.left == 0; });
    }
    std::erase_if(steps_, [](const auto& entry) { return entry.second.empty(); });
}

void TraceCollector::seek(Tick tick, const std::function<void()>& on_progress) {
    if (tick == now()) return;
    guest_.timeline().seek(tick, [&](double) {
        on_progress();
        return true;
    });
}

// With no inferior the machine runs between packets. A seek passes over a function that the debugger called, which
// leaves a frame from before the call as it was, and one from within it out of reach.
bool TraceCollector::show(const gdbproto::TraceFrame& frame, const std::function<void()>& on_progress) try {
    Timeline& timeline = guest_.timeline();
    targets::Machine& machine = guest_.machine();
    const auto& moment = frame.moment;
    if (moment && target_.has_inferior() && moment->tick >= timeline.earliest() && moment->tick <= timeline.latest()) {
        if (!present_) present_ = timeline.here();
        seek(moment->tick, on_progress);
        const auto thread = static_cast<ThreadId>(moment->thread);
        if (machine.scheduler().has_thread(thread)) {
            machine.select_thread(thread);
            const bool is_changed = changes_.contains(moment->tick);
            if (is_changed ? machine.state().pc == frame.pc : now() == moment->tick) return true;
        }
    }
    show_present(on_progress);
    return false;
} catch (const targets::Divergence& error) {
    guest_.tell(error.what());
    show_present(on_progress);
    return false;
}

void TraceCollector::show_present(const std::function<void()>& on_progress) try {
    const std::optional<Timeline::Place> present = std::exchange(present_, std::nullopt);
    if (!present) return;
    seek(present->tick, on_progress);
    guest_.timeline().return_to(*present);
} catch (const targets::Divergence& error) {
    guest_.tell(error.what());
}

}  // namespace stub
