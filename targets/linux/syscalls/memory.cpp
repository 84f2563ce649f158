#include <fmt/core.h>

#include "targets/linux/mappings.hpp"
#include "targets/linux/syscalls/file_access.hpp"
#include "targets/linux/syscalls/table.hpp"

// The address space.
namespace targets::linux {
namespace {

using cpu::kPageSize;
using cpu::Region;

constexpr Error kNoMemory = Error::not_enough_memory;
constexpr u64 kAddressLimit = u64{2} << 40;  // of all mappings, PROT_NONE included
constexpr u32 kAllAccess = 7;                // PROT_ bits are cpu::Access
constexpr u32 kShared = 0x1, kPrivate = 0x2, kFixed = 0x10, kAnonymous = 0x20, kLow2G = 0x40, kFixedIfFree = 0x10'0000;

Address end_of_space(const Call& call) { return call.process.program->platform().end; }

bool is_user_range(const Call& call, Address start, u64 size) {
    return start % kPageSize == 0 && start <= end_of_space(call) && size <= end_of_space(call) - start;
}

bool is_mapped(const cpu::Memory& memory, Address start, u64 size) {
    for (Address next = start; next < start + size;) {
        const Region* region = memory.find(next);
        if (!region || region->kind != Region::Kind::Ram) return false;
        next = region->end;
    }
    return true;
}

bool fits_address_limit(const cpu::Memory& memory, Address start, u64 size) {
    u64 total = size;
    for (const auto& [first, region] : memory.regions()) {
        total += region.size() - (std::clamp(start + size, first, region.end) - std::clamp(start, first, region.end));
    }
    return total <= kAddressLimit;
}

bool has_room_for_mapping(Call& call) {
    if (call.memory().regions().size() < kMaxRegions) return true;
    call.notify_once(fmt::format("the guest was refused more than {} mappings", kMaxRegions));
    return false;
}

bool is_within_limits(Call& call, Address start, u64 size, cpu::Access access) {
    if (!has_room_for_mapping(call)) return false;
    if (access == cpu::kNoAccess) {
        if (fits_address_limit(call.memory(), start, size)) return true;
        call.notify_once(fmt::format("the guest was refused more than {} TiB of address space", kAddressLimit >> 40));
        return false;
    }
    if (fits_memory_limit(call.memory(), start, size)) return true;
    call.notify_once(fmt::format("the guest was refused more than {} GiB of memory", kMemoryLimit >> 30));
    return false;
}

// Visits what is mapped of a range in parts, from `done` on. False if the call must pause first. Reserved space is
// passed at no charge, since it can be vast.
bool visit_parts(Call& call, Address start, u64 size, u64& done, const auto& visit) {
    const cpu::Regions& regions = call.memory().regions();
    while (done < size) {
        if (call.must_pause()) return false;
        const Region* region = call.memory().find(start + done);
        if (!region) {
            const auto next = regions.upper_bound(start + done);
            done = next == regions.end() ? size : std::min(size, next->first - start);
            continue;
        }
        const bool is_reserved = region->access == cpu::kNoAccess && !region->shared;
        const u64 part = std::min({size - done, region->end - call.memory().canonical(start + done),
                                   is_reserved ? size : kBytesBetweenPauses});
        if (!is_reserved) call.work += part;
        visit(*region, start + done, part);
        done += part;
    }
    return true;
}

// Does the slow part of unmapping a large range beforehand: files and history get its contents. False as above.
bool empty(Call& call, Address start, u64 size) {
    const auto clear = [&](const Region&, Address first, u64 count) {
        forget_shared(call.machine, call.process, first, count);
        call.memory().zero(first, count);
    };
    return size <= kBytesBetweenPauses || visit_parts(call, start, size, call.progress.emptied, clear);
}

// False if the call must pause first.
bool unmap(Call& call, Address start, u64 size) {
    if (!empty(call, start, size)) return false;
    forget_shared(call.machine, call.process, start, size);
    call.memory().unmap(start, size);
    return true;
}

// Maps a region over whatever is there. Unless that is done, it gives what the call is to answer.
std::optional<Outcome> map_once(Call& call, const Region& region) {
    if (call.progress.place) return std::nullopt;
    if (!is_within_limits(call, region.start, region.size(), region.access)) return kNoMemory;
    if (!empty(call, region.start, region.size())) return call.pause();
    forget_shared(call.machine, call.process, region.start, region.size());
    if (!call.memory().map(region)) return kNoMemory;
    call.progress.place = region.start;
    call.progress.emptied = 0;
    return std::nullopt;
}

Outcome sys_brk(Call& call, Address wanted) {
    Process& process = call.process;
    if (wanted < process.program->heap_start || wanted > end_of_space(call)) return process.heap_end;
    const Address old_end = whole_pages(process.heap_end);
    const Address new_end = whole_pages(wanted);
    if (new_end < old_end && !unmap(call, new_end, old_end - new_end)) return call.pause();
    if (new_end > old_end) {
        const cpu::Access access = process.program->effective_access(cpu::kRead | cpu::kWrite);
        if (!call.memory().is_free(old_end, new_end - old_end + kPageSize) ||
            map_once(call, {old_end, new_end, access, "[heap]"})) {
            return process.heap_end;
        }
    }
    return process.heap_end = wanted;
}

Result<Address> place_mapping(Call& call, Address hint, u64 size, u32 flags) {
    if (call.progress.place) return *call.progress.place;
    const cpu::Memory& memory = call.memory();
    const Platform& platform = call.process.program->platform();
    if (flags & (kFixed | kFixedIfFree)) {
        if (hint % kPageSize != 0) return Error::invalid_argument;
        if (!is_user_range(call, hint, size)) return kNoMemory;
        if (hint < kLowestMapping && call.process.program->user != 0) return Error::operation_not_permitted;
        return (flags & kFixedIfFree) && !memory.is_free(hint, size) ? Result<Address>(Error::file_exists) : hint;
    }
    hint = cpu::align_down(hint, kPageSize);
    if (hint >= kLowestMapping && is_user_range(call, hint, size) && memory.is_free(hint, size)) return hint;
    const bool wants_low = call.abi.word_size < platform.abi.word_size || (call.abi.word_size == 8 && (flags & kLow2G));
    const auto place =
        wants_low ? memory.find_free_up(size, 0x4000'0000, 0x8000'0000) : find_place(memory, platform, size);
    return place ? Result<Address>(*place) : kNoMemory;
}

Error check_mappable(const OpenFile* file, u32 access, u32 flags) {
    if (!file || (file->flags & open_flag::kPathOnly)) return Error::bad_file_descriptor;
    if (!file->can_read() || ((flags & kShared) && (access & cpu::kWrite) && !file->can_write()))
        return Error::permission_denied;
    const bool is_file =
        file->kind == OpenFile::Kind::File ? !file->is_directory() : file->stream && file->has_offset();
    return is_file || file->kind == OpenFile::Kind::Zero ? kOk : Error::no_such_device;
}

bool is_zero(ByteView bytes) {
    return bytes.empty() || (bytes[0] == 0 && std::equal(bytes.begin() + 1, bytes.end(), bytes.begin()));
}

// Copies the file in. Its holes stay untouched memory.
Outcome fill(Call& call, OpenFile& file, const Region& region, bool is_tracked) {
    for (u64& done = call.progress.transferred; done < region.size();) {
        if (call.must_pause()) return call.pause();
        const u64 wanted = std::min(region.size() - done, kPieceSize);
        const auto piece = read_some(call, file, region.file_offset + done, wanted);
        if (!piece) {
            forget_shared(call.machine, call.process, region.start, region.size());
            call.memory().unmap(region.start, region.size());
            return piece.error();
        }
        if (!is_zero(*piece)) {
            call.memory().poke(region.start + done, *piece);
            if (is_tracked) note_unchanged(call.memory(), call.process.shared_mappings.back(), done, piece->size());
        }
        done += piece->size();
        if (piece->size() < wanted) break;
    }
    return region.start;
}

Outcome sys_mmap(Call& call, Address hint, u64 length, u32 protection, u32 guest_flags, int descriptor, u64 offset) {
    const u32 flags = call.abi.map_flags.flags_to_generic(guest_flags);
    if (length == 0 || offset % kPageSize != 0 || !(flags & (kShared | kPrivate))) return Error::invalid_argument;
    if (length > end_of_space(call)) return kNoMemory;
    const u64 size = whole_pages(length);
    OpenFile* file = nullptr;
    if (!(flags & kAnonymous)) {
        file = call.file(descriptor);
        if (const Error error = check_mappable(file, protection, flags); error != kOk) return error;
        if (offset > INT64_MAX - size) return Error::value_too_large;
        if (size > kMemoryLimit) return kNoMemory;
        if (file->kind == OpenFile::Kind::Zero) file = nullptr;
    }
    const auto start = place_mapping(call, hint, size, flags);
    if (!start) return start;
    const Region region{
        .start = *start,
        .end = *start + size,
        .access = call.process.program->effective_access(static_cast<cpu::Access>(protection & kAllAccess)),
        .name = file ? file->handle.entry.path : "",
        .file_offset = file ? offset : 0,
        .shared = (flags & kShared) != 0};
    const bool is_new = !call.progress.place;
    if (const auto outcome = map_once(call, region)) return *outcome;
    if (!file) return start;
    const bool is_tracked = region.shared && file->can_write();
    if (is_tracked && is_new) {
        track_shared(call.process, {*start, size, offset, call.process.descriptors.slot(descriptor)->file});
    }
    return fill(call, *file, region, is_tracked);
}

Outcome sys_mmap2(Call& call, Address hint, u64 length, u32 protection, u32 flags, int descriptor, u64 page) {
    return sys_mmap(call, hint, length, protection, flags, descriptor, page * kPageSize);
}

// i386's first mmap takes its arguments in memory.
Outcome sys_old_mmap(Call& call, Address address) {
    const auto block = call.fetch(address, 24);
    if (!block) return Error::bad_address;
    const auto word = [&](size_t index) { return static_cast<u32>(block->get(4 * index, 4)); };
    return sys_mmap(call, word(0), word(1), word(2), word(3), static_cast<int>(word(4)), word(5));
}

Outcome sys_munmap(Call& call, Address start, u64 size) {
    if (size == 0 || !is_user_range(call, start, size)) return Error::invalid_argument;
    if (!has_room_for_mapping(call) && is_mapped(call.memory(), start - 1, whole_pages(size) + 2)) {
        return kNoMemory;  // the hole would make one more mapping
    }
    return unmap(call, start, whole_pages(size)) ? Outcome(0) : call.pause();
}

Outcome sys_mprotect(Call& call, Address start, u64 size, u32 protection) {
    constexpr u32 kGrowsDown = 0x0100'0000;
    if (start % kPageSize != 0 || (protection & ~(kAllAccess | kGrowsDown))) return Error::invalid_argument;
    if (size == 0) return 0;
    if (!is_user_range(call, start, size) || !is_mapped(call.memory(), start, size)) return kNoMemory;
    const Address end = start + whole_pages(size);
    if (protection & kGrowsDown) start = call.memory().find(start)->start;
    const cpu::Access access =
        call.process.program->effective_access(static_cast<cpu::Access>(protection & kAllAccess));
    if (!is_within_limits(call, start, end - start, access)) return kNoMemory;
    call.memory().protect(start, end - start, access);
    return 0;
}

// Untouched memory stays untouched.
void copy_memory(cpu::Memory& memory, Address from, Address to, u64 size) {
    std::array<u8, kPageSize> page;
    for (u64 done = 0; done < size; done += kPageSize) {
        memory.peek(from + done, page);
        if (!is_zero(page)) memory.poke(to + done, page);
    }
}

Outcome move_mapping(Call& call, const Region& old, Address target, u64 size) {
    Region moved = old;
    moved.start = target;
    moved.end = target + size;
    if (const auto outcome = map_once(call, moved)) return *outcome;
    const u64 kept = std::min(old.size(), size);
    for (u64& done = call.progress.transferred; done < kept;) {
        if (call.must_pause()) return call.pause();
        const u64 part = std::min(kept - done, kPieceSize);
        copy_memory(call.memory(), old.start + done, target + done, part);
        call.work += part;
        done += part;
    }
    for (SharedMapping& mapping : call.process.shared_mappings) {
        if (mapping.start == old.start && mapping.size == old.size() && size == old.size()) mapping.start = target;
    }
    if (!unmap(call, old.start, old.size())) return call.pause();
    return target;
}

Outcome sys_mremap(Call& call, Address start, u64 old_length, u64 new_length, u32 flags, Address target) {
    constexpr u32 kMayMove = 1, kMoveTo = 2;
    if (flags > (kMayMove | kMoveTo) || flags == kMoveTo || old_length == 0 || new_length == 0 ||
        !is_user_range(call, start, old_length) || new_length > end_of_space(call)) {
        return Error::invalid_argument;
    }
    const u64 old_size = whole_pages(old_length);
    const u64 size = whole_pages(new_length);
    const Region* home = call.memory().find(start);
    if (!home || start + std::min(old_size, size) > home->end) return Error::bad_address;
    Region old = *home;
    if (old.name.starts_with('/')) old.file_offset += start - old.start;
    old.start = start;
    old.end = start + old_size;
    if (!(flags & kMoveTo) && size <= old_size) {
        return size == old_size || unmap(call, start + size, old_size - size) ? Outcome(start) : call.pause();
    }
    // A file's further pages are not at hand, so its mapping cannot grow.
    if (size > kMemoryLimit || (size > old_size && old.name.starts_with('/'))) return kNoMemory;
    if (flags & kMoveTo) {
        const bool overlaps = target < old.end && start < target + size;
        return !is_user_range(call, target, size) || overlaps ? Error::invalid_argument
                                                              : move_mapping(call, old, target, size);
    }
    if (is_user_range(call, start, size) && call.memory().is_free(old.end, size - old_size)) {
        return map_once(call, {old.end, start + size, old.access, old.name, 0, old.kind, old.shared}).value_or(start);
    }
    const auto place = flags & kMayMove ? place_mapping(call, 0, size, 0) : kNoMemory;
    return place ? move_mapping(call, old, *place, size) : place;
}

Error check_mapped(Call& call, Address start, u64 size) {
    if (start % kPageSize != 0) return Error::invalid_argument;
    return is_user_range(call, start, size) && is_mapped(call.memory(), start, size) ? kOk : kNoMemory;
}

Outcome sys_madvise(Call& call, Address start, u64 size, int advice) {
    constexpr int kNotNeeded = 4;
    if (const Error error = check_mapped(call, start, size); error != kOk || advice != kNotNeeded) return error;
    const auto clear = [&](const Region& region, Address first, u64 count) {
        if (!region.shared && !region.name.starts_with('/')) call.memory().zero(first, count);
    };
    return visit_parts(call, start, whole_pages(size), call.progress.emptied, clear) ? Outcome(0) : call.pause();
}

Outcome sys_msync(Call& call, Address start, u64 size, u32) {
    if (const Error error = check_mapped(call, start, size); error != kOk) return error;
    const auto save = [&](const Region&, Address first, u64 count) {
        write_back(call.machine, call.process, first, count);
    };
    return visit_parts(call, start, whole_pages(size), call.progress.transferred, save) ? Outcome(0) : call.pause();
}

Outcome sys_mincore(Call& call, Address start, u64 size, Address address) {
    if (const Error error = check_mapped(call, start, size); error != kOk) return error;
    return size > kMemoryLimit ? kNoMemory : call.store(address, Bytes(whole_pages(size) / kPageSize, 1));
}

constexpr std::array kCalls{
    row<sys_brk>("brk", {45, 12, 4045}),
    row<sys_mmap>("mmap", {kNone, 9, 4090}),  // i386 has mmap2 for this form

    row<sys_old_mmap>("mmap", {90, kNone, kNone}),
    row<sys_mmap2>("mmap2", {192, kNone, 4210}),
    row<sys_munmap>("munmap", {91, 11, 4091}),
    row<sys_mprotect>("mprotect", {125, 10, 4125}),
    row<sys_mremap>("mremap", {163, 25, 4167}),
    row<sys_madvise>("madvise", {219, 28, 4218}),
    row<sys_msync>("msync", {144, 26, 4144}),
    row<sys_mincore>("mincore", {218, 27, 4217}),
    row<always<0>>("mlock", {150, 149, 4154}),
    row<always<0>>("munlock", {151, 150, 4155}),
    row<always<0>>("mlockall", {152, 151, 4156}),
    row<always<0>>("munlockall", {153, 152, 4157}),
};

}  // namespace

Family memory_calls() { return kCalls; }

}  // namespace targets::linux
