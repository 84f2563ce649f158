#pragma once

#include "stub/commands/command.hpp"
#include "stub/guest.hpp"

// A recording as a command's FILE.
namespace stub {

// Puts what was recorded in the place of the guest's options. Throws if one that was given would change the run.
void take_recording(GuestOptions& guest, const std::vector<std::string>& words, const std::vector<const Option*>& given,
                    bool is_trusted);
std::string inspect_recording(const std::string& path, bool as_json);

}  // namespace stub
