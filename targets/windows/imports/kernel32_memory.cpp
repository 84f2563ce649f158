// Heaps, which are all one, and pages.
#include <algorithm>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

using cpu::kExecute;
using cpu::kPageSize;
using cpu::kRead;
using cpu::kWrite;

constexpr u64 kCommit = 0x1000, kReserve = 0x2000, kReset = 0x8'0000, kFree = 0x1'0000, kPrivate = 0x2'0000,
              kImage = 0x100'0000, kRelease = 0x8000;
constexpr const char* kReserved = "[reserved]";  // the name of pages that are not committed
constexpr size_t kMaxRegions = 16384;
constexpr Address kLowestAllocation = 0x100'0000;
constexpr Address kHighestAllocation = 0x3800'0000;

// PAGE_NOACCESS and its kin. Of two for the same rights, the first is reported.
constexpr std::pair<u32, cpu::Access> kProtections[] = {{0x01, cpu::kNoAccess},
                                                        {0x02, kRead},
                                                        {0x04, kRead | kWrite},
                                                        {0x20, kRead | kExecute},
                                                        {0x40, kRead | kWrite | kExecute},
                                                        {0x08, kRead | kWrite},
                                                        {0x10, kRead | kExecute},
                                                        {0x80, kRead | kWrite | kExecute}};

std::optional<cpu::Access> access_of(u64 protection) {
    for (const auto& [bits, access] : kProtections) {
        if (bits == (protection & 0xff)) return access;
    }
    return std::nullopt;
}

u32 protection_of(cpu::Access wanted) {
    for (const auto& [bits, access] : kProtections) {
        if (access == wanted) return bits;
    }
    return 0;
}

// The host allows a process only so many mappings.
bool has_room(const cpu::Memory& memory) { return memory.regions().size() < kMaxRegions; }

// The whole pages that a range touches, as a start and a size.
std::pair<Address, u64> pages_of(Address start, u64 size) {
    const Address first = cpu::align_down(start, kPageSize);
    return {first, cpu::align_up(start + std::min(size, cpu::low_bits(47)), kPageSize) - first};
}

// Pages that are committed already keep their contents.
bool commit(cpu::Memory& memory, Address first, u64 size, cpu::Access access) {
    for (Address page = first, end = 0; page < first + size; page = end) {
        end = std::min(memory.find(page)->end, first + size);
        if (memory.find(page)->name == kReserved && !memory.map({page, end, access})) return false;
    }
    memory.protect(first, size, access);
    return true;
}

u64 virtual_alloc(ImportContext& call) {
    cpu::Memory& memory = call.machine.memory();
    const auto [wanted, asked, type, protection] = call.words<4>();
    const auto access = (type & kCommit) != 0 ? access_of(protection) : cpu::kNoAccess;
    const auto [first, size] = pages_of(wanted, asked);
    if (!access || asked == 0 || (type & (kCommit | kReserve | kReset)) == 0) return call.fail(kErrorInvalidParameter);
    if (!has_room(memory)) return call.fail(kErrorNotEnoughMemory);
    if (wanted != 0 && memory.accessible(first, size, cpu::kNoAccess) == size) {
        if ((type & kReserve) != 0) return call.fail(kErrorInvalidAddress);
        return (type & kReset) != 0 || commit(memory, first, size, *access) ? first : call.fail(kErrorNotEnoughMemory);
    }
    const Address low = wanted != 0 ? first : kLowestAllocation;
    const Address high = wanted != 0 ? std::min(first + size, kEntries) : kHighestAllocation;
    const auto start =
        low < high ? memory.find_free_up(size, low, high, wanted != 0 ? kPageSize : cpu::kGranuleSize) : std::nullopt;
    if (!start || !memory.map({*start, *start + size, *access, (type & kCommit) != 0 ? "" : kReserved}))
        return call.fail(wanted != 0 ? kErrorInvalidAddress : kErrorNotEnoughMemory);
    call.process.allocations[*start] = size;
    return *start;
}

