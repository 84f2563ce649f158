#pragma once

#include "cpu/block_rules.hpp"

namespace cpu {

// From the state's pc. Most code runs seldom, so a first translation is one short block, which is counted. Once that is
// hot, it is the entry of a region. What `region` held is replaced, and its memory used again.
void translate(const EngineContext& parts, const BlockRules& rules, ir::CodeRegion& region);
// One tick, for the slow path. It checks its own bytes.
ir::Block translate_alone(const EngineContext& parts);

}  // namespace cpu
