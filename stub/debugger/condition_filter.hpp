#pragma once

#include "cpu/architecture.hpp"
#include "cpu/probes.hpp"
#include "gdbproto/agent.hpp"

namespace stub {

// Turns a breakpoint's conditions into IR, so that the guest runs past a false one without leaving its block. Nothing
// if they are too long or use what the IR lacks. `registers` gives the architecture's index for the debugger's number.
std::optional<cpu::Filter> make_filter(Address breakpoint, const std::vector<gdbproto::Expression>& conditions,
                                       const cpu::Architecture& architecture, std::span<const size_t> registers);

}  // namespace stub
