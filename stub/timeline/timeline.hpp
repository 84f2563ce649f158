#pragma once

#include "targets/machine.hpp"

namespace stub {

class Checkpoints;
class Excursions;
class ReverseSearch;

// Moves a machine through its history. While one exists, the machine runs only through it.
class Timeline {
public:
    // Recording starts here, and takes at most `cap` bytes; with 0 there is no going back.
    Timeline(targets::Machine& machine, u64 cap);
    ~Timeline();

    targets::Machine& machine() { return machine_; }
    bool recording() const;
    Tick now() const { return machine_.now(); }
    Tick earliest() const;
    Tick latest() const { return machine_.journal().frontier(); }
    u64 bytes() const;

    // Machine::run for at most a few milliseconds, so it may be Paused before `limit`.
    targets::Event run(Tick limit, const targets::Observer& observer);
    // Goes to a tick between earliest() and latest().
    void seek(Tick tick);

    // Finer than a tick: it also tells whether the instruction there has faulted yet. For looking around and coming
    // back.
    struct Place {
        Tick tick;
        targets::Journal::Position position;
    };
    Place here() const { return {now(), machine_.journal().position()}; }
    void return_to(const Place& place);

    // One tick back: Paused, Watch or HistoryStart. As debuggers expect, a watch on x86 is reported with the access
    // undone; on MIPS it is reported without moving, and the debugger removes the watch to step over it.
    targets::Event step_back(const targets::Observer& observer);
    // A bounded part of a reverse continue: nothing while it goes on, then Breakpoint, Watch or HistoryStart. Between
    // the parts the machine is nowhere in particular, so call again with the same observer, or interrupt_search.
    std::optional<targets::Event> search_back(const targets::Observer& observer);
    double search_progress() const;  // from 0 to 1
    void interrupt_search();         // stops where the search has got to

private:
    Tick visible(Tick tick) const;

    targets::Machine& machine_;
    std::unique_ptr<Checkpoints> checkpoints_;
    std::unique_ptr<Excursions> excursions_;
    std::unique_ptr<ReverseSearch> search_;
};

}  // namespace stub
