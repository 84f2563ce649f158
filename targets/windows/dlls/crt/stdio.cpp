// Formatting, as far as all C runtimes agree and programs mostly go, and writing into the buffer of a stream.
#include "targets/windows/dlls/crt/bytes.hpp"

using List = __builtin_va_list;

// A FILE. It has room only while the rows of the table lend it a buffer, and a size only if that outlasts its lock.
struct Stream {
    char* next;
    int room;
    char* base;
    int flags, descriptor;
    int locks;  // that the rows have not been told of
    int size;
    char* name;
};

extern "C" {
IMPORT int emustub_vsprintf(char* to, const char* pattern, List values);
IMPORT int emustub__vsnprintf(char* to, size_t size, const char* pattern, List values);
IMPORT int emustub___stdio_common_vsprintf(u64 options, char* to, size_t size, const char* pattern, void* locale,
                                           List values);
IMPORT extern Stream emustub__iob[];
IMPORT int emustub_fputc(int c, Stream* stream);
IMPORT int emustub_puts(const char* text);
IMPORT int emustub_fputs(const char* text, Stream* stream);
IMPORT size_t emustub_fwrite(const char* from, size_t size, size_t count, Stream* stream);
IMPORT int emustub_vprintf(const char* pattern, List values);
IMPORT int emustub_vfprintf(Stream* stream, const char* pattern, List values);
IMPORT int emustub___stdio_common_vfprintf(u64 options, Stream* stream, const char* pattern, void* locale, List values);
IMPORT void emustub__lock(int number);
IMPORT void emustub__unlock(int number);
IMPORT void emustub__lock_file(Stream* stream);
IMPORT void emustub__unlock_file(Stream* stream);
}

namespace crt {
namespace {

constexpr size_t kAnySize = 0x7fff'ffff;

template <u32 kBase>
INLINE char* spell_before(char* end, u32 value, const char* digits = "0123456789") {
    do *--end = digits[value % kBase];
    while ((value /= kBase) != 0);
    return end;
}

// It knows %c, %s and integers of 32 bits, with a width and the flags - and 0. Each step is false if it meets anything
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
        size_t width = 0;
        while (*pattern >= (width == 0 ? '1' : '0') && *pattern <= '9' && width < 1000)
            width = width * 10 + *pattern++ - '0';
        if (*pattern == 'l' && pattern[1] != 's' && pattern[1] != 'c') ++pattern;
        const char letter = *pattern++;
        const size_t word = __builtin_va_arg(values, size_t);
        const auto number = static_cast<u32>(word);
        const bool is_signed = letter == 'd' || letter == 'i', is_negative = is_signed && static_cast<int>(number) < 0;
        char digits[12];
        const char *start = nullptr, *end = digits + sizeof digits;
        if (is_signed || letter == 'u') {
            start = spell_before<10>(digits + sizeof digits, is_negative ? 0 - number : number);
        } else if (letter == 'x' || letter == 'X') {
            start = spell_before<16>(digits + sizeof digits, number,
                                     letter == 'x' ? "0123456789abcdef" : "0123456789ABCDEF");
        } else if (letter == 'c') {
            digits[sizeof digits - 1] = static_cast<char>(number);
            start = end - 1;
        } else if (letter == 's' && word != 0) {
            end = find_in_text(start = reinterpret_cast<const char*>(word));
        } else {
            return false;
        }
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

INLINE int format_bounded(char* to, size_t size, const char* pattern, List values) {
    const int count = format(to, size, pattern, values);
    return count >= 0 ? count : emustub__vsnprintf(to, size, pattern, values);
}

INLINE Stream* standard_output() { return emustub__iob + 1; }

// Any other stream may be a bad pointer, which is for the rows to refuse.
INLINE size_t room_in(const Stream* stream) {
    return (stream == standard_output() || stream == standard_output() + 1) && stream->room > 0 ? stream->room : 0;
}

INLINE void advance(Stream* stream, size_t size) { stream->next += size, stream->room -= size; }

INLINE int put_character(int c, Stream* stream) {
    if (room_in(stream) == 0) return emustub_fputc(c, stream);
    *stream->next = static_cast<char>(c);
    return advance(stream, 1), static_cast<u8>(c);
}

// Leaves room for a character more.
INLINE bool put_bytes(const char* from, size_t size, Stream* stream) {
    if (size >= room_in(stream)) return false;
    move(stream->next, from, size);
    return advance(stream, size), true;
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

constexpr int kStdoutLock = 17;

INLINE bool lock_stdout() { return standard_output()->size != 0 && ++standard_output()->locks != 0; }
INLINE bool unlock_stdout() { return standard_output()->locks != 0 && standard_output()->locks-- != 0; }

}  // namespace

extern "C" {

EXPORT int vsprintf(char* to, const char* pattern, List values) { return format_unbounded(to, pattern, values); }
EXPORT int _vsnprintf(char* to, size_t size, const char* pattern, List values) {
    return format_bounded(to, size, pattern, values);
}

EXPORT int sprintf(char* to, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return format_unbounded(to, pattern, values);
}

EXPORT int _snprintf(char* to, size_t size, const char* pattern, ...) {
    List values;
    __builtin_va_start(values, pattern);
    return format_bounded(to, size, pattern, values);
}

EXPORT int __stdio_common_vsprintf(u64 options, char* to, size_t size, const char* pattern, void* locale, List values) {
    const int count = format(to, size, pattern, values);
    return count >= 0 ? count : emustub___stdio_common_vsprintf(options, to, size, pattern, locale, values);
}

EXPORT Stream* __iob_func() { return emustub__iob; }
EXPORT int fputc(int c, Stream* stream) { return put_character(c, stream); }
EXPORT int putc(int c, Stream* stream) { return put_character(c, stream); }
EXPORT int putchar(int c) { return put_character(c, standard_output()); }
EXPORT Stream* __acrt_iob_func(int descriptor) { return emustub__iob + descriptor; }

EXPORT int puts(const char* text) {
    Stream* stream = standard_output();
    if (room_in(stream) == 0 || !put_bytes(text, length(text), stream)) return emustub_puts(text);
    return put_character('\n', stream), 0;
}

EXPORT int fputs(const char* text, Stream* stream) {
    return room_in(stream) != 0 && put_bytes(text, length(text), stream) ? 0 : emustub_fputs(text, stream);
}

EXPORT size_t fwrite(const char* from, size_t size, size_t count, Stream* stream) {
    const bool is_plain = size != 0 && (size | count) <= 0xffff;
    return is_plain && put_bytes(from, size * count, stream) ? count : emustub_fwrite(from, size, count, stream);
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

EXPORT void _lock(int number) {
    if (number != kStdoutLock || !lock_stdout()) emustub__lock(number);
}

EXPORT void _unlock(int number) {
    if (number != kStdoutLock || !unlock_stdout()) emustub__unlock(number);
}

EXPORT void _lock_file(Stream* stream) {
    if (stream != standard_output() || !lock_stdout()) emustub__lock_file(stream);
}

EXPORT void _unlock_file(Stream* stream) {
    if (stream != standard_output() || !unlock_stdout()) emustub__unlock_file(stream);
}
}

}  // namespace crt
