#pragma once

#include "targets/windows/dlls/crt/pair.hpp"

// The tables of elementary.cpp. The compiler works them out from power series.
namespace crt {

template <int kSize>
struct Table {
    Pair rows[kSize];
};

// x + sign x^3/3 + x^5/5 + sign x^7/7 and so on: the arc tangent with a sign of -1, and with 1 its hyperbolic kin.
constexpr Pair odd_series(Pair x, double sign) {
    const Pair factor = x * x * Pair{sign};
    Pair sum = x;
    for (double n = 3; magnitude((x = x * factor).high) > 0x1p-110; n += 2) sum = sum + x / Pair{n};
    return sum;
}

constexpr Pair arc_tangent_of(double a, double b) { return odd_series(Pair{a} / Pair{b}, -1); }
constexpr Pair logarithm_of(double a, double b) { return odd_series(Pair{a - b} / Pair{a + b}, 1) * Pair{2}; }

constexpr Pair kPi = Pair{16} * arc_tangent_of(1, 5) + Pair{-4} * arc_tangent_of(1, 239);  // Machin's formula
constexpr Pair kLog2 = logarithm_of(2, 1), kLog10 = kLog2 * Pair{3} + logarithm_of(5, 4);

// With a high part that is a multiple of `unit`, so that sums and small multiples of it are exact.
constexpr Pair coarse(Pair value, double unit) {
    const double shift = 1.5 * kNoFraction * unit, high = value.high + shift - shift;
    return {high, value.high - high + value.low};
}

// 2^(i / kPowerSteps).
constexpr int kPowerSteps = 1024;
constexpr Table<kPowerSteps> kPowers = [] {
    const Pair x = kLog2 / Pair{kPowerSteps};
    Pair step{1};
    for (double n = 12; n > 0; --n) step = Pair{1} + step * x / Pair{n};
    Table<kPowerSteps> table{{{1}}};
    for (int i = 1; i < kPowerSteps; ++i) table.rows[i] = table.rows[i - 1] * step;
    return table;
}();

// log(kInverseSteps / i), for the inverses of the numbers between the roots of 1/2 and of 2.
constexpr int kInverseSteps = 512, kFirstInverse = 360, kLastInverse = 726;
constexpr double kLogarithmUnit = 0x1p-42;
constexpr Table<kLastInverse - kFirstInverse + 1> kLogarithms = [] {
    Table<kLastInverse - kFirstInverse + 1> table;
    for (int i = kFirstInverse; i <= kLastInverse; ++i)
        table.rows[i - kFirstInverse] = coarse(logarithm_of(kInverseSteps, i), kLogarithmUnit);
    return table;
}();

// The sines of a whole turn, with high parts of 26 bits.
constexpr int kTurn = 512;
constexpr Table<kTurn> kSines = [] {
    Table<kTurn> table;
    for (int i = 1; i <= kTurn / 4; ++i) {
        const Pair x = kPi * Pair{2.0 * i / kTurn};
        Pair sine{1};
        for (double n = 36; n > 0; n -= 2) sine = Pair{1} + sine * x * x / Pair{-n * (n + 1)};
        sine = sine * x;
        sine = {head(sine.high), sine.high - head(sine.high) + sine.low};
        table.rows[i] = table.rows[kTurn / 2 - i] = sine;
        table.rows[kTurn / 2 + i] = table.rows[kTurn - i] = -sine;
    }
    return table;
}();

// atan(i / kSlopeSteps), up to 1.
constexpr int kSlopeSteps = 256;
constexpr Table<kSlopeSteps + 1> kAngles = [] {
    Table<kSlopeSteps + 1> table;
    for (int i = 1; i <= kSlopeSteps; ++i)
        table.rows[i] = table.rows[i - 1] + arc_tangent_of(kSlopeSteps, kSlopeSteps * kSlopeSteps + i * (i - 1));
    return table;
}();

}  // namespace crt
