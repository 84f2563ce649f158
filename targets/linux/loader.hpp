#pragma once

#include "targets/config/launch_options.hpp"
#include "targets/environment.hpp"
#include "targets/image/elf.hpp"

namespace targets::linux {

// Makes a machine that stands where execve would leave the program. Throws one message that names the cause.
std::unique_ptr<Machine> start_program(const image::Elf& elf, const LaunchOptions& options);

// A kernel for code that someone else has loaded, to serve its system calls.
std::unique_ptr<Environment> make_kernel(Machine& machine, const Module& module, Address heap_start,
                                         const LaunchOptions& options);

}  // namespace targets::linux
