#include "gdbproto/triggers.hpp"

#include <algorithm>

namespace gdbproto {

std::optional<BreakpointKind> Points::breakpoint_hit(Address address, Target& target) const {
    const auto holds = [&](const Expression& condition) { return condition.evaluate(target) != Word{0}; };
    for (auto it = breakpoints.lower_bound({address}); it != breakpoints.end() && it->first.address == address; ++it) {
        const auto& [breakpoint, conditions] = *it;
        if (conditions.empty() || std::any_of(conditions.begin(), conditions.end(), holds)) return breakpoint.kind;
    }
    return std::nullopt;
}

const Points& Triggers::points(Word process) const {
    static const Points kNone;
    const auto found = points_.find(process);
    return found == points_.end() ? kNone : *found->second;
}

bool Triggers::has_points() const {
    return std::any_of(points_.begin(), points_.end(), [](const auto& entry) {
        return !entry.second->breakpoints.empty() || !entry.second->watchpoints.empty();
    });
}

Points& Triggers::edit_points(Word process) {
    std::shared_ptr<Points>& points = points_[process];
    if (!points) points = std::make_shared<Points>();
    return *points;
}

void Triggers::share_points(Word parent, Word child) {
    edit_points(parent);
    points_[child] = points_[parent];
}

}  // namespace gdbproto
