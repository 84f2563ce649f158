#pragma once

#include "targets/linux/mappings.hpp"
#include "targets/linux/syscalls/call.hpp"

// The parts of mmap and munmap that other calls need.
namespace targets::linux {

// `flags` are in the generic numbering, and an `id` of 0 is no file.
Outcome map_memory(SyscallContext& call, Address hint, u64 length, u32 protection, u32 flags, OpenFileId id,
                   u64 offset);
bool unmap_memory(SyscallContext& call, Address start, u64 size);  // false if the call must pause first
Error check_mapped(SyscallContext& call, Address start, u64 size);
bool has_room_for_mapping(SyscallContext& call);
bool discard_pages(SyscallContext& call, Address start, u64 size);  // as MADV_DONTNEED; false as above

// advice.cpp
void forget_advice(AddressSpace& space, Address start, Address end);
void follow_advice_in_child(cpu::Memory& memory, AddressSpace& space);

}  // namespace targets::linux
