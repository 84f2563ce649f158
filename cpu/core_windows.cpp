// Who gets the fast windows, of which there are few. None of this shows in what a guest does.
#include <algorithm>

#include "cpu/core.hpp"

namespace cpu {
namespace {

// A round ends when one space has run this long, which is about what translating its blocks again takes.
constexpr Tick kRound = Tick{1} << 27, kBusy = kRound / 8;
// A move copies all that the space has touched, and nothing can interrupt it.
constexpr u64 kMostToMove = u64{64} << 20, kMostToMoveAtFork = u64{16} << 20;

}  // namespace

// Whoever starts other programs is mostly about to wait for them.
void Core::give_up_linear_window() {
    Memory& own = memory();
    if (own.window_layout() != WindowLayout::Linear || own.own_bytes() > kMostToMoveAtFork) return;
    if (!own.move_to(WindowLayout::Folded)) own.move_to(WindowLayout::Scattered);
}

// One that is free, or else that of a space which has hardly run.
bool Core::take_window(Memory& memory, WindowLayout layout) {
    if (layout >= memory.window_layout() || !memory.suits(layout)) return false;
    if (memory.move_to(layout)) return true;
    for (const auto& [id, space] : spaces_) {
        Memory& holder = space->memory();
        if (holder.window_layout() != layout || recent_ticks_[id] >= kBusy || holder.own_bytes() > kMostToMove)
            continue;
        return holder.move_to(WindowLayout::Scattered) && memory.move_to(layout);
    }
    return false;
}

void Core::note_ticks(Tick ticks) {
    if ((recent_ticks_[space_id()] += ticks) < kRound) return;
    for (const auto& [id, space] : spaces_) {
        Memory& memory = space->memory();
        if (recent_ticks_[id] < kBusy || space->engine() != EngineKind::Jit || memory.own_bytes() > kMostToMove)
            continue;
        if (take_window(memory, WindowLayout::Linear) || take_window(memory, WindowLayout::Folded)) break;
    }
    recent_ticks_.clear();
}

}  // namespace cpu
