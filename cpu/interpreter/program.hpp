#pragma once

#include <cstring>

#include "cpu/engine.hpp"

namespace cpu::interpreter {

class ThreadedBlock;

// What steps share while they run.
struct Context {
    EngineContext parts;
    // For an instruction that runs alone: it then stops with a reason where a block would leave.
    bool alone = false;
    bool stop_at_bad_return = false;
    bool outside_window = false;  // it reached a device, or memory that generated code cannot
    u32 held_exceptions = 0;      // of a float operation that continues in the next
    Stop stop;
};

// An Inst made ready to run. Operands index the program's words, of which a vector takes two.
struct Step {
    // Runs this step and those after it, and returns the one that exits or leaves.
    using Handler = Step* (*)(Step* step, u64* words, Context& context);

    // What it means when a block ends at this step.
    enum class End : u8 { Leave, Stale, Restart, SideExit, Last };

    Handler run;
    u16 result, a, b, c;
    u16 ticks;  // the instructions begun so far
    End end;
    u8 detail;
    u8 flags;
    u16 puts;  // of an exit, the PutList that it does
    u64 imm;
};

// The handler for an Inst, given its operands' types.
Step::Handler handler_for(const ir::Inst& inst, const ir::Block& block);
Step::Handler put_handler_for(ir::Type type);
// One that runs both with no jump between them, or null. The second may be such a handler itself.
Step::Handler handler_for_pair(Step::Handler first, Step::Handler second);
Step::Handler memory_handler_for(const ir::Inst& inst, const ir::Block& block);

inline Step* next(Step* step, u64* words, Context& context) { return step[1].run(step + 1, words, context); }

// What a vector or float step needs beyond a Step; its imm points to one.
struct LaneOperation {
    ir::Inst inst;
    std::array<ir::Type, 3> operands;
};

// A block in the form that the interpreter runs. No word changes twice in a run, so most Puts are no steps, and wait
// until the block ends. An exit then does the last for each slot, and any other end does all that came before it.
class ThreadedBlock {
public:
    explicit ThreadedBlock(const ir::Block& block);

    u32 ticks() const { return static_cast<u32>(pcs_.size()); }
    bool checks_own_bytes() const { return !code_.empty(); }
    bool is_stale(const Memory& memory) const;
    // Sets pc and tick, and gives the step that exits or leaves.
    const Step& run(Context& context) {
        const Step& last = *steps_[0].run(steps_.data(), words_.data(), context);
        State& state = context.parts.state;
        if (last.end < Step::End::SideExit) {
            end_early(last, state);
            return last;
        }
        state.tick += last.ticks;
        const PutList list = put_lists_[last.puts];
        const LatePut* put = exit_puts_.data() + list.first;
        for (const LatePut* end = put + list.wide; put != end; ++put) put->apply(words_.data(), state, sizeof(u64));
        for (const LatePut* end = put + list.narrow; put != end; ++put) put->apply(words_.data(), state, sizeof(u32));
        return last;
    }

private:
    class Maker;

    struct LatePut {
        u16 offset;
        u16 word;

        void apply(const u64* words, State& state, size_t size) const {
            std::memcpy(reinterpret_cast<u8*>(&state) + offset, words + word, size);
        }
    };

    // In `exit_puts_`: first those of eight bytes, then those of four.
    struct PutList {
        u32 first;
        u16 wide, narrow;
    };

    // It is owed if the block ends at a step of this range.
    struct OwedPut {
        LatePut put;
        u16 size;
        u16 first_step, end_step;
    };

    void end_early(const Step& last, State& state) const;

    std::vector<PutList> put_lists_;
    std::vector<LatePut> exit_puts_;
    std::vector<OwedPut> owed_puts_;
    std::vector<Step> steps_;
    std::vector<u64> words_;  // constants stay in theirs
    std::vector<Address> pcs_;
    Bytes uncounted_;  // beside those, up to the last that has any
    std::vector<ir::TrapInfo> traps_;
    std::vector<LaneOperation> lane_operations_;
    std::vector<ir::CodeRange> code_;
    Bytes expected_code_;
};

}  // namespace cpu::interpreter
