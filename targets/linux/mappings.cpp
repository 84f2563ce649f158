#include "targets/linux/mappings.hpp"

#include "cpu/memory/shared_memory.hpp"

namespace targets::linux {

std::optional<Address> find_place(const cpu::Memory& memory, const Platform& platform, u64 size, u64 alignment) {
    return memory.find_free_down(size, kLowestMapping, platform.mapping_top, alignment);
}

bool fits_memory_limit(const cpu::Memory& memory, Address start, u64 size) {
    u64 others = 0;
    for (const auto& [first, region] : memory.regions()) {
        if (region.access == cpu::kNoAccess || region.kind != cpu::Region::Kind::Ram) continue;
        const u64 overlap = std::clamp(start + size, first, region.end) - std::clamp(start, first, region.end);
        others += region.size() - overlap;
    }
    return size <= kMemoryLimit && others + size <= kMemoryLimit;
}

void grow_stack(cpu::Memory& memory, const Platform& platform, u64 size) {
    const Address bottom = platform.stack_top - whole_pages(std::min(size, kMaxStackSize));
    const cpu::Region* stack = memory.find(platform.stack_top - kStackSize);
    if (!stack || stack->name != "[stack]" || bottom >= stack->start) return;
    if (memory.is_free(bottom, stack->start - bottom)) memory.map({bottom, stack->start, stack->access, stack->name});
}

void save_stores(KernelState& kernel, const cpu::SharedMemory& shared, files::Host host, const cpu::Region& region,
                 Address start, u64 size) {
    if (region.sharing != cpu::Region::Sharing::Shared || !region.may_become_writable) return;
    const MappedFile& file = kernel.mapped_files[region.file];
    if (!file.identity) return;
    const files::Handle& handle = kernel.files[file.source].handle;
    shared.for_each_page(region.file, region.offset_of(start), size, [&](cpu::FileId, u64 offset, ByteView page) {
        const Bytes own = std::move(*kernel.view.read(host, handle, offset, page.size()));
        if (!std::equal(own.begin(), own.end(), page.begin()))
            kernel.view.write_beyond_limit(host, handle, offset, page.first(own.size()));
    });
}

}  // namespace targets::linux
