#pragma once

#include "cpu/types.hpp"

// Calls of the host for ranges of the guest's pages. The host's own may be larger: Arm's have 4, 16 or 64 KiB.
namespace cpu {

// Only generated code needs the host to protect single pages of the guest's, and its host has pages of their size.
#ifdef EMUSTUB_JIT
constexpr bool kHostProtectsPages = true;
#else
constexpr bool kHostProtectsPages = false;
#endif

void advise_whole_pages(u8* start, u64 size, int advice);  // those that lie within the range
// Makes it zeros, and gives the memory back by `advice`. A part of one of the host's pages has to be writable.
void discard_pages(u8* start, u64 size, int advice);

}  // namespace cpu
