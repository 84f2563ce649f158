#include "targets/linux/syscalls/memory.hpp"

#include <fmt/core.h>

#include "cpu/memory/host_limit.hpp"
#include "cpu/memory/shared_memory.hpp"
#include "targets/encoding.hpp"
#include "targets/files/programs.hpp"
#include "targets/linux/mappings.hpp"
#include "targets/linux/router/devices.hpp"
#include "targets/linux/syscalls/file_access.hpp"
#include "targets/linux/syscalls/file_mappings.hpp"
#include "targets/linux/syscalls/table.hpp"

// The address space.
namespace targets::linux {
namespace {

using cpu::kPageSize;
using cpu::Region;
using namespace map_flag;

constexpr Error kNoMemory = Error::not_enough_memory;
// Of one process's shared mappings, which take the host's addresses and mappings whether they are touched or not.
constexpr u64 kSharedLimit = u64{64} << 30;
constexpr u32 kAllAccess = 7;  // PROT_ bits are cpu::Access

Address end_of_space(const SyscallContext& call) { return call.program().platform().end; }

bool is_user_range(const SyscallContext& call, Address start, u64 size) {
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

bool fits_shared_limit(SyscallContext& call, const Region& wanted) {
    u64 total = wanted.size();
    for (const auto& [start, region] : call.memory().regions()) {
        const u64 replaced = std::clamp(wanted.end, start, region.end) - std::clamp(wanted.start, start, region.end);
        total += region.is_shared() ? region.size() - replaced : 0;
    }
    if (total <= kSharedLimit) return true;
    call.notify_once(fmt::format("the guest was refused more than {} GiB of shared mappings", kSharedLimit >> 30));
    return false;
}

// As Linux does by default, this refuses only a request that all of the machine's memory could not meet.
bool can_commit(SyscallContext& call, u64 size) {
    if (size <= kMemoryLimit) return true;
    call.notify_once(fmt::format("the guest was refused more than {} GiB of memory at once", kMemoryLimit >> 30));
    return false;
}

// RLIMIT_AS counts all that is mapped, and RLIMIT_DATA what is private and can be written.
bool is_within_own_limits(SyscallContext& call, const Region& added) {
    const u64 most = call.process.limits[Limit::kAddressSpace].soft, most_data = call.process.limits[Limit::kData].soft;
    if (most == Limit::kInfinite && most_data == Limit::kInfinite) return true;
    const auto is_data = [](const Region& one) {
        return (one.access & cpu::kWrite) && !one.is_shared() && one.name != "[stack]";
    };
    u64 all = added.size(), data = is_data(added) ? added.size() : 0;
    for (const auto& [start, region] : call.memory().regions()) {
        const u64 kept =
            region.size() - (std::clamp(added.end, start, region.end) - std::clamp(added.start, start, region.end));
        if (region.kind == Region::Kind::Ram && region.name != "[stack]") all += kept;
        if (is_data(region)) data += kept;
    }
    return all <= most && (data <= most_data || !is_data(added));
}

// What a vast anonymous mapping has had written depends on the engine and on history, and a replay must pause alike.
u64 count_untouched(SyscallContext& call, const Region& region, Address start, u64 size) {
    constexpr u64 kVast = u64{1} << 30;
    const u64 known = call.memory().untouched(start, size);
    if (known != 0 || region.file != cpu::kNoFile || size <= kVast) return known;
    const auto look = [&] { return Answer{static_cast<i64>(call.memory().unwritten(start, size))}; };
    const u64 untouched = call.machine.journal().ask(Question::Memory, look).value;
    require_sound(untouched <= size);
    return untouched;
}

// Visits what is mapped of a range in parts, from `done` on. False if the call must pause first. Reserved space and
// absent pages are passed at no charge, since they can be vast.
bool visit_parts(SyscallContext& call, Address start, u64 size, u64& done, const auto& visit) {
    const cpu::Regions& regions = call.memory().regions();
    while (done < size) {
        if (call.must_pause()) return false;
        const Region* region = call.memory().find(start + done);
        if (!region) {
            const auto next = regions.upper_bound(start + done);
            done = next == regions.end() ? size : std::min(size, next->first - start);
            continue;
        }
        const Address address = call.memory().canonical(start + done);
        const u64 rest = std::min(size - done, region->end - address);
        const u64 untouched = count_untouched(call, *region, address, rest);
        const u64 part =
            untouched >= std::min(rest, kBytesBetweenPauses) ? untouched : std::min(rest, kBytesBetweenPauses);
        if (part != untouched) call.work += part;
        visit(*region, start + done, part);
        done += part;
    }
    return true;
}

// Does the slow part of unmapping a range beforehand: files and history get its contents. False as above.
bool empty(SyscallContext& call, Address start, u64 size) {
    const auto clear = [&](const Region& region, Address first, u64 count) {
        leave_mapping(call, region, call.memory().canonical(first), count);
        if (size > kBytesBetweenPauses) call.memory().reset(first, count);
    };
    return visit_parts(call, start, size, call.progress.emptied, clear);
}

// Makes a change to the layout of a range, and lets go of the files that only it had mapped.
void change_layout(SyscallContext& call, Address start, u64 size, const auto& change) {
    std::set<cpu::FileId> files;
    cpu::for_each_ram_part(call.memory().regions(), start, start + size,
                           [&](const Region& region, Address, Address) { files.insert(region.file); });
    files.erase(cpu::kNoFile);
    change();
    if (!call.space().advice.empty()) forget_advice(call.space(), start, start + size);
    for (const cpu::FileId file : files) release_if_unmapped(call, file);
}

// Maps a region over whatever is there. Unless that is done, it gives what the call is to answer.
std::optional<Outcome> map_once(SyscallContext& call, const Region& region) {
    if (call.progress.place) return std::nullopt;
    if (!is_within_own_limits(call, region)) return kNoMemory;
    if (!has_room_for_mapping(call) || (region.is_shared() && !fits_shared_limit(call, region))) return kNoMemory;
    if (!empty(call, region.start, region.size())) return call.pause();
    bool is_mapped = false;
    change_layout(call, region.start, region.size(), [&] { is_mapped = call.memory().map(region); });
    if (!is_mapped) {
        call.notify_once("the guest was refused memory that the host cannot give" + cpu::host_memory_limit());
        return kNoMemory;
    }
    call.progress.place = region.start;
    call.progress.emptied = 0;
    return std::nullopt;
}

Outcome sys_brk(SyscallContext& call, Address wanted) {
    AddressSpace& space = call.space();
    if (wanted < space.program->heap_start || wanted > end_of_space(call)) return space.heap_end;
    const Address old_end = whole_pages(space.heap_end);
    const Address new_end = whole_pages(wanted);
    if (new_end < old_end && !unmap_memory(call, new_end, old_end - new_end)) return call.pause();
    if (new_end > old_end) {
        const cpu::Access access = space.program->effective_access(cpu::kRead | cpu::kWrite);
        if (!call.memory().is_free(old_end, new_end - old_end + kPageSize) || !can_commit(call, new_end - old_end) ||
            map_once(call, {old_end, new_end, access, "[heap]"})) {
            return space.heap_end;
        }
    }
    return space.heap_end = wanted;
}

Result<Address> place_mapping(SyscallContext& call, Address hint, u64 size, u32 flags) {
    if (call.progress.place) return *call.progress.place;
    const cpu::Memory& memory = call.memory();
    const Platform& platform = call.program().platform();
    if (flags & (kFixed | kFixedIfFree)) {
        if (hint % kPageSize != 0) return Error::invalid_argument;
        if (!is_user_range(call, hint, size)) return kNoMemory;
        if (hint < kLowestMapping && !call.can(Capability::RawIo)) return Error::operation_not_permitted;
        return (flags & kFixedIfFree) && !memory.is_free(hint, size) ? Result<Address>(Error::file_exists) : hint;
    }
    hint = cpu::align_down(hint, kPageSize);
    if (hint >= kLowestMapping && is_user_range(call, hint, size) && memory.is_free(hint, size)) return hint;
    const bool wants_low = call.abi.word_size < platform.abi.word_size || (flags & call.abi.map_32bit);
    const auto place =
        wants_low ? memory.find_free_up(size, 0x4000'0000, 0x8000'0000) : find_place(memory, platform, size);
    return place ? Result<Address>(*place) : kNoMemory;
}

bool can_store(SyscallContext& call, const OpenFile& file) {
    return file.can_write() &&
           !(call.view().seals_of(file.handle).value_or(0) & (kSealOfWrites | kSealOfFutureWrites)) &&
           !(file.stream && file.stream->is_append_only());
}

Error check_mappable(SyscallContext& call, const OpenFile* file, u32 access, u32 flags) {
    if (!file || (file->flags & open_flag::kPathOnly)) return Error::bad_file_descriptor;
    if (!file->can_read() || ((flags & kShared) && (access & cpu::kWrite) && !can_store(call, *file)))
        return call.view().seals_of(file->handle) && file->can_write() ? Error::operation_not_permitted
                                                                       : Error::permission_denied;
    const bool is_file =
        file->kind == OpenFile::Kind::File ? !file->is_directory() : file->stream && file->has_offset();
    return is_file || file->kind == OpenFile::Kind::Zero ? kOk : Error::no_such_device;
}

// Gives a region the file that it maps: an open one, or else anonymous memory.
Error attach_file(SyscallContext& call, Region& region, OpenFileId source, bool is_shared) {
    using Sharing = Region::Sharing;
    if (source == 0) {
        if (!is_shared) return kOk;
        region.file = call.kernel.mapped_files.add({.anonymous_size = region.size(), .spaces = 1, .was_shared = true});
        call.space().files.insert(region.file);
        region.sharing = Sharing::Shared;
        return kOk;
    }
    const OpenFile& file = call.kernel.files[source];
    const auto id = hold_file(call, source, is_shared);
    region.file = *id;
    region.name = file.stream ? "" : link_text(call.kernel, file);
    region.may_become_writable = !is_shared || can_store(call, file);
    if (is_shared) region.sharing = file.is_on_host() ? Sharing::WrittenBack : Sharing::Shared;
    return id.error();
}

Outcome sys_mmap(SyscallContext& call, Address hint, u64 length, u32 protection, u32 flags, int descriptor,
                 u64 offset) {
    const auto* slot = call.descriptors().slot(descriptor);
    return map_memory(call, hint, length, protection, call.abi.map_flags.flags_to_generic(flags), slot ? slot->file : 0,
                      offset);
}

Outcome sys_wide_mmap(SyscallContext& call, Address hint, u64 length, u32 protection, u32 flags, int descriptor,
                      WideArgument offset) {
    return sys_mmap(call, hint, length, protection, flags, descriptor, offset.value);
}

Outcome sys_mmap2(SyscallContext& call, Address hint, u64 length, u32 protection, u32 flags, int descriptor, u64 page) {
    return sys_mmap(call, hint, length, protection, flags, descriptor, page * kPageSize);
}

// i386's first mmap takes its arguments in memory.
Outcome sys_old_mmap(SyscallContext& call, Address address) {
    const auto block = call.fetch(address, 24);
    if (!block) return Error::bad_address;
    const auto word = [&](size_t index) { return static_cast<u32>(block->get(4 * index, 4)); };
    return sys_mmap(call, word(0), word(1), word(2), word(3), static_cast<int>(word(4)), word(5));
}

Outcome sys_munmap(SyscallContext& call, Address start, u64 size) {
    if (size == 0 || !is_user_range(call, start, size)) return Error::invalid_argument;
    if (!has_room_for_mapping(call) && is_mapped(call.memory(), start - 1, whole_pages(size) + 2)) {
        return kNoMemory;  // the hole would make one more mapping
    }
    return unmap_memory(call, start, whole_pages(size)) ? Outcome(0) : call.pause();
}

Outcome sys_mprotect(SyscallContext& call, Address start, u64 size, u32 protection) {
    constexpr u32 kGrowsDown = 0x0100'0000;
    if (start % kPageSize != 0 || (protection & ~(kAllAccess | kGrowsDown))) return Error::invalid_argument;
    if (size == 0) return 0;
    if (!is_user_range(call, start, size) || !is_mapped(call.memory(), start, size)) return kNoMemory;
    const Address end = start + whole_pages(size);
    if (protection & kGrowsDown) start = call.memory().find(start)->start;
    const cpu::Access access = call.program().effective_access(static_cast<cpu::Access>(protection & kAllAccess));
    if ((access & cpu::kWrite) && !call.memory().can_poke(start, end - start)) return Error::permission_denied;
    if (!has_room_for_mapping(call)) return kNoMemory;
    call.memory().protect(start, end - start, access);
    return 0;
}

Outcome move_mapping(SyscallContext& call, const Region& old, Address target, u64 size, bool keeps_old = false) {
    Region moved = old;
    moved.start = target;
    moved.end = target + size;
    if (const auto outcome = map_once(call, moved)) return *outcome;
    const auto copy = [&](const Region&, Address first, u64 count) {
        call.memory().copy_pages(first, target + (first - old.start), count);
    };
    const bool is_done = visit_parts(call, old.start, std::min(old.size(), size), call.progress.transferred, copy) &&
                         (old.size() == 0 || (keeps_old ? discard_pages : unmap_memory)(call, old.start, old.size()));
    return is_done ? Outcome(target) : call.pause();
}

Outcome sys_mremap(SyscallContext& call, Address start, u64 old_length, u64 new_length, u32 flags, Address target) {
    constexpr u32 kMayMove = 1, kMoveTo = 2, kKeepOld = 4;
    if (flags > (kMayMove | kMoveTo | kKeepOld) || (flags != 0 && !(flags & kMayMove)) ||
        ((flags & kKeepOld) && old_length != new_length) || new_length == 0 ||
        !is_user_range(call, start, old_length) || new_length > end_of_space(call)) {
        return Error::invalid_argument;
    }
    const u64 old_size = whole_pages(old_length);
    const u64 size = whole_pages(new_length);
    const Region* home = call.memory().find(start);
    if (!home || start + std::min(old_size, size) > home->end) return Error::bad_address;
    if (old_size == 0 && !home->is_shared()) return Error::invalid_argument;  // else it asks for a second mapping
    Region old = *home;
    if (old.has_offset()) old.file_offset = old.offset_of(start);
    old.start = start;
    old.end = start + old_size;
    if (flags <= kMayMove && size <= old_size) {
        return size == old_size || unmap_memory(call, start + size, old_size - size) ? Outcome(start) : call.pause();
    }
    // What the loader has copied from the program's file cannot grow.
    const bool is_copy = old.has_offset() && old.file == cpu::kNoFile;
    const bool is_too_far = old.is_shared() && old.file_offset + size > cpu::SharedMemory::kMaxFileSize;
    if ((size > old_size && is_copy) || is_too_far) return kNoMemory;
    const bool is_charged = !old.is_shared() && (old.access & cpu::kWrite) && size > old_size;
    if (is_charged && !can_commit(call, size - old_size)) return kNoMemory;
    if (flags & kMoveTo) {
        const bool overlaps = target < old.end && start < target + size;
        return !is_user_range(call, target, size) || overlaps ? Error::invalid_argument
                                                              : move_mapping(call, old, target, size, flags & kKeepOld);
    }
    if (size > old_size && is_user_range(call, start, size) && call.memory().is_free(old.end, size - old_size)) {
        Region more = old;
        more.file_offset = old.has_offset() ? old.offset_of(old.end) : 0;
        more.start = old.end;
        more.end = start + size;
        return map_once(call, more).value_or(start);
    }
    const auto place = flags & kMayMove ? place_mapping(call, 0, size, 0) : kNoMemory;
    return place ? move_mapping(call, old, *place, size, flags & kKeepOld) : place;
}

constexpr std::array kCalls{
    row<sys_brk>("brk"),
    row<sys_mmap>("mmap", ~(kOnI386 | kOnN32)),  // i386 has mmap2 for this form
    row<sys_wide_mmap>("mmap", kOnN32),

    row<sys_old_mmap>("mmap", kOnI386),
    row<sys_mmap2>("mmap2"),
    row<sys_munmap>("munmap"),
    row<sys_mprotect>("mprotect"),
    row<sys_mremap>("mremap"),
};

}  // namespace

Outcome map_memory(SyscallContext& call, Address hint, u64 length, u32 protection, u32 flags, OpenFileId id,
                   u64 offset) {
    if (length == 0 || offset % kPageSize != 0 || !(flags & (kShared | kPrivate))) return Error::invalid_argument;
    if (length > end_of_space(call)) return kNoMemory;
    const u64 size = whole_pages(length);
    OpenFile* file = nullptr;
    if (!(flags & kAnonymous)) {
        id = memory_of_device(call, id, offset + size, (flags & kShared) && (protection & cpu::kWrite));
        file = call.kernel.files.find(id);
        if (const Error error = check_mappable(call, file, protection, flags); error != kOk) return error;
        if (offset > INT64_MAX - size) return Error::value_too_large;
        if ((flags & kShared) && offset + size > cpu::SharedMemory::kMaxFileSize) return kNoMemory;
        if (protection & cpu::kExecute) files::record_program(call.view(), file->handle);
        if (file->kind == OpenFile::Kind::Zero) file = nullptr;
    }
    const bool is_charged = flags & kShared ? !file : (protection & cpu::kWrite) != 0;
    if (is_charged && !(flags & kNoReserve) && !can_commit(call, size)) return kNoMemory;
    const auto start = place_mapping(call, hint, size, flags);
    if (!start) return start;
    Region region{.start = *start,
                  .end = *start + size,
                  .access = call.program().effective_access(static_cast<cpu::Access>(protection & kAllAccess)),
                  .file_offset = file ? offset : 0};
    const Error error = attach_file(call, region, file ? id : 0, flags & kShared);
    if (error != kOk) return error;
    const std::optional<Outcome> outcome = map_once(call, region);
    if (outcome && region.file != cpu::kNoFile) release_if_unmapped(call, region.file);
    return outcome.value_or(start);
}

bool unmap_memory(SyscallContext& call, Address start, u64 size) {
    if (!empty(call, start, size)) return false;
    change_layout(call, start, size, [&] { call.memory().unmap(start, size); });
    return true;
}

Error check_mapped(SyscallContext& call, Address start, u64 size) {
    if (start % kPageSize != 0) return Error::invalid_argument;
    return is_user_range(call, start, size) && is_mapped(call.memory(), start, size) ? kOk : kNoMemory;
}

bool has_room_for_mapping(SyscallContext& call) {
    if (call.memory().regions().size() < kMaxRegions) return true;
    call.notify_once(fmt::format("the guest was refused more than {} mappings", kMaxRegions));
    return false;
}

bool discard_pages(SyscallContext& call, Address start, u64 size) {
    const auto clear = [&](const Region& region, Address first, u64 count) {
        if (region.file != cpu::kNoFile || !region.has_offset()) call.memory().reset(first, count);
    };
    return visit_parts(call, start, size, call.progress.emptied, clear);
}

Family memory_calls() { return kCalls; }

}  // namespace targets::linux
