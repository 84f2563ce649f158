#pragma once

#include "cpu/state.hpp"

namespace cpu::x86 {

// The x87 unit, which MMX shares.
struct X87 {
    struct Register {
        u64 significand = 0;
        u64 sign_exponent = 0;  // 16 bits
    };

    std::array<Register, 8> physical{};
    u32 control = 0x037f;
    u32 status = 0;  // without TOP
    u32 top = 0;
    u32 valid = 0;  // a bit per physical register that is not empty
    u64 instruction_pointer = 0;
    u64 data_pointer = 0;
    u32 opcode = 0;
    u32 unused = 0;
};

using FxsaveImage = std::array<u8, 512>;
using FsaveImage = std::array<u8, 108>;

// `wide` is the 64-bit layout, with sixteen XMM registers.
FxsaveImage save_fxsave(const State& state, bool wide);
bool restore_fxsave(State& state, const FxsaveImage& image, bool wide);  // false if MXCSR has reserved bits set
FsaveImage save_fsave(const State& state);
void restore_fsave(State& state, const FsaveImage& image);
void reset_fpu(State& state);  // x87, XMM and MXCSR, as a signal handler finds them

// In gdb's order: st0 to st7, fctrl, fstat, ftag, fiseg, fioff, foseg, fooff, fop.
u128 read_x87_register(const State& state, size_t index);
void write_x87_register(State& state, size_t index, u128 value);

}  // namespace cpu::x86
