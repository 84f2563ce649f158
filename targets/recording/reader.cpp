#include "targets/recording/reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/config/path.hpp"
#include "targets/recording/parts.hpp"

namespace targets::recording {
namespace {

constexpr i64 kLowestError = -4095, kLatest = i64{1} << 62;

bool is_time(i64 value) { return value >= 0 && value < kLatest; }

// For a new future: the clocks go on from where the recording left them, so that none runs backwards.
class ContinuedSource final : public Source {
public:
    ContinuedSource(Source& inner, const Times& times) : inner_(inner) {
        for (size_t i = 0; i < kClocks.size(); ++i) offsets_[kClocks[i]] = times[i] - inner.time(kClocks[i]);
    }

    i64 time(int clock) override { return inner_.time(clock) + offsets_[clock]; }
    Tick tick_of(i64 time) const override { return inner_.tick_of(inner_time(time)); }
    i64 host_time_of(i64 time, bool expects_input) override {
        return inner_.host_time_of(inner_time(time), expects_input);
    }
    Bytes random(u64 count) override { return inner_.random(count); }
    bool is_readable(int descriptor) override { return inner_.is_readable(descriptor); }
    i64 read(int descriptor, std::span<u8> bytes) override { return inner_.read(descriptor, bytes); }

private:
    i64 inner_time(i64 time) const { return std::clamp<i64>(time, 0, kLatest) - offsets_.at(CLOCK_MONOTONIC); }

