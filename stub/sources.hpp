#pragma once

#include <string>
#include <vector>

#include "targets/config/launch_options.hpp"
#include "targets/machine.hpp"

// A program's source files. They are read as the guest would, so debug information can lead to no other file.
namespace stub {

// Those that the DWARF of the selected thread's program names, but for the system's headers.
std::vector<std::string> source_paths(const targets::Machine& machine);
// Null if the guest cannot see it.
std::shared_ptr<const Bytes> read_source(const targets::Machine& machine, const targets::LaunchOptions& launch,
                                         const std::string& path);

}  // namespace stub
