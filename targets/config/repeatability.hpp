#pragma once

#include <optional>

#include "cpu/types.hpp"

namespace targets {

// What decides a run's schedule, randomness and time.
struct Repeatability {
    std::optional<u64> seed;
    bool is_chaotic = false;
    bool counts_ticks = false;  // for time, in place of the host's clocks
};

}  // namespace targets
