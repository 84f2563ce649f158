#pragma once

#include "cpu/x86/fpu_state.hpp"

// The pieces of the x87's memory images, shared by the instructions and by whole images for signal frames.
namespace cpu::x86::x87 {

// What fnstenv writes, a word or a doubleword each.
enum class Field : u8 { Control, Status, Tags, InstructionPointer, Opcode, DataPointer, DataSelector };
constexpr unsigned kFieldCount = 7;

u32 read_field(const X87& x87, Field field);
void write_field(X87& x87, Field field, u32 value);

inline X87::Register& stack_register(X87& x87, size_t index) { return x87.physical[(x87.top + index) % 8]; }
inline X87::Register stack_register(const X87& x87, size_t index) { return x87.physical[(x87.top + index) % 8]; }

// The first eight bytes of fxsave's image: control, status, abridged tags and opcode.
u64 read_fxsave_header(const X87& x87);
void write_fxsave_header(X87& x87, u64 header);

namespace fxsave {
constexpr unsigned kInstructionPointer = 8, kDataPointer = 16, kMxcsr = 24, kStack = 32, kXmm = 160;
constexpr u32 kMxcsrMask = 0xffff;
}  // namespace fxsave

void initialize(X87& x87);  // fninit: the registers become empty but keep their contents

}  // namespace cpu::x86::x87
