#pragma once

#include "targets/linux/kernel_state.hpp"

// The rules of a process's address space, which the loader and the system calls share.
namespace targets::linux {

constexpr Address kLowestMapping = 0x1'0000;  // vm.mmap_min_addr

constexpr u64 whole_pages(u64 size) { return cpu::align_up(size, cpu::kPageSize); }

// Where a mapping without a fixed address goes.
std::optional<Address> find_place(const cpu::Memory& memory, const Platform& platform, u64 size,
                                  u64 alignment = cpu::kPageSize);
// Whether all that is accessible would stay within kMemoryLimit with this range. For a loader, which fills it at once.
bool fits_memory_limit(const cpu::Memory& memory, Address start, u64 size);
void grow_stack(cpu::Memory& memory, const Platform& platform, u64 size);  // as RLIMIT_STACK allows

// Writes what has been stored in a part of a region to its file, if that lies in the private layer. The host's files
// get their stores from Machine::write_back.
void save_stores(KernelState& kernel, const cpu::SharedMemory& shared, files::Host host, const cpu::Region& region,
                 Address start, u64 size);

}  // namespace targets::linux
