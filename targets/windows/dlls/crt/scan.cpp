// Scanning, where the pattern is a plain one and all of it matches.
#include "targets/windows/dlls/crt/bytes.hpp"
#include "targets/windows/dlls/crt/pattern.hpp"
#include "targets/windows/dlls/crt/stream.hpp"

extern "C" {
IMPORT int emustub___stdio_common_vfscanf(u64 options, Stream* stream, const char* pattern, void* locale, List values);
IMPORT int emustub___stdio_common_vsscanf(u64 options, const char* text, size_t size, const char* pattern, void* locale,
                                          List values);
}

namespace crt {
namespace {

constexpr u64 kTakesSizes = 1, kLegacyWide = 2;  // the UCRT's options
constexpr size_t kWholeText = ~size_t{0};

// It knows %c, %s, %d, %u, %x and %f. Each step is false if it meets anything else, and a row of the table then does
// all the work again.
struct Scanner {
    template <class T>
    INLINE bool give(T value) {
        return store(__builtin_va_arg(values, void*), value), true;
    }

    // The field that it stops may go on in what the stream has yet to read.
    INLINE bool is_cut(const char* end) const { return is_stream && *end == 0; }

    INLINE bool take_text(const char* end, bool ends_in_nul) {
        const size_t size = end - next;
        char* to = __builtin_va_arg(values, char*);
        if (size == 0 || (takes_sizes && size + ends_in_nul > __builtin_va_arg(values, u32))) return false;
        move(to, next, size);
        if (ends_in_nul) to[size] = 0;
        return next = end, true;
    }

    template <class Real>
    INLINE bool convert_real() {
        Real value = 0;
        return take_real(next, value) && !is_cut(next) && give(value);
    }

    INLINE bool convert() {
        const size_t width = take_count(pattern);
        const Length length = take_length(pattern);
        const char letter = *pattern++;
        if (letter == 's' && length == Length::None) {
            const char* end = next = skip_spaces(next);
            while (*end != 0 && !is_space(*end) && (width == 0 || end != next + width)) ++end;
            return !is_cut(end) && take_text(end, true);
        }
        if (width != 0) return false;
        if (letter == 'c' && length == Length::None) return *next != 0 && take_text(next + 1, false);
        if (letter == 'f' && length == Length::None) return convert_real<float>();
        if (letter == 'f' && pattern[-2] == 'l' && length == Length::Long) return convert_real<double>();
        if (letter != 'd' && letter != 'u' && letter != 'x') return false;
        const char* start = next;
        const Integer number = letter == 'x' ? take_integer(next, 16) : take_integer(next, 10);
        if (next == start || is_cut(next) || (*next | 0x20) == 'x' || number.is_too_large) return false;
        const u64 value = number.is_negative ? 0 - number.magnitude : number.magnitude;
        return length == Length::LongLong ? give(value) : give(static_cast<u32>(value));
    }

    // Negative if it leaves the work.
    INLINE int run() {
        int count = 0;
        for (char c = 0; (c = *pattern++) != 0;) {
            if (is_space(c)) {
                if (is_cut(next = skip_spaces(next))) return -1;
            } else if (c == '%' ? !convert() : *next++ != c) {
                return -1;
            }
            count += c == '%';
        }
        return count;
    }

    const char* next;
    const char* pattern;
    List values;
    bool takes_sizes, is_stream;
};

INLINE int scan_stream(u64 options, Stream* stream, const char* pattern, List values) {
    if (input_in(stream) != 0) {
        Scanner scanner{stream->next, pattern, values, (options & kTakesSizes) != 0, true};
        if (const int count = scanner.run(); count >= 0) return advance(stream, scanner.next - stream->next), count;
    }
    return emustub___stdio_common_vfscanf(options, stream, pattern, nullptr, values);
}

INLINE int scan_text(u64 options, const char* text, size_t size, const char* pattern, List values) {
    const int count =
        size == kWholeText ? Scanner{text, pattern, values, (options & kTakesSizes) != 0, false}.run() : -1;
    return count >= 0 ? count : emustub___stdio_common_vsscanf(options, text, size, pattern, nullptr, values);
}

}  // namespace

extern "C" {

EXPORT int __stdio_common_vfscanf(u64 options, Stream* stream, const char* pattern, void* /*locale*/, List values) {
    return scan_stream(options, stream, pattern, values);
}

EXPORT int __stdio_common_vsscanf(u64 options, const char* text, size_t size, const char* pattern, void* /*locale*/,
                                  List values) {
    return scan_text(options, text, size, pattern, values);
}

EXPORT int scanf(const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return scan_stream(kLegacyWide, standard_input(), pattern, values);
}

EXPORT int fscanf(Stream* stream, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return scan_stream(kLegacyWide, stream, pattern, values);
}

EXPORT int sscanf(const char* text, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return scan_text(kLegacyWide, text, kWholeText, pattern, values);
}
}

}  // namespace crt
