#pragma once

#include <functional>
#include <optional>

#include "cpu/types.hpp"

namespace targets {

class Journal;

// What decides a run's schedule, randomness and time.
struct Repeatability {
    std::optional<u64> seed;
    bool is_chaotic = false;
    bool counts_ticks = false;                      // for time, in place of the host's clocks
    std::function<void(Journal&)> prepare_journal;  // of a new machine, before its loader asks it anything
};

}  // namespace targets
