#pragma once

#include <map>

#include "stub/guest.hpp"

namespace stub::fuzz {

// How a run has ended.
struct Outcome {
    enum class Kind : u8 { Normal, Crash, Hang };

    Kind kind = Kind::Normal;
    int number = 0;  // the exit status, or the signal of a crash
    targets::Event event;
};

// Runs a guest until a fuzzer would have no more use for the run, and judges it.
class Runner {
public:
    // `gives_up` is asked every few milliseconds.
    Runner(Guest& guest, std::function<bool()> gives_up) : guest_(guest), gives_up_(std::move(gives_up)) {}

    // Goes to where the input is first needed, which is `place` unless that is empty. Nothing if it has got there.
    std::optional<Outcome> run_to_start(const std::string& place);
    void skip_results();  // ends a run just before the last call's result would be worked out
    Outcome run();

private:
    std::optional<Outcome> run_to(Address address);
    std::optional<Outcome> run_slice(const targets::Observer& observer, targets::Event& event);
    std::optional<Outcome> judge(const targets::Event& event);
    std::optional<Outcome> judge_wait(const targets::Event& event);
    bool is_smashed();

    Guest& guest_;
    std::function<bool()> gives_up_;
    targets::Observer observer_{.probes = {.stop_at_bad_return = true}, .lifetimes = true};
    bool has_started_ = false;
    std::map<Address, bool> smashed_returns_;  // by pc
};

}  // namespace stub::fuzz
