#pragma once

#include "stub/explain/trace/call_tree.hpp"
#include "stub/free_run.hpp"

namespace stub::trace {

struct Options {
    std::vector<std::string> functions;  // to start in; without any, `main` or else the first instruction
    size_t depth = ~size_t{0} - 1;
    size_t calls = 10'000;
    bool libraries = false;
};

// The variant that glibc chooses for this CPU, of a function such as strlen. It is where a call would begin.
Address chosen_variant(Guest& guest, const std::string& name);

// Steps a guest through the calls that are asked for, and lets it run freely elsewhere. It follows the threads and the
// children of the process that it begins in, for as long as they run the same program.
class Tracer {
public:
    static constexpr Tick kMostTicks = 5'000'000;

    // Throws if a function is unknown.
    Tracer(explain::Inspector& inspector, FreeRun& run, const Options& options);

    // Ends at a limit, or when there is no more to see. The guest may not have ended then.
    void trace();

    std::vector<TracedThread> threads() const;                   // those that made calls, by their first
    const std::string& cut_short() const { return cut_short_; }  // why, if it was

    // For the first thread to be followed: before each instruction that is in view, and once where its last call has
    // returned.
    std::function<void(const explain::Effects&)> on_step;

private:
    // One thread's part of the trace.
    struct Lane {
        enum class State : u8 { Waiting, Stepping, OutOfView, Done };

        targets::ThreadInfo thread;
        CallTree tree;
        State state = State::Waiting;
        targets::Observer observer;
        bool has_end = false;  // it began with a call, and so can see that return
        Tick unseen = 0;       // ticks since it was last in view
    };

    void find_starts();
    void add_starts(const std::string& name);
    std::optional<Address> reach_main();
    bool reach(Address address);
    Lane* running_lane();
    void change(Lane& lane, Lane::State state);
    void follow(Lane& lane);
    void leave(Lane& lane);
    void check_limits();
    void step(Lane& lane);
    void enter_handler(Lane& lane, Address from);
    void close_if_leaving(const targets::Event& event);
    void close(Lane& lane, TracedCall::End end);

    explain::Inspector& inspector_;
    FreeRun& run_;
    const Options& options_;
    OwnCode own_code_;
    std::map<targets::ThreadId, std::unique_ptr<Lane>> lanes_;  // null for a thread of another program
    Lane* shown_ = nullptr;                                     // to on_step
    std::optional<Address> main_;
    cpu::AddressSet starts_;
    targets::Observer all_signals_;
    size_t call_count_ = 0;
    Tick stepped_ = 0;
    std::string cut_short_;
};

}  // namespace stub::trace
