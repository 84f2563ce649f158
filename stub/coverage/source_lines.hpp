#pragma once

#include <string>
#include <vector>

#include "cpu/types.hpp"

namespace stub::coverage {

// Where in an ELF file the code of each line and function begins, by its DWARF. Addresses are without the ISA bit.
struct SourceLines {
    struct Line {
        Address address;
        size_t path;
        int number;
        Address function;  // its entry, which tells apart the copies of a template, or of a function in a header
    };
    struct Function {
        Line entry;  // with the line that declares it
        std::string name;
    };

    std::vector<std::string> paths;
    std::vector<Line> lines;
    std::vector<Function> functions;
};

bool has_source_lines(ByteView file);
SourceLines read_source_lines(ByteView file);  // without what is damaged, or what the linker has dropped

}  // namespace stub::coverage
