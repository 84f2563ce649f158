// Sorting, searching, random numbers and errno. Each is as in Microsoft's runtime, down to the order of equal elements.
#include "targets/windows/dlls/crt/bytes.hpp"
#include "targets/windows/dlls/crt/teb.hpp"

namespace crt {
namespace {

using Compare = int (*)(const void*, const void*);

struct Range {
    char* first;
    char* last;
};

struct Sorter {
    INLINE void swap(char* a, char* b) const {
        size_t i = 0;
#pragma clang loop unroll(disable) vectorize(disable)
        for (; i + sizeof(u32) <= size; i += sizeof(u32)) {
            const u32 held = load<u32>(a + i);
            store(a + i, load<u32>(b + i));
            store(b + i, held);
        }
        for (; i < size; ++i) {
            const char held = a[i];
            a[i] = b[i];
            b[i] = held;
        }
    }

    INLINE void order(char* a, char* b) const {
        if (compare(a, b) > 0) swap(a, b);
    }

    INLINE void sort_by_selection(Range range) const {
        for (; range.last > range.first; range.last -= size) {
            char* largest = range.first;
            for (char* next = range.first + size; next <= range.last; next += size)
                largest = compare(next, largest) > 0 ? next : largest;
            swap(largest, range.last);
        }
    }

    // Around the median of three. Leaves the lower part in `range`, and gives the upper one.
    INLINE Range partition(Range& range) const {
        char* pivot = range.first + ((range.last - range.first) / size + 1) / 2 * size;
        order(range.first, pivot);
        order(range.first, range.last);
        order(pivot, range.last);
        char *low = range.first + size, *high = range.last - size;
        for (;; low += size, high -= size) {
            while (low <= high && (low == pivot || compare(low, pivot) <= 0)) low += size;
            while (high > pivot && compare(high, pivot) > 0) high -= size;
            if (high < low) break;
            swap(low, high);
            if (high == pivot) pivot = low;
        }
        while (high > range.first && (high == pivot || compare(high, pivot) == 0)) high -= size;
        const Range upper{low, range.last};
        range.last = high;
        return upper;
    }

    size_t size;
    Compare compare;
};

}  // namespace

extern "C" {

EXPORT void qsort(char* base, size_t count, size_t size, Compare compare) {
    constexpr size_t kFew = 8;
    if (count < 2 || size == 0) return;
    const Sorter sorter{size, compare};
    // The smaller part goes first, so each bit of the count adds at most one.
    Range waiting[8 * sizeof count];
    waiting[0] = {base, base + (count - 1) * size};
    for (size_t depth = 1; depth > 0;) {
        Range range = waiting[--depth];
        if (range.last < range.first + kFew * size) {
            sorter.sort_by_selection(range);
            continue;
        }
        const Range upper = sorter.partition(range);
        const bool is_upper_smaller = upper.last - upper.first <= range.last - range.first;
        waiting[depth++] = is_upper_smaller ? range : upper;
        waiting[depth++] = is_upper_smaller ? upper : range;
    }
}

EXPORT const void* bsearch(const void* key, const char* base, size_t count, size_t size, Compare compare) {
    while (count > 0) {
        const size_t before = (count - 1) / 2;
        const int order = compare(key, base + before * size);
        if (order == 0) return base + before * size;
        if (order > 0) base += (before + 1) * size;
        count = order > 0 ? count - before - 1 : before;
    }
    return nullptr;
}

EXPORT void srand(u32 seed) { thread_data().random_state = seed - 1; }

EXPORT int rand() {
    const u32 next = (thread_data().random_state + 1) * 214013 + 2531011;
    thread_data().random_state = next - 1;
    return next >> 16 & 0x7fff;
}

EXPORT int* _errno() { return &thread_data().error; }
EXPORT int abs(int value) { return value < 0 ? 0U - value : value; }
EXPORT long labs(long value) { return value < 0 ? 0UL - value : value; }
}

}  // namespace crt
