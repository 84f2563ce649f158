#include "targets/journal.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/encoding.hpp"

namespace targets {
namespace {

[[noreturn]] void diverge(Tick tick, std::string_view how) {
    throw Divergence(fmt::format("the replay has diverged from the recorded run at tick {}: {}", tick, how));
}

constexpr u64 kEntryOverhead = 2;  // its share of what the deque and the allocator add

u64 size_of(const Change& change) {
    constexpr u64 kAllocationOverhead = 32;  // what the allocator adds to each block, at most
    return sizeof(Journal::Position) + sizeof(change) +
           (change.data.empty() ? 0 : change.data.size() + kAllocationOverhead);
}

}  // namespace

i64 Journal::time(int clock) {
    return ask(Question::Time, [&] { return Answer{source_->time(clock)}; }).value;
}

Bytes Journal::random(u64 count) {
    Bytes bytes = ask(Question::Random, [&] { return Answer{0, source_->random(count)}; }).data;
    require_sound(bytes.size() == count);
    return bytes;
}

const Journal::Entry* Journal::next() const {
    const Entry* entry = position_ != end_ ? &entries_[position_ - first_] : nullptr;
    return entry != nullptr && entry->tick == *clock_ ? entry : nullptr;
}

Journal::Changes::const_iterator Journal::next_change() const {
    return std::partition_point(changes_.begin(), changes_.end(),
                                [&](const auto& one) { return one.first < position_; });
}

Answer Journal::replay(Question question) {
    if (!peek(question))
        diverge(*clock_,
                position_ == end_ ? "it asks the host for something new" : "it asks the host for something else");
    const Entry& entry = entries_[position_++ - first_];
    const ByteView data = data_[entry.data];
    return {entry.value, {data.begin(), data.end()}};
}

void Journal::release(const Entry& entry) {
    bytes_ -= sizeof(Entry) + kEntryOverhead;
    data_.release(entry.data);
}

std::optional<i64> Journal::peek(Question question) const {
    const Entry* entry = next();
    return entry != nullptr && entry->question == question ? std::optional(entry->value) : std::nullopt;
}

void Journal::append(Question question, i64 value, ByteView data) {
    entries_.push_back({*clock_, value, data_.add(data), question});
    bytes_ += sizeof(Entry) + kEntryOverhead;
    ++position_;
    ++end_;
}

void Journal::record(const Change& change) {
    if (tap_ != nullptr) tap_->add(*clock_, change);
    if (!recording_) return;
    changes_.emplace_back(position_, change);
    bytes_ += size_of(change);
    append(Question::None, 0, {});
}

const Change* Journal::due_change() const { return peek(Question::None) ? &next_change()->second : nullptr; }

std::optional<Tick> Journal::next_change_tick() const {
    if (changes_.empty() || changes_.back().first < position_) return std::nullopt;
    return entries_[next_change()->first - first_].tick;
}

void Journal::check_progress() const {
    if (position_ != end_ && entries_[position_ - first_].tick < *clock_)
        diverge(*clock_, "it has passed an exchange with the host by");
}

void Journal::rewind(Position position) {
    frontier_ = frontier();
    position_ = position;
}

void Journal::adopt(Journal&& recorded, Tick frontier) {
    recorded.clock_ = clock_;
    recorded.source_ = source_;
    recorded.recording_ = recording_;
    *this = std::move(recorded);
    position_ = first_;
    frontier_ = frontier;
    adopted_bytes_ = bytes_ + data_.bytes();
    playback_.emplace();
}

void Journal::discard_future() {
    if (tap_ != nullptr) tap_->take_back(end_ - position_, *clock_);
    for (; end_ > position_; --end_) {
        release(entries_.back());
        entries_.pop_back();
    }
    for (; !changes_.empty() && changes_.back().first >= position_; changes_.pop_back())
        bytes_ -= size_of(changes_.back().second);
    frontier_ = *clock_;
    adopted_bytes_ = std::min(adopted_bytes_, bytes_ + data_.bytes());
}

void Journal::discard_before(Position position) {
    for (; first_ < position; ++first_) {
        release(entries_.front());
        entries_.pop_front();
    }
    for (; !changes_.empty() && changes_.front().first < position; changes_.pop_front())
        bytes_ -= size_of(changes_.front().second);
    adopted_bytes_ = std::min(adopted_bytes_, bytes_ + data_.bytes());
}

}  // namespace targets
