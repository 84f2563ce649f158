#pragma once

#include "targets/config/repeatability.hpp"
#include "targets/source.hpp"

namespace targets {

// The host, but with randomness from a seed, or with time that follows ticks and jumps over sleeps.
class RepeatableSource final : public HostSource {
public:
    RepeatableSource(const Tick& clock, const Repeatability& wanted) : clock_(clock), wanted_(wanted) {}

    i64 time(int clock) override;
    Tick tick_of(i64 time) const override;
    i64 host_time_of(i64 time, bool expects_input) override;
    Bytes random(u64 count) override;

    // To be put back with the machine, where no journal replays its answers.
    struct Progress {
        i64 slept = 0;
        std::pair<i64, i64> real_sleep;  // the time that it is for, and when the host's clock ends it
        std::pair<Tick, u32> draws;      // how many that tick has had
    };
    Progress& progress() { return progress_; }

private:
    const Tick& clock_;
    Repeatability wanted_;
    Progress progress_;
};

}  // namespace targets
