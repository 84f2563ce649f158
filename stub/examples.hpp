#pragma once

#include <span>
#include <string_view>

#include "cpu/types.hpp"

namespace stub {

// A program from examples/, built into emustub.
struct Example {
    std::string_view name;
    std::string_view source;
    std::string_view elf;

    std::string_view lesson() const;
    std::string_view cpu_name() const;
    // The ELF, with debug information that says that NAME.s lies in this folder. A debugger reads source only from its
    // own disk.
    Bytes program(std::string_view source_folder) const;
};

std::span<const Example> examples();
const Example& find_example(std::string_view name);  // throws

}  // namespace stub
