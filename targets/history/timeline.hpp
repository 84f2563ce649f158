#pragma once

#include <map>

#include "targets/machine.hpp"

namespace targets::history {

class Checkpoints;
class InferiorCalls;
class ReverseSearch;

// The number of the Stopped event that comes where a recording ends before its guest. Running on leaves the recording.
constexpr int kRecordingEnded = -2;

// Moves a machine through its history. While one exists, the machine runs only through it.
class Timeline {
public:
    // Recording starts here, and takes at most `cap` bytes; with 0 there is no going back.
    Timeline(Machine& machine, u64 cap);
    ~Timeline();

    Machine& machine() { return machine_; }
    bool recording() const;
    Tick now() const { return machine_.now(); }
    Tick earliest() const;
    Tick latest() const { return machine_.journal().frontier(); }
    u64 bytes() const;
    bool is_coarse() const;  // so that going back even a little takes seconds

    // Machine::run for at most a few milliseconds, so it may be Paused before `limit`.
    Event run(Tick limit, const Observer& observer);
    // Asked now and then while `run` rehearses a bare machine, which can take seconds. True makes it pause.
    std::function<bool()> is_interrupted;
    // Hears how each `run` ends, and whether it has just reached its tick. It may shorten a wait.
    std::function<void(Event&, bool has_arrived)> after_run;
    void resume_with(int signal) { machine_.resume_with(signal, reported_); }
    void forget_signal() { reported_.signal = false; }  // so that it is reported again, unless resume_with replaces it
    // Asked now and then during a long move, with how much of it is done, from 0 to 1. False gives the move up.
    using ProgressCallback = std::function<bool(double done)>;
    // Goes to a tick between earliest() and latest(). False if it was given up on the way.
    bool seek(Tick tick, const ProgressCallback& on_progress = {});

    // While a recording is played, call before the user is shown the machine. It replays up to the recording's next
    // check, and comes back. If that throws Divergence, history has been cut off at the last check that held.
    void verify();
    InferiorCalls& inferior_calls() { return *inferior_calls_; }

    // Names for ticks. Those in a future that is discarded go with it.
    std::map<std::string, Tick>& marks() { return marks_; }

    // Where the machine stands, exactly. A tick is not enough: its instruction may have been tried already, and have
    // faulted or be waiting, which the journal's position tells.
    struct Place {
        Tick tick;
        Journal::Position position;
        Event::Kind event;  // so that a signal or system call is not reported a second time
        ThreadId thread;    // the selected one
        bool operator==(const Place&) const = default;
    };
    Place here() const { return {now(), machine_.journal().position(), last_event_, machine_.thread()}; }
    void return_to(const Place& place);
    // Calls `look`, which may move about in history, and then comes back, also if it throws.
    void visit_history(const std::function<void()>& look);
    // Calls `act`, which may change the machine and run it directly, and then undoes all of that, also if it throws.
    void run_and_undo(const std::function<void()>& act);
    // Goes to the start of the last tick, not before `floor`, that hits a breakpoint or watch, and selects its thread.
    // If there is none, or the search is given up, it gives false and leaves the machine anywhere.
    bool find_last(const Observer& observer, Tick floor, const ProgressCallback& on_progress = {});

    // A bounded part of a step back to the previous tick of a thread, or with 0 of any, but not before `floor`: nothing
    // while it goes on, then Paused, Watch or HistoryStart. As debuggers expect, a watch on x86 is reported with the
    // access undone; on MIPS it is reported without moving, and the debugger removes the watch to step over it.
    std::optional<Event> step_back(ThreadId thread, Tick floor, const Observer& observer);
    // A bounded part of a reverse continue: nothing while it goes on, then Breakpoint, Watch or HistoryStart. Between
    // the parts the machine is nowhere in particular, so call again with the same observer, or interrupt_search.
    std::optional<Event> search_back(Tick floor, const Observer& observer);
    double search_progress() const;  // from 0 to 1
    void interrupt_search();         // stops where the search or step has got to

private:
    struct Step {
        Tick origin;
        Tick end;  // of the history that may hold the previous tick
        std::optional<Tick> target;
    };

    void return_to_moment(const Place& place);
    Tick end_of_previous_tick(ThreadId thread) const;
    Event watch_tick(Tick origin, const Observer& observer);
    Tick visible(Tick tick) const;
    void before_move();
    bool rehearse();
    Event run_recorded(Tick limit, const Observer& observer);
    Event run_on(Tick limit, const Observer& observer);
    bool go_to(Tick tick, const ProgressCallback& on_progress);
    void undo_after(const std::function<void()>& act);
    // playback.cpp
    Event play(Tick limit, const Observer& observer);
    [[noreturn]] void cut_off(const Divergence& cause);

    Machine& machine_;
    Reported reported_;
    std::unique_ptr<Checkpoints> checkpoints_;
    std::unique_ptr<InferiorCalls> inferior_calls_;
    std::unique_ptr<ReverseSearch> search_;
    std::optional<Step> step_;
    std::map<std::string, Tick> marks_;
    Event::Kind last_event_ = Event::Kind::Paused;
    bool is_visiting_ = false;
    bool has_told_of_end_ = false;
};

}  // namespace targets::history
