#pragma once

#include "stub/commands/command.hpp"
#include "stub/guest.hpp"

namespace stub {

// Parses `[OPTIONS] FILE [ARGS...]`, with the command's own options and those that describe a guest.
GuestOptions parse_guest(CommandLine& line, std::vector<Option> options);

}  // namespace stub
