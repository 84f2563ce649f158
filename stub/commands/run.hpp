#pragma once

#include "stub/guest.hpp"

namespace stub {

// Tells the user how a run with no debugger ended, and gives the exit status.
int conclude(Guest& guest, const targets::Event& end, bool as_json);

}  // namespace stub
