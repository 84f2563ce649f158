#include "cpu/float/approximate.hpp"

#include <algorithm>
#include <array>

#include "cpu/float/arithmetic.hpp"

namespace cpu::fp {
namespace {

// Arithmetic on finite Wides. It truncates, and keeps well over 100 good bits.

constexpr Wide operator-(Wide x) {
    x.negative = !x.negative;
    return x;
}

constexpr Wide times_power_of_two(Wide x, i32 power) {
    x.exponent += power;
    return x;
}

constexpr bool smaller_magnitude(const Wide& a, const Wide& b) {
    return a.exponent != b.exponent ? a.exponent < b.exponent : a.significand < b.significand;
}

constexpr Wide operator+(Wide a, Wide b) {
    if (a.kind == Kind::Zero) return b;
    if (b.kind == Kind::Zero) return a;
    if (smaller_magnitude(a, b)) std::swap(a, b);
    const u128 larger = a.significand >> 1;
    const u128 smaller = shift_right_sticky(b.significand, a.exponent - b.exponent + 1);
    return normalise(a.negative, a.exponent + 1, a.negative == b.negative ? larger + smaller : larger - smaller);
}

constexpr Wide operator-(Wide a, Wide b) { return a + -b; }

constexpr u128 multiply_high(u128 a, u128 b) {
    return (a >> 64) * (b >> 64) + ((a >> 64) * static_cast<u64>(b) >> 64) + ((b >> 64) * static_cast<u64>(a) >> 64);
}

constexpr Wide operator*(Wide a, Wide b) {
    return normalise(a.negative != b.negative, a.exponent + b.exponent + 1,
                     multiply_high(a.significand, b.significand));
}

// A 64-bit reciprocal, and one step of Newton's method.
constexpr Wide operator/(Wide a, Wide b) {
    const Wide reciprocal = normalise(b.negative, 62 - b.exponent, ~u128{0} / (b.significand >> 64));
    const Wide quotient = a * reciprocal;
    return quotient + (a - quotient * b) * reciprocal;
}

constexpr Wide integer(i64 value) { return widen(from_integer(value)); }

// A magnitude below 2, in units of 2^-127.
constexpr u128 fixed_point(Wide x) { return x.exponent > -128 ? x.significand >> -x.exponent : 0; }

constexpr u64 high_product(u64 a, u64 b) { return static_cast<u64>(u128{a} * b >> 64); }

// Each function splits its argument into a multiple of a small step and a rest. A table has the function's value for
// the first, and a few terms of a series give that for the second. The compiler makes the tables from the same series.

constexpr size_t kTerms = 48;
using Series = std::array<u128, kTerms>;  // coefficients in fixed point; the first, which is always 1, is left out

// 1 / (first + stride * n)!
constexpr Series inverse_factorials(int first, int stride) {
    Series coefficients{};
    u128 inverse = kOne.significand;
    int factor = 1;
    for (size_t n = 1; n <= kTerms; ++n) {
        for (; factor <= first + stride * static_cast<int>(n); ++factor) inverse /= factor;
        coefficients[n - 1] = inverse;
    }
    return coefficients;
}

// 1 / (1 + stride * n)
constexpr Series inverses(size_t stride) {
    Series coefficients{};
    for (size_t n = 1; n <= kTerms; ++n) coefficients[n - 1] = kOne.significand / (1 + stride * n);
    return coefficients;
}

constexpr Series kSineSeries = inverse_factorials(1, 2);
constexpr Series kCosineSeries = inverse_factorials(0, 2);
constexpr Series kExponentialSeries = inverse_factorials(1, 1);
constexpr Series kLogarithmSeries = inverses(1);
constexpr Series kArctangentSeries = inverses(2);

// 1 plus the sum of coefficient n times x^n, for |x| below 0.7.
constexpr Wide long_series(const Series& coefficients, Wide x) {
    const u128 factor = fixed_point(x) << 1;
    u128 sum = 0;
    for (size_t n = kTerms; n-- > 0;) sum = multiply_high(factor, coefficients[n] + (x.negative ? 0 - sum : sum));
    return normalise(false, 0, kOne.significand + (x.negative ? 0 - sum : sum));
}

// The terms from coefficient kFirst up to kEnd, divided by the first's power of x. All is in units of 2^-64.
template <const Series& kSeries, size_t kFirst, size_t kEnd>
[[gnu::always_inline]] inline u64 horner(u64 x, bool is_negative) {
    constexpr auto kCoefficient = static_cast<u64>(kSeries[kFirst] >> 63);
    if constexpr (kFirst + 1 == kEnd) {
        return kCoefficient;
    } else {
        const u64 rest = high_product(x, horner<kSeries, kFirst + 1, kEnd>(x, is_negative));
        return is_negative ? kCoefficient - rest : kCoefficient + rest;
    }
}

// As long_series, to about 76 bits, for |x| below 2^-7 and enough terms.
template <const Series& kSeries, size_t kCount>
[[gnu::always_inline]] inline Wide short_series(Wide x) {
    if (x.kind == Kind::Zero) return kOne;
    const u128 factor = fixed_point(x) << 1;
    const u64 tail = horner<kSeries, 1, kCount>(static_cast<u64>(factor >> 64), x.negative);
    const u128 second = multiply_high(factor, u128{tail} << 63);
    // The 2 keeps the sum on the right side of 1, however small x is.
    const u128 sum = multiply_high(factor, x.negative ? kSeries[0] - second : kSeries[0] + second) + 2;
    return normalise(false, 0, x.negative ? kOne.significand - sum : kOne.significand + sum);
}

constexpr int kStepBits = 8;
constexpr int kSteps = 1 << kStepBits;  // in 1

constexpr Wide steps(int count) { return times_power_of_two(integer(count), -kStepBits); }

// Towards zero, for a magnitude below 2.
constexpr int count_steps(Wide x) {
    const auto count = static_cast<int>(x.kind == Kind::Zero ? 0 : fixed_point(x) >> (127 - kStepBits));
    return x.negative ? -count : count;
}

template <int kFirst, int kLast, class Function>
constexpr auto tabulate(Function function) {
    std::array<decltype(function(kOne)), kLast - kFirst + 1> table{};
    for (int step = kFirst; step <= kLast; ++step) table[step - kFirst] = function(steps(step));
    return table;
}

Wide inexact(Wide x) {
    if (x.kind != Kind::Zero) x.significand |= 1;
    return x;
}

// angle = quadrant * pi/2 + offset, with the offset within pi/4 of zero.
struct ReducedAngle {
    u128 offset;  // its magnitude, in units of 2^-72
    bool is_negative;
    unsigned quadrant;
};

// For an angle of a step or more, which has no bit below those units.
[[gnu::always_inline]] inline ReducedAngle reduce(Number angle) {
    if (angle.exponent < -1) return {u128{angle.significand} << (angle.exponent + kStepBits + 1), angle.negative, 0};
    constexpr u128 kHalfPi = kPi.significand >> 62;  // in units of 2^-65
    constexpr auto kInverse = static_cast<u64>(fixed_point(integer(2) / normalise(false, 1, kHalfPi << 62)) >> 63);
    // The nearest, unless the estimate falls short.
    u64 quadrant = ((high_product(angle.significand, kInverse) >> (62 - angle.exponent)) + 1) / 2;
    auto rest = static_cast<i128>((u128{angle.significand} << (angle.exponent + 2)) - quadrant * kHalfPi);
    for (; 2 * rest > static_cast<i128>(kHalfPi); rest -= kHalfPi) ++quadrant;
    return {static_cast<u128>(rest < 0 ? -rest : rest) << 7, (rest < 0) != angle.negative,
            static_cast<unsigned>(angle.negative ? 0 - quadrant : quadrant)};
}

// Sines and cosines in fixed point, up to pi/4.
constexpr auto kCircle = tabulate<1, kSteps * 4 / 5>([](Wide x) {
    return std::array{fixed_point(x * long_series(kSineSeries, -(x * x))),
                      fixed_point(long_series(kCosineSeries, -(x * x)))};
});

[[gnu::noinline]] Wide circle_near_zero(Wide offset, bool is_cosine) {
    const Wide square = -(offset * offset);
    return is_cosine ? short_series<kCosineSeries, 4>(square) : offset * short_series<kSineSeries, 4>(square);
}

// The first four terms of a series in -x, with no 1, and divided by -x. In pairs, which need not wait for each other.
template <const Series& kSeries>
[[gnu::always_inline]] inline u64 four_terms(u64 x) {
    return horner<kSeries, 0, 2>(x, true) + high_product(high_product(x, x), horner<kSeries, 2, 4>(x, true));
}

// By sin(a + d) = sin a cos d + cos a sin d, and its twin.
[[gnu::always_inline]] inline Wide circle(const ReducedAngle& angle, bool is_cosine) {
    const auto step = static_cast<size_t>(angle.offset >> 64);
    const auto rest = static_cast<u64>(angle.offset);
    if (step == 0) return circle_near_zero(normalise(angle.is_negative, 127 - 64 - kStepBits, rest), is_cosine);
    const u128 same = kCircle[step - 1][is_cosine], other = kCircle[step - 1][!is_cosine];
    const u128 slope = multiply_high(other, u128{rest} << 64) >> kStepBits;
    const u64 square = high_product(rest, rest);  // in units of 2^-80
    const auto lack = [&](u128 value, u64 terms) {
        return u128{high_product(static_cast<u64>(value >> 64), square)} * terms >> 2 * kStepBits;
    };
    const u128 straight = same - lack(same, four_terms<kCosineSeries>(square >> 2 * kStepBits));
    const u128 turn = slope - lack(slope, four_terms<kSineSeries>(square >> 2 * kStepBits));
    return normalise(angle.is_negative && !is_cosine, 0, is_cosine ? straight - turn : straight + turn);
}

// Of the angle plus that many right angles, 0 or 1.
[[gnu::always_inline]] inline Wide turned_sine(Number angle, unsigned turns) {
    if (angle.exponent < -kStepBits) return circle_near_zero(widen(angle), turns != 0);
    const ReducedAngle reduced = reduce(angle);
    const Wide value = circle(reduced, (reduced.quadrant + turns) % 2 != 0);
    return (reduced.quadrant + turns) & 2 ? -value : value;
}

// The result for an angle that needs no series.
[[gnu::always_inline]] inline std::optional<Wide> unusual_angle(Number angle, Wide at_zero,
                                                                FloatEnvironment& environment) {
    if (angle.is_unordered()) return propagate_nan(angle, angle, environment);
    if (angle.is_infinite()) return invalid(environment);
    if (angle.is_zero()) return at_zero;
    note_denormals(angle, angle, environment);
    return std::nullopt;
}

constexpr auto kArctangents = tabulate<0, kSteps>([](Wide x) {
    if (x.exponent < -1 || x.kind == Kind::Zero) return x * long_series(kArctangentSeries, -(x * x));
    const Wide turned = (x - kOne) / (x + kOne);
    return times_power_of_two(kPi, -2) + turned * long_series(kArctangentSeries, -(turned * turned));
});

// For 0 < rise <= run. The point is turned back by the nearest angle in the table.
Wide arctangent_of(Wide rise, Wide run) {
    const i32 gap = std::min(run.exponent - rise.exponent, 2 * kStepBits);
    const u32 half_steps =
        static_cast<u32>(rise.significand >> 96 >> gap) / static_cast<u32>(run.significand >> (97 + kStepBits));
    const int step = static_cast<int>(half_steps + 1) / 2;
    const Wide ratio = step == 0 ? rise / run : (rise - steps(step) * run) / (run + steps(step) * rise);
    return kArctangents[step] + ratio * short_series<kArctangentSeries, 4>(-(ratio * ratio));
}

// 2^x - 1
constexpr auto kPowers =
    tabulate<-kSteps, kSteps>([](Wide x) { return x * kLn2 * long_series(kExponentialSeries, x * kLn2); });

Wide exp2_minus_one_of(Wide x) {
    const int step = count_steps(x);
    const Wide power = (x - steps(step)) * kLn2;
    const Wide rest = power * short_series<kExponentialSeries, 7>(power);
    const Wide& known = kPowers[step + kSteps];
    return step == 0 ? rest : known + (known + kOne) * rest;
}

// log2(1 + x), for |x| below 2^-7.
Wide log2_near_one(Wide x) { return x * short_series<kLogarithmSeries, 9>(-x) * kLog2E; }

struct Logarithm {
    Wide inverse;  // of about 1 + x, and short enough for its products to be exact
    Wide value;    // log2(1 / inverse)
};

// From the root of 1/2 to the root of 2. It uses ln y = 2 atanh((y - 1) / (y + 1)).
constexpr int kLeastLogarithm = -kSteps * 3 / 10;
constexpr auto kLogarithms = tabulate<kLeastLogarithm, kSteps * 42 / 100>([](Wide x) {
    Wide inverse = x.kind == Kind::Zero ? kOne : kOne / (kOne + x);
    inverse.significand = inverse.significand >> 96 << 96;
    const Wide ratio = (kOne - inverse) / (kOne + inverse);
    return Logarithm{inverse, times_power_of_two(ratio * long_series(kArctangentSeries, ratio * ratio) * kLog2E, 1)};
});

Wide log2_of(Wide x) {
    constexpr u64 kRootOfTwo = 0xb504'f333'f9de'6484;
    const i32 whole = x.exponent + (x.significand >> 64 > kRootOfTwo);
    const Wide scaled = times_power_of_two(x, -whole);
    const Logarithm& known = kLogarithms[count_steps(scaled - kOne) - kLeastLogarithm];
    return integer(whole) + known.value + log2_near_one(scaled * known.inverse - kOne);
}

// y * logarithm, where the logarithm may be zero or infinite.
Wide scale_logarithm(Number y, Wide logarithm, FloatEnvironment& environment) {
    if (y.is_number() && logarithm.kind == Kind::Normal) return inexact(widen(y) * logarithm);
    return multiply(y, {kIntegerBit, 0, logarithm.negative, logarithm.kind}, environment);
}

u32 round_estimate(Wide estimate, FloatEnvironment environment) {
    environment.flush_to_zero = true;
    return round<Single>(estimate, environment);
}

}  // namespace

u32 approximate_reciprocal(u32 single) {
    FloatEnvironment environment;
    return round_estimate(divide(from_integer(1), unpack<Single>(single, true), environment), environment);
}

u32 approximate_reciprocal_root(u32 single) {
    FloatEnvironment environment;
    const u32 root = round<Single>(square_root(unpack<Single>(single, true), environment), environment);
    return approximate_reciprocal(root);
}

Wide sine(Number angle, FloatEnvironment& environment) {
    if (const auto result = unusual_angle(angle, widen(angle), environment)) return *result;
    return inexact(turned_sine(angle, 0));
}

Wide cosine(Number angle, FloatEnvironment& environment) {
    if (const auto result = unusual_angle(angle, kOne, environment)) return *result;
    return inexact(turned_sine(angle, 1));
}

Wide tangent(Number angle, FloatEnvironment& environment) {
    if (const auto result = unusual_angle(angle, widen(angle), environment)) return *result;
    return inexact(turned_sine(angle, 0) / turned_sine(angle, 1));
}

Wide arctangent(Number y, Number x, FloatEnvironment& environment) {
    if (y.is_unordered() || x.is_unordered()) return propagate_nan(y, x, environment);
    note_denormals(y, x, environment);
    const Wide right_angle = times_power_of_two(kPi, -1);
    Wide angle = zero(false);  // between the point and the x axis
    if (y.is_infinite()) {
        angle = x.is_infinite() ? times_power_of_two(kPi, -2) : right_angle;
    } else if (y.is_number() && x.is_zero()) {
        angle = right_angle;
    } else if (y.is_number() && x.is_number()) {
        Wide rise = widen(y);
        Wide run = widen(x);
        rise.negative = run.negative = false;
        angle = smaller_magnitude(run, rise) ? right_angle - arctangent_of(run, rise) : arctangent_of(rise, run);
    }
    if (x.negative) angle = kPi - angle;
    angle.negative = y.negative;
    return inexact(angle);
}

Wide exp2_minus_one(Number x, FloatEnvironment& environment) {
    if (x.is_infinite() && x.negative) return -kOne;
    const Wide operand = convert(x, environment);
    if (!x.is_number()) return operand;
    environment.raised |= kInexact;
    if (smaller_magnitude(kOne, operand)) return operand;  // undefined; Intel's CPUs leave the operand
    if (x.exponent == 0) return x.negative ? times_power_of_two(-kOne, -1) : kOne;
    return inexact(exp2_minus_one_of(operand));
}

Wide y_log2(Number y, Number x, FloatEnvironment& environment) {
    if (y.is_unordered() || x.is_unordered()) return propagate_nan(y, x, environment);
    if (x.is_zero()) return divide(y, {0, 0, true, Kind::Zero}, environment);
    if (x.negative) return invalid(environment);
    note_denormals(y, x, environment);
    if (x.is_infinite()) return scale_logarithm(y, infinity(false), environment);
    if (x.significand != kIntegerBit) return scale_logarithm(y, log2_of(widen(x)), environment);
    if (y.is_number() && x.exponent != 0) environment.raised |= kInexact;  // as hardware does, although it is exact
    return multiply(y, from_integer(x.exponent), environment);
}

Wide y_log2_of_one_plus(Number y, Number x, FloatEnvironment& environment) {
    if (y.is_unordered() || x.is_unordered()) return propagate_nan(y, x, environment);
    if (x.is_infinite() && x.negative) return invalid(environment);
    note_denormals(y, x, environment);
    if (!x.is_number()) return scale_logarithm(y, widen(x), environment);
    if (x.negative && x.exponent >= 0) return inexact(widen(x));  // undefined; Intel's CPUs leave the operand
    return scale_logarithm(y, x.exponent < -kStepBits ? log2_near_one(widen(x)) : log2_of(widen(x) + kOne),
                           environment);
}

}  // namespace cpu::fp
