#pragma once

#include "targets/windows/dlls/basics.hpp"

// Copying, filling and searching, 16 bytes at a time.
namespace crt {

using Vector = char __attribute__((vector_size(16)));

template <class T>
INLINE T load(const void* place) {
    T value;
    __builtin_memcpy(&value, place, sizeof value);
    return value;
}

template <class T>
INLINE void store(void* place, T value) {
    __builtin_memcpy(place, &value, sizeof value);
}

// A bit for each byte.
INLINE u32 equal_bytes(Vector a, Vector b) { return __builtin_ia32_pmovmskb128(a == b); }

INLINE bool stays_in_page(const void* place) { return reinterpret_cast<size_t>(place) % 4096 <= 4096 - sizeof(Vector); }

// For a size from that of one T to that of two.
template <class T>
INLINE void move_ends(char* to, const char* from, size_t size) {
    const T first = load<T>(from), last = load<T>(from + size - sizeof(T));
    store(to, first);
    store(to + size - sizeof(T), last);
}

// The two may overlap.
INLINE void* move(void* target, const void* source, size_t size) {
    auto* to = static_cast<char*>(target);
    const auto* from = static_cast<const char*>(source);
    if (size > 32 && reinterpret_cast<size_t>(to) - reinterpret_cast<size_t>(from) >= size) {
        const auto before_last = load<Vector>(from + size - 32), last = load<Vector>(from + size - 16);
#pragma nounroll
        for (size_t done = 0; done < size - 32; done += 32) move_ends<Vector>(to + done, from + done, 32);
        store(to + size - 32, before_last);
        store(to + size - 16, last);
    } else if (size > 32) {
        const auto first = load<Vector>(from), second = load<Vector>(from + 16);
#pragma nounroll
        for (; size > 32; size -= 32) move_ends<Vector>(to + size - 32, from + size - 32, 32);
        store(to, first);
        store(to + 16, second);
    } else if (size >= 16) {
        move_ends<Vector>(to, from, size);
    } else if (size >= 8) {
        move_ends<u64>(to, from, size);
    } else if (size >= 4) {
        move_ends<u32>(to, from, size);
    } else if (size >= 2) {
        move_ends<u16>(to, from, size);
    } else if (size == 1) {
        *to = *from;
    }
    return target;
}

INLINE void* fill(void* target, char value, size_t size) {
    auto* to = static_cast<char*>(target);
    if (size < 16) {
        while (size-- > 0) *to++ = value;
        return target;
    }
    for (size_t done = 0; done < size - 16; done += 16) store(to + done, Vector{} + value);
    store(to + size - 16, Vector{} + value);
    return target;
}

// The first byte that is NUL or `wanted`. It touches no page that a search byte by byte would not.
INLINE const char* find_in_text(const char* text, char wanted = 0) {
    for (;;) {
        if (stays_in_page(text)) {
            const auto part = load<Vector>(text);
            const u32 found = equal_bytes(part, Vector{}) | equal_bytes(part, Vector{} + wanted);
            if (found != 0) return text + __builtin_ctz(found);
            text += sizeof part;
        } else if (*text == 0 || *text == wanted) {
            return text;
        } else {
            ++text;
        }
    }
}

INLINE const wchar_t* find_in_text(const wchar_t* text, wchar_t wanted = 0) {
    while (*text != 0 && *text != wanted) ++text;
    return text;
}

// `size` if it is not among the bytes.
INLINE size_t distance_to(char wanted, const char* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i) {
        if (size - i >= sizeof(Vector) && stays_in_page(bytes + i))
            i += __builtin_ctz(equal_bytes(load<Vector>(bytes + i), Vector{} + wanted) | 0x8000);
        if (bytes[i] == wanted) return i;
    }
    return size;
}

template <class Char>
INLINE size_t length(const Char* text) {
    return find_in_text(text) - text;
}

INLINE size_t length(const char* text, size_t limit) { return distance_to(0, text, limit); }

INLINE size_t length(const wchar_t* text, size_t limit) {
    size_t count = 0;
    while (count < limit && text[count] != 0) ++count;
    return count;
}

INLINE int to_lower(int c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; }
INLINE int to_upper(int c) { return c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c; }

}  // namespace crt
