#pragma once

#include "targets/image/elf.hpp"
#include "targets/linux/program.hpp"

namespace targets::linux {

// Maps a file's segments as the kernel does. A position-independent one goes to `base`, or without that to where mmap
// would put it. `path` is its name in the guest. Throws if it does not fit.
Module map_elf(cpu::Memory& memory, const Program& program, const image::Elf& elf, const std::string& path,
               std::optional<Address> base);

}  // namespace targets::linux
