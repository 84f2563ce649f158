#pragma once

#include "cpu/mips/state.hpp"
#include "cpu/stop.hpp"

namespace cpu::mips {

// Sets Cause, EPC and BadVAddr as the CPU does when it takes the exception.
void note_exception(State& state, const Stop& stop);

// Of the exception noted last.
std::string_view exception_name(const State& state);
Address exception_vector(const State& state);

}  // namespace cpu::mips
