#pragma once

#include <string>

#include "stub/guest.hpp"

namespace stub {

// The cause, the faulting instruction and the registers of a guest that this event killed.
std::string crash_report(Guest& guest, const targets::Event& death);

}  // namespace stub
