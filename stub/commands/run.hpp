#pragma once

#include "stub/free_run.hpp"

namespace stub {

// Runs to the end, tells the user how that came, and gives the exit status.
int conclude(Guest& guest, FreeRun& run, bool as_json);

// The same for a run that has ended without the program that --follow names. It throws, unless the user ended it.
int conclude_unfollowed(Guest& guest, FreeRun& run);

}  // namespace stub
