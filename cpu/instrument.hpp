#pragma once

#include "cpu/ir/builder.hpp"

namespace cpu {

// Adds IR of its own to all code that a core translates, for either engine and for the slow path. That IR may read the
// machine, and changes only the instrument's memory.
//
// Blocks change shape as they get hot, so what it finds must depend on the instructions alone. What it adds at the end
// of an instruction runs just if the instruction finishes there.
class Instrument : public ir::Listener {
public:
    // ---- While a block is lifted
    virtual void begin_block(ir::Builder& ir) = 0;
    // Gives how many bytes of code, just before the instruction, will have run without being counted yet.
    virtual u8 begin_instruction(Address pc) = 0;
    virtual void end_instruction(Address next, const ir::Flow& flow) = 0;  // `next` is the address that follows it
    virtual void end_block() {}
    // Spaces share the blocks of equal bytes at equal addresses. They do so only while this is equal too.
    virtual u64 origin_of(Address /*pc*/) { return 0; }

    // ---- While the core runs
    virtual Tick before_run(Tick limit) { return limit; }  // which it may lower
    virtual void after_run() {}
    virtual void note_uncounted(Address /*start*/, Address /*end*/) {}  // a block has been left at `end`
    virtual void note_trap(const Stop& /*stop*/, Address /*start*/, Address /*end*/) {}
};

}  // namespace cpu
