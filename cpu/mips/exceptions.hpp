#pragma once

#include "cpu/mips/state.hpp"
#include "cpu/stop.hpp"

namespace cpu::mips {

// Sets Cause and BadVAddr as the CPU does when it takes the exception.
void note_exception(State& state, const Stop& stop);

}  // namespace cpu::mips
