#pragma once

#include <deque>

#include "targets/machine.hpp"

namespace stub {

// The places that a machine can be put back to, all at or before its present tick, within a cap on memory.
class Checkpoints {
public:
    Checkpoints(targets::Machine& machine, u64 cap);
    ~Checkpoints();

    Tick earliest() const { return list_.front().tick(); }
    Tick latest_at(Tick tick) const;  // the latest checkpoint that is not after it, or the earliest
    u64 bytes() const;

    // Runs the machine for a few milliseconds at most, and takes a checkpoint if one is due.
    targets::Event run(Tick limit, const targets::Observer& observer);
    // A bounded part of the way to a tick, with no stops; true once there. Checkpoints get denser toward it, since
    // whoever goes there mostly wants the ticks before it next.
    bool approach(Tick tick);
    // Starts an epoch of memory without a checkpoint, so that what follows can be undone by itself.
    void set_epoch_aside();
    u64 cap() const { return cap_; }

private:
    struct Checkpoint {
        targets::Machine::Snapshot snapshot;
        cpu::UndoLog undo;  // from the next checkpoint back to this; the newest one's goes on in Memory
        u64 bytes = 0;

        Tick tick() const { return snapshot.state.tick; }
    };

    bool is_due() const;
    void take();
    void restore(Tick tick);
    void weigh(size_t index);
    void keep_within_cap();
    size_t least_missed() const;
    void merge_into_predecessor(size_t index);
    void drop_oldest();

    targets::Machine& machine_;
    u64 cap_;
    std::deque<Checkpoint> list_;
    u64 list_bytes_ = 0;
    targets::HostTime run_time_ = 0;  // since the newest checkpoint
    targets::HostTime total_run_time_ = 0;
    u64 journal_bytes_then_ = 0;
};

// Machine::run for a few milliseconds at most. It also pauses once the epoch of memory, with what is logged
// meanwhile, takes `epoch_bytes`.
targets::Event run_slice(targets::Machine& machine, Tick limit, const targets::Observer& observer,
                         u64 epoch_bytes = ~u64{0});

}  // namespace stub
