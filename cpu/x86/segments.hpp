#pragma once

#include "cpu/x86/lifter.hpp"

// Segment registers as a Linux process has them: flat, but for the bases of fs and gs.
namespace cpu::x86 {

constexpr u16 kCode32Selector = 0x23, kDataSelector = 0x2b, kCode64Selector = 0x33;

bool is_segment_register(const ZydisDecodedOperand& operand);
Value get_selector(Lifter& l, ZydisRegister segment);  // an I16
// Faults on a selector that is not valid. Nothing that can fault may follow.
void set_selector(Lifter& l, ZydisRegister segment, Value selector);
// Faults unless a far transfer stays in the present code segment.
void require_code_selector(Lifter& l, Value selector);

}  // namespace cpu::x86
