#pragma once

#include "cpu/state.hpp"

namespace cpu::mips {

struct Fpu {
    // A vector each, so that the JIT keeps them in host vector registers. With FR=0 a pair lives in its even one.
    std::array<Vector, 32> fpr{};
    u32 condition_codes = 0;
    u32 control = 0;  // what of FCSR is neither here nor in State::float_status
};

// 32 bits with FR=0, and 64 with FR=1.
u64 read_fpr(const State& state, unsigned index);
void write_fpr(State& state, unsigned index, u64 value);
u32 read_fcsr(const State& state);
void write_fcsr(State& state, u32 value);
u32 read_fir(const State& state);
void note_float_trap(State& state, u32 raised);  // sets FCSR's cause from Stop::code
void normalize_fpu(State& state);

}  // namespace cpu::mips
