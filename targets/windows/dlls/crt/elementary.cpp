// exp, log, sin and their kin. Each works out its result with some bits to spare, and a bound on the error. That shows
// how the true result rounds, for all but a few arguments in a thousand. Those and the special cases go to the rows of
// the table, so that every result is correctly rounded. The method is Ziv's.
#include "targets/windows/dlls/crt/math.hpp"
#include "targets/windows/dlls/crt/tables.hpp"

extern "C" {
IMPORT double emustub_exp(double x);
IMPORT double emustub_log(double x);
IMPORT double emustub_log2(double x);
IMPORT double emustub_log10(double x);
IMPORT double emustub_pow(double x, double y);
IMPORT double emustub_sin(double x);
IMPORT double emustub_cos(double x);
IMPORT double emustub_tan(double x);
IMPORT double emustub_atan(double x);
IMPORT double emustub_atan2(double y, double x);
}

namespace crt {
namespace {

struct Estimate {
    INLINE double rounded() const { return value.high + (value.low - error); }
    INLINE bool is_sure() const { return rounded() == value.high + (value.low + error) && rounds_to_nearest(); }

    Pair value;
    double error = 0;
};

// The whole number that is nearest to one of 31 bits.
struct Whole {
    static constexpr double kShift = 1.5 * kNoFraction;

    INLINE explicit Whole(double x) : real(x + kShift - kShift), integer(static_cast<int>(bits_of(x + kShift))) {}

    double real;
    int integer;
};

constexpr double kLargestExponent = 708;  // below which exp is a normal number

// e^x over 2^power. x is k log(2)/1024 + r, and |r| < 2^-11.5. Five roundings cost 2^-64 each, and one up to twice
// that.
INLINE Estimate exponential(Pair x, int& power) {
    constexpr Pair kStep = coarse(kLog2 / Pair{kPowerSteps}, 0x1p-43);
    const Whole k(x.high * (kPowerSteps / kLog2.high));
    const double r = (x.high - k.real * kStep.high) + (x.low - k.real * kStep.low), r2 = r * r;
    const double rest = r + r2 * ((1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120)));
    const Pair start = kPowers.rows[k.integer & (kPowerSteps - 1)];
    power = k.integer >> 10;
    return {{start.high, start.low + start.high * rest}, 0x1.cp-62};
}

// x is 2^k (1 + r) / c. As c has only 10 bits, r is exact, and |r| < 2^-9.4. Most of the error is in rounding r^2/2.
INLINE Estimate logarithm(double x) {
    constexpr Pair kStep = coarse(kLog2, kLogarithmUnit);
    constexpr u64 kRootOfHalf = bits_of(0.70710678);
    const int k = static_cast<int>((bits_of(x) - kRootOfHalf) >> 32) >> 20;
    const double z = from_bits(bits_of(x) - (static_cast<u64>(k) << 52)), z1 = head(z);
    const Whole inverse(kInverseSteps / z);
    const double c = inverse.real * (1.0 / kInverseSteps), r = (z1 * c - 1) + (z - z1) * c, r2 = r * r;
    const double rest =
        r2 * (-1.0 / 2 + (r * (1.0 / 3) + r2 * ((-1.0 / 4 + r * (1.0 / 5)) + r2 * (-1.0 / 6 + r * (1.0 / 7)))));
    const Pair start = kLogarithms.rows[inverse.integer - kFirstInverse];
    const Pair sum = ordered_sum(k * kStep.high + start.high, r);
    return {{sum.high, sum.low + (k * kStep.low + start.low) + rest}, r2 * 0x1p-51 + magnitude(sum.high) * 0x1p-80};
}

// Rounding the products of the low parts costs no more than the error that `a` has, or else 2^-75 of the result.
INLINE Estimate multiply(Estimate a, Pair b) {
    const double a1 = head(a.value.high), b1 = head(b.high), product = a1 * b1;
    const double rest = a1 * (b.high - b1 + b.low) + (a.value.high - a1 + a.value.low) * b.high;
    return {{product, rest}, 2 * a.error * magnitude(b.high) + magnitude(product) * 0x1p-75};
}

INLINE bool has_logarithm(double x) { return x > 0 && is_normal(x); }

INLINE double logarithm_times(Pair factor, double x, double row(double)) {
    if (!has_logarithm(x)) return row(x);
    const Estimate result = multiply(logarithm(x), factor);
    return result.is_sure() ? result.rounded() : row(x);
}

constexpr double kLargestAngle = 0x1p20;
constexpr double kSmallAngle = 0x1p-27;  // below which it is its own sine and tangent

// x is k/512 of a turn + r, and |r| < 2^-7.3. With 26 bits in each part of the step, their multiples are exact.
struct Angle {
    static constexpr Pair kStep = kPi * Pair{2.0 / kTurn};
    static constexpr double kFirst = head(kStep.high), kSecond = kStep.high - kFirst;

    INLINE explicit Angle(double x) : k(x * (1 / kStep.high)), error(magnitude(x) * 0x1p-100) {
        const Pair part = exact_sum(x - k.real * kFirst, -k.real * kSecond);
        const double low = part.low - k.real * kStep.low;
        r = part.high + low;
        r1 = head(part.high);
        r_rest = part.high - r1 + low;
        const double r2 = r * r;
        cosine_rest = r2 * (-1.0 / 2 + r2 * (1.0 / 24 - r2 * (1.0 / 720)));
        sine_rest = r * r2 * (-1.0 / 6 + r2 * (1.0 / 120 - r2 * (1.0 / 5040)));
    }

