#pragma once

#include "cpu/call_stack.hpp"
#include "cpu/space.hpp"
#include "cpu/supervisor.hpp"

namespace cpu {

// A CPU, and the address spaces that it runs in. It holds the registers and the shadow stack of one thread; whoever has
// more copies each in when its turn comes.
class Core {
public:
    // With one space. Falls back on the interpreter where the JIT cannot run; `engine()` tells.
    Core(const Architecture& architecture, EngineKind engine);
    ~Core();

    // ---- Of the running thread
    State& state() { return state_; }
    const State& state() const { return state_; }
    CallStack& calls() { return calls_; }
    const CallStack& calls() const { return calls_; }
    const Architecture& architecture() const { return space_->architecture(); }
    EngineKind engine() const { return space_->engine(); }
    Memory& memory() { return space_->memory(); }
    const Memory& memory() const { return space_->memory(); }
    AddressSet& intercepts() { return space_->intercepts(); }
    const AddressSet& intercepts() const { return space_->intercepts(); }
    KnownCode& known_code() { return space_->known_code(); }
    // Null unless the model has kPrivileged. Such a core has one space, whose regions are physical.
    Supervisor* supervisor() { return supervisor_.get(); }
    const Supervisor* supervisor() const { return supervisor_.get(); }

    // Runs until state().tick is `limit`, or something else stops it. A breakpoint at the first pc stops it too.
    Stop run(Tick limit, const Probes& probes);
    // Runs one tick, past any breakpoint or intercept. Kind::Limit if nothing stopped it.
    Stop step(const Probes& probes);
    void set_pause(const Pause& pause) { pause_ = pause; }
    // For every run from now on, whatever its probes. Like them it is no part of the machine. Null takes it away.
    void set_instrument(Instrument* instrument);

    // Ends the present tick at `next`, for whoever served a trap or an intercept.
    void retire(Address next) {
        state_.pc = next;
        ++state_.tick;
    }

    // ---- Spaces
    SpaceId add_space(const Architecture& architecture);  // an empty one
    std::optional<SpaceId> fork_space();                  // a copy of the present one; nothing if the host has no room
    void remove_space(SpaceId id);                        // not the present one
    void enter(SpaceId id) { space_ = spaces_.at(id).get(); }
    SpaceId space_id() const { return space_->id(); }
    Space& space(SpaceId id) { return *spaces_.at(id); }
    const Space& space(SpaceId id) const { return *spaces_.at(id); }
    SharedMemory& shared_memory() { return backplane_.shared; }
    const SharedMemory& shared_memory() const { return backplane_.shared; }
    // A large space that has been removed takes long to give to history, and to the host. Runs do that first, in parts.
    bool is_clearing_up() const { return removed_ != nullptr; }
    u64 touched_bytes() const;  // of all spaces together; it depends on the engine and on history
    void attach(Bus& bus, Pager& pager);

    // ---- History
    // All of a core but the contents of its memory, which undo logs restore.
    struct Snapshot {
        State state;
        CallStack calls;
        SpaceId space = 0;
        std::map<SpaceId, Space::Layout> layouts;
        Supervisor::Snapshot supervisor;
    };
    Snapshot snapshot() const;
    void restore(const Snapshot& snapshot, std::span<const UndoLog* const> newest_first);
    Recorder& recorder() { return recorder_; }
    const Recorder& recorder() const { return recorder_; }
    void add_to(Digest& digest) const;  // the spaces

private:
    void make_space(SpaceId id, const Architecture& architecture, WindowLayout best = WindowLayout::Linear);
    SpaceId free_id() const;
    void clear_up(bool may_pause);

    // core_windows.cpp
    void give_up_linear_window();
    void note_ticks(Tick ticks);
    bool take_window(Memory& memory, WindowLayout layout);

    EngineKind engine_;
    State state_;
    CallStack calls_;
    Pause pause_;
    Instrument* instrument_ = nullptr;
    Recorder recorder_;
    std::unique_ptr<SharedMemory> shared_memory_;
    Backplane backplane_;
    std::unique_ptr<DispatcherPool> dispatchers_;
    std::map<SpaceId, std::unique_ptr<Space>> spaces_;
    std::unique_ptr<Space> removed_;
    std::map<SpaceId, Tick> recent_ticks_;
    Space* space_ = nullptr;
    std::unique_ptr<Supervisor> supervisor_;
};

// A thread's registers and live calls, whatever the engines have left unsettled in them.
void add_thread_to(Digest& digest, const Architecture& architecture, State state, const CallStack& calls);

}  // namespace cpu