    Source& inner_;
    std::map<int, i64> offsets_;
};

}  // namespace

Recording::Recording(int file, const std::string& name) {
    try {
        read(file);
    } catch (const Malformed&) {
        throw std::runtime_error(printable(name) + " is damaged: it holds a record that emustub cannot have written");
    } catch (const std::runtime_error& cause) {
        throw std::runtime_error(fmt::format("{} {}", printable(name), cause.what()));
    }
}

Recording::~Recording() = default;

// What follows the last check is dropped, since nothing would vouch for it.
void Recording::read(int file) {
    start_up_.set_recording(true);
    run_.set_recording(true);
    PartReader parts(file);
    for (Bytes part; parts.next(part);) {
        for (Decoder records(part); !records.is_done();) {
            take(records.next<Record>(), records);
            if (start_up_.bytes() + run_.bytes() > 2 * kLargestRecording) throw too_large();
        }
    }
    blobs_.clear();
    if (checks_.empty()) throw std::runtime_error("is cut short before the run begins");
    is_cut_short_ |= !parts.is_at_end_of_file();
    cut_at(checks_.back().position + 1, last_tick());
    std::erase_if(notes_.marks, [&](const auto& mark) { return mark.second > last_tick(); });
    std::erase_if(notes_.calls, [&](const auto& span) { return span.end > last_tick(); });
    for (Tick earliest = 0; const auto& span : notes_.calls)
        require_sound(span.start >= std::exchange(earliest, span.end) && span.start <= span.end);
}

ByteView Recording::next_data(Decoder& records, Data* blob) {
    const auto size = records.next<u64>();
    if (size < kSmallestBlob) return records.take(size);
    require_sound(size - kSmallestBlob < blobs_.size());
    if (blob != nullptr) *blob = blobs_[size - kSmallestBlob];
    return *blobs_[size - kSmallestBlob];
}

// Start-up code may set the clock back.
void Recording::move_to(Tick tick) {
    require_sound(is_time(static_cast<i64>(tick)) && (tick >= clock_ || journal_ == &start_up_));
    clock_ = tick;
    is_cut_short_ = true;
    ends_in_deadlock_ = false;
}

void Recording::cut_at(Journal::Position position, Tick tick) {
    journal_->rewind(position);
    clock_ = tick;
    journal_->discard_future();
}

void Recording::take(Record kind, Decoder& records) {
    require_sound((kind == Record::Launch) == (journal_ == nullptr));
    const auto next_tick = [&] { return clock_ + records.next<i64>(); };
    const auto next_bytes = [&] {
        const ByteView data = next_data(records);
        return Bytes(data.begin(), data.end());
    };
    switch (kind) {
        case Record::Launch:
            launch_ = read_launch(records);
            journal_ = &start_up_;
            return;
        case Record::Blob: return blobs_.push_back(std::make_shared<const Bytes>(records.next<Bytes>()));
        case Record::Host: {
            const auto topic = records.next<files::HostRecord::Topic>();
            const auto name = records.next<std::string>();
            const auto value = records.next<i64>();
            Data blob;
            const ByteView data = next_data(records, &blob);
            return host_.add(topic, name, value, blob ? blob : std::make_shared<const Bytes>(data.begin(), data.end()));
        }
        case Record::Answer: {
            move_to(next_tick());
            const auto question = records.next<Question>();
            require_sound(question != Question::None && question <= Question::Memory);
            i64& value = values_[static_cast<size_t>(question)];
            value = static_cast<i64>(static_cast<u64>(value) + records.next<i64>());
            require_sound(question == Question::Time ? is_time(value) : value >= kLowestError);
            journal_->ask(question, [&] { return Answer{value, next_bytes()}; });
            return;
        }
        case Record::Change: {
            move_to(next_tick());
            Change change;
            records(change.kind, change.value, change.thread);
            change.data = next_bytes();
            require_sound(change.kind < Change::Kind::Check &&
                          (change.kind != Change::Kind::Timers || is_time(change.value)));
            return journal_->record(change);
        }
        case Record::Start:
            require_sound(journal_ == &start_up_);
            journal_ = &run_;
            return;
        case Record::Check: {
            const Tick tick = next_tick();
            if (checks_.empty() && run_.position() == 0) clock_ = 0;
            move_to(tick);
            return take_check(records);
        }
        case Record::TakeBack: {
            const Tick tick = next_tick();
            return take_back(tick, records.next<u64>());
        }
        case Record::Notes: return records(notes_);
        case Record::End: is_cut_short_ = false; return records(ends_in_deadlock_);
    }
    throw Malformed();
}

void Recording::take_check(Decoder& records) {
    const auto with_memory = records.next<bool>();
    const auto fingerprint = static_cast<i64>(records.next<u64>());
    const auto times = records.next<Times>();
    require_sound(journal_ == &run_ && std::ranges::all_of(times, is_time) &&
                  (!checks_.empty() || run_.position() == 0));
    checks_.push_back({run_.position(), clock_, times});
    run_.record({Change::Kind::Check, fingerprint, Bytes(with_memory ? 1 : 0)});
}

// The run's own journal had no checks, so they are not among the entries that it counts. The first always stays.
void Recording::take_back(Tick tick, u64 entries) {
    require_sound(journal_ == &run_ && !checks_.empty() && tick >= checks_.front().tick &&
                  is_time(static_cast<i64>(tick)));
    Journal::Position end = run_.position();
    while (true) {
        const u64 after_check = end - checks_.back().position - 1;
        if (entries < after_check || (entries == after_check && (checks_.back().tick < tick || checks_.size() == 1)))
            break;
        require_sound(checks_.size() > 1);
        entries -= after_check;
        end = checks_.back().position;
        checks_.pop_back();
    }
    require_sound(checks_.back().tick <= tick);
    cut_at(end - entries, tick);
    move_to(tick);
}

void Recording::play_start_up(Journal& journal) {
    source_ = std::make_unique<ContinuedSource>(journal.source(), checks_.back().times);
    journal.set_source(*source_);
    journal.adopt(std::move(start_up_), ~Tick{0});
    journal.playback()->is_showing = true;
}

void Recording::play_run(Machine& machine) {
    Journal& journal = machine.journal();
    if (machine.now() != checks_.front().tick)
        throw Divergence("the replay has diverged from the recorded run in its start-up");
    journal.adopt(std::move(run_), last_tick());
    journal.playback()->ends_in_deadlock = ends_in_deadlock_;
    Reported reported;
    machine.run(machine.now(), {}, reported);  // which passes the first check
}

}  // namespace targets::recording