    // By the rule for a sum of angles. The terms that are rounded are less than 2^-14.5 of the result.
    INLINE Estimate sine(int quarters = 0) const {
        const Pair s = kSines.rows[(k.integer + quarters * kTurn / 4) & (kTurn - 1)];
        const Pair c = kSines.rows[(k.integer + (quarters + 1) * kTurn / 4) & (kTurn - 1)];
        const Pair sum = ordered_sum(s.high, c.high * r1);
        const double small = sum.low + s.low + (c.high * r_rest + c.low * r);
        const double rest = small + ((s.high + s.low) * cosine_rest + (c.high + c.low) * sine_rest);
        return {{sum.high, rest}, magnitude(sum.high) * 0x1p-64 + error};
    }

    Whole k;
    double error, r, r1, r_rest, cosine_rest, sine_rest;
};

INLINE bool is_moderate(double x) { return magnitude(x) > 0x1p-200 && magnitude(x) < 0x1p200; }

// With the slope c from the table, the angle that is left has the tangent u, and |u| <= 2^-9.
INLINE Estimate angle_of(double y, double x) {
    const bool is_steep = magnitude(y) > magnitude(x);
    const double rise = magnitude(is_steep ? x : y), run = magnitude(is_steep ? y : x);
    const Whole step(rise / run * kSlopeSteps);
    const double c = step.real * (1.0 / kSlopeSteps), rise1 = head(rise), run1 = head(run);
    const Pair below = ordered_sum(run, c * rise1);
    const Pair u =
        exact_sum(rise - c * run1, -c * (run - run1)) / ordered_sum(below.high, below.low + c * (rise - rise1));
    const double u2 = u.high * u.high;
    const double rest = u.low + u.high * u2 * (-1.0 / 3 + u2 * (1.0 / 5 - u2 * (1.0 / 7)));
    Pair angle = kAngles.rows[step.integer & (2 * kSlopeSteps - 1)] + Pair{u.high, rest};
    if (is_steep) angle = Pair{kPi.high / 2, kPi.low / 2} + -angle;
    if (x < 0) angle = kPi + -angle;
    return {y < 0 ? -angle : angle, angle.high * 0x1p-68};
}

}  // namespace

extern "C" {

EXPORT double exp(double x) {
    if (!(magnitude(x) < kLargestExponent)) return emustub_exp(x);
    int power = 0;
    const Estimate result = exponential({x, -0.0}, power);
    return result.is_sure() ? result.rounded() * power_of_two(power) : emustub_exp(x);
}

EXPORT double log(double x) {
    if (!has_logarithm(x)) return emustub_log(x);
    const Estimate result = logarithm(x);
    return result.is_sure() ? result.rounded() : emustub_log(x);
}

EXPORT double log2(double x) {
    constexpr Pair kFactor = Pair{1} / kLog2;
    return logarithm_times(kFactor, x, emustub_log2);
}

EXPORT double log10(double x) {
    constexpr Pair kFactor = Pair{1} / kLog10;
    return logarithm_times(kFactor, x, emustub_log10);
}

EXPORT double pow(double x, double y) {
    if (y == 2 && (x == 0 || is_moderate(x)) && rounds_to_nearest()) return x * x;
    const Whole whole(y);
    if (!is_normal(x) || !(magnitude(y) < 0x1p30) || (x < 0 && whole.real != y)) return emustub_pow(x, y);
    const Estimate exponent = multiply(logarithm(magnitude(x)), {y, -0.0});
    const Pair sum = ordered_sum(exponent.value.high, exponent.value.low);
    if (!(magnitude(sum.high) < kLargestExponent)) return emustub_pow(x, y);
    int power = 0;
    Estimate result = exponential(sum, power);
    result.error += 2 * exponent.error;
    if (!result.is_sure()) return emustub_pow(x, y);
    return (x < 0 && whole.integer % 2 != 0 ? -result.rounded() : result.rounded()) * power_of_two(power);
}

EXPORT double sin(double x) {
    if (magnitude(x) < kSmallAngle) return x;
    const Estimate result = Angle(x).sine();
    return magnitude(x) < kLargestAngle && result.is_sure() ? result.rounded() : emustub_sin(x);
}

EXPORT double cos(double x) {
    const Estimate result = Angle(x).sine(1);
    return magnitude(x) < kLargestAngle && result.is_sure() ? result.rounded() : emustub_cos(x);
}

EXPORT double tan(double x) {
    if (magnitude(x) < kSmallAngle) return x;
    const Angle angle(x);
    const Estimate s = angle.sine(), c = angle.sine(1);
    const Pair ratio = ordered_sum(s.value.high, s.value.low) / ordered_sum(c.value.high, c.value.low);
    const Estimate result{ratio, (s.error + c.error * magnitude(ratio.high)) / magnitude(c.value.high)};
    return magnitude(x) < kLargestAngle && result.is_sure() ? result.rounded() : emustub_tan(x);
}

EXPORT double atan(double x) {
    if (!is_moderate(x)) return emustub_atan(x);
    const Estimate result = angle_of(x, 1);
    return result.is_sure() ? result.rounded() : emustub_atan(x);
}

EXPORT double atan2(double y, double x) {
    if (!is_moderate(y) || !is_moderate(x)) return emustub_atan2(y, x);
    const Estimate result = angle_of(y, x);
    return result.is_sure() ? result.rounded() : emustub_atan2(y, x);
}
}

}  // namespace crt
