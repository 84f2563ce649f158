#pragma once

#include "targets/image/elf.hpp"
#include "targets/launch.hpp"

namespace targets::linux {

// Makes a machine that stands where execve would leave the program. Throws one message that names the cause.
std::unique_ptr<Machine> start_program(const image::Elf& elf, const LaunchOptions& options);

}  // namespace targets::linux
