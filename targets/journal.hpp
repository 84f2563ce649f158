#pragma once

#include <deque>
#include <functional>
#include <stdexcept>

#include "cpu/types.hpp"

namespace targets {

class Machine;

// Only to tell that a replay has gone astray.
enum class Question : u8 { Time, Random, Read, Write, Poll, Path, File, Terminal, Stall, Delivery };

struct Answer {
    i64 value = 0;
    Bytes data;
};

// A replay did something that the recorded run did not.
struct Divergence : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The one boundary to the outside world. It records what the machine was told and what was done to it, and replays
// both.
class Journal {
public:
    struct Position {
        u64 answers = 0;
        u64 interventions = 0;
        bool operator==(const Position&) const = default;
    };

    // A change that the guest did not ask for: a debugger's write, a timer, a signal from outside.
    struct Intervention {
        Tick tick = 0;
        std::function<void(Machine&)> apply;
        size_t size = 0;          // of what `apply` holds
        bool takes_tick = false;  // so it comes after a stop at its tick, not before
        u64 answers_before = 0;
    };

    explicit Journal(const Tick& clock) : clock_(clock) {}

    // `live` really asks the host, and is not called in a replay. It must not change the machine.
    template <class Live>
    Answer ask(Question question, Live&& live) {
        if (has_answer()) return replay(question);
        check_live();
        Answer answer = live();
        if (recording_) record(question, answer);
        return answer;
    }

    // The rest is for Machine and history.
    void set_recording(bool on) { recording_ = on; }
    bool recording() const { return recording_; }
    bool replaying() const { return clock_ < frontier_ || position_ != end(); }
    Tick frontier() const { return std::max(frontier_, clock_); }  // the furthest tick reached
    Position position() const { return position_; }
    u64 bytes() const { return bytes_; }

    void record(Intervention intervention);
    const Intervention* next_intervention() const;
    bool is_due(const Intervention& intervention) const;
    void pass_intervention() { ++position_.interventions; }
    const Answer* peek(Question question) const;  // the next answer, if it belongs to this question and tick
    void check_progress() const;                  // throws if a recorded entry was passed by

    void rewind(Position position);  // call before the clock goes back
    void discard_future();
    void discard_before(Position position);

private:
    struct Entry {
        Tick tick;
        Question question;
        Answer answer;
    };

    Position end() const { return {first_.answers + answers_.size(), first_.interventions + interventions_.size()}; }
    bool has_answer() const { return position_.answers != end().answers; }
    void check_live() const;
    Answer replay(Question question);
    void record(Question question, const Answer& answer);
    static u64 size_of(const Entry& entry);
    static u64 size_of(const Intervention& intervention);

    const Tick& clock_;
    bool recording_ = false;
    Tick frontier_ = 0;
    std::deque<Entry> answers_;
    std::deque<Intervention> interventions_;
    Position first_;
    Position position_;
    u64 bytes_ = 0;
};

}  // namespace targets
