#include "stub/debugger/lookout.hpp"

#include <algorithm>
#include <utility>

#include "stub/debugger/breakpoint_address.hpp"
#include "stub/debugger/condition_filter.hpp"
#include "stub/report/signal_numbers.hpp"

namespace stub {
namespace {

cpu::Access to_access(gdbproto::WatchKind kind) {
    if (kind == gdbproto::WatchKind::Access) return cpu::kRead | cpu::kWrite;
    return kind == gdbproto::WatchKind::Read ? cpu::kRead : cpu::kWrite;
}

void add_breakpoint(cpu::Probes& probes, Address pc, const std::vector<gdbproto::Expression>& conditions,
                    const RegisterView& view) {
    // With two kinds of point at one address, neither's conditions tell all.
    if (probes.breakpoints.contains(pc)) {
        std::erase_if(probes.filters, [&](const cpu::Filter& filter) { return filter.breakpoint == pc; });
    } else if (auto filter = make_filter(pc, conditions, *view.profile.architecture, view.indices)) {
        probes.filters.push_back(std::move(*filter));
    }
    probes.breakpoints.insert(pc);
}

cpu::Probes to_probes(const gdbproto::Points& points, const RegisterView& view, const targets::Machine& machine) {
    cpu::Probes probes;
    for (const auto& [breakpoint, conditions] : points.breakpoints) {
        for (const Address place : places_of(breakpoint.address, machine))
            add_breakpoint(probes, place, conditions, view);
    }
    std::ranges::sort(probes.filters, {}, &cpu::Filter::breakpoint);
    for (const gdbproto::Watchpoint& watch : points.watchpoints)
        probes.watches.push_back({watch.address, watch.length, to_access(watch.kind)});
    return probes;
}

}  // namespace

void Lookout::prepare(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers) {
    resume_ = &resume;
    triggers_ = &triggers;
    by_process_.clear();
    traced_unseen_.clear();
    focused_ = {};
    if (std::exchange(passed_signals_, triggers.passed_signals) != triggers.passed_signals) {
        for (int signal = 1; signal < targets::kSignalCount; ++signal)
            signals_[signal] = !triggers.passed_signals[to_gdb_signal(signal)];
    }
    observer_ = {.focus = [this](const targets::Machine&) -> const targets::Observer& { return focus(); },
                 .held = threads_left_out()};
}

std::vector<ThreadId> Lookout::threads_left_out() const {
    const auto covers_all = [&](const gdbproto::Action& action) {
        return action.threads.thread == 0 && (action.threads.process == 0 || inferiors_.size() == 1);
    };
    const std::vector<gdbproto::Action>& actions = resume_->actions;
    if (inferiors_.empty() || guest_.machine().scheduler().thread_count() == 1) return {};
    if (std::any_of(actions.begin(), actions.end(), covers_all)) return {};
    std::vector<ThreadId> threads;
    for (const gdbproto::Thread& thread : inferiors_.threads()) {
        if (resume_->action_for(thread.id) == nullptr) threads.push_back(static_cast<ThreadId>(thread.id.thread));
    }
    return threads;
}

// In the past, threads run that were not resumed. In the present, a thread that one has just made does.
bool Lookout::sees_selected() const {
    const targets::Machine& machine = guest_.machine();
    if (!inferiors_.contains(machine.inspection().pid())) return false;
    if (resume_->action_for(inferiors_.selected()) != nullptr) return true;
    const std::vector<ThreadId>& held = observer_.held;
    return !machine.journal().replaying() && !std::binary_search(held.begin(), held.end(), machine.thread());
}

// The machine asks before each tick of a step, so the answer is kept for a thread that was resumed.
const targets::Observer& Lookout::focus() {
    const ThreadId thread = guest_.machine().thread();
    if (thread != focused_.thread) {
        const bool is_seen = sees_selected();
        const gdbproto::Action* action = is_seen ? resume_->action_for(inferiors_.selected()) : nullptr;
        focused_ = {action != nullptr ? thread : 0, is_seen ? &observer_of_process() : &unseen_observer(), is_seen};
        if (is_seen) focused_.signals = signals_;
        // A step reports every signal, or the debugger would find itself in a handler without knowing why.
        if (action != nullptr && action->step) focused_.signals.set();
    }
    targets::Observer& observer = *focused_.observer;
    observer.probes.stop_at_bad_return = stops_at_bad_returns && focused_.is_seen;
    observer.signals = focused_.signals | deliveries_.decided(thread);
    return observer;
}

targets::Observer& Lookout::observer_of_process() {
    const targets::Machine& machine = guest_.machine();
    const auto [entry, is_new] = by_process_.try_emplace(machine.inspection().pid());
    targets::Observer& observer = entry->second;
    if (!is_new) return observer;
    observer.probes =
        to_probes(triggers_->points(entry->first), views_.of(machine.architecture(), machine.state()), machine);
    observer.probes.condition = condition_;
    add_tracepoints(observer.probes);
    observer.lifetimes = true;
    if (triggers_->syscalls) {
        observer.all_syscalls = triggers_->syscalls->empty();
        observer.syscalls.assign(triggers_->syscalls->begin(), triggers_->syscalls->end());
    }
    return observer;
}

targets::Observer& Lookout::unseen_observer() {
    if (!collector_.run.is_running()) return unseen_;
    const auto [entry, is_new] = traced_unseen_.try_emplace(guest_.machine().inspection().pid(), unseen_);
    if (is_new) add_tracepoints(entry->second.probes);
    return entry->second;
}

void Lookout::add_tracepoints(cpu::Probes& probes) {
    TraceCollector::Sites sites = resume_->backwards ? TraceCollector::Sites{} : collector_.sites();
    if (sites.empty()) return;
    const targets::Machine& machine = guest_.machine();
    cpu::AddressSet breakpoints = probes.breakpoints;
    for (const auto& [pc, tracepoints] : sites) {
        std::vector<gdbproto::Expression> conditions;
        for (const gdbproto::Tracepoint* tracepoint : tracepoints) {
            if (tracepoint->condition) conditions.push_back(*tracepoint->condition);
        }
        if (conditions.size() < tracepoints.size()) conditions.clear();
        add_breakpoint(probes, pc, conditions, views_.of(machine.architecture(), machine.state()));
    }
    std::ranges::sort(probes.filters, {}, &cpu::Filter::breakpoint);
    probes.condition = [this, sites = std::move(sites), breakpoints = std::move(breakpoints)](Address pc) {
        const auto site = sites.find(pc);
        const bool pauses = site != sites.end() && collector_.hit(pc, site->second);
        const bool stops = breakpoints.contains(pc) && condition_(pc);
        has_paused_for_trace = pauses && !stops;
        return pauses || stops;
    };
}

}  // namespace stub
