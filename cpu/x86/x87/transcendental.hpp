#pragma once

#include "cpu/state.hpp"

// The transcendental instructions that give one result, by their 11 bits of opcode.
namespace cpu::x86::x87 {

enum class Transcendental : u16 {
    F2xm1 = 0x1f0,
    Fyl2x = 0x1f1,
    Fpatan = 0x1f3,
    Fyl2xp1 = 0x1f9,
    Fsin = 0x1fe,
    Fcos = 0x1ff
};

// Runs its helper, but leaves alone what names the last instruction.
void run_transcendental(State& state, Transcendental instruction);

}  // namespace cpu::x86::x87
