#pragma once

#include <string_view>

#include "gdbproto/target.hpp"
#include "stub/guest.hpp"

namespace stub::monitor {

// Runs what the user typed after `monitor`, and says whether it succeeded. In a trace frame, nothing may move or
// change the machine.
bool execute(Guest& guest, std::string_view line, gdbproto::Console& console, bool is_in_trace_frame);

// How a line that has moved the machine gave the place.
enum class Destination : u8 { Distance, Name, Tick };
Destination destination_of(std::string_view line);

}  // namespace stub::monitor
