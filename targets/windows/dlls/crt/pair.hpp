#pragma once

#include "targets/windows/dlls/crt/floats.hpp"

// Arithmetic with about 104 bits, on the sum of two doubles. The sums are Knuth's and Dekker's.
namespace crt {

struct Pair {
    double high = 0, low = 0;
};

// The first 26 bits. Products of these, and of one with the rest of another, are exact.
INLINE constexpr double head(double value) {
    const double spread = value * (0x1p27 + 1);
    return spread - (spread - value);
}

INLINE constexpr Pair ordered_sum(double larger, double smaller) {
    const double sum = larger + smaller;
    return {sum, larger - sum + smaller};
}

INLINE constexpr Pair exact_sum(double a, double b) {
    const double sum = a + b, from_b = sum - a;
    return {sum, (a - (sum - from_b)) + (b - from_b)};
}

INLINE constexpr Pair exact_product(double a, double b) {
    const double product = a * b, a1 = head(a), a2 = a - a1, b1 = head(b), b2 = b - b1;
    return {product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
}

INLINE constexpr Pair operator-(Pair a) { return {-a.high, -a.low}; }

INLINE constexpr Pair operator+(Pair a, Pair b) {
    const Pair sum = exact_sum(a.high, b.high);
    return ordered_sum(sum.high, sum.low + (a.low + b.low));
}

INLINE constexpr Pair operator*(Pair a, Pair b) {
    const Pair product = exact_product(a.high, b.high);
    return ordered_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

INLINE constexpr Pair operator/(Pair a, Pair b) {
    const double first = a.high / b.high;
    const Pair back = exact_product(first, b.high);
    return ordered_sum(first, (a.high - back.high - back.low + a.low - first * b.low) / b.high);
}

}  // namespace crt