u64 virtual_free(ImportContext& call) {
    cpu::Memory& memory = call.machine.memory();
    const auto [start, asked, type] = call.words<3>();
    std::map<Address, u64>& allocations = call.process.allocations;
    auto allocation = allocations.upper_bound(start);
    if (allocation == allocations.begin()) return call.fail(kErrorInvalidAddress);
    const Address end = (--allocation)->first + allocation->second;
    const auto [first, size] = pages_of(start, asked != 0 ? asked : end - start);
    if (start >= end || size > end - first || ((type & kRelease) != 0 && start != allocation->first))
        return call.fail(kErrorInvalidAddress);
    if ((type & kRelease) == 0)
        return has_room(memory) ? memory.map({first, first + size, cpu::kNoAccess, kReserved})
                                : call.fail(kErrorNotEnoughMemory);
    memory.unmap(start, allocation->second);
    allocations.erase(allocation);
    return 1;
}

u64 virtual_protect(ImportContext& call) {
    cpu::Memory& memory = call.machine.memory();
    const auto [start, asked, protection, old] = call.words<4>();
    const auto [first, size] = pages_of(start, std::max<u64>(asked, 1));
    const auto access = access_of(protection);
    if (!access || old == 0) return call.fail(kErrorInvalidParameter);
    if (!has_room(memory)) return call.fail(kErrorNotEnoughMemory);
    if (size == 0 || memory.accessible(first, size, cpu::kNoAccess) != size || memory.find(first)->name == kReserved)
        return call.fail(kErrorInvalidAddress);
    call.store(old, 4, protection_of(memory.find(first)->access));
    if (!call.failed()) memory.protect(first, size, *access);
    return 1;
}

// MEMORY_BASIC_INFORMATION: four words, and then three 32-bit fields.
u64 virtual_query(ImportContext& call) {
    const auto [address, out] = call.words<2>();
    const Address page = cpu::align_down(address, kPageSize);
    const cpu::Memory& memory = call.machine.memory();
    const cpu::Region* region = memory.find(page);
    const auto next = memory.regions().upper_bound(page);
    if (region == nullptr && next == memory.regions().end()) return call.fail(kErrorInvalidParameter);
    const std::vector<LoadedImage>& images = *call.process.images;
    const auto image = std::find_if(images.begin(), images.end(),
                                    [&](const LoadedImage& one) { return page - one.base < one.pe->size; });
    const bool is_reserved = region && region->name == kReserved;
    const u64 protection = is_reserved ? 0 : protection_of(region ? region->access : cpu::kNoAccess);
    u64 base = image != images.end() ? image->base : region ? region->start : 0;
    Address end = region ? region->end : next->first;
    if (auto after = call.process.allocations.upper_bound(page); after != call.process.allocations.begin()) {
        const auto [start, size] = *--after;
        if (page - start < size) std::tie(base, end) = std::pair(start, std::min(end, start + size));
    }
    Address field = out;
    for (const u64 word : {page, base, protection, end - page}) {
        call.store_word(std::exchange(field, field + call.word_size()), word);
    }
    for (const u64 value : {is_reserved ? kReserve
                            : region    ? kCommit
                                        : kFree,
                            protection,
                            image != images.end() ? kImage
                            : region              ? kPrivate
                                                  : 0}) {
        call.store(std::exchange(field, field + 4), 4, value);
    }
    return cpu::align_up(field - out, call.word_size());
}

// The last of a function's `kCount` arguments is the size, or the block.
template <size_t kCount>
u64 allocate(ImportContext& call) {
    return hooks::allocate_zeroed(call, call.words<kCount>().back());
}

template <size_t kCount, u64 kResult>
u64 release(ImportContext& call) {
    hooks::release(call, call.words<kCount>().back());
    return kResult;
}

