#pragma once

#include "stub/timeline/checkpoints.hpp"
#include "stub/timeline/excursions.hpp"

namespace stub {

// Finds the last breakpoint or watch hit before the present. It replays one window of history after another, going
// back, and then goes to the last hit in the first window that has any.
class ReverseSearch {
public:
    enum class Landing : u8 { BeforeAccess, AfterAccess };  // for a watch

    // Looks at the ticks from `floor` up to the present.
    ReverseSearch(targets::Machine& machine, Checkpoints& checkpoints, const Excursions& excursions, Tick floor,
                  Landing landing);

    // A bounded part. At the end: Breakpoint or Watch, or HistoryStart if the floor was reached without a hit.
    std::optional<targets::Event> proceed(const targets::Observer& observer);
    Tick searched_down_to() const { return window_end_; }
    double progress() const;

private:
    enum class Phase : u8 { Approach, Scan, Land };

    void open_window();
    void scan(const targets::Observer& observer);
    void note(Tick instruction, Tick landing, const targets::Event& event);

    targets::Machine& machine_;
    Checkpoints& checkpoints_;
    const Excursions& excursions_;
    Tick origin_;
    Tick floor_;
    Landing watch_landing_;
    Phase phase_ = Phase::Approach;
    Tick window_size_ = 1024;
    Tick window_start_ = 0;
    Tick window_end_;
    std::optional<targets::Event> found_;
    Tick landing_ = 0;
};

}  // namespace stub
