// Small blocks come from lists here, and all others from hooks::Heap. Both kinds have its headers and its size classes,
// so either side can measure and free the other's.
#include "targets/windows/dlls/crt/bytes.hpp"

extern "C" {
IMPORT void* emustub_malloc(size_t size);
IMPORT void* emustub_realloc(void* block, size_t size);
IMPORT void emustub_free(void* block);
IMPORT void* __stdcall emustub_HeapReAlloc(void*, u32, void*, size_t) PLAIN_NAME(emustub_HeapReAlloc);
}

namespace crt {
namespace {

constexpr size_t kHeapStart = 0x4000'0000, kHeapSize = 0x3000'0000;
constexpr size_t kLargestSmall = 16 << 10, kChunkSize = 448 << 10;
constexpr u64 kInUse = 0x6573'755f'6e69'5f5f;
constexpr u32 kZeroMemory = 8, kInPlaceOnly = 0x10;

struct Header {
    u64 size;
    u64 tag;  // kInUse, or the next in the list of free blocks
};

struct SizeClass {
    INLINE explicit SizeClass(size_t size) {
        const u32 last = size == 0 ? 0 : size - 1, shift = 29 - __builtin_clz(last | 64);
        index = (shift - 4) * 4 + (last >> shift);
        capacity = ((last >> shift) + 1) << shift;
    }

    size_t index;
    size_t capacity;
};

Header* free_blocks[40];
char *unused, *unused_end;
// A thread that finds the lists in use does without them, so none ever waits.
int is_busy;

INLINE bool try_to_lock() { return __atomic_exchange_n(&is_busy, 1, __ATOMIC_ACQUIRE) == 0; }
INLINE void unlock() { __atomic_store_n(&is_busy, 0, __ATOMIC_RELEASE); }
INLINE bool is_in_heap(size_t address) { return address - kHeapStart < kHeapSize; }

INLINE Header* carve(size_t size) {
    if (static_cast<size_t>(unused_end - unused) < size) {
        auto* chunk = static_cast<char*>(emustub_malloc(kChunkSize));
        if (chunk == nullptr) return nullptr;
        unused = chunk;
        unused_end = chunk + kChunkSize;
    }
    unused += size;
    return reinterpret_cast<Header*>(unused - size);
}

INLINE void* allocate(size_t size) {
    if (size > kLargestSmall || !try_to_lock()) return emustub_malloc(size);
    const SizeClass kind(size);
    Header* header = free_blocks[kind.index];
    if (header != nullptr) {
        free_blocks[kind.index] = is_in_heap(header->tag) ? reinterpret_cast<Header*>(header->tag) : nullptr;
    } else {
        header = carve(sizeof(Header) + kind.capacity);
    }
    unlock();
    if (header == nullptr) return nullptr;
    *header = {size, kInUse};
    return header + 1;
}

// Null unless it is a small block that is in use.
INLINE Header* header_of(void* block) {
    if (!is_in_heap(reinterpret_cast<size_t>(block))) return nullptr;
    Header* header = static_cast<Header*>(block) - 1;
    return header->tag == kInUse && header->size <= kLargestSmall ? header : nullptr;
}

INLINE void release(void* block) {
    if (block == nullptr) return;
    Header* header = header_of(block);
    if (header == nullptr || !try_to_lock()) return emustub_free(block);
    Header*& first = free_blocks[SizeClass(header->size).index];
    header->tag = reinterpret_cast<size_t>(first);
    first = header;
    unlock();
}

INLINE void* resize(Header* header, size_t size) {
    if (size <= kLargestSmall && SizeClass(size).index == SizeClass(header->size).index) {
        header->size = size;
        return header + 1;
    }
    void* moved = allocate(size);
    if (moved == nullptr) return nullptr;
    move(moved, header + 1, size < header->size ? size : header->size);
    release(header + 1);
    return moved;
}

INLINE void* allocate_zeroed(size_t size) {
    void* block = allocate(size);
    return block != nullptr ? fill(block, 0, size) : nullptr;
}

template <class Char>
INLINE void* duplicate(const Char* text) {
    if (text == nullptr) return nullptr;
    const size_t size = (length(text) + 1) * sizeof(Char);
    void* copy = allocate(size);
    return copy != nullptr ? move(copy, text, size) : nullptr;
}

}  // namespace

extern "C" {

EXPORT void* malloc(size_t size) { return allocate(size); }
EXPORT void free(void* block) { release(block); }
EXPORT void* _malloc_dbg(size_t size) { return allocate(size); }
EXPORT void _free_dbg(void* block) { release(block); }
EXPORT void* _strdup(const char* text) { return duplicate(text); }
EXPORT void* _wcsdup(const wchar_t* text) { return duplicate(text); }

EXPORT void* calloc(size_t count, size_t size) {
    size_t total = 0;
    return allocate_zeroed(__builtin_mul_overflow(count, size, &total) ? ~size_t{0} : total);
}

EXPORT void* realloc(void* block, size_t size) {
    if (block == nullptr) return allocate(size);
    if (size == 0) return release(block), nullptr;
    Header* header = header_of(block);
    return header != nullptr ? resize(header, size) : emustub_realloc(block, size);
}

STDCALL(void*, HeapAlloc, void* /*heap*/, u32 flags, size_t size) {
    return (flags & kZeroMemory) != 0 ? allocate_zeroed(size) : allocate(size);
}

STDCALL(int, HeapFree, void* /*heap*/, u32 /*flags*/, void* block) { return release(block), 1; }

STDCALL(void*, HeapReAlloc, void* heap, u32 flags, void* block, size_t size) {
    Header* header = header_of(block);
    if (header == nullptr || (flags & kInPlaceOnly) != 0) return emustub_HeapReAlloc(heap, flags, block, size);
    const size_t old_size = header->size;
    auto* moved = static_cast<char*>(resize(header, size));
    if (moved != nullptr && (flags & kZeroMemory) != 0 && size > old_size) fill(moved + old_size, 0, size - old_size);
    return moved;
}
}

}  // namespace crt
