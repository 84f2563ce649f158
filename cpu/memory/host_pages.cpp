#include "cpu/memory/host_pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace cpu {
namespace {

std::pair<u8*, u8*> whole_pages(u8* start, u64 size) {
    static const u64 page_size = sysconf(_SC_PAGESIZE);
    const u64 before = std::min(size, -reinterpret_cast<uintptr_t>(start) % page_size);
    return {start + before, start + before + align_down(size - before, page_size)};
}

}  // namespace

void advise_whole_pages(u8* start, u64 size, int advice) {
    const auto [first, last] = whole_pages(start, size);
    if (first != last) madvise(first, last - first, advice);
}

void discard_pages(u8* start, u64 size, int advice) {
    const auto [first, last] = whole_pages(start, size);
    std::fill(start, first, 0);
    std::fill(last, start + size, 0);
    advise_whole_pages(start, size, advice);
}

}  // namespace cpu
