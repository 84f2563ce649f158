// Formatting, as far as all C runtimes agree and programs mostly go.
#include "targets/windows/dlls/crt/bytes.hpp"
#include "targets/windows/dlls/crt/pattern.hpp"
#include "targets/windows/dlls/crt/stream.hpp"

extern "C" {
IMPORT int emustub_vsprintf(char* to, const char* pattern, List values);
IMPORT int emustub__vsnprintf(char* to, size_t size, const char* pattern, List values);
IMPORT int emustub_vsprintf_s(char* to, size_t size, const char* pattern, List values);
IMPORT int emustub___stdio_common_vsprintf(u64 options, char* to, size_t size, const char* pattern, void* locale,
                                           List values);
IMPORT int emustub___stdio_common_vsprintf_s(u64 options, char* to, size_t size, const char* pattern, void* locale,
                                             List values);
IMPORT int emustub_vprintf(const char* pattern, List values);
IMPORT int emustub_vfprintf(Stream* stream, const char* pattern, List values);
IMPORT int emustub___stdio_common_vfprintf(u64 options, Stream* stream, const char* pattern, void* locale, List values);
}

namespace crt {
namespace {

constexpr size_t kAnySize = 0x7fff'ffff;

// Null if the digits are too many, or if the value seems to lie halfway, where the runtimes differ. Scaling rounds
// once, which can move a value to there but not across.
INLINE char* spell_fixed(char* end, double value, int places) {
    if (places > kLargestPower) return nullptr;
    const double scaled = scale_by_ten(value, places), shifted = scaled + kNoFraction;
    if (!(scaled < kNoFraction / 2 && magnitude(shifted - kNoFraction - scaled) < 0.5)) return nullptr;
    char* start = spell_before(end, bits_of(shifted) - bits_of(kNoFraction), 10);
    if (places == 0) return start;
    char* point = end - places - 1;
    while (start > point) *--start = '0';
    move(start - 1, start, point + 1 - start);
    return *point = '.', start - 1;
}

// As %g does, where that needs no exponent.
INLINE char* spell_general(char*& end, double value, int digits) {
    constexpr int kMostDigits = 15;
    if (value == 0) return spell_before(end, 0, 10);
    if (digits == 0 || digits > kMostDigits || !(value >= 0.001 && value < kPowersOfTen[digits] - 1)) return nullptr;
    int places = digits + 2;
    while (scale_by_ten(value, places) >= kPowersOfTen[digits]) --places;
    char* start = spell_fixed(end, value, places);
    if (start == nullptr || places == 0) return start;
    while (end[-1] == '0') --end;
    end -= end[-1] == '.';
    return start;
}

// It knows %c, %s, integers, %f and %g, with a width and the flags - and 0. Each step is false if it meets anything
// else or has no room, and the work is then left to a row of the table.
struct Formatter {
    INLINE bool put(const char* text, size_t size) {
        if (size >= room) return false;
        move(out, text, size);
        return out += size, room -= size, true;
    }

    INLINE bool pad(char c, size_t size) {
        if (size >= room) return false;
        fill(out, c, size);
        return out += size, room -= size, true;
    }

    INLINE bool convert() {
        const char flag = *pattern == '-' || *pattern == '0' ? *pattern++ : 0;
        const size_t width = *pattern == '0' ? 0 : take_count(pattern);
        const int precision = *pattern == '.' ? take_count(++pattern) : -1;
        const Length length = take_length(pattern);
        const char letter = *pattern++;
        char digits[32], *last = digits + sizeof digits;
        const char *start = nullptr, *end = last;
        bool is_negative = false;
        if (letter == 'f' || letter == 'g') {
            const double value = __builtin_va_arg(values, double);
            is_negative = bits_of(value) >> 63 != 0;
            start = letter == 'f' ? spell_fixed(last, magnitude(value), precision < 0 ? 6 : precision)
                                  : spell_general(last, magnitude(value), precision < 0 ? 6 : precision);
            end = last;
        } else if (letter == 's' && length == Length::None) {
            start = __builtin_va_arg(values, const char*);
            if (start != nullptr) end = start + (precision < 0 ? crt::length(start) : crt::length(start, precision));
        } else if (precision >= 0) {
            return false;
        } else if (letter == 'c' && length == Length::None) {
            *--last = static_cast<char>(__builtin_va_arg(values, int));
            start = last;
        } else if (letter == 'd' || letter == 'i') {
            const i64 value =
                length == Length::LongLong ? __builtin_va_arg(values, i64) : __builtin_va_arg(values, int);
            is_negative = value < 0;
            start = spell_before(last, is_negative ? 0 - static_cast<u64>(value) : value, 10);
        } else if (letter == 'u' || letter == 'x' || letter == 'X') {
            const u64 value =
                length == Length::LongLong ? __builtin_va_arg(values, u64) : __builtin_va_arg(values, u32);
            start = letter == 'u' ? spell_before(last, value, 10) : spell_before(last, value, 16, letter == 'X');
        }
        if (start == nullptr) return false;
        const size_t size = end - start + is_negative, spare = width > size ? width - size : 0;
        return pad(' ', flag == 0 ? spare : 0) && pad('-', is_negative) && pad('0', flag == '0' ? spare : 0) &&
               put(start, end - start) && pad(' ', flag == '-' ? spare : 0);
    }

