#pragma once

#include "targets/image/elf.hpp"
#include "targets/linux/kernel_state.hpp"

namespace targets::linux {

constexpr u64 kLargestLoader = 64 << 20;

// A program that has been read and checked, with all that is needed to start it.
struct Executable {
    struct File {
        image::Elf elf;
        std::string path;  // in the guest, without links
    };

    File program;
    std::optional<File> loader;
    std::string file_name;  // as it was asked for
    std::vector<std::string> arguments;
    std::vector<std::string> variables;
};

// Fills the machine's present space, which is empty, and sets the registers. Throws if the program does not fit.
AddressSpace load(Machine& machine, const Executable& executable, const Credentials& credentials);

}  // namespace targets::linux
