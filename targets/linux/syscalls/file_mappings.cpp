#include "targets/linux/syscalls/file_mappings.hpp"

#include <algorithm>

#include "cpu/memory/shared_memory.hpp"
#include "targets/linux/mappings.hpp"
#include "targets/linux/open_files.hpp"
#include "targets/linux/syscalls/file_access.hpp"

namespace targets::linux {
namespace {

using cpu::FileId;
using cpu::kPageSize;
using cpu::Region;

cpu::SharedMemory& shared_memory(SyscallContext& call) { return call.machine.core().shared_memory(); }

// Calls visit(memory, address, offset, size) for each private mapping of a part of a file, in any space.
void for_each_private_view(SyscallContext& call, FileId id, u64 offset, u64 end, const auto& visit) {
    for (const cpu::SpaceId space :
         call.kernel.spaces.ids_where([&](const AddressSpace& one) { return one.files.contains(id); })) {
        cpu::Memory& memory = call.machine.core().space(space).memory();
        for (const auto& [start, region] : memory.regions()) {
            if (region.file != id || region.is_shared()) continue;
            const u64 from = std::max(offset, region.file_offset), to = std::min(end, region.offset_of(region.end));
            if (from < to) visit(memory, start + (from - region.file_offset), from, to - from);
        }
    }
}

using Pages = std::vector<std::pair<cpu::Memory*, Address>>;

// A private page follows its file until the guest writes to it, so those that still match are to be read again.
Pages unwritten_private_pages(SyscallContext& call, FileId id, u64 offset, u64 size) {
    Pages pages;
    const auto look = [&](cpu::Memory& memory, Address start, u64 first, u64 length) {
        for (u64 done = 0; done < length; done += kPageSize) {
            if (memory.present(start + done, 1) == 0) continue;
            OpenFile& source = call.kernel.files[call.kernel.mapped_files[id].source];
            Bytes own(kPageSize), theirs = std::move(*read_some(call, source, first + done, kPageSize));
            theirs.resize(kPageSize);
            memory.peek(start + done, own);
            if (own == theirs) pages.emplace_back(&memory, start + done);
        }
    };
    for_each_private_view(call, id, cpu::align_down(offset, kPageSize), whole_pages(offset + size), look);
    return pages;
}

// The present space maps it no more.
void let_go(SyscallContext& call, FileId id) {
    MappedFile mapped = call.kernel.mapped_files[id];
    mapped.spaces -= call.space().files.erase(id);
    if (mapped.spaces != 0) return call.kernel.mapped_files.replace(id, mapped);
    if (mapped.was_shared) shared_memory(call).release(id);
    call.kernel.mapped_files.erase(id);
    if (mapped.source != 0) release_file(call, mapped.source);
}

// What was stored past the end of a file, in its last page, does not become a part of it when it grows.
void clear_past_end(SyscallContext& call, OpenFile& file, FileId id) {
    if (!call.kernel.mapped_files[id].was_shared) return;
    if (const auto status = status_of(call, file)) shared_memory(call).truncate(id, status->size);
}

}  // namespace

Result<FileId> hold_file(SyscallContext& call, OpenFileId source, bool is_shared) {
    MappedFileTable& table = call.kernel.mapped_files;
    OpenFile& file = call.kernel.files[source];
    const auto identity = identity_of(call, file);
    if (!identity) return identity.error();
    // Stores are not refused later, so they are here.
    if (is_shared && file.can_write() && !file.is_on_host() && call.view().is_full()) return Error::not_enough_memory;
    FileId id = table.find(*identity);
    if (id == cpu::kNoFile) id = table.add({*identity});
    MappedFile mapped = table[id];
    mapped.was_shared |= is_shared;
    mapped.spaces += call.space().files.insert(id).second;
    if (mapped.source == 0 || (is_shared && file.can_write() && !call.kernel.files[mapped.source].can_write())) {
        ++file.uses;
        if (const OpenFileId old = std::exchange(mapped.source, source)) release_file(call, old);
    }
    table.replace(id, mapped);
    return id;
}

void release_if_unmapped(SyscallContext& call, FileId id) {
    const cpu::Regions& regions = call.memory().regions();
    if (std::any_of(regions.begin(), regions.end(), [&](const auto& entry) { return entry.second.file == id; })) return;
    let_go(call, id);
}

void release_mapped_files(SyscallContext& call) {
    std::vector<Region> shared;
    for (const auto& [start, region] : call.memory().regions()) {
        if (region.is_shared()) shared.push_back(region);
    }
    for (const Region& region : shared) {
        leave_mapping(call, region, region.start, region.size());
        call.memory().unmap(region.start, region.size());
    }
    for (const FileId id : std::set(call.space().files)) let_go(call, id);
}

bool save_mappings(SyscallContext& call, Address start, u64 size) {
    call.machine.write_back();
    u64& done = call.progress.transferred;
    cpu::for_each_ram_part(call.memory().regions(), start + done, start + size,
                           [&](const Region& region, Address from, Address to) {
                               for (u64 part = 0; region.is_shared() && from < to && !call.must_pause(); from += part) {
                                   from += call.memory().untouched(from, to - from);
                                   part = std::min(to - from, kBytesBetweenPauses);
                                   save_stores(call.kernel, shared_memory(call), call.host(), region, from, part);
                                   call.work += part;
                                   done = from + part - start;
                               }
                           });
    return !call.must_pause();
}

Error sync_mapped_files(SyscallContext& call, Address start, u64 size) {
    Error error = kOk;
    cpu::for_each_ram_part(call.memory().regions(), start, start + size, [&](const Region& region, Address, Address) {
        if (!region.is_shared() || error != kOk) return;
        const OpenFileId source = call.kernel.mapped_files[region.file].source;
        if (source != 0) error = sync_file(call, call.kernel.files[source], files::Sync::Data);
    });
    return error;
}

void leave_mapping(SyscallContext& call, const Region& region, Address start, u64 size) {
    if (!region.is_shared()) return;
    call.machine.write_back();
    save_stores(call.kernel, shared_memory(call), call.host(), region, start, size);
    const u64 offset = region.offset_of(start);
    if (shared_memory(call).count_mappings(region.file, offset, size) == 1)
        shared_memory(call).drop_pages(region.file, offset, size);
}

FileId mapping_id_of(SyscallContext& call, OpenFile& file) {
    const bool is_file = file.stream ? file.stream->is_file() : file.kind == OpenFile::Kind::File;
    if (!is_file || call.kernel.mapped_files.empty()) return cpu::kNoFile;
    const auto identity = identity_of(call, file);
    return identity ? call.kernel.mapped_files.find(*identity) : cpu::kNoFile;
}

bool has_writable_mapping(SyscallContext& call, OpenFile& file) {
    const FileId id = mapping_id_of(call, file);
    const auto is_writable = [&](const auto& one) {
        return one.second.file == id && one.second.is_shared() && one.second.may_become_writable;
    };
    return std::ranges::any_of(
        call.kernel.spaces.ids_where([&](const AddressSpace& one) { return one.files.contains(id); }),
        [&](cpu::SpaceId space) {
            return std::ranges::any_of(call.machine.core().space(space).memory().regions(), is_writable);
        });
}

Result<u64> write_through_mappings(SyscallContext& call, OpenFile& file, u64 offset, ByteView bytes,
                                   const std::function<Result<u64>()>& write) {
    const FileId id = mapping_id_of(call, file);
    if (id == cpu::kNoFile) return write();
    clear_past_end(call, file, id);
    const Pages stale = unwritten_private_pages(call, id, offset, bytes.size());
    const Result<u64> written = write();
    if (written) shared_memory(call).update(id, offset, bytes.first(*written));
    for (const auto& [memory, page] : stale) memory->reset(page, kPageSize);
    return written;
}

Error resize_through_mappings(SyscallContext& call, OpenFile& file, u64 size, const std::function<Error()>& resize) {
    const FileId id = mapping_id_of(call, file);
    if (id == cpu::kNoFile) return resize();
    clear_past_end(call, file, id);
    const Pages stale = unwritten_private_pages(call, id, size, 0);
    if (const Error error = resize(); error != kOk) return error;
    shared_memory(call).truncate(id, size);
    for (const auto& [memory, page] : stale) memory->reset(page, kPageSize);
    for_each_private_view(
        call, id, whole_pages(size), ~u64{0},
        [](cpu::Memory& memory, Address start, u64 /*offset*/, u64 length) { memory.reset(start, length); });
    return kOk;
}

void flush_stream_mappings(SyscallContext& call, OpenFile& file) {
    const FileId id = call.kernel.mapped_files.has_shared() ? mapping_id_of(call, file) : cpu::kNoFile;
    if (id == cpu::kNoFile || !call.kernel.mapped_files[id].was_shared) return;
    call.machine.write_back();
    shared_memory(call).truncate(id, 0);
}

}  // namespace targets::linux
