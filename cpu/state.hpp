#pragma once

#include <array>

#include "cpu/types.hpp"

namespace cpu {

// 128 bits, lane 0 in the lowest.
struct alignas(16) Vector {
    u64 low = 0;
    u64 high = 0;
    bool operator==(const Vector&) const = default;
};

// The environment of the IR's float operations. The low half is laid out as x86's MXCSR, so that the JIT can hand it
// to the host; other CPUs translate their own control register.
namespace float_status {
constexpr u32 kInvalid = 1 << 0;
constexpr u32 kDenormal = 1 << 1;
constexpr u32 kDivideByZero = 1 << 2;
constexpr u32 kOverflow = 1 << 3;
constexpr u32 kUnderflow = 1 << 4;
constexpr u32 kInexact = 1 << 5;
constexpr u32 kFlags = 0x3f;  // sticky
constexpr u32 kDenormalsAreZero = 1 << 6;
constexpr unsigned kMaskShift = 7;  // a flag whose mask is clear traps
constexpr u32 kMasks = kFlags << kMaskShift;
constexpr unsigned kRoundingShift = 13;  // nearest, down, up, toward zero
constexpr u32 kFlushToZero = 1 << 15;
constexpr u32 kUnlikeHost = 1 << 16;  // set for any mode in which the host's instructions would give other bits
constexpr u32 kDefault = kMasks;

constexpr bool suits_host(u32 status) { return (status & (kMasks | kUnlikeHost)) == kMasks; }
}  // namespace float_status

// All of a CPU that instructions read and write, as one plain value.
struct State {
    // A bit of `mode` that every CPU shares: raise Trap::SingleStep after each instruction.
    static constexpr u32 kSingleStepMode = 1U << 31;
    // An instruction sets this to go without that trap, and the slow path clears it at once.
    static constexpr u32 kSkipTrapMode = 1U << 30;
    // Raise Trap::Idle at a jump to itself that changes nothing.
    static constexpr u32 kIdleTrapMode = 1U << 29;
    // Of a CPU with an MMU: pages give it a user's rights.
    static constexpr u32 kUserMode = 1U << 28;

    Address pc = 0;
    Tick tick = 0;
    u32 mode = 0;  // whatever changes how bytes are lifted; each value has its own translations
    u32 float_status = float_status::kDefault;
    u32 uncounted = 0;  // of the instruction that an engine has just left before, as its Begin says; else 0
    alignas(16) std::array<u8, 1504> storage{};  // the CPU's own Registers
    std::array<Vector, 2> scratch{};             // carries vectors to and from helpers; dead between instructions

    template <class Registers>
    Registers& as() {
        static_assert(sizeof(Registers) <= sizeof(storage));
        return *reinterpret_cast<Registers*>(storage.data());
    }
    template <class Registers>
    const Registers& as() const {
        return *reinterpret_cast<const Registers*>(storage.data());
    }

    bool operator==(const State&) const = default;  // compare only after Architecture::normalize
};

}  // namespace cpu
