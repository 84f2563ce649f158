#pragma once

#include "targets/linux/process.hpp"

namespace targets::linux {

struct StackContents {
    std::string file_name;
    std::vector<std::string> arguments;
    std::vector<std::string> variables;
    std::vector<std::pair<u64, u64>> auxv;  // without the entries that point into the stack
};

struct InitialStack {
    Address pointer = 0;
    Bytes auxv;
};

// Lays out argc, argv, envp and auxv as the kernel does, on a stack that is mapped already.
InitialStack build_stack(cpu::Memory& memory, const Platform& platform, const StackContents& contents);

}  // namespace targets::linux
