#pragma once

#include "cpu/architecture.hpp"
#include "cpu/call_stack.hpp"
#include "cpu/engine_kind.hpp"
#include "cpu/memory/memory.hpp"
#include "cpu/profile.hpp"

namespace cpu {

class Instrument;

// Lets a run return Stop::Kind::Limit early, at a place that is cheap to go on from.
struct Pause {
    Tick near = ~Tick{0};
    u64 epoch_bytes = ~u64{0};
    size_t slow_steps = ~size_t{0};
};

// All that a block depends on, besides its bytes, its mode and the probes.
struct CodeForm {
    const Architecture* architecture = nullptr;
    EngineKind engine{};
    WindowLayout layout{};
    Mirror mirror;

    bool operator==(const CodeForm&) const = default;
};

// What an engine works on. The memory may be another at each run, of the same form.
struct EngineContext {
    const Architecture& architecture;
    State& state;
    Memory* memory;
    CallStack& calls;
    Supervisor* supervisor = nullptr;
    Instrument* instrument = nullptr;
};

// Runs blocks, one after another, for as long as nothing needs attention.
class Engine {
public:
    // In each case State is exact, and pc names an instruction that has not begun.
    enum class Exit : u8 {
        Missing,  // there is no block at pc
        Leave,    // the instruction must run alone
        Fault,    // likewise, and finding that out took a host signal
        Budget,   // the block at pc is longer than what is left
        Stale,    // the bytes of the block at pc have changed, or its page must be checked
        Hot,      // the counted block at pc has run often
    };

    virtual ~Engine() = default;
    virtual Exit run(u64 budget) = 0;
    virtual bool can_run() const { return true; }        // in the present state
    virtual bool add(const ir::CodeRegion& region) = 0;  // false if it must be cleared first
    virtual void drop(Address start) = 0;
    virtual void suspend(Address start, bool is_suspended) = 0;  // such a block is kept, but counts as missing
    virtual bool has(Address start) = 0;                         // even a suspended one
    virtual Profile* profile(Address start) = 0;                 // null if no counted block has started there
    virtual void clear() = 0;
    // Says which accesses are watched now. True if it must be cleared, since its blocks do not suit those or the state.
    virtual bool adapt(Access /*watched*/) { return false; }
    virtual bool has_host_x87() const { return false; }
};

// Each keeps a reference to `parts`.
std::unique_ptr<Engine> make_interpreter(const EngineContext& parts);
std::unique_ptr<Engine> make_jit(const EngineContext& parts);

}  // namespace cpu
