#include "gdbproto/triggers.hpp"

#include <algorithm>

namespace gdbproto {

std::optional<BreakpointKind> Triggers::breakpoint_hit(Address address, Target& target) const {
    const auto holds = [&](const Expression& condition) { return condition.evaluate(target) != Word{0}; };
    for (auto it = breakpoints.lower_bound({address}); it != breakpoints.end() && it->first.address == address; ++it) {
        const auto& [breakpoint, conditions] = *it;
        if (conditions.empty() || std::any_of(conditions.begin(), conditions.end(), holds)) return breakpoint.kind;
    }
    return std::nullopt;
}

}  // namespace gdbproto
