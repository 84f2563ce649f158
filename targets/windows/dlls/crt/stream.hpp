#pragma once

#include "targets/windows/dlls/basics.hpp"

// A FILE. It has room only while the rows of the table lend it a buffer, and a size only if that outlasts its lock.
struct Stream {
    enum Flag { kReading = 1, kWriting = 2, kAtEnd = 0x10, kHasError = 0x20 };

    char* next;
    int room;  // to write in, or left to read
    char* base;
    int flags, descriptor;
    int locks;  // that the rows have not been told of
    int size;
    char* name;
};

extern "C" IMPORT Stream emustub__iob[];

namespace crt {

constexpr size_t kFirstStreams = 20;

INLINE Stream* standard_input() { return emustub__iob; }
INLINE Stream* standard_output() { return emustub__iob + 1; }

// Any other stream may be a bad pointer, which is for the rows to refuse.
INLINE bool may_be_lent(const Stream* stream) {
    return reinterpret_cast<size_t>(stream) - reinterpret_cast<size_t>(emustub__iob) < kFirstStreams * sizeof(Stream);
}

INLINE bool is_lent(const Stream* stream, Stream::Flag use) {
    return may_be_lent(stream) && (stream->flags & use) != 0;
}

INLINE size_t room_in(const Stream* stream, Stream::Flag use = Stream::kWriting) {
    return is_lent(stream, use) && stream->room > 0 ? stream->room : 0;
}

INLINE size_t input_in(const Stream* stream) { return room_in(stream, Stream::kReading); }
INLINE void advance(Stream* stream, size_t size) { stream->next += size, stream->room -= size; }

}  // namespace crt
