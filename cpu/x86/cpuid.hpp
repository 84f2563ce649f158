#pragma once

#include <array>

#include "cpu/types.hpp"

namespace cpu::x86 {

// eax, ebx, ecx and edx. The same on every host, and only what runs is advertised: x86-64-v2, movbe and lzcnt.
std::array<u32, 4> cpuid(u32 leaf, u32 subleaf);

}  // namespace cpu::x86
