#pragma once

#include "cpu/x86/lifter.hpp"

// MMX and SSE share their lifters: an MMX register reads as a vector whose upper half is zero.
namespace cpu::x86::simd {

using ir::Lane;
using ir::Op;

std::span<const Row> move_rows();
std::span<const Row> shuffle_rows();
std::span<const Row> integer_rows();
std::span<const Row> floating_rows();
std::span<const Row> text_rows();

// What a row tells its lifter.
struct Variant {
    Op op = Op::Nop;
    Lane lane = Lane::I8;
    u8 option = 0;
    u8 unused = 0;

    static constexpr Variant of(u32 bits) { return std::bit_cast<Variant>(bits); }
    constexpr unsigned lane_bytes() const { return bits_of(lane) / 8; }
};
constexpr u32 with(Op op, Lane lane, u8 option = 0) { return std::bit_cast<u32>(Variant{op, lane, option}); }
constexpr u32 with(Lane lane, u8 option = 0) { return with(Op::Nop, lane, option); }

enum Alignment : u8 { kAligned, kUnaligned };  // of 128-bit memory operands; narrower ones may lie anywhere

bool is_mmx(const Lifter& lifter, unsigned operand);
void require_aligned(Lifter& lifter, unsigned operand);

// A register of any kind, or memory, with zeros above its size. Using an MMX register puts the x87 in MMX state.
// An MMX instruction must read something before it writes, since reading delivers a pending x87 exception.
Value read(Lifter& lifter, unsigned operand, Alignment alignment = kAligned);
void write(Lifter& lifter, unsigned operand, Value vector, Alignment alignment = kAligned);

constexpr int kZeroLane = -1;

// Lane i of the result is lane pick(i) of b:a, or zero.
template <class Pick>
Value pick_lanes(Value a, Value b, unsigned lane_bytes, Pick pick) {
    std::array<u8, 16> bytes{};
    for (unsigned i = 0; i < bytes.size(); ++i) {
        const int lane = static_cast<int>(pick(i / lane_bytes));
        bytes[i] = lane == kZeroLane ? 0x80 : static_cast<u8>(lane * lane_bytes + i % lane_bytes);
    }
    return a.builder->shuffle(a, b, bytes);
}

// Lanes of b where the mask has a bit, and of a elsewhere.
Value blend(Value a, Value b, unsigned lane_bytes, u64 mask);
Value keep_lanes(Value vector, unsigned lane_bytes, u64 mask);
// The even and the odd lanes of the two operands, for horizontal operations.
std::pair<Value, Value> read_pairs(Lifter& lifter, unsigned lane_bytes);

// A helper that finds its two vectors in State::scratch, and leaves its result in the first.
template <u64 (*kFunction)(State&, u64, u64, u64)>
inline constexpr ir::Helper kHelper{kFunction, ir::Helper::Effect::Scratch, 0, 0};

}  // namespace cpu::x86::simd
