#pragma once

#include "stub/guest.hpp"

namespace stub {

// Says how the guest died. For a crash: the cause, the faulting instruction and the registers.
void report_death(Guest& guest, const targets::Event& death);

}  // namespace stub
