#pragma once

#include "stub/free_run.hpp"

namespace stub {

// Runs to the end, tells the user how that came, and gives the exit status.
int conclude(Guest& guest, FreeRun& run, bool as_json);

}  // namespace stub
