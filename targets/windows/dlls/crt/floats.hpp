#pragma once

#include "targets/windows/dlls/basics.hpp"

// The parts of a double.
namespace crt {

constexpr int kBias = 1023;
constexpr double kNoFraction = 0x1p52;  // from here on a double has none

INLINE constexpr u64 bits_of(double value) { return __builtin_bit_cast(u64, value); }
INLINE constexpr double from_bits(u64 bits) { return __builtin_bit_cast(double, bits); }
INLINE constexpr double magnitude(double value) { return __builtin_fabs(value); }
INLINE int exponent_of(double value) { return static_cast<int>(bits_of(value) >> 52 & 0x7ff) - kBias; }
INLINE double power_of_two(int exponent) { return from_bits(static_cast<u64>(exponent + kBias) << 52); }
INLINE bool is_normal(double value) { return static_cast<u32>(exponent_of(value) + kBias - 1) < 2 * kBias; }

// Quicker than a look at MXCSR.
INLINE bool rounds_to_nearest() {
    static const volatile double tiny = 0x1p-60;
    return 1 + tiny == 1 - tiny;
}

}  // namespace crt
