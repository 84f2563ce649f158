#pragma once

#include "stub/commands/command.hpp"
#include "targets/launch.hpp"

namespace stub {

bool is_target_file(const std::string& path);

// Hands each key at the top of the file to the option of that name, and the rest to `launch`.
void apply_target_file(const std::string& path, const std::vector<Option>& options, targets::LaunchOptions& launch);

}  // namespace stub
