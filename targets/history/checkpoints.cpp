#include "targets/history/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "targets/pause.hpp"
#include "targets/time_units.hpp"

namespace targets::history {
namespace {

// The clock is read after each part of a slice. A tick can take a microsecond, so a part must not be long.
constexpr HostTime kSliceTime = 2 * kMillisecond;
constexpr Tick kTicksPerPart = 1 << 18;
constexpr size_t kSlowStepsPerPart = 256;

// Saving more than this at once would make a slice long.
constexpr u64 kMostSavedInSlice = 4 << 20;

// Fresh memory costs several times what reused memory does, so the list grows slowly. No gap then passes half a second.
constexpr HostTime kFewestCheckpoints = 8, kMostCheckpoints = 256, kTimePerKeptCheckpoint = 250 * kMillisecond;

// Each checkpoint on the way to a tick is this much nearer to it than the last, down to the shortest distance.
// Where even that much of the run did not fit under the cap, they go on to the last few ticks.
constexpr Tick kApproachRatio = 8, kShortestApproach = 2048, kShortestTightApproach = 8;

// Bounds on what the containers add, and the heap, which grows by huge pages.
constexpr u64 kHeapSlack = 4 << 20;
constexpr u64 kBytesPerNode = 160, kBytesPerEnvironment = 16 << 10;

}  // namespace

Event run_slice(Machine& machine, Tick limit, const Observer& observer, Reported& reported, u64 epoch_bytes) {
    const HostTime end = host_now() + kSliceTime;
    const u64 logged = machine.journal().bytes();
    const size_t known_code = machine.core().known_code().ranges.size();
    while (true) {
        machine.core().set_pause({machine.now() + kTicksPerPart, epoch_bytes, kSlowStepsPerPart});
        Event event = machine.run(limit, observer, reported);
        const u64 taken =
            machine.core().recorder().epoch_bytes() + std::max(machine.journal().bytes(), logged) - logged;
        // A debugger must get to place its breakpoints in new code.
        const bool has_news = machine.devices() && (machine.devices()->wanted_rehearsal() ||
                                                    machine.core().known_code().ranges.size() != known_code);
        if (event.kind != Event::Kind::Paused || has_news || machine.now() >= limit || taken >= epoch_bytes ||
            host_now() >= end) {
            machine.core().set_pause({});
            return event;
        }
    }
}

Checkpoints::Checkpoints(Machine& machine, Reported& reported, u64 cap)
    : machine_(machine),
      recorder_(machine.core().recorder()),
      reported_(reported),
      cap_(cap - std::min(cap / 4, kHeapSlack)) {
    machine_.journal().set_recording(true);
    recorder_.limit_epoch(cap_);
    take();
}

Checkpoints::~Checkpoints() {
    machine_.journal().set_recording(false);
    recorder_.stop();
}

Tick Checkpoints::latest_at(Tick tick) const {
    if (is_suspended()) return earliest();
    const auto after =
        std::partition_point(list_.begin() + 1, list_.end(), [&](const Checkpoint& one) { return one.tick() <= tick; });
    return std::prev(after)->tick();
}

Tick Checkpoints::unwritten_since(std::span<const cpu::Watch> watches, Tick end) {
    const auto is_watched = [&](const auto& entry) {
        const Address granule = cpu::align_down(entry.first, cpu::kGranuleSize);
        return std::ranges::any_of(watches, [&](const cpu::Watch& watch) {
            // A virtual address may have lain anywhere.
            if (machine_.memory().virtual_memory() != nullptr && !cpu::is_physical(watch.start)) return true;
            const Address start = machine_.memory().canonical(watch.start);
            return start < granule + cpu::kGranuleSize && start + watch.size > granule;
        });
    };
    set_epoch_aside();
    for (auto checkpoint = list_.rbegin(); checkpoint != list_.rend(); ++checkpoint) {
        if (checkpoint->tick() >= end) continue;
        if (std::ranges::any_of(checkpoint->undo, is_watched)) break;
        end = checkpoint->tick();
    }
    return end;
}

u64 Checkpoints::bytes() const {
    return list_bytes_ + recorder_.epoch_bytes() + recorder_.epoch_granules() * kBytesPerNode +
           recorder_.logged_loan_bytes() + machine_.journal().bytes();
}

Event Checkpoints::run_measured(Tick limit, const Observer& observer) {
    const bool is_replay = machine_.journal().replaying();
    const HostTime start = host_now();
    const HostTime spent = recorder_.time_spent();
    // What is left under the cap, which keep_within_cap makes at least an eighth where it can.
    const u64 room = std::clamp((cap_ - std::min(cap_, bytes())) / 2, cpu::kGranuleSize, kMostSavedInSlice);
    recorder_.save_huge_pages_whole(!is_replay);
    Event event = run_slice(machine_, limit, observer, reported_, recorder_.epoch_bytes() + room);
    spacing_.note(host_now() - start, recorder_.time_spent() - spent, is_replay);
    spacing_.note_written(recorder_.epoch_granules());
    return event;
}

Event Checkpoints::run(Tick limit, const Observer& observer) {
    const Tick first = machine_.now();
    if (is_suspended() && limit == first + 1) end_suspension();  // whoever steps may want to step back
    const bool was_suspended = is_suspended();
    Event event = run_measured(limit, observer);
    tell_if_coarse();
    if (is_suspended()) {
        // Or else one instruction changed more than the cap holds, so there is no way back across it.
        if (!was_suspended) suspend();
        machine_.journal().discard_before(machine_.journal().position());
        const bool is_stop = event.kind != Event::Kind::Paused && event.kind != Event::Kind::Blocked;
        if (machine_.journal().replaying() || spacing_.is_due(true) || (is_stop && !spacing_.is_overdrawn())) take();
        return event;
    }

    // Only a tick that has just been reached will do: a replay must be able to stop there.
    const bool has_arrived =
        machine_.now() > first && (event.kind == Event::Kind::Paused || event.kind == Event::Kind::Breakpoint ||
                                   event.kind == Event::Kind::Switched);
    if (has_arrived && !machine_.core().is_clearing_up() && spacing_.is_due(needs_room())) take_and_thin();
    keep_within_time();
    keep_within_cap();
    // With one checkpoint left, only a new one frees anything. A call that has read more than the cap has no such tick.
    if (bytes() > cap_ - cap_ / 8 && (has_arrived || bytes() > cap_)) {
        suspend();
        if (machine_.journal().replaying() || spacing_.is_due(true)) take();
    }
    return event;
}

// Two epochs must fit, so that there is still a past just after a checkpoint.
bool Checkpoints::needs_room() const {
    const u64 journal_growth = std::max(machine_.journal().bytes(), journal_bytes_then_) - journal_bytes_then_;
    return recorder_.epoch_bytes() + journal_growth >= cap_ / 8 * 3;
}

void Checkpoints::tell_if_coarse() {
    const bool is_large = recorder_.epoch_bytes() >= cap_ / 8 * 3 && !spacing_.is_due(true);
    if (has_told_ || machine_.journal().replaying() || !(is_large || spacing_.is_stretched())) return;
    has_told_ = true;
    machine_.notify(
        "the guest rewrites so much memory that history gets coarser or shorter, and going back may take long "
        "(see --history)");
}

void Checkpoints::take() {
    const HostTime start = cpu::thread_time();
    const bool is_cut_off = is_suspended();
    cpu::UndoLog undo = recorder_.begin_epoch();
    list_.push_back({.snapshot = machine_.snapshot(), .run_time = spacing_.total_run_time()});
    weigh(list_.size() - 1);
    if (is_cut_off) {
        while (list_.size() > 1) drop_oldest();
    } else {
        list_[list_.size() - 2].undo.merge(undo);
        weigh(list_.size() - 2);
    }
    journal_bytes_then_ = machine_.journal().bytes();
    next_review_ = kMostSavedInSlice;
    spacing_.begin_epoch();
    const HostTime cost = cpu::thread_time() - start;
    spacing_.note(cost, cost, machine_.journal().replaying());
}

void Checkpoints::take_and_thin() {
    take();
    const HostTime kept =
        std::min(kFewestCheckpoints + spacing_.total_run_time() / kTimePerKeptCheckpoint, kMostCheckpoints);
    if (std::ssize(list_) <= kept) return;
    size_t best = 1;
    for (size_t index = 2; index + 1 < list_.size(); ++index) {
        if (loss_without(index) < loss_without(best)) best = index;
    }
    merge_into_predecessor(best);
}

void Checkpoints::end_suspension() {
    if (is_suspended()) take();
}

void Checkpoints::set_epoch_aside() {
    end_suspension();
    list_.back().undo.merge(recorder_.begin_epoch());
    weigh(list_.size() - 1);
}

void Checkpoints::restore(Tick tick) {
    std::vector<const cpu::UndoLog*> logs{&list_.back().undo};
    size_t index = list_.size() - 1;
    while (index > 0 && list_[index].tick() > tick) logs.push_back(&list_[--index].undo);
    machine_.restore(list_[index].snapshot, logs);
    reported_ = {};
    for (; list_.size() > index + 1; list_.pop_back()) list_bytes_ -= list_.back().bytes;
    list_.back().undo.clear();
    list_.back().run_time = spacing_.total_run_time();
    weigh(index);
    spacing_.begin_replay();
    given_up_at_ = 0;
}

bool Checkpoints::approach(Tick tick) {
    if (tick < machine_.now()) restore(tick);
    end_suspension();
    const Tick from = std::max(list_.back().tick(), given_up_at_);
    const Tick shortest = from == given_up_at_ && from != 0 ? kShortestTightApproach : kShortestApproach;
    const Tick next_checkpoint = tick - from > shortest ? tick - (tick - from) / kApproachRatio : tick;
    const Tick before = machine_.now();
    const auto position = machine_.journal().position();

    const Event event = run(next_checkpoint > before ? next_checkpoint : tick, {});
    if (machine_.now() == tick) return true;
    if (machine_.now() == next_checkpoint && list_.back().tick() != next_checkpoint) take();
    if (machine_.now() == before && machine_.journal().position() == position && event.kind != Event::Kind::Paused) {
        throw Divergence(fmt::format("the replay cannot get past tick {}, as the recorded run did", before));
    }
    return false;
}

void Checkpoints::weigh(size_t index) {
    Checkpoint& checkpoint = list_[index];
    const auto& snapshot = checkpoint.snapshot;
    u64 bytes = sizeof(Checkpoint) + kBytesPerEnvironment + snapshot.core.calls.depth() * sizeof(cpu::CallFrame) +
                checkpoint.undo.size() * kBytesPerNode;
    for (const auto& [id, layout] : snapshot.core.layouts) bytes += layout.regions.size() * 2 * kBytesPerNode;
    for (const auto& [granule, contents] : checkpoint.undo) bytes += contents ? cpu::kGranuleSize : 0;
    if (index + 1 < list_.size()) {
        const auto& next = list_[index + 1].snapshot;
        bytes +=
            next.environment->bytes_apart_from(*snapshot.environment) + snapshot.scheduler.bytes_not_in(next.scheduler);
    }
    list_bytes_ += bytes - std::exchange(checkpoint.bytes, bytes);
}

// Gaps may grow with the square root of their age: near history stays quick to reach, and no gap gets very long.
double Checkpoints::loss_without(size_t index) const {
    const auto gap = static_cast<double>(list_[index + 1].tick() - list_[index - 1].tick());
    return gap / std::sqrt(static_cast<double>(machine_.now() - list_[index].tick() + 1));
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

// Gives up the least missed of the checkpoints that hold mostly what their predecessors hold too.
bool Checkpoints::merge_for_room() {
    std::optional<size_t> best;
    for (size_t index = 1; index + 1 < list_.size(); ++index) {
        if (best && loss_without(index) >= loss_without(*best)) continue;
        u64 freed = list_[index].bytes;
        for (const auto& [granule, contents] : list_[index].undo)
            freed -= contents && !list_[index - 1].undo.contains(granule) ? cpu::kGranuleSize : 0;
        if (freed >= list_[index].bytes / 2) best = index;
    }
    if (best) merge_into_predecessor(*best);
    return best.has_value();
}

// Joins the present epoch to as few earlier ones as hold most of its granules. What it has saved is a sample of what it
// was going to save, so that mostly ends the saving.
bool Checkpoints::give_up_newest() {
    std::vector<u64> missing = recorder_.saved_keys();
    const size_t few = missing.size() / 4;
    if (few == 0) return false;
    size_t index = list_.size();
    while (missing.size() > few) {
        if (index-- == 0) return false;
        std::erase_if(missing, [&](u64 key) { return list_[index].undo.contains(key); });
    }
    for (size_t later = index + 1; later < list_.size(); ++later) list_[index].undo.merge(list_[later].undo);
    for (; list_.size() > index + 1; list_.pop_back()) list_bytes_ -= list_.back().bytes;
    recorder_.join_epoch(std::exchange(list_.back().undo, {}));
    weigh(index);
    spacing_.back_off();
    given_up_at_ = machine_.now();
    return true;
}

void Checkpoints::suspend() {
    recorder_.stop();
    while (list_.size() > 1) drop_oldest();
    list_.back().undo.clear();
    weigh(0);
    spacing_.back_off();
}

void Checkpoints::keep_within_time() {
    const u64 saved = recorder_.epoch_bytes();
    if (saved < next_review_ || machine_.journal().replaying() || !spacing_.is_overdrawn()) return;
    give_up_newest();
    next_review_ = 2 * std::max(recorder_.epoch_bytes(), kMostSavedInSlice);
}

// Giving up a checkpoint costs only time, so it comes before giving up history. It does not shorten the journal.
void Checkpoints::keep_within_cap() {
    while (bytes() > cap_ - cap_ / 8) {
        if (machine_.journal().bytes() < cap_ / 2) {
            if (merge_for_room()) continue;
            if (recorder_.epoch_bytes() >= cap_ / 4 && give_up_newest()) continue;
        }
        if (list_.size() == 1) return;
        drop_oldest();
    }
}

}  // namespace targets::history
