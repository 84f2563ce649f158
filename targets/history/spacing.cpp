#include "targets/history/spacing.hpp"

#include "targets/time_units.hpp"

#include <algorithm>
#include <utility>

namespace targets::history {
namespace {

// Checkpoints are spaced to cost a fortieth of the run within these bounds, and at worst a fifth beyond them.
constexpr HostTime kShortestInterval = 20 * kMillisecond, kLongestInterval = 1000 * kMillisecond;
constexpr int kUsualRunPerCost = 40, kLeastRunPerCost = 4;
// A host signal, a copy, fresh pages to hold it, and the misses in the host's caches afterwards.
constexpr HostTime kCostPerGranule = 80'000;
// An epoch that was given up bought nothing.
constexpr int kLeastWaitPerCost = 8, kMostWaitPerCost = 64;
// Recording may take this much, and a quarter of the time since the start.
constexpr HostTime kAllowance = 10 * kMillisecond;
constexpr int kTimePerCost = 4;

}  // namespace

void Spacing::note(HostTime elapsed, HostTime cost, bool is_replay) {
    const HostTime running = std::max<HostTime>(elapsed - cost, 0);
    run_time_ += running;
    total_run_time_ += running;
    cost_ += cost;
    total_cost_ += is_replay ? 0 : cost;
}

void Spacing::note_written(size_t granules) { next_cost_ = static_cast<HostTime>(granules) * kCostPerGranule; }

void Spacing::begin_epoch() {
    last_wait_ = std::exchange(wait_, 0);
    run_time_ = cost_ = 0;
}

void Spacing::back_off() {
    wait_ = std::max(wait_, std::clamp(2 * last_wait_, cost_ * kLeastWaitPerCost, cost_ * kMostWaitPerCost));
}

HostTime Spacing::shortest_interval() const { return std::max(wait_, cost_ * kLeastRunPerCost); }

bool Spacing::is_due(bool needs_room) const {
    if (run_time_ < shortest_interval() || is_overdrawn()) return false;
    const HostTime usual_interval = std::max(cost_, next_cost_) * kUsualRunPerCost;
    return needs_room || run_time_ >= std::clamp(usual_interval, kShortestInterval, kLongestInterval);
}

bool Spacing::is_overdrawn() const {
    return total_cost_ > kAllowance && total_cost_ > kAllowance + (cpu::thread_time() - start_) / kTimePerCost;
}

bool Spacing::is_stretched() const { return shortest_interval() > 2 * kLongestInterval; }

}  // namespace targets::history
