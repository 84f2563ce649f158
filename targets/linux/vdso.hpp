#pragma once

#include "targets/image/elf.hpp"
#include "targets/linux/program.hpp"

namespace targets::linux {

// Maps the library that Linux gives every process. Its functions just make their system calls, since time has to come
// through the journal. It lies between the mappings and the stack, and is left out if the program is in its way.
void map_vdso(cpu::Memory& memory, Program& program, const image::Elf& like);

}  // namespace targets::linux
