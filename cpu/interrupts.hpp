#pragma once

#include "cpu/architecture.hpp"

namespace cpu {

constexpr Tick kNever = ~Tick{0};

// The tick from which the CPU takes an interrupt, as Trap::Interrupt. Only an instruction that runs on the slow path
// may change it.
Tick next_interrupt(const Architecture& architecture, const State& state);

}  // namespace cpu
