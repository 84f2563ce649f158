#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "targets/journal_data.hpp"
#include "targets/source.hpp"

namespace targets {

// What the machine asked the outside world. Only to tell that a replay has gone astray. Recordings hold the numbers of
// these and of the kinds of change, so new ones go at the end.
enum class Question : u8 { None, Time, Random, Read, Write, Poll, Path, File, Terminal, Stall, Delivery, Memory };

struct Answer {
    i64 value = 0;
    Bytes data;
};

// What was done to the machine without its asking.
struct Change {
    enum class Kind : u8 {
        Register,         // `value` is its index, and `data` its bytes
        Memory,           // `value` is the address of `data`
        TransientMemory,  // likewise, and the rest of that region becomes zeros
        Signal,           // `value` is sent from outside, to the guest as a whole if there is no `thread`
        Injection,        // `value` is delivered at once. It takes a tick, so it comes after a stop at its own.
        Timers,           // those that are due at the time `value` fire
        AddHook,          // `data` is the text of one
        RemoveHook,       // `data` is its place
        Wake,             // the host has what `thread` waits for
        Traffic,          // the system takes in what has come for its network
        Hardware,         // `data` is a target file with all that has been learned of the board
        Hold,        // `data` lists the threads that stand still from now on, in four bytes each, the low one first
        Allocation,  // of transient memory at `value`, unless it is there; `data` is its size and access
        Check,       // only from a recording: `value` is the machine's fingerprint, of memory too if there is `data`
    };

    Kind kind{};
    i64 value = 0;
    Bytes data;
    int thread = 0;  // whose registers, memory or hooks it is about
};

// A replay did something that the recorded run did not.
struct Divergence : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Sealed : std::exception {};

// Hears of all that enters a journal, whether or not the journal keeps it.
class JournalTap {
public:
    virtual ~JournalTap() = default;
    virtual void add(Tick tick, Question question, const Answer& answer) = 0;
    virtual void add(Tick tick, const Change& change) = 0;
    virtual void take_back(u64 entries, Tick tick) = 0;  // the latest, for a new future that starts at the tick
};

// How far a journal that came from a recording has been played. It lasts until a new future starts.
struct Playback {
    u64 checked_position = 0;  // just after the latest Check that has held
    Tick checked_tick = 0;
    Tick shown_tick = 0;  // the user has had the output and the notices of all ticks before it
    bool is_showing = false;
    bool ends_in_deadlock = false;
};

// The one boundary to the outside world. It records what the machine was told and what was done to it, as one stream of
// plain data in the order in which it happened, and replays that.
class Journal {
public:
    using Position = u64;  // how many entries came before

    explicit Journal(const Tick& clock) : clock_(&clock) {}

    // `live` really asks the host, and is not called in a replay. It must not change the machine.
    template <class Live>
    Answer ask(Question question, Live&& live) {
        if (replaying()) return replay(question);
        if (is_sealed_ && question != Question::Stall && question != Question::Delivery) throw Sealed();
        Answer answer = live();
        if (recording_) append(question, answer.value, answer.data);
        if (tap_ != nullptr) tap_->add(*clock_, question, answer);
        return answer;
    }

    i64 time(int clock);
    Bytes random(u64 count);
    Source& source() const { return *source_; }  // for `live`

    // The rest is for Machine and history.
    void set_source(Source& source) { source_ = &source; }
    void set_recording(bool on) { recording_ = on; }
    bool recording() const { return recording_; }
    // For a run that the outside world must not notice. Output is dropped, and a question for the host throws Sealed.
    void seal() { is_sealed_ = true; }
    bool is_sealed() const { return is_sealed_; }
    bool replaying() const { return *clock_ < frontier_ || position_ != end_; }
    Tick frontier() const { return std::max(frontier_, *clock_); }  // the furthest tick reached
    Position position() const { return position_; }
    u64 bytes() const { return std::max(bytes_ + data_.bytes(), adopted_bytes_) - adopted_bytes_; }

    void set_tap(JournalTap* tap) { tap_ = tap; }
    bool is_tapped() const { return tap_ != nullptr; }
    // Takes the entries of a journal that a recording has filled as its future, in place of its own.
    void adopt(Journal&& recorded, Tick frontier);
    std::optional<Playback>& playback() { return playback_; }
    bool is_at_end_of_playback() const { return playback_ && !replaying(); }
    // Whether the user has yet to hear of what happens at this tick.
    bool is_news() const {
        return !replaying() || (playback_ && playback_->is_showing && *clock_ >= playback_->shown_tick);
    }

    void record(const Change& change);
    const Change* due_change() const;  // the next entry, if it is a change at this tick
    void pass_change() { ++position_; }
    std::optional<Tick> next_change_tick() const;
    // The value of the next entry, if it answers this question at this tick.
    std::optional<i64> peek(Question question) const;
    void check_progress() const;  // throws if a recorded entry was passed by

    void rewind(Position position);  // call before the clock goes back
    void discard_future();
    void discard_before(Position position);

private:
    struct Entry {
        Tick tick = 0;
        i64 value = 0;
        [[no_unique_address]] JournalData::Key data;
        Question question{};  // None for a change
    };
    using Changes = std::deque<std::pair<Position, Change>>;

    const Entry* next() const;  // if it is at this tick
    Changes::const_iterator next_change() const;
    Answer replay(Question question);
    void release(const Entry& entry);  // before it is removed
    void append(Question question, i64 value, ByteView data);

    const Tick* clock_;
    Source* source_ = &HostSource::instance();
    bool recording_ = false;
    bool is_sealed_ = false;
    Tick frontier_ = 0;
    std::deque<Entry> entries_;
    Changes changes_;
    JournalData data_;
    Position first_ = 0;
    Position position_ = 0;
    Position end_ = 0;
    u64 bytes_ = 0;          // without those of `data_`
    u64 adopted_bytes_ = 0;  // which history's cap does not count
    JournalTap* tap_ = nullptr;
    std::optional<Playback> playback_;
};

}  // namespace targets
