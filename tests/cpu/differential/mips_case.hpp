#pragma once

#include "cpu/mips/lifter.hpp"
#include "tests/cpu/differential/harness.hpp"

namespace cpu::differential {

// A few instructions that the manual makes predictable, and a state in which they mostly do not fault.
class MipsCase {
public:
    MipsCase(ByteOrder order, u32 mode, Random& random);

    // Adds the row with random fields, unless they make it unpredictable here.
    bool append(const mips::Row& row);
    void avoid_nans();
    void disable_float_traps() { record.fcsr &= ~(0x1f << mips::fcsr::kEnablesShift); }

    MipsRecord record{};  // its words are in the host's order
    unsigned length = 0;
    bool in_delay_slot = false;

private:
    bool is_predictable(const mips::Row& row, mips::Word word) const;
    u32 random_word(const mips::Row& row);
    void set_register(u32 number, u32 value);

    u32 mode_;
    Random& random_;
    u32 fixed_registers_ = 1;
};

bool is_one_of(const mips::Row& row, std::string_view mnemonics);  // each between spaces

}  // namespace cpu::differential
