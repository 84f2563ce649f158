#pragma once

#include "targets/event.hpp"

// A system call or hook with much to do pauses between its parts, so that Ctrl-C is heard. It is then blocked with
// nothing to wait for. Where it pauses must depend on the machine alone, since a replay has to pause there too.
namespace targets {

constexpr u64 kBytesBetweenPauses = 8 << 20;

inline Event pause_event() { return {.kind = Event::Kind::Blocked, .wait = {.deadline = 0}}; }
inline bool is_pause(const Event& event) { return event.kind == Event::Kind::Blocked && event.wait.deadline == 0; }

}  // namespace targets
