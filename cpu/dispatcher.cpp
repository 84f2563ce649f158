#include "cpu/dispatcher.hpp"

#include <algorithm>

namespace cpu {
namespace {

// After this many writes a page counts as mixing code and data, and its blocks check their own bytes instead.
constexpr unsigned kWritesBeforeUnprotecting = 4;
// After this many host signals an instruction runs alone, until it has gone as long without needing to.
constexpr unsigned kFaultsBeforeRunningAlone = 8;
// gdb steps MIPS by planting a breakpoint just ahead; stepping to it is cheaper than translating for it.
constexpr unsigned kStepsBeforeSplitting = 4;
// Nor is it worth translating for a few ticks.
constexpr Tick kShortRun = 4;

}  // namespace

Dispatcher::Dispatcher(const Parts& parts, const AddressSet& intercepts, EngineKind kind)
    : parts_(parts), intercepts_(intercepts), kind_(kind), stepper_(parts) {
    if (!jit_obstacle().empty() || parts.memory.window() == nullptr) kind_ = EngineKind::Interpreter;
#ifdef EMUSTUB_JIT
    if (kind_ == EngineKind::Jit) engine_ = make_jit(parts);
#endif
    if (kind_ == EngineKind::Interpreter) engine_ = make_interpreter(parts);
    parts.memory.listen(*this);
}

void Dispatcher::code_changed(Address page, bool by_write) {
    if (by_write) ++page_writes_[page];
    const auto place = by_page_.find(page);
    if (place == by_page_.end()) return;
    for (const Translated& block : place->second) engine_->drop(block.start);
    place->second.clear();
}

void Dispatcher::drop_blocks_at(Address address) {
    const auto place = by_page_.find(align_down(parts_.memory.canonical(address), kPageSize));
    if (place == by_page_.end()) return;
    std::erase_if(place->second, [&](const Translated& block) {
        const bool covers = address - block.range.start < block.range.size;
        if (covers) engine_->drop(block.start);
        return covers;
    });
}

void Dispatcher::split_blocks_at(const AddressSet& wanted, AddressSet& done) {
    if (wanted == done) return;
    for (const Address address : wanted) {
        if (!done.contains(address)) drop_blocks_at(address);
    }
    done = wanted;
}

void Dispatcher::clear() {
    if (by_page_.empty()) return;
    engine_->clear();
    by_page_.clear();
}

bool Dispatcher::is_unprotected(Address address) const {
    if (page_writes_.empty()) return false;
    const auto place = page_writes_.find(align_down(parts_.memory.canonical(address), kPageSize));
    return place != page_writes_.end() && place->second >= kWritesBeforeUnprotecting;
}

const Filter* Dispatcher::filter_at(Address pc) const {
    const auto place = std::partition_point(filters_.begin(), filters_.end(),
                                            [&](const Filter& filter) { return filter.breakpoint < pc; });
    return place != filters_.end() && place->breakpoint == pc ? &*place : nullptr;
}

bool Dispatcher::must_run_alone(Address pc) const {
    if (split_intercepts_.contains(pc) || (split_breakpoints_.contains(pc) && filter_at(pc) == nullptr)) return true;
    if (!site_faults_.empty()) {
        const auto site = site_faults_.find(pc);
        if (site != site_faults_.end() && site->second >= kFaultsBeforeRunningAlone) return true;
    }
    if (split_breakpoints_.empty()) return false;
    const auto slot = parts_.architecture.delay_slot(parts_.memory, pc);
    return slot && split_breakpoints_.contains(*slot);
}

// False if the instruction at pc must run alone.
bool Dispatcher::translate_here() {
    if (must_run_alone(parts_.state.pc)) return false;
    const ir::Block block = translate(parts_.architecture, parts_.memory, parts_.state, *this);
    if (!engine_->add(block)) {
        clear();
        engine_->add(block);
    }
    for (const ir::CodeRange& range : block.code) {
        const Address first = align_down(range.start, kPageSize);
        for (u64 offset = 0; offset < range.start - first + range.size; offset += kPageSize) {
            const Address page = parts_.memory.canonical(first + offset);
            auto& blocks = by_page_[page];
            if (is_unprotected(page)) {
                std::erase_if(blocks, [&](const Translated& old) {
                    return old.start == block.start && old.range.start == range.start;
                });
                parts_.memory.follow_layout(page);
            } else {
                parts_.memory.protect_code(page);
            }
            blocks.push_back({block.start, range});
        }
    }
    return true;
}

std::optional<Stop> Dispatcher::stop_before(const Probes& probes) const {
    const Address pc = parts_.state.pc;
    const auto hits = [&](Address address) {
        return probes.breakpoints.contains(address) && (!probes.condition || probes.condition(address));
    };
    if (!probes.breakpoints.empty()) {
        if (hits(pc)) return Stop{.kind = Stop::Kind::Breakpoint, .address = pc};
        const auto slot = parts_.architecture.delay_slot(parts_.memory, pc);
        if (slot && hits(*slot)) return Stop{.kind = Stop::Kind::Breakpoint, .address = *slot};
    }
    if (intercepts_.contains(pc)) return Stop{.kind = Stop::Kind::Intercept, .address = pc};
    return std::nullopt;
}

Stop Dispatcher::step(const Probes& probes) {
    parts_.memory.set_watches(probes.watches);
    return stepper_.step(probes.stop_at_bad_return);
}

Stop Dispatcher::step_from_block(const Probes& probes, bool after_fault) {
    const Address pc = parts_.state.pc;
    const Stop stop = stepper_.step(probes.stop_at_bad_return);
    if (stepper_.went_outside_window() && kind_ == EngineKind::Jit) {
        unsigned& faults = site_faults_[pc];
        if (after_fault && faults + 1 >= kFaultsBeforeRunningAlone) drop_blocks_at(pc);
        faults = std::min(faults + 1, 2 * kFaultsBeforeRunningAlone);
    } else if (!site_faults_.empty()) {
        const auto site = site_faults_.find(pc);
        if (site != site_faults_.end() && --site->second == 0) site_faults_.erase(site);
    }
    return stop;
}

void Dispatcher::observe(const Probes& probes) {
    split_blocks_at(probes.breakpoints, split_breakpoints_);
    split_blocks_at(intercepts_, split_intercepts_);
    if (filters_ != probes.filters) {
        for (const Filter& old : std::exchange(filters_, probes.filters)) {
            const Filter* now = filter_at(old.breakpoint);
            if (now == nullptr || *now != old) drop_blocks_at(old.breakpoint);
        }
    }
    Access watched = kNoAccess;
    for (const Watch& watch : probes.watches) watched = watched | watch.kind;
    if (engine_->adapt_to_watches(watched)) clear();
}

Stop Dispatcher::run(Tick limit, const Probes& probes, const Core::Pause& pause) {
    State& state = parts_.state;
    const Tick start = state.tick;
    parts_.memory.set_watches(probes.watches);
    bool observing = false;
    Tick step_until = probes.breakpoints == split_breakpoints_ ? start : start + kStepsBeforeSplitting;

    for (size_t slow_steps = 0; state.tick < limit;) {
        if (state.tick > start && (state.tick >= pause.near || slow_steps >= pause.slow_steps ||
                                   parts_.memory.epoch_bytes() >= pause.epoch_bytes)) {
            break;
        }
        const Tick interrupt = parts_.architecture.next_interrupt(state);
        if (interrupt <= state.tick) return {.kind = Stop::Kind::Trap, .trap = Trap::Interrupt, .next_pc = state.pc};
        limit = std::min(limit, interrupt);
        auto exit = Engine::Exit::Leave;
        if (state.tick >= step_until && limit - state.tick > kShortRun && (state.mode & State::kSingleStepMode) == 0 &&
            engine_->can_run()) {
            if (!std::exchange(observing, true)) observe(probes);
            if (std::exchange(mode_, state.mode) != state.mode) clear();
            const Tick end = std::min(limit, std::max(pause.near, state.tick));
            exit = engine_->run(std::min<Tick>(end - state.tick, low_bits(62)));
            if (exit == Engine::Exit::Budget && end < limit && state.tick > start) break;
            if (exit == Engine::Exit::Budget) step_until = end;
            if (exit == Engine::Exit::Stale || exit == Engine::Exit::Hot) engine_->drop(state.pc);
            if (state.tick == limit) break;
            if ((exit == Engine::Exit::Missing || exit == Engine::Exit::Hot) && translate_here()) {
                ++slow_steps;
                continue;
            }
        }
        if (const auto stop = stop_before(probes)) return *stop;
        const Stop stop = step_from_block(probes, exit == Engine::Exit::Fault);
        if (stop.kind != Stop::Kind::Limit) return stop;
        ++slow_steps;
    }
    return {};
}

}  // namespace cpu
