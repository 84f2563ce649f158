#include "stub/timeline/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "targets/pause.hpp"

namespace stub {
namespace {

using targets::Event;
using targets::HostTime;

constexpr HostTime kMicrosecond = 1000, kMillisecond = 1000 * kMicrosecond;

// The clock is read after each part of a slice. A tick can take a microsecond, so a part must not be long.
constexpr HostTime kSliceTime = 2 * kMillisecond;
constexpr Tick kTicksPerPart = 1 << 18;
constexpr size_t kSlowStepsPerPart = 256;

// Checkpoints are spaced so that they cost about a fortieth of the run, within these bounds.
constexpr HostTime kShortestInterval = 20 * kMillisecond, kLongestInterval = 1000 * kMillisecond;
constexpr HostTime kCostPerGranule = 80 * kMicrosecond, kCostPerFrame = 20;
constexpr int kRunPerCost = 40;
// Fresh memory costs several times what reused memory does, so the list grows slowly. No gap then passes half a second.
constexpr HostTime kFewestCheckpoints = 8, kMostCheckpoints = 256, kTimePerKeptCheckpoint = 250 * kMillisecond;

// Each checkpoint on the way to a tick is this much nearer to it than the last, down to the shortest distance.
constexpr Tick kApproachRatio = 8, kShortestApproach = 2048;

// Bounds on what the containers add, and the heap, which grows by huge pages.
constexpr u64 kHeapSlack = 4 << 20;
constexpr u64 kBytesPerNode = 160, kBytesPerEnvironment = 16 << 10;

}  // namespace

Event run_slice(targets::Machine& machine, Tick limit, const targets::Observer& observer, u64 epoch_bytes) {
    const HostTime end = targets::host_now() + kSliceTime;
    const u64 logged = machine.journal().bytes();
    while (true) {
        machine.core().set_pause({machine.now() + kTicksPerPart, epoch_bytes, kSlowStepsPerPart});
        Event event = machine.run(limit, observer);
        const u64 taken = machine.memory().epoch_bytes() + std::max(machine.journal().bytes(), logged) - logged;
        if (event.kind != Event::Kind::Paused || machine.now() >= limit || taken >= epoch_bytes ||
            targets::host_now() >= end) {
            machine.core().set_pause({});
            return event;
        }
    }
}

Checkpoints::Checkpoints(targets::Machine& machine, u64 cap)
    : machine_(machine), cap_(cap - std::min(cap / 4, kHeapSlack)) {
    machine_.journal().set_recording(true);
    machine_.memory().limit_epoch(cap_);
    take();
}

Checkpoints::~Checkpoints() {
    machine_.journal().set_recording(false);
    machine_.memory().stop_recording();
}

Tick Checkpoints::latest_at(Tick tick) const {
    const auto after =
        std::partition_point(list_.begin() + 1, list_.end(), [&](const Checkpoint& one) { return one.tick() <= tick; });
    return std::prev(after)->tick();
}

u64 Checkpoints::bytes() const {
    const cpu::Memory& memory = machine_.memory();
    return list_bytes_ + memory.epoch_bytes() + memory.epoch_granules() * kBytesPerNode + machine_.journal().bytes();
}

Event Checkpoints::run(Tick limit, const targets::Observer& observer) {
    const HostTime start = targets::host_now();
    const Tick first = machine_.now();
    // What is left under the cap, which keep_within_cap makes at least an eighth where it can.
    const u64 room =
        machine_.memory().epoch_bytes() + std::max((cap_ - std::min(cap_, bytes())) / 2, cpu::kGranuleSize);
    Event event = run_slice(machine_, limit, observer, room);
    const HostTime elapsed = targets::host_now() - start;
    run_time_ += elapsed;
    total_run_time_ += elapsed;

    // Only a tick that has just been reached will do: a replay must be able to stop there.
    const bool has_arrived =
        machine_.now() > first && (event.kind == Event::Kind::Paused || event.kind == Event::Kind::Breakpoint);
    if (!machine_.memory().recording() || (has_arrived && is_due())) {
        take();
        const HostTime kept = std::min(kFewestCheckpoints + total_run_time_ / kTimePerKeptCheckpoint, kMostCheckpoints);
        if (std::ssize(list_) > kept) merge_into_predecessor(least_missed());
    }
    keep_within_cap();
    if (targets::is_pause(event) && bytes() > cap_) {  // one call has read more than the cap holds
        machine_.memory().stop_recording();
        take();
    }
    return event;
}

bool Checkpoints::is_due() const {
    const cpu::Memory& memory = machine_.memory();
    // Two epochs must fit, so that there is still a past just after a checkpoint.
    const u64 journal_growth = std::max(machine_.journal().bytes(), journal_bytes_then_) - journal_bytes_then_;
    if (memory.epoch_bytes() + journal_growth >= cap_ / 8 * 3) return true;
    const auto cost = static_cast<HostTime>(memory.epoch_granules() * kCostPerGranule +
                                            machine_.core().calls().depth() * kCostPerFrame);
    return run_time_ >= std::clamp(cost * kRunPerCost, kShortestInterval, kLongestInterval);
}

void Checkpoints::take() {
    // One instruction changed more than the cap holds, so there is no way back across it.
    const bool is_cut_off = !machine_.memory().recording();
    cpu::UndoLog undo = machine_.memory().begin_epoch();
    list_.push_back({machine_.snapshot()});
    weigh(list_.size() - 1);
    if (is_cut_off) {
        while (list_.size() > 1) drop_oldest();
    } else {
        list_[list_.size() - 2].undo.merge(undo);
        weigh(list_.size() - 2);
    }
    run_time_ = 0;
    journal_bytes_then_ = machine_.journal().bytes();
}

void Checkpoints::set_epoch_aside() {
    list_.back().undo.merge(machine_.memory().begin_epoch());
    weigh(list_.size() - 1);
}

void Checkpoints::restore(Tick tick) {
    std::vector<const cpu::UndoLog*> logs{&list_.back().undo};
    size_t index = list_.size() - 1;
    while (index > 0 && list_[index].tick() > tick) logs.push_back(&list_[--index].undo);
    machine_.restore(list_[index].snapshot, logs);
    for (; list_.size() > index + 1; list_.pop_back()) list_bytes_ -= list_.back().bytes;
    list_.back().undo.clear();
    weigh(index);
    run_time_ = 0;
}

bool Checkpoints::approach(Tick tick) {
    if (tick < machine_.now()) restore(tick);
    const Tick from = list_.back().tick();
    const Tick next_checkpoint = tick - from > kShortestApproach ? tick - (tick - from) / kApproachRatio : tick;
    const Tick before = machine_.now();
    const auto position = machine_.journal().position();

    const Event event = run(next_checkpoint > before ? next_checkpoint : tick, {});
    if (machine_.now() == tick) return true;
    if (machine_.now() == next_checkpoint && list_.back().tick() != next_checkpoint) take();
    if (machine_.now() == before && machine_.journal().position() == position && event.kind != Event::Kind::Paused) {
        throw targets::Divergence(fmt::format("the replay cannot get past tick {}, as the recorded run did", before));
    }
    return false;
}

void Checkpoints::weigh(size_t index) {
    Checkpoint& checkpoint = list_[index];
    const auto& snapshot = checkpoint.snapshot;
    u64 bytes = sizeof(Checkpoint) + kBytesPerEnvironment + snapshot.calls.depth() * sizeof(cpu::CallFrame) +
                (snapshot.regions.size() * 2 + checkpoint.undo.size()) * kBytesPerNode;
    for (const auto& [granule, contents] : checkpoint.undo) bytes += contents ? cpu::kGranuleSize : 0;
    if (index + 1 < list_.size())
        bytes += list_[index + 1].snapshot.environment->bytes_apart_from(*snapshot.environment);
    list_bytes_ += bytes - std::exchange(checkpoint.bytes, bytes);
}

// Gaps may grow with the square root of their age: near history stays quick to reach, and no gap gets very long.
size_t Checkpoints::least_missed() const {
    const auto loss = [&](size_t index) {
        const auto gap = static_cast<double>(list_[index + 1].tick() - list_[index - 1].tick());
        return gap / std::sqrt(static_cast<double>(machine_.now() - list_[index].tick() + 1));
    };
    size_t best = 1;
    for (size_t index = 2; index + 1 < list_.size(); ++index) {
        if (loss(index) < loss(best)) best = index;
    }
    return best;
}

void Checkpoints::merge_into_predecessor(size_t index) {
    list_[index - 1].undo.merge(list_[index].undo);  // where both have a granule, the older contents stay
    list_bytes_ -= list_[index].bytes;
    list_.erase(list_.begin() + static_cast<std::ptrdiff_t>(index));
    weigh(index - 1);
}

void Checkpoints::drop_oldest() {
    list_bytes_ -= list_.front().bytes;
    list_.pop_front();
    const u64 before = machine_.journal().bytes();
    machine_.journal().discard_before(list_.front().snapshot.position);
    journal_bytes_then_ -= std::min(journal_bytes_then_, before - machine_.journal().bytes());
}

// Merging costs only time, so it comes first, for as long as it frees enough.
void Checkpoints::keep_within_cap() {
    while (bytes() > cap_ - cap_ / 8 && list_.size() > 1) {
        if (list_.size() > 2) {
            const size_t index = least_missed();
            const cpu::UndoLog& older = list_[index - 1].undo;
            u64 freed = list_[index].bytes;
            for (const auto& [granule, contents] : list_[index].undo)
                freed -= contents && !older.contains(granule) ? cpu::kGranuleSize : 0;
            if (freed >= list_[index].bytes / 2 && machine_.journal().bytes() < cap_ / 2) {
                merge_into_predecessor(index);
                continue;
            }
        }
        drop_oldest();
    }
}

}  // namespace stub
