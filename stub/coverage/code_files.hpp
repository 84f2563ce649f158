#pragma once

#include <deque>

#include "targets/image/elf.hpp"
#include "targets/machine.hpp"

namespace stub::coverage {

// A program or library, in whichever processes it is loaded. Code that lies in none gets one that stands for its
// memory.
struct CodeFile {
    std::string path;
    cpu::AddressRange linked;  // addresses here are the link-time ones
    Address first_bias = 0;
    std::shared_ptr<const Bytes> dwarf;  // an ELF file with line information, if that is wanted and there is one
};

// Tells which file the code at an address came from.
class CodeFiles {
public:
    // A range of the running space that holds one file's code.
    struct Mapping {
        cpu::AddressRange range;
        size_t file = 0;
        Address bias = 0;
    };

    explicit CodeFiles(bool wants_dwarf) : wants_dwarf_(wants_dwarf) {}

    // `symbols` is a file that may have the DWARF that the machine's program lacks.
    void attach(const targets::Machine& machine, std::shared_ptr<const Bytes> symbols);
    Mapping find(Address address);
    const std::deque<CodeFile>& all() const { return files_; }

private:
    struct MappedFile {
        size_t file = 0;
        std::vector<targets::image::Segment> segments;  // none if it is no ELF file
    };

    size_t add(CodeFile file);
    std::shared_ptr<const Bytes> if_has_dwarf(std::shared_ptr<const Bytes> bytes) const;
    size_t add_module(const targets::Module& module);
    MappedFile read_mapped(const cpu::Region& region);
    std::optional<Mapping> find_in_regions(Address address);
    std::optional<Mapping> find_in_modules(Address address);

    bool wants_dwarf_;
    std::deque<CodeFile> files_;
    const targets::Machine* machine_ = nullptr;
    Mapping program_;  // empty under Linux, where it changes
    std::map<std::string, size_t> modules_;
    std::map<std::string, MappedFile> mapped_;
    std::map<Address, size_t> memories_;
};

}  // namespace stub::coverage
