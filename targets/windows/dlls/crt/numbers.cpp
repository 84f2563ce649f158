// strtol, _itoa and their kin.
#include "targets/windows/dlls/crt/digits.hpp"
#include "targets/windows/dlls/crt/teb.hpp"

extern "C" {
IMPORT double emustub_strtod(const char* text, const char** end);
IMPORT float emustub_strtof(const char* text, const char** end);
}

namespace crt {
namespace {

template <class Number, class Char>
INLINE Number parse(const Char* text, const Char** end = nullptr, u32 radix = 10) {
    constexpr bool kIsSigned = static_cast<Number>(-1) < 0;
    constexpr u64 kLargest = ~u64{0} >> (64 - 8 * sizeof(Number) + kIsSigned);
    Integer number;
    if (radix == 1 || radix > 36) {
        thread_data().error = kInvalid;
    } else {
        number = take_integer(text, radix);
    }
    if (end != nullptr) *end = text;
    const u64 limit = kLargest + (kIsSigned && number.is_negative);
    if (number.is_too_large || number.magnitude > limit) return thread_data().error = kOutOfRange, limit;
    return number.is_negative ? 0 - number.magnitude : number.magnitude;
}

template <class Real>
INLINE Real parse_real(const char* text, const char** end, Real (*row)(const char*, const char**)) {
    Real value = 0;
    if (!take_real(text, value)) return row(text, end);
    if (end != nullptr) *end = text;
    return value;
}

// Only a decimal number has a sign.
template <class Number, class Char>
INLINE Char* spell(Number value, Char* to, int radix) {
    const bool is_negative = radix == 10 && value < 0;
    const u64 bits = is_negative ? 0 - static_cast<u64>(value) : value & ~u64{0} >> (64 - 8 * sizeof value);
    char digits[64], *end = digits + sizeof digits;
    const char* next = spell_before(end, bits, radix < 2 ? 2 : radix > 36 ? 36 : radix);
    Char* out = to;
    if (is_negative) *out++ = '-';
    while (next != end) *out++ = *next++;
    return *out = 0, to;
}

}  // namespace

extern "C" {

EXPORT int atoi(const char* text) { return parse<i64>(text); }
EXPORT int atol(const char* text) { return parse<i64>(text); }
EXPORT i64 atoll(const char* text) { return parse<i64>(text); }
EXPORT i64 _atoi64(const char* text) { return parse<i64>(text); }
EXPORT int _wtoi(const wchar_t* text) { return parse<int>(text); }
EXPORT int _wtol(const wchar_t* text) { return parse<int>(text); }
EXPORT int strtol(const char* text, const char** end, int radix) { return parse<int>(text, end, radix); }
EXPORT u32 strtoul(const char* text, const char** end, int radix) { return parse<u32>(text, end, radix); }
EXPORT i64 strtoll(const char* text, const char** end, int radix) { return parse<i64>(text, end, radix); }
EXPORT u64 strtoull(const char* text, const char** end, int radix) { return parse<u64>(text, end, radix); }
EXPORT i64 _strtoi64(const char* text, const char** end, int radix) { return parse<i64>(text, end, radix); }
EXPORT u64 _strtoui64(const char* text, const char** end, int radix) { return parse<u64>(text, end, radix); }
EXPORT int wcstol(const wchar_t* text, const wchar_t** end, int radix) { return parse<int>(text, end, radix); }
EXPORT u32 wcstoul(const wchar_t* text, const wchar_t** end, int radix) { return parse<u32>(text, end, radix); }

EXPORT double atof(const char* text) { return parse_real(text, nullptr, emustub_strtod); }
EXPORT double strtod(const char* text, const char** end) { return parse_real(text, end, emustub_strtod); }
EXPORT float strtof(const char* text, const char** end) { return parse_real(text, end, emustub_strtof); }

EXPORT char* _itoa(int value, char* to, int radix) { return spell(value, to, radix); }
EXPORT char* _ltoa(int value, char* to, int radix) { return spell(value, to, radix); }
EXPORT char* _ultoa(u32 value, char* to, int radix) { return spell(value, to, radix); }
EXPORT char* _i64toa(i64 value, char* to, int radix) { return spell(value, to, radix); }
EXPORT char* _ui64toa(u64 value, char* to, int radix) { return spell(value, to, radix); }
EXPORT wchar_t* _itow(int value, wchar_t* to, int radix) { return spell(value, to, radix); }
}

}  // namespace crt
