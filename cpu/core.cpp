#include "cpu/core.hpp"

#include <limits>
#include <stdexcept>

#include "cpu/digest.hpp"
#include "cpu/memory/shared_memory.hpp"

namespace cpu {

Core::Core(const Architecture& architecture, EngineKind engine)
    : engine_(engine),
      state_(architecture.initial_state()),
      shared_memory_(std::make_unique<SharedMemory>(recorder_)),
      backplane_{recorder_, *shared_memory_} {
    enter(add_space(architecture));
}

Core::~Core() = default;

void Core::attach(Bus& bus, Pager& pager) {
    backplane_.bus = &bus;
    backplane_.pager = &pager;
}

void Core::make_space(SpaceId id, const Architecture& architecture) {
    spaces_[id] = std::make_unique<Space>(id, architecture, engine_, state_, calls_, backplane_);
}

SpaceId Core::add_space(const Architecture& architecture) {
    if (spaces_.size() == std::numeric_limits<SpaceId>::max()) throw std::length_error("too many address spaces");
    SpaceId id = 1;
    while (spaces_.contains(id)) ++id;
    make_space(id, architecture);
    return id;
}

std::optional<SpaceId> Core::fork_space() {
    const SpaceId id = add_space(architecture());
    space(id).intercepts() = intercepts();
    if (space(id).memory().copy_from(memory())) return id;
    remove_space(id);
    return std::nullopt;
}

// Unmapping puts its contents in the undo log, from which it can be made again.
void Core::remove_space(SpaceId id) {
    Memory& memory = space(id).memory();
    for (const auto& [start, region] : Regions(memory.regions())) memory.unmap(start, region.size());
    spaces_.erase(id);
}

Core::Snapshot Core::snapshot() const {
    Snapshot snapshot{state_, calls_, space_id()};
    for (const auto& [id, space] : spaces_) snapshot.layouts.emplace(id, space->layout());
    return snapshot;
}

void Core::restore(const Snapshot& snapshot, std::span<const UndoLog* const> newest_first) {
    std::erase_if(spaces_, [&](const auto& entry) {
        const auto old = snapshot.layouts.find(entry.first);
        return old == snapshot.layouts.end() || old->second.architecture != &entry.second->architecture();
    });
    for (const auto& [id, layout] : snapshot.layouts) {
        if (!spaces_.contains(id)) make_space(id, *layout.architecture);
        space(id).restore(layout);
    }
    recorder_.rewind(newest_first);
    enter(snapshot.space);
    state_ = snapshot.state;
    calls_ = snapshot.calls;
}

void Core::add_to(Digest& digest) const {
    digest.add(space_id());
    add_thread_to(digest, architecture(), state_, calls_);
    for (const auto& [id, space] : spaces_) {
        digest.add(id, space->architecture().traits().name, space->intercepts());
        space->memory().add_to(digest);
    }
}

void add_thread_to(Digest& digest, const Architecture& architecture, State state, const CallStack& calls) {
    architecture.normalize(state);
    digest.add(state.pc, state.tick, state.mode, state.float_status, state.storage);
    for (const CallFrame& frame : calls.live_frames(architecture.stack_pointer(state)))
        digest.add(frame.entry, frame.return_address, frame.stack_pointer, frame.return_slot);
}

}  // namespace cpu
