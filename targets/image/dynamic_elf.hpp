#pragma once

#include "targets/image/elf.hpp"

namespace targets::image {

// A file with no code, which a dynamic loader will take.
struct DynamicElf {
    std::string interpreter;  // makes it a program, and not a library
    std::string soname;
    std::string search_path;
    std::vector<std::string> needed;
    std::vector<std::string> functions;  // that it defines
};

// For the same CPU and ABI as `like`.
Bytes write_dynamic_elf(const DynamicElf& contents, const Elf& like);

}  // namespace targets::image
