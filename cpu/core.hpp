#pragma once

#include "cpu/architecture.hpp"
#include "cpu/call_stack.hpp"
#include "cpu/memory/memory.hpp"

namespace cpu {

class Dispatcher;

enum class EngineKind : u8 { Interpreter, Jit };

// Why this build or host cannot run the JIT; empty if it can.
std::string_view jit_obstacle();

// A CPU with its memory, and the engines that run it.
class Core {
public:
    // Falls back on the interpreter where the JIT cannot run; `engine()` tells.
    Core(const Architecture& architecture, EngineKind engine);
    ~Core();

    const Architecture& architecture() const { return architecture_; }
    EngineKind engine() const;
    State& state() { return state_; }
    const State& state() const { return state_; }
    Memory& memory() { return memory_; }
    const Memory& memory() const { return memory_; }
    CallStack& calls() { return calls_; }
    const CallStack& calls() const { return calls_; }
    // Where run stops with Kind::Intercept, for hooks and ends. Part of the machine, unlike a breakpoint.
    AddressSet& intercepts() { return intercepts_; }
    const AddressSet& intercepts() const { return intercepts_; }

    // Runs until state().tick is `limit`, or something else stops it. A breakpoint at the first pc stops it too.
    Stop run(Tick limit, const Probes& probes);
    // Runs one tick, past any breakpoint or intercept. Kind::Limit if nothing stopped it.
    Stop step(const Probes& probes);

    // Lets `run` return Kind::Limit early, at a place that is cheap to go on from.
    struct Pause {
        Tick near = ~Tick{0};
        u64 epoch_bytes = ~u64{0};
        size_t slow_steps = ~size_t{0};
    };
    void set_pause(const Pause& pause) { pause_ = pause; }

    // Ends the present tick at `next`, for whoever served a trap or an intercept.
    void retire(Address next) {
        state_.pc = next;
        ++state_.tick;
    }

private:
    const Architecture& architecture_;
    State state_;
    Memory memory_;
    CallStack calls_;
    AddressSet intercepts_;
    Pause pause_;
    std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace cpu
