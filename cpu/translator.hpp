#pragma once

#include "cpu/engine.hpp"

namespace cpu {

class BlockRules {
public:
    virtual ~BlockRules() = default;
    virtual bool must_run_alone(Address pc) const = 0;
    virtual bool is_unprotected(Address address) const = 0;  // code there has to check its own bytes
    virtual const Filter* filter_at(Address pc) const = 0;
    virtual const Counts* counts(Address start) const = 0;
};

// From the state's pc. Most code runs seldom, so a first translation is short, and counted. Once that is hot, the block
// follows the path that the counts show, through branches, jumps, calls and their returns.
ir::Block translate(const Architecture& architecture, const Memory& memory, const State& state,
                    const BlockRules& rules);
// One tick, for the slow path. It checks its own bytes.
ir::Block translate_alone(const Architecture& architecture, const Memory& memory, const State& state);

}  // namespace cpu
