#include "targets/recording/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

namespace targets::recording {
namespace {

// A kill loses no more than this much of the run.
constexpr HostTime kSaveInterval = 200'000'000;
constexpr u64 kLargePart = 8 << 20;
constexpr size_t kBatch = 64 << 10;
// The run lasts this much longer than its checks of memory.
constexpr HostTime kRunPerCheck = 100;

}  // namespace

Writer::Writer(const Launch& launch)
    : host_([this](files::HostRecord::Topic topic, const std::string& name, i64 value, ByteView data) {
          weight_ += kChangeWeight + name.size();
          put_with(data, Record::Host, topic, name, value);
      }) {
    records_(Record::Launch);
    write_launch(records_, launch);
    weight_ = records_.bytes.size();
}

template <class... Fields>
void Writer::put(Record kind, const Fields&... fields) {
    if (!has_failed_) records_(kind, fields...);
}

// Programs that start read the same libraries, and a zstd window is too short to notice that.
template <class... Fields>
void Writer::put_with(ByteView data, Record kind, const Fields&... fields) {
    if (has_failed_) return;
    if (data.size() < kSmallestBlob) {
        records_(kind, fields..., data.size());
        records_.bytes.insert(records_.bytes.end(), data.begin(), data.end());
        weight_ += data.size();
    } else {
        auto& [number, size] =
            blobs_[std::hash<std::string_view>()({reinterpret_cast<const char*>(data.data()), data.size()})];
        if (std::exchange(size, data.size()) != data.size()) {
            number = blob_count_++;
            weight_ += kChangeWeight + data.size();
            records_(Record::Blob, data.size());
            pass_on(data);
        }
        records_(kind, fields..., kSmallestBlob + number);
    }
    if (records_.bytes.size() >= kBatch) pass_on();
}

void Writer::add(Tick tick, Question question, const Answer& answer) {
    const u64 earlier = std::exchange(values_[static_cast<size_t>(question)], answer.value);
    weight_ += kEntryWeight;
    has_unchecked_entries_ = true;
    put_with(answer.data, Record::Answer, step_to(tick), question, static_cast<i64>(answer.value - earlier));
}

void Writer::add(Tick tick, const Change& change) {
    weight_ += kChangeWeight + change.data.size();
    has_unchecked_entries_ = true;
    put_with(change.data, Record::Change, step_to(tick), change.kind, change.value, change.thread);
}

void Writer::take_back(u64 entries, Tick tick) {
    weight_ += kEntryWeight;
    has_unchecked_entries_ = true;
    put(Record::TakeBack, step_to(tick), entries);
}

void Writer::check(Machine& machine, bool with_memory) {
    const HostTime start = host_now();
    Times times{};
    std::ranges::transform(kClocks, times.begin(), [&](int clock) { return machine.journal().source().time(clock); });
    weight_ += kChangeWeight;
    put(Record::Check, step_to(machine.now()), with_memory, machine.fingerprint(with_memory), times);
    if (with_memory) next_memory_check_ = start + (host_now() - start) * kRunPerCheck;
    checked_tick_ = machine.now();
    has_unchecked_entries_ = has_ended_ = false;
}

bool Writer::lags_behind(const Machine& machine) const {
    return !machine.journal().replaying() && (has_unchecked_entries_ || machine.now() != checked_tick_);
}

void Writer::pass_on(ByteView more) try {
    if (weight_ > kLargestRecording)
        return fail(fmt::format("it has reached the limit of {} GiB", kLargestRecording >> 30));
    if (!parts_) return void(records_.bytes.insert(records_.bytes.end(), more.begin(), more.end()));
    if (!has_failed_) {
        parts_->add(records_.bytes);
        parts_->add(more);
    }
    records_.bytes.clear();
} catch (const std::system_error& error) {
    fail(error.code().message());
}

void Writer::end_part() try {
    next_save_ = host_now() + kSaveInterval;
    if (std::exchange(weight_at_part_, weight_) == weight_) return;
    pass_on();
    if (has_failed_) return;
    parts_->end_part();
    saved_tick_ = checked_tick_;
} catch (const std::system_error& error) {
    fail(error.code().message());
}

void Writer::fail(const std::string& cause) {
    records_.bytes = {};
    if (!std::exchange(has_failed_, true)) on_failure(cause);
}

void Writer::begin(files::Descriptor file, history::Timeline& timeline) try {
    parts_.emplace(std::move(file));
    put(Record::Start);
    check(timeline.machine(), true);
    end_part();
} catch (const std::system_error& error) {
    fail(error.code().message());
}

// A guest that waits is woken for its next save. One that only tries the same call again has no need of another.
void Writer::keep_up(history::Timeline& timeline, Event& event, bool has_arrived) {
    Machine& machine = timeline.machine();
    last_event_ = event.kind;
    if (has_failed_ || !lags_behind(machine)) return;
    const HostTime now = host_now();
    if (now >= next_save_ || weight_ - weight_at_part_ >= kLargePart) {
        check(machine, has_arrived && now >= next_memory_check_ && !machine.core().is_clearing_up());
        save(timeline);
    } else if (event.kind == Event::Kind::Blocked && machine.now() != checked_tick_) {
        event.wait.deadline = std::min(event.wait.deadline.value_or(next_save_), next_save_);
    }
}

void Writer::save(history::Timeline& timeline) {
    if (has_failed_) return;
    if (lags_behind(timeline.machine())) check(timeline.machine(), false);
    if (timeline.marks() != notes_.marks || timeline.inferior_calls().spans() != notes_.calls) {
        notes_ = {timeline.marks(), timeline.inferior_calls().spans()};
        weight_ += encoded(notes_).size();
        put(Record::Notes, notes_);
    }
    end_part();
}

// An access that a watchpoint has stopped may have brought its page in, which a replay does only after the check.
void Writer::end(history::Timeline& timeline) {
    Machine& machine = timeline.machine();
    if (has_failed_ || machine.is_on_trial) return;
    if (lags_behind(machine) || !has_ended_) {
        const bool is_present = !machine.journal().replaying();
        if (is_present) check(machine, last_event_ != Event::Kind::Watch);
        weight_ += kEntryWeight;
        put(Record::End, is_present && last_event_ == Event::Kind::Deadlock);
        has_ended_ = true;
    }
    save(timeline);
}

}  // namespace targets::recording
