#include "cpu/dispatcher.hpp"

#include <algorithm>
#include <cstdio>

#include "cpu/block_log.hpp"
#include "cpu/instrument.hpp"
#include "cpu/paged_block_store.hpp"
#include "cpu/shared_block_store.hpp"
#include "cpu/supervisor.hpp"

namespace cpu {
namespace {

// After this many host signals an instruction does without the window, until it has gone as long without needing to.
constexpr unsigned kFaultsBeforeAvoiding = 8;
// gdb steps MIPS by planting a breakpoint just ahead; stepping to it is cheaper than translating for it.
constexpr unsigned kStepsBeforeSplitting = 4;
// Nor is it worth translating for a few ticks.
constexpr Tick kShortRun = 4;

std::unique_ptr<BlockStore> make_store(const EngineContext& parts, EngineKind kind) {
    if (parts.supervisor != nullptr) return std::make_unique<PagedBlockStore>(parts, kind);
    return std::make_unique<SharedBlockStore>(parts, kind);
}

}  // namespace

std::string_view jit_obstacle() {
#ifdef EMUSTUB_JIT
    // Every CPU with these three also has the rest of x86-64-v3.
    const bool suits =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
    return suits ? "" : "this CPU lacks AVX2, BMI2 or FMA";
#else
    return "it needs an x86-64 host";
#endif
}

Dispatcher::Dispatcher(const EngineContext& parts, EngineKind kind)
    : parts_(parts), kind_(kind), store_(make_store(parts_, kind)), stepper_(parts_) {}

void Dispatcher::enter(CodeView& view, const AddressSet& intercepts, const KnownCode& known_code) {
    parts_.memory = &view.memory();
    view_ = &view;
    intercepts_ = &intercepts;
    known_code_ = &known_code;
}

void Dispatcher::set_instrument(Instrument* instrument) {
    parts_.instrument = instrument;
    store_->clear();
    stepper_.clear();
}

void Dispatcher::split_blocks_at(const AddressSet& wanted, AddressSet& done) {
    if (wanted == done) return;
    for (const Address address : wanted) {
        if (!done.contains(address)) drop_blocks_at(address);
    }
    done = wanted;
}

const Filter* Dispatcher::filter_at(Address pc) const {
    const auto place = std::partition_point(filters_.begin(), filters_.end(),
                                            [&](const Filter& filter) { return filter.breakpoint < pc; });
    return place != filters_.end() && place->breakpoint == pc ? &*place : nullptr;
}

bool Dispatcher::must_run_alone(Address pc) const {
    if (split_intercepts_.contains(pc) || (split_breakpoints_.contains(pc) && filter_at(pc) == nullptr)) return true;
    if (!known_code_->contains(pc)) return true;
    if (split_breakpoints_.empty()) return false;
    const auto slot = parts_.architecture.delay_slot(*parts_.memory, pc);
    return slot && split_breakpoints_.contains(*slot);
}

bool Dispatcher::reaches_outside_window(Address pc) const {
    if (site_faults_.empty()) return false;
    const auto site = site_faults_.find(pc);
    return site != site_faults_.end() && site->second >= kFaultsBeforeAvoiding;
}

bool Dispatcher::is_unprotected(Address pc) const {
    return store_->is_unprotected(pc) || store_->is_unprotected(pc + kLongestInstruction);
}

bool Dispatcher::can_extend_to(Address pc) const {
    std::array<u8, kLongestInstruction> bytes;
    return !is_unprotected(pc) && parts_.memory->fetch(pc, bytes) == bytes.size() && !must_run_alone(pc);
}

// False if the instruction at pc must run alone.
bool Dispatcher::provide_block(const Probes& probes) {
    const Address pc = parts_.state.pc;
    if (must_run_alone(pc) || !store_->enable(pc)) return false;
    if (store_->resume(pc)) return true;
    translate(parts_, *this, translation_);
    if (prints_blocks()) std::fputs(print_region(translation_, parts_.architecture, *parts_.memory).c_str(), stderr);
    if (probes.on_code && translation_.entry().counted) {
        for (const ir::Inst& inst : translation_.entry().insts) {
            if (inst.op == ir::Op::Begin) probes.on_code(inst.imm);
        }
    }
    if (!translation_.entry().counted) region_entries_.insert(pc);
    return store_->add(translation_);
}

std::optional<Stop> Dispatcher::stop_before(const Probes& probes) const {
    const Address pc = parts_.state.pc;
    const auto hits = [&](Address address) {
        return probes.breakpoints.contains(address) && (!probes.condition || probes.condition(address));
    };
    if (!probes.breakpoints.empty()) {
        if (hits(pc)) return Stop{.kind = Stop::Kind::Breakpoint, .address = pc};
        const auto slot = parts_.architecture.delay_slot(*parts_.memory, pc);
        if (slot && hits(*slot)) return Stop{.kind = Stop::Kind::Breakpoint, .address = *slot};
    }
    if (intercepts_->contains(pc)) return Stop{.kind = Stop::Kind::Intercept, .address = pc};
    return std::nullopt;
}

Stop Dispatcher::step(const Probes& probes) {
    parts_.memory->set_watches(probes.watches);
    return stepper_.step(probes.stop_at_bad_return);
}

Stop Dispatcher::step_from_block(const Probes& probes, bool after_fault) {
    const Address pc = parts_.state.pc;
    if (probes.on_code) probes.on_code(pc);
    const Stop stop = stepper_.step(probes.stop_at_bad_return);
    // What could not be fetched may be there by the next time. Behind an MMU, a block can have met that only where an
    // instruction reaches into the next page.
    if (stepper_.failed_to_fetch() &&
        (parts_.supervisor != nullptr ? pc % kPageSize + kLongestInstruction > kPageSize : store_->is_enabled(pc)))
        drop_blocks_at(pc);
    if (stepper_.went_outside_window() && kind_ == EngineKind::Jit) {
        unsigned& faults = site_faults_[pc];
        if (after_fault && faults + 1 >= kFaultsBeforeAvoiding) drop_blocks_at(pc);
        faults = faults + 1 >= kFaultsBeforeAvoiding ? 2 * kFaultsBeforeAvoiding : faults + 1;
    } else if (const auto site = site_faults_.find(pc); site != site_faults_.end()) {
        const bool recovers = site->second-- == kFaultsBeforeAvoiding;
        if (recovers) drop_blocks_at(pc);
        if (recovers || site->second == 0) site_faults_.erase(site);
    }
    return stop;
}

void Dispatcher::observe(const Probes& probes) {
    if (std::exchange(coverage_epoch_, probes.coverage_epoch) != probes.coverage_epoch) store_->clear();
    if (translated_code_ != *known_code_) {
        const std::vector<AddressRange>&before = translated_code_.ranges, &now = known_code_->ranges;
        const bool has_grown =
            now.empty() || (!before.empty() && std::ranges::mismatch(before, now).in1 == before.end());
        if (!has_grown) store_->clear();
        translated_code_ = *known_code_;
    }
    split_blocks_at(probes.breakpoints, split_breakpoints_);
    split_blocks_at(*intercepts_, split_intercepts_);
    if (filters_ != probes.filters) {
        for (const Filter& old : std::exchange(filters_, probes.filters)) {
            const Filter* now = filter_at(old.breakpoint);
            if (now == nullptr || *now != old) drop_blocks_at(old.breakpoint);
        }
    }
    watched_ = kNoAccess;
    for (const Watch& watch : probes.watches) watched_ = watched_ | watch.kind;
}

bool Dispatcher::can_run_blocks(Tick limit) const {
    const State& state = parts_.state;
    return limit - state.tick > kShortRun && (state.mode & State::kSingleStepMode) == 0 && store_->engine().can_run();
}

Engine::Exit Dispatcher::run_blocks(Tick end) {
    store_->adapt(*view_, watched_);
    const Engine::Exit exit = store_->engine().run(std::min<Tick>(end - parts_.state.tick, low_bits(62)));
    if (State& state = parts_.state; state.uncounted != 0)
        parts_.instrument->note_uncounted(state.pc - std::exchange(state.uncounted, 0), state.pc);
    if (exit == Engine::Exit::Hot) store_->drop(parts_.state.pc);
    return exit;
}

// Each turn of the loop runs blocks for as long as the engine can, and then does one slow thing: it provides the
// block that is missing, or runs alone the instruction that the engine left before. Only such an instruction can stop
// the run, so that is where breakpoints and intercepts are tested.
//
// Until `step_until` everything runs alone. That covers the last ticks before the limit, for which a block is too long,
// and the first ticks after the breakpoints have changed, since one may be close enough to spare dropping any block.
Stop Dispatcher::run(Tick limit, const Probes& probes, const Pause& pause) {
    State& state = parts_.state;
    const Tick start = state.tick;
    parts_.memory->set_watches(probes.watches);
    bool observing = false;
    Tick step_until = probes.breakpoints == split_breakpoints_ ? start : start + kStepsBeforeSplitting;

    for (size_t slow_steps = 0; state.tick < limit; ++slow_steps) {
        if (state.tick > start && (state.tick >= pause.near || slow_steps >= pause.slow_steps ||
                                   parts_.memory->recorder().epoch_bytes() >= pause.epoch_bytes)) {
            break;
        }
        const Tick interrupt = parts_.architecture.next_interrupt(state);
        if (parts_.supervisor != nullptr) limit = std::min(limit, parts_.supervisor->next_change());
        if (limit <= state.tick) break;
        if (interrupt <= state.tick) {
            const Stop stop = stepper_.interrupt();
            if (stop.kind != Stop::Kind::Limit) return stop;
            continue;
        }
        limit = std::min(limit, interrupt);
        auto exit = Engine::Exit::Leave;
        if (state.tick >= step_until && can_run_blocks(limit)) {
            if (!std::exchange(observing, true)) observe(probes);
            const Tick end = std::min(limit, std::max(pause.near, state.tick));
            exit = run_blocks(end);
            if (exit == Engine::Exit::Budget && end < limit && state.tick > start) break;
            if (exit == Engine::Exit::Budget) step_until = end;
            if (state.tick == limit) break;
            if (exit == Engine::Exit::Stale && store_->renew(state.pc)) continue;
            if ((exit == Engine::Exit::Missing || exit == Engine::Exit::Hot) && provide_block(probes)) continue;
        }
        if (state.tick > start && !known_code_->contains(state.pc)) break;
        if (const auto stop = stop_before(probes)) return *stop;
        const Stop stop = step_from_block(probes, exit == Engine::Exit::Fault);
        if (stop.kind != Stop::Kind::Limit) return stop;
    }
    return {};
}

}  // namespace cpu