    INLINE bool run() {
        for (char c = 0; (c = *pattern++) != 0;) {
            if (c == '%' && *pattern != '%') {
                if (!convert()) return false;
            } else if (room > 1) {
                *out++ = c, --room;
                pattern += c == '%';
            } else {
                return false;
            }
        }
        return *out = 0, true;
    }

    char* out;
    size_t room;
    const char* pattern;
    List values;
};

// Negative if it leaves the work.
INLINE int format(char* to, size_t size, const char* pattern, List values) {
    Formatter formatter{to, size, pattern, values};
    return to != nullptr && size != 0 && formatter.run() ? formatter.out - to : -1;
}

INLINE int format_unbounded(char* to, const char* pattern, List values) {
    const int count = format(to, kAnySize, pattern, values);
    return count >= 0 ? count : emustub_vsprintf(to, pattern, values);
}

INLINE int format_bounded(char* to, size_t size, const char* pattern, List values, decltype(emustub__vsnprintf) row) {
    const int count = format(to, size, pattern, values);
    return count >= 0 ? count : row(to, size, pattern, values);
}

INLINE int print(Stream* stream, const char* pattern, List values) {
    const int count = room_in(stream) != 0 ? format(stream->next, stream->room, pattern, values) : -1;
    if (count > 0) advance(stream, count);
    return count;
}

INLINE int print_to_stdout(const char* pattern, List values) {
    const int count = print(standard_output(), pattern, values);
    return count >= 0 ? count : emustub_vprintf(pattern, values);
}

INLINE int print_to(Stream* stream, const char* pattern, List values) {
    const int count = print(stream, pattern, values);
    return count >= 0 ? count : emustub_vfprintf(stream, pattern, values);
}

}  // namespace

extern "C" {

EXPORT int vsprintf(char* to, const char* pattern, List values) { return format_unbounded(to, pattern, values); }
EXPORT int _vsnprintf(char* to, size_t size, const char* pattern, List values) {
    return format_bounded(to, size, pattern, values, emustub__vsnprintf);
}

EXPORT int sprintf(char* to, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return format_unbounded(to, pattern, values);
}

EXPORT int _snprintf(char* to, size_t size, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return format_bounded(to, size, pattern, values, emustub__vsnprintf);
}

EXPORT int sprintf_s(char* to, size_t size, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return format_bounded(to, size, pattern, values, emustub_vsprintf_s);
}

EXPORT int __stdio_common_vsprintf(u64 options, char* to, size_t size, const char* pattern, void* locale, List values) {
    const int count = format(to, size, pattern, values);
    return count >= 0 ? count : emustub___stdio_common_vsprintf(options, to, size, pattern, locale, values);
}

EXPORT int __stdio_common_vsprintf_s(u64 options, char* to, size_t size, const char* pattern, void* locale,
                                     List values) {
    const int count = format(to, size, pattern, values);
    return count >= 0 ? count : emustub___stdio_common_vsprintf_s(options, to, size, pattern, locale, values);
}

EXPORT int vprintf(const char* pattern, List values) { return print_to_stdout(pattern, values); }
EXPORT int vfprintf(Stream* stream, const char* pattern, List values) { return print_to(stream, pattern, values); }

EXPORT int printf(const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return print_to_stdout(pattern, values);
}

EXPORT int fprintf(Stream* stream, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return print_to(stream, pattern, values);
}

EXPORT int __stdio_common_vfprintf(u64 options, Stream* stream, const char* pattern, void* locale, List values) {
    const int count = print(stream, pattern, values);
    return count >= 0 ? count : emustub___stdio_common_vfprintf(options, stream, pattern, locale, values);
}
}

}  // namespace crt
