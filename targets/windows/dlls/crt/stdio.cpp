// Reading and writing the buffer of a stream, as far as that goes.
#include "targets/windows/dlls/crt/bytes.hpp"
#include "targets/windows/dlls/crt/stream.hpp"

extern "C" {
IMPORT int emustub_fputc(int c, Stream* stream);
IMPORT int emustub_puts(const char* text);
IMPORT int emustub_fputs(const char* text, Stream* stream);
IMPORT size_t emustub_fwrite(const char* from, size_t size, size_t count, Stream* stream);
IMPORT int emustub_fgetc(Stream* stream);
IMPORT int emustub_ungetc(int c, Stream* stream);
IMPORT char* emustub_fgets(char* to, int size, Stream* stream);
IMPORT size_t emustub_fread(char* to, size_t size, size_t count, Stream* stream);
IMPORT void emustub__lock(int number);
IMPORT void emustub__unlock(int number);
IMPORT void emustub__lock_file(Stream* stream);
IMPORT void emustub__unlock_file(Stream* stream);
}

namespace crt {
namespace {

INLINE int put_character(int c, Stream* stream) {
    if (room_in(stream) == 0) return emustub_fputc(c, stream);
    *stream->next = static_cast<char>(c);
    return advance(stream, 1), static_cast<u8>(c);
}

INLINE int get_character(Stream* stream) {
    if (input_in(stream) == 0) return emustub_fgetc(stream);
    const u8 c = *stream->next;
    return advance(stream, 1), c;
}

// Leaves room for a character more.
INLINE bool put_bytes(const char* from, size_t size, Stream* stream) {
    if (size >= room_in(stream)) return false;
    move(stream->next, from, size);
    return advance(stream, size), true;
}

INLINE void take_bytes(char* to, size_t size, Stream* stream) {
    move(to, stream->next, size);
    advance(stream, size);
}

INLINE bool is_small_block(size_t size, size_t count) { return size != 0 && (size | count) <= 0xffff; }

// msvcrt.dll numbers the locks of its first FILEs from 16.
INLINE Stream* stream_of_lock(u32 number) {
    return number - 16 < kFirstStreams ? emustub__iob + (number - 16) : nullptr;
}

INLINE bool lock(Stream* stream) { return may_be_lent(stream) && stream->size != 0 && ++stream->locks != 0; }
INLINE bool unlock(Stream* stream) { return may_be_lent(stream) && stream->locks != 0 && stream->locks-- != 0; }

}  // namespace

extern "C" {

EXPORT Stream* __iob_func() { return emustub__iob; }
EXPORT Stream* __acrt_iob_func(int descriptor) { return emustub__iob + descriptor; }
EXPORT int feof(const Stream* stream) { return stream != nullptr ? stream->flags & Stream::kAtEnd : 0; }
EXPORT int ferror(const Stream* stream) { return stream != nullptr ? stream->flags & Stream::kHasError : 0; }

EXPORT int fputc(int c, Stream* stream) { return put_character(c, stream); }
EXPORT int putc(int c, Stream* stream) { return put_character(c, stream); }
EXPORT int putchar(int c) { return put_character(c, standard_output()); }
EXPORT int fgetc(Stream* stream) { return get_character(stream); }
EXPORT int getc(Stream* stream) { return get_character(stream); }
EXPORT int getchar() { return get_character(standard_input()); }

// Where getc and putc are macros, they count the room down, and call these once there is none.
EXPORT int _filbuf(Stream* stream) { return stream->room = 0, emustub_fgetc(stream); }
EXPORT int _flsbuf(int c, Stream* stream) { return stream->room = 0, emustub_fputc(c, stream); }

EXPORT int ungetc(int c, Stream* stream) {
    if (!is_lent(stream, Stream::kReading) || stream->next == stream->base || static_cast<u8>(stream->next[-1]) != c)
        return emustub_ungetc(c, stream);
    return --stream->next, ++stream->room, c;
}

EXPORT int puts(const char* text) {
    Stream* stream = standard_output();
    if (room_in(stream) == 0 || !put_bytes(text, length(text), stream)) return emustub_puts(text);
    return put_character('\n', stream), 0;
}

EXPORT int fputs(const char* text, Stream* stream) {
    return room_in(stream) != 0 && put_bytes(text, length(text), stream) ? 0 : emustub_fputs(text, stream);
}

EXPORT char* fgets(char* to, int size, Stream* stream) {
    if (size < 2 || input_in(stream) == 0) return emustub_fgets(to, size, stream);
    const char* end = find_in_text(stream->next, '\n');
    const size_t line = end - stream->next + (*end == '\n'), most = size - 1;
    if (*end != '\n' && line < most) return emustub_fgets(to, size, stream);
    const size_t count = line < most ? line : most;
    take_bytes(to, count, stream);
    return to[count] = 0, to;
}

EXPORT size_t fwrite(const char* from, size_t size, size_t count, Stream* stream) {
    const bool is_done = is_small_block(size, count) && put_bytes(from, size * count, stream);
    return is_done ? count : emustub_fwrite(from, size, count, stream);
}

EXPORT size_t fread(char* to, size_t size, size_t count, Stream* stream) {
    if (!is_small_block(size, count) || size * count - 1 >= input_in(stream))
        return emustub_fread(to, size, count, stream);
    return take_bytes(to, size * count, stream), count;
}

EXPORT void _lock(int number) {
    if (!lock(stream_of_lock(number))) emustub__lock(number);
}

EXPORT void _unlock(int number) {
    if (!unlock(stream_of_lock(number))) emustub__unlock(number);
}

EXPORT void _lock_file(Stream* stream) {
    if (!lock(stream)) emustub__lock_file(stream);
}

EXPORT void _unlock_file(Stream* stream) {
    if (!unlock(stream)) emustub__unlock_file(stream);
}
}

}  // namespace crt
