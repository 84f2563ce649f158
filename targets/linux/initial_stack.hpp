#pragma once

#include "targets/linux/executable.hpp"

namespace targets::linux {

constexpr u64 kMaxStackContents = kStackSize / 4;

// Lays out argc, argv, envp and auxv as the kernel does, on a stack that is mapped already, and tells the program
// where. `entries` are those of auxv that do not point into the stack.
void build_stack(Machine& machine, Program& program, const Executable& contents,
                 const std::vector<std::pair<u64, u64>>& entries);

}  // namespace targets::linux
