#pragma once

#include <functional>

#include "cpu/architecture.hpp"

namespace cpu {

struct BlockRules {
    std::function<bool(Address pc)> must_run_alone;
    std::function<bool(Address address)> is_unprotected;  // code there has to check its own bytes
};

// The path from the state's pc through untaken branches and direct jumps and calls.
ir::Block translate(const Architecture& architecture, const Memory& memory, const State& state,
                    const BlockRules& rules);
// One tick, for the slow path. It checks its own bytes.
ir::Block translate_alone(const Architecture& architecture, const Memory& memory, const State& state);

}  // namespace cpu