u64 heap_size(ImportContext& call) {
    return call.runtime.heap.size_of(call.machine.memory(), call.words<3>()[2]).value_or(~u64{0});
}

u64 resize_block(ImportContext& call, Address block, u64 size, bool zeroes) {
    const u64 old_size = call.runtime.heap.size_of(call.machine.memory(), block).value_or(size);
    const Address moved = hooks::reallocate(call, block, size);
    if (moved != 0 && zeroes && size > old_size) call.fill(moved + old_size, size - old_size, 0);
    return moved;
}

u64 heap_realloc(ImportContext& call) {
    constexpr u64 kZeroMemory = 8, kInPlaceOnly = 0x10;
    const auto [heap, flags, block, size] = call.words<4>();
    if ((flags & kInPlaceOnly) != 0 && !call.runtime.heap.fits(call.machine.memory(), block, size))
        return call.fail(kErrorNotEnoughMemory);
    return resize_block(call, block, size, (flags & kZeroMemory) != 0);
}

u64 resize_global(ImportContext& call) {
    const auto [block, size] = call.words<2>();
    return resize_block(call, block, size, true);
}

// Only HeapEnableTerminationOnCorruption, which is always in force.
u64 set_heap_information(ImportContext& call) {
    return static_cast<u32>(call.words<2>()[1]) == 1 ? 1 : call.fail(kErrorInvalidParameter);
}

u64 validate_heap(ImportContext& call) {
    const Address block = call.words<3>()[2];
    return block == 0 || call.runtime.heap.size_of(call.machine.memory(), block);
}

template <cpu::Access kAccess>
u64 is_bad_pointer(ImportContext& call) {
    const auto [start, size] = call.words<2>();
    return call.machine.memory().accessible(start, size, kAccess) != size;
}

u64 zero_memory(ImportContext& call) {
    const auto [start, size] = call.words<2>();
    return call.fill(start, size, 0), 0;
}

constexpr Import kRows[] = {
    {"VirtualAlloc", virtual_alloc, 4},
    {"VirtualFree", virtual_free, 3},
    {"VirtualProtect", virtual_protect, 4},
    {"VirtualQuery", virtual_query, 3},
    {"FlushInstructionCache", returns<1>, 3},
    {"HeapCreate", returns<kProcessHeap>, 3},
    {"HeapReAlloc", heap_realloc, 4},
    {"HeapSize", heap_size, 3},
    {"LocalAlloc", allocate<2>, 2},
    {"LocalFree", release<1, 0>, 1},
    {"GlobalAlloc", allocate<2>, 2},
    {"GlobalFree", release<1, 0>, 1},
    // No block is movable, so each is its own handle.
    {"GlobalLock", [](ImportContext& call) { return call.word(); }, 1},
    {"GlobalHandle", [](ImportContext& call) { return call.word(); }, 1},
    {"GlobalReAlloc", resize_global, 3},
    {"GlobalUnlock", returns<1>, 1},
    {"HeapDestroy", [](ImportContext& call) { return call.fail(kErrorAccessDenied); }, 1},  // as for the process's heap
    {"HeapSetInformation", set_heap_information, 4},
    {"HeapValidate", validate_heap, 3},
    {"IsBadReadPtr", is_bad_pointer<kRead>, 2},
    {"IsBadWritePtr", is_bad_pointer<kWrite>, 2},
    {"RtlAllocateHeap", allocate<3>, 3},
    {"RtlFreeHeap", release<3, 1>, 3},
    {"RtlReAllocateHeap", heap_realloc, 4},
    {"RtlSizeHeap", heap_size, 3},
    {"RtlZeroMemory", zero_memory, 2},
    {"RtlMoveMemory", [](ImportContext& call) { return hooks::find_function("memmove")->serve(call); }, 3},
};

}  // namespace

std::span<const Import> kernel32_memory() { return kRows; }

}  // namespace targets::windows
