#pragma once

#include "targets/image/elf.hpp"

namespace targets::abi {

// What a MIPS file's code expects in $gp: as the file states it, or else as its code sets it. A link-time address.
std::optional<Address> find_global_pointer(const image::Elf& elf);

}  // namespace targets::abi
