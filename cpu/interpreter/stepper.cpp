#include "cpu/interpreter/stepper.hpp"

#include "cpu/instrument.hpp"
#include "cpu/supervisor.hpp"
#include "cpu/translator.hpp"

namespace cpu::interpreter {

Stepper::Lifted& Stepper::lift() {
    constexpr size_t kMaxLifted = 8192;
    const State& state = parts_.state;
    const u64 origin = parts_.instrument != nullptr ? parts_.instrument->origin_of(state.pc) : 0;
    const std::unique_ptr<Lifted>* place = lifted_.find(state.pc);
    Lifted* known = place != nullptr ? place->get() : nullptr;
    if (known != nullptr && known->mode == state.mode && known->origin == origin &&
        !known->program.is_stale(*parts_.memory))
        return *known;
    if (place == nullptr && ++lifted_count_ % kMaxLifted == 0) lifted_.clear();
    const ir::Block block = translate_alone(parts_);
    return *(lifted_[state.pc] =
                 std::make_unique<Lifted>(Lifted{ThreadedBlock(block), state.mode, block.code[0].size, origin}));
}

Stop Stepper::step(bool stop_at_bad_return) {
    context_.parts.memory = parts_.memory;
    context_.stop_at_bad_return = stop_at_bad_return;
    failed_to_fetch_ = false;
    return parts_.supervisor != nullptr ? run_privileged(*parts_.supervisor) : run_instruction();
}

Stop Stepper::run_instruction() {
    State& state = context_.parts.state;
    const Address pc = state.pc;
    const bool traps_after = (state.mode & State::kSingleStepMode) != 0;
    Lifted& lifted = lift();
    context_.stop = {.next_pc = (pc + lifted.size) & low_bits(parts_.memory->address_bits())};
    context_.outside_window = false;

    const bool finished = lifted.program.run(context_).end != Step::End::Leave;
    Stop stop = context_.stop;
    if (parts_.instrument != nullptr && stop.kind == Stop::Kind::Trap)
        parts_.instrument->note_trap(stop, pc, pc + lifted.size);
    if ((state.mode & State::kSkipTrapMode) != 0) {
        state.mode &= ~State::kSkipTrapMode;
    } else if (finished && traps_after) {
        stop.kind = Stop::Kind::Trap;
        stop.trap = Trap::SingleStep;
        stop.address = stop.next_pc = state.pc;
    }
    // What could not be fetched may be mapped by the next time.
    if (stop.kind == Stop::Kind::Trap && stop.access == kExecute) {
        lifted_[pc].reset();
        failed_to_fetch_ = true;
    }
    return stop;
}

// Microcode and the taking of an exception cannot stop in the middle, so their hit waits until the end.
Stop Stepper::with_watch(const Stop& stop, const WatchHit& earlier) const {
    const WatchHit hit = parts_.memory->watches().take_hit().value_or(earlier);
    return stop.kind == Stop::Kind::Limit && hit.kind != kNoAccess ? Stop{.kind = Stop::Kind::Watch, .watch = hit}
                                                                   : stop;
}

Stop Stepper::run_privileged(Supervisor& supervisor) {
    if (const auto stop = supervisor.before_step()) return with_watch(*stop);
    Stop stop = run_instruction();
    while ((stop.is(Trap::Unmapped) || stop.is(Trap::Protected)) && supervisor.virtual_memory().prepare_fetch(stop))
        stop = run_instruction();
    if (stop.kind != Stop::Kind::Trap) return with_watch(stop);
    return with_watch(supervisor.take_exception(stop), stop.is(Trap::SingleStep) ? stop.watch : WatchHit{});
}

Stop Stepper::interrupt() {
    if (parts_.supervisor != nullptr) return with_watch(parts_.supervisor->take_interrupt());
    return {.kind = Stop::Kind::Trap, .trap = Trap::Interrupt, .next_pc = parts_.state.pc};
}

}  // namespace cpu::interpreter
