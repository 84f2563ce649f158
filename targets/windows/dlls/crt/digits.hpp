#pragma once

#include "targets/windows/dlls/crt/floats.hpp"

// Numbers to text, and back.
namespace crt {

// All that a double holds exactly.
constexpr double kPowersOfTen[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
constexpr int kLargestPower = 22;

// With one rounding.
INLINE double scale_by_ten(double value, int power) {
    return power < 0 ? value / kPowersOfTen[-power] : value * kPowersOfTen[power];
}

// Gives the remainder. For i386 the compiler would call a library.
INLINE u32 divide(u64& value, u32 divisor) {
#ifdef _WIN64
    const u32 rest = value % divisor;
    value /= divisor;
#else
    const u32 high = value >> 32;
    u32 low = value, rest = high % divisor;
    __asm__("divl %2" : "+a"(low), "+d"(rest) : "r"(divisor));
    value = u64{high / divisor} << 32 | low;
#endif
    return rest;
}

// Gives where the digits begin.
INLINE char* spell_before(char* end, u64 value, u32 radix, bool in_capitals = false) {
    const char* digits = in_capitals ? "0123456789ABCDEF" : "0123456789abcdefghijklmnopqrstuvwxyz";
    while (value >> 32 != 0) *--end = digits[divide(value, radix)];
    auto rest = static_cast<u32>(value);
    do *--end = digits[rest % radix];
    while ((rest /= radix) != 0);
    return end;
}

INLINE bool is_digit(u32 c) { return c - '0' < 10; }
INLINE bool is_space(u32 c) { return c == ' ' || c - '\t' <= '\r' - '\t'; }
INLINE u32 digit_value(u32 c) { return is_digit(c) ? c - '0' : (c | 0x20) - 'a' < 26 ? (c | 0x20) - 'a' + 10 : 36; }

template <class Char>
INLINE const Char* skip_spaces(const Char* text) {
    while (is_space(*text)) ++text;
    return text;
}

// True for a minus.
template <class Char>
INLINE bool take_sign(const Char*& text) {
    return (*text == '-' || *text == '+') && *text++ == '-';
}

struct Integer {
    u64 magnitude = 0;
    bool is_negative = false;
    bool is_too_large = false;
};

// As strtol reads it. Without a number, `text` stays.
template <class Char>
INLINE Integer take_integer(const Char*& text, u32 radix) {
    Integer number;
    const Char* next = skip_spaces(text);
    number.is_negative = take_sign(next);
    if ((radix == 0 || radix == 16) && next[0] == '0' && (next[1] | 0x20) == 'x' && digit_value(next[2]) < 16)
        next += 2, radix = 16;
    if (radix == 0) radix = *next == '0' ? 8 : 10;
    u32 digit = 0, start = 0;
    for (; start < 1 << 26 && (digit = digit_value(*next)) < radix; text = ++next) start = start * radix + digit;
    for (number.magnitude = start; (digit = digit_value(*next)) < radix; text = ++next) {
        number.is_too_large |= __builtin_mul_overflow(number.magnitude, u64{radix}, &number.magnitude) ||
                               __builtin_add_overflow(number.magnitude, u64{digit}, &number.magnitude);
    }
    return number;
}

// A plain decimal number whose digits and power of ten are exact in doubles, so that one operation rounds it rightly.
// For any other text it is false.
INLINE bool take_real(const char*& text, double& value) {
    const char* next = skip_spaces(text);
    const bool is_negative = take_sign(next);
    u64 digits = 0;
    int count = 0, power = 0;
    for (; is_digit(*next); ++count) digits = digits * 10 + (*next++ - '0');
    if (*next == '.') {
        for (++next; is_digit(*next); ++count, --power) digits = digits * 10 + (*next++ - '0');
    }
    if (count == 0 || count > 19 || digits >> 52 != 0 || (*next | 0x20) == 'x') return false;
    if ((*next | 0x20) == 'e') {
        const bool is_down = take_sign(++next);
        if (!is_digit(*next)) return false;
        int exponent = 0;
        while (is_digit(*next) && exponent < 1000) exponent = exponent * 10 + (*next++ - '0');
        power += is_down ? -exponent : exponent;
    }
    if (power < -kLargestPower || power > kLargestPower || !rounds_to_nearest()) return false;
    value = scale_by_ten(from_bits(bits_of(kNoFraction) | digits) - kNoFraction, power);
    value = is_negative ? -value : value;
    return text = next, true;
}

// Rounding it again is right, unless the double lies halfway between two floats.
INLINE bool take_real(const char*& text, float& value) {
    double wide = 0;
    const char* end = text;
    if (!take_real(end, wide) || bits_of(wide) % (1 << 29) == 1 << 28) return false;
    return value = static_cast<float>(wide), text = end, true;
}

}  // namespace crt
