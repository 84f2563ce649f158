#pragma once

#include "targets/linux/process.hpp"

// The rules of a process's address space, which the loader and the system calls share.
namespace targets::linux {

constexpr Address kLowestMapping = 0x1'0000;  // vm.mmap_min_addr

constexpr u64 whole_pages(u64 size) { return cpu::align_up(size, cpu::kPageSize); }

// Where a mapping without a fixed address goes.
std::optional<Address> find_place(const cpu::Memory& memory, const Platform& platform, u64 size,
                                  u64 alignment = cpu::kPageSize);
// Whether making this range accessible would stay within kMemoryLimit.
bool fits_memory_limit(const cpu::Memory& memory, Address start, u64 size);

// Shared mappings of files.
void track_shared(Process& process, SharedMapping mapping);  // taking its file to hold zeros
// These bytes from the mapping's start are as in the file.
void note_unchanged(const cpu::Memory& memory, SharedMapping& mapping, u64 from, u64 count);
void write_back(Machine& machine, Process& process, Address start, u64 size);
void forget_shared(Machine& machine, Process& process, Address start, u64 size);  // writes back first

}  // namespace targets::linux
