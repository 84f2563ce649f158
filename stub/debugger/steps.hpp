#pragma once

#include "stub/debugger/inferiors.hpp"
#include "stub/debugger/registers/register_view.hpp"

namespace stub {

// The forward steps of one resume. Each counts its own thread's ticks, however many of others come between.
class Steps {
public:
    // `target` is where conditions read registers and memory.
    Steps(Guest& guest, gdbproto::Target& target, RegisterViews& views)
        : guest_(guest), target_(target), views_(views) {}

    void begin(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers);
    bool empty() const { return steps_.empty(); }
    bool contains(ThreadId thread) const { return steps_.contains(thread); }
    // Whether one is over. Its thread is then the selected one.
    bool is_over();
    // Whether steps have stopped the running thread so often that its turn is to end. True once.
    bool must_give_way();

    // The selected thread's last tick was not the end of its system call.
    void discount_tick();
    // The client has been told of a fork, or the end of a vfork. Linux stops a thread for those inside the call, so its
    // next step leads nowhere.
    void note_stop_in_call();
    void forget_stop() { stop_in_call_ = {}; }

private:
    struct Step {
        Tick ticks = 0;  // that its thread had run
        gdbproto::Range range;
        std::vector<Address> guesses;  // where the client expects it to lead, if it has only planted breakpoints there
    };

    Tick ticks_of(ThreadId thread) const;
    const gdbproto::Points& points() const;
    void add_guessed_step(const gdbproto::Resume& resume);
    std::optional<ThreadId> awaited_thread();
    void count_toward_turn(const gdbproto::Resume& resume);

    Guest& guest_;
    gdbproto::Target& target_;
    RegisterViews& views_;
    const gdbproto::Triggers* triggers_ = nullptr;
    std::map<ThreadId, Step> steps_;
    std::pair<ThreadId, Tick> stop_in_call_;
    struct {
        ProcessId process = 0;
        ThreadId thread = 0;
        Address address = 0;
    } return_;
    unsigned steps_in_turn_ = 0;
};

}  // namespace stub
