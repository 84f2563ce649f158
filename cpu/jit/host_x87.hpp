#pragma once

#include "cpu/state.hpp"

// Generated code runs x87 instructions on the host's own x87. The guest's registers move there when the first needs
// them, and back when anything else does, or generated code ends.
namespace cpu::jit {

bool x87_suits_host(const State& state);  // every exception is masked, so the host can never trap
u64 move_x87_to_host(State& state);       // 0 if it does not suit
u64 move_x87_to_state(State& state);      // which leaves the host's as a C++ program expects it

// What generated code calls in place of an instruction whose result differs between makers, or else null.
using X87Substitute = u64 (*)(State&);
X87Substitute substitute_for(u16 opcode);

}  // namespace cpu::jit
