#pragma once

#include <optional>

#include "cpu/types.hpp"

namespace targets::image {

// gdb takes a MIPS program marked FPXX, which is Debian's default, to have no FPU, and so passes and returns its
// doubles in the wrong registers. For such a program this gives a copy marked as it runs here: hard float with FR=0.
// There is none for a program without a build id, since gdb could not tell that the copy is the same program.
std::optional<Bytes> relabel_fpxx(ByteView elf);

}  // namespace targets::image
