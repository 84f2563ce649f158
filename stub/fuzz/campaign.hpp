#pragma once

#include "stub/guest.hpp"

namespace stub::fuzz {

// Serves an AFL++ tool until it goes, with a run from the same start for each of its test cases.
void serve_campaign(GuestOptions options, std::span<u8> edges);
// For one that starts a process for each. It gives the exit status, or dies of the guest's signal.
int serve_one_run(GuestOptions options, std::span<u8> edges);

}  // namespace stub::fuzz
