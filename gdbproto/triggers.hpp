#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "gdbproto/agent.hpp"

namespace gdbproto {

enum class BreakpointKind : Byte { Software, Hardware };
enum class WatchKind : Byte { Write, Read, Access };

struct Breakpoint {
    Address address = 0;
    BreakpointKind kind = BreakpointKind::Software;

    bool operator<(const Breakpoint& b) const { return std::tie(address, kind) < std::tie(b.address, b.kind); }
};

struct Watchpoint {
    Address address = 0;
    Word length = 0;
    WatchKind kind = WatchKind::Write;

    bool operator<(const Watchpoint& b) const {
        return std::tie(address, length, kind) < std::tie(b.address, b.length, b.kind);
    }
};

// Those of one address space.
struct Points {
    std::map<Breakpoint, std::vector<Expression>> breakpoints;  // with their conditions
    std::set<Watchpoint> watchpoints;

    // The breakpoint at `address`, if any of its conditions holds or cannot be evaluated.
    std::optional<BreakpointKind> breakpoint_hit(Address address, Target& target) const;
};

// What one client wants the target to stop for. It belongs to the session, and so leaves with the client.
class Triggers {
public:
    const Points& points(Word process) const;
    bool has_points() const;
    Points& edit_points(Word process);
    // A client takes points to be in the memory, so that they are copied or shared with it, and go when it does.
    void copy_points(Word parent, Word child) { points_[child] = std::make_shared<Points>(points(parent)); }
    void share_points(Word parent, Word child);
    void forget_points(Word process) { points_.erase(process); }
    void forget_points() { points_.clear(); }

    std::optional<std::set<Word>> syscalls;  // an empty set catches all
    std::bitset<256> passed_signals;         // go to the program without a stop

private:
    std::map<Word, std::shared_ptr<Points>> points_;
};

}  // namespace gdbproto
