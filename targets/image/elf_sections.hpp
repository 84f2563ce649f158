#pragma once

#include "targets/image/elf.hpp"

namespace targets::image {

// A section that an ELF file has, or is to get.
struct Section {
    std::string name;
    u32 type = 0;
    u64 flags = 0;
    Address address = 0;
    u64 offset = 0;
    u64 size = 0;
    u32 link = 0;
    u32 info = 0;
    u64 alignment = 1;
    u64 entry_size = 0;
};

// Those of the file, the null one included. A file that has lost them gets the ones that its segments imply.
std::vector<Section> sections_of(const Elf& elf);
const Section* find_section(const std::vector<Section>& sections, std::string_view name);
ByteView contents_of(const Elf& elf, const Section* section);  // empty for null

}  // namespace targets::image
