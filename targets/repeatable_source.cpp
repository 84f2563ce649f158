#include "targets/repeatable_source.hpp"

#include "targets/time_units.hpp"

#include <algorithm>
#include <ctime>
#include <random>

namespace targets {
namespace {

constexpr i64 kUptime = 1000 * kSecond;
constexpr i64 kDate = 1'700'000'000 * kSecond;

}  // namespace

// A tick is a nanosecond.
i64 RepeatableSource::time(int clock) {
    if (!wanted_.counts_ticks) return HostSource::time(clock);
    const auto ticks = static_cast<i64>(clock_);
    if (clock == CLOCK_PROCESS_CPUTIME_ID) return ticks;
    return ticks + progress_.slept + (clock == CLOCK_MONOTONIC ? kUptime : kDate);
}

Tick RepeatableSource::tick_of(i64 time) const {
    return wanted_.counts_ticks ? std::max<i64>(time - progress_.slept - kUptime, 0) : HostSource::tick_of(time);
}

// Whoever may give input lives in real time, so a wait for that takes as long as it says.
i64 RepeatableSource::host_time_of(i64 time, bool expects_input) {
    if (!wanted_.counts_ticks) return time;
    const i64 left = std::max<i64>(time - this->time(CLOCK_MONOTONIC), 0);
    const i64 host_now = HostSource::time(CLOCK_MONOTONIC);
    if (expects_input && progress_.real_sleep.first != time) progress_.real_sleep = {time, host_now + left};
    if (expects_input && host_now < progress_.real_sleep.second) return progress_.real_sleep.second;
    progress_.slept += left;
    return host_now;
}

Bytes RepeatableSource::random(u64 count) {
    progress_.draws = {clock_, progress_.draws.first == clock_ ? progress_.draws.second + 1 : 1};
    const u64 seed = wanted_.seed.value_or(0);
    std::seed_seq words{seed, seed >> 32, clock_, clock_ >> 32, u64{progress_.draws.second}};
    std::mt19937 dice(words);
    Bytes bytes(count);
    std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<u8>(dice()); });
    return bytes;
}

}  // namespace targets
