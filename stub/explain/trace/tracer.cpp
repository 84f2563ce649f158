#include "stub/explain/trace/tracer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stub/explain/frames/threads.hpp"
#include "stub/explain/trace/finding_main.hpp"
#include "targets/hooks/caller.hpp"
#include "targets/hooks/hooks.hpp"

namespace stub::trace {
namespace {

using targets::Event;
using Match = targets::analysis::NamePattern::Match;

// By then a library function has looked at its arguments, and the rest of it runs at full speed.
constexpr Tick kLongestUnseen = 20'000;

}  // namespace

Address chosen_variant(Guest& guest, const std::string& name) {
    Address variant = 0;
    guest.timeline().run_and_undo([&] {
        targets::hooks::enter_call(guest.machine(), targets::hooks::parse_call(name + "()"));
        variant = guest.machine().state().pc;
    });
    return variant;
}

Tracer::Tracer(explain::Inspector& inspector, FreeRun& run, const Options& options)
    : inspector_(inspector), run_(run), options_(options), own_code_(inspector, options.libraries) {
    all_signals_.signals.set();
    all_signals_.lifetimes = true;
    find_starts();
}

void Tracer::add_starts(const std::string& name) {
    Symbols& symbols = inspector_.guest.symbols();
    const bool is_called = !inspector_.guest.options().launch.plan.calls.empty();
    if (symbols.matches(name, true).match < Match::Whole) reach(own_code_.program_entry());  // it may be a library's
    const auto main = name == "main" && !is_called && !symbols.find(name) ? reach_main() : std::nullopt;
    const std::vector<targets::image::Symbol> matches = symbols.matches(name, true).symbols;
    if (main || matches.empty()) starts_.insert(main ? *main : symbols.resolve_code(name));
    for (const targets::image::Symbol& symbol : matches) {
        Address address = symbols.pc_at(symbol.address);
        if (symbol.is_indirect) {
            if (!is_called) reach_main();  // a static program has not looked at the CPU until then
            if (!run_.end()) address = chosen_variant(inspector_.guest, symbol.name);
            inspector_.names.give_name(address, name);
        }
        starts_.insert(address);
    }
}

void Tracer::find_starts() {
    const bool is_called = !inspector_.guest.options().launch.plan.calls.empty();
    for (const std::string& name : options_.functions) add_starts(name);
    if (!starts_.empty()) return;
    const std::optional<Address> main = is_called ? inspector_.machine.state().pc : reach_main();
    starts_.insert(main && !is_called ? find_rust_main(inspector_, *main).value_or(*main)
                                      : main.value_or(own_code_.program_entry()));
}

std::optional<Address> Tracer::reach_main() {
    if (main_) return main_;
    main_ = inspector_.guest.symbols().find("main");
    if (!main_ && reach(own_code_.program_entry())) main_ = find_main(inspector_);
    if (!main_) return std::nullopt;
    inspector_.names.give_name(*main_, "main");
    if (reach(*main_)) own_code_.learn_from_main();
    return main_;
}

bool Tracer::reach(Address address) {
    targets::Observer there = FreeRun::usual_observer();
    there.probes.breakpoints.insert(address);
    const targets::Observer elsewhere = FreeRun::usual_observer();
    const targets::Observer observer{.focus = [&](const targets::Machine&) -> const targets::Observer& {
        return inspector_.subject.is_running() ? there : elsewhere;
    }};
    while (!run_.end()) {
        if (run_.run(~Tick{0}, observer).kind == Event::Kind::Breakpoint) return true;
    }
    return false;
}

// Without --function, a new thread or child is followed from its first instruction.
Tracer::Lane* Tracer::running_lane() {
    const targets::Machine& machine = inspector_.machine;
    const auto [place, is_new] = lanes_.try_emplace(machine.thread());
    if (!is_new || machine.inspection().lineage().back().since != inspector_.subject.since())
        return place->second.get();
    const std::vector<targets::ThreadInfo> threads = machine.inspection().threads(machine);
    place->second = std::make_unique<Lane>(Lane{*std::ranges::find(threads, machine.thread(), &targets::ThreadInfo::id),
                                                CallTree(inspector_, own_code_, options_.depth)});
    const bool is_whole = options_.functions.empty() && !inspector_.subject.is_running();
    change(*place->second, is_whole ? Lane::State::Stepping : Lane::State::Waiting);
    return place->second.get();
}

void Tracer::change(Lane& lane, Lane::State state) {
    lane.state = state;
    lane.observer = FreeRun::usual_observer();
    lane.observer.each_tick = state == Lane::State::Stepping;
    if (state == Lane::State::Waiting) lane.observer.probes.breakpoints = starts_;
    if (state == Lane::State::OutOfView) lane.observer.probes = lane.tree.ways_into_view();
}

void Tracer::trace() {
    const targets::Observer elsewhere = FreeRun::usual_observer();
    const targets::Observer observer{.focus = [&](const targets::Machine&) -> const targets::Observer& {
        const Lane* lane = running_lane();
        return lane != nullptr ? lane->observer : elsewhere;
    }};
    while (cut_short_.empty() && !run_.end()) {
        const Event event = run_.run(~Tick{0}, observer);
        if (event.kind == Event::Kind::Breakpoint || event.kind == Event::Kind::BadReturn) follow(*running_lane());
        close_if_leaving(event);
    }
    const explain::KeptThread kept(inspector_.machine);
    for (auto& [id, lane] : lanes_) {
        if (lane && lane->state != Lane::State::Done && inspector_.machine.scheduler().has_thread(id))
            inspector_.machine.select_thread(id);
        if (lane) close(*lane, cut_short_.empty() ? TracedCall::End::Never : TracedCall::End::Unseen);
    }
}

// While the process's memory is still there to show the arguments.
void Tracer::close_if_leaving(const Event& event) {
    if (event.kind != Event::Kind::Executing && event.kind != Event::Kind::ProcessExited &&
        event.kind != Event::Kind::ProcessKilled)
        return;
    for (auto& [id, lane] : lanes_) {
        if (lane && lane->thread.process == inspector_.machine.inspection().pid()) close(*lane, TracedCall::End::Never);
    }
}

void Tracer::close(Lane& lane, TracedCall::End end) {
    lane.tree.close_all(end);
    change(lane, Lane::State::Done);
}

void Tracer::check_limits() {
    if (call_count_ >= options_.calls)
        cut_short_ = fmt::format("the trace ends after {} calls; --calls N allows more", options_.calls);
    if (++stepped_ > kMostTicks)
        cut_short_ = fmt::format("the trace ends after {} instructions; --function or --depth narrows it", kMostTicks);
}

// Until its turn is over, or it need not be stepped.
void Tracer::follow(Lane& lane) {
    const targets::Machine& machine = inspector_.machine;
    CallTree& tree = lane.tree;
    size_t counted = tree.calls().size();
    if (shown_ == nullptr) shown_ = &lane;
    if (lane.state == Lane::State::Waiting) {
        tree.forget_values();
        lane.has_end = tree.enter(TracedCall::Kind::Call, machine.state().pc);
        lane.unseen = 0;
    }
    const bool is_back = lane.state == Lane::State::OutOfView;
    if (is_back) tree.catch_up(lane.has_end);
    change(lane, Lane::State::Stepping);
    for (bool is_first = true; !run_.end() && lane.state == Lane::State::Stepping && machine.thread() == lane.thread.id;
         is_first = false) {
        call_count_ += tree.calls().size() - std::exchange(counted, tree.calls().size());
        if (lane.has_end && tree.is_empty()) return leave(lane);
        if (!is_first && (!machine.scheduler().can_run() || machine.now() >= machine.scheduler().next_switch())) return;
        if (check_limits(); !cut_short_.empty()) return;
        lane.unseen = tree.is_in_view() ? 0 : lane.unseen + 1;
        const bool may_leave = lane.unseen > kLongestUnseen && !own_code_.functions().empty() && !(is_first && is_back);
        may_leave ? change(lane, Lane::State::OutOfView) : step(lane);
    }
}

// The call that the lane began with has returned. The next of several --call options may follow.
void Tracer::leave(Lane& lane) {
    const targets::Machine& machine = inspector_.machine;
    const targets::hooks::CallSequence* calls = targets::hooks::hooks_of(machine).calls();
    const auto next = calls != nullptr && calls->is_at_return(machine) ? calls->next_function() : std::nullopt;
    if (!next && on_step && &lane == shown_) on_step(inspector_.decoder.next());
    if (next && options_.functions.empty()) starts_.insert(*next);
    change(lane, options_.functions.empty() && !next ? Lane::State::Done : Lane::State::Waiting);
}

void Tracer::step(Lane& lane) {
    const targets::Machine& machine = inspector_.machine;
    const Tick tick = machine.now();
    const Address pc = machine.state().pc;
    // The kernel's own tick for a thread, as when a vfork is over, is no instruction.
    const auto unfinished = machine.system().unfinished_stop(machine);
    const bool is_instruction = !unfinished || unfinished->kind != cpu::Stop::Kind::Limit;
    explain::Effects effects = inspector_.decoder.next();
    if (on_step && !unfinished && &lane == shown_ && lane.tree.is_in_view()) on_step(effects);
    if (!unfinished) lane.tree.before_tick(effects);
    Event event;
    while (machine.now() == tick && !run_.end() && event.kind != Event::Kind::Signal)
        event = run_.run(tick + 1, all_signals_);
    close_if_leaving(event);
    if (machine.thread() != lane.thread.id || lane.state == Lane::State::Done) return;
    if (machine.now() != tick && is_instruction) {
        // A hook may have stood in for the instruction, and returned.
        if (machine.core().intercepts().contains(pc) && effects.target.number != machine.state().pc)
            effects.flow = explain::Effects::Flow::Return;
        lane.tree.after_tick(effects);
    }
    if (!run_.end() && machine.system().pending_signal()) enter_handler(lane, pc);
}

// That is a tick of its own.
void Tracer::enter_handler(Lane& lane, Address from) {
    const targets::Machine& machine = inspector_.machine;
    const Tick before = machine.now();
    const size_t depth = machine.core().calls().depth();
    while (machine.now() == before && !run_.end()) close_if_leaving(run_.run(before + 1, FreeRun::usual_observer()));
    if (machine.thread() == lane.thread.id && machine.core().calls().depth() > depth)
        lane.tree.enter(TracedCall::Kind::Signal, from);
}

std::vector<TracedThread> Tracer::threads() const {
    std::vector<TracedThread> all;
    for (const auto& [id, lane] : lanes_) {
        if (lane && !lane->tree.calls().empty()) all.push_back({lane->thread, &lane->tree.calls()});
    }
    std::ranges::sort(all, {}, [](const TracedThread& one) { return one.calls->front().tick; });
    return all;
}

}  // namespace stub::trace
