#include "targets/journal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace targets {
namespace {

[[noreturn]] void diverge(Tick tick, std::string_view how) {
    throw Divergence(fmt::format("the replay has diverged from the recorded run at tick {}: {}", tick, how));
}

// Equal data from this size on is kept once, since each program that starts reads the same libraries.
constexpr size_t kLargeData = 512;
constexpr u64 kSharingOverhead = 160;

// Of a sample, which is enough to find the likely twin.
u64 fingerprint_of(const Bytes& data) {
    u64 hash = data.size();
    const size_t stride = std::max<size_t>(data.size() / 256, 32);
    for (size_t offset = 0; offset + sizeof(u64) <= data.size(); offset += stride) {
        u64 word = 0;
        std::memcpy(&word, &data[offset], sizeof(word));
        hash = (hash ^ hash >> 29 ^ word) * 0x9e37'79b9'7f4a'7c15;
    }
    return hash;
}

// Without what it shares.
u64 size_of(const Journal::Entry& entry) {
    constexpr u64 kAllocationOverhead = 32;  // what the allocator adds to each block, at most
    const auto* change = std::get_if<Change>(&entry.what);
    const Bytes& data = change ? change->data : std::get<Journal::Reply>(entry.what).answer.data;
    return sizeof(entry) + (change ? sizeof(Journal::Position) : 0) +
           (data.empty() ? 0 : data.size() + kAllocationOverhead);
}

}  // namespace

i64 Journal::time(int clock) {
    return ask(Question::Time, [&] { return Answer{source_->time(clock)}; }).value;
}

Bytes Journal::random(u64 count) {
    return ask(Question::Random, [&] { return Answer{0, source_->random(count)}; }).data;
}

const Journal::Entry* Journal::next() const {
    const Entry* entry = position_ != end() ? &entries_[position_ - first_] : nullptr;
    return entry != nullptr && entry->tick == *clock_ ? entry : nullptr;
}

Answer Journal::replay(Question question) {
    const Answer* answer = peek(question);
    if (answer == nullptr)
        diverge(*clock_,
                position_ == end() ? "it asks the host for something new" : "it asks the host for something else");
    const auto& shared = std::get<Reply>(entries_[position_++ - first_].what).shared;
    return {answer->value, shared ? *shared : answer->data};
}

Journal::Reply Journal::reply_of(Question question, const Answer& answer) {
    if (answer.data.size() < kLargeData) return {question, answer};
    std::weak_ptr<const Bytes>& known = large_data_[fingerprint_of(answer.data)];
    std::shared_ptr<const Bytes> data = known.lock();
    if (!data || *data != answer.data) {
        known = data = std::make_shared<const Bytes>(answer.data);
        bytes_ += data->size() + kSharingOverhead;
    }
    return {question, {answer.value}, std::move(data)};
}

void Journal::release(const Entry& entry) {
    bytes_ -= size_of(entry);
    const Reply* reply = std::get_if<Reply>(&entry.what);
    if (reply == nullptr || reply->shared.use_count() != 1) return;
    bytes_ -= reply->shared->size() + kSharingOverhead;
    const auto known = large_data_.find(fingerprint_of(*reply->shared));
    if (known != large_data_.end() && known->second.lock() == reply->shared) large_data_.erase(known);
}

const Answer* Journal::peek(Question question) const {
    const Entry* entry = next();
    const Reply* reply = entry != nullptr ? std::get_if<Reply>(&entry->what) : nullptr;
    return reply != nullptr && reply->question == question ? &reply->answer : nullptr;
}

void Journal::append(std::variant<Reply, Change> what) {
    entries_.push_back({*clock_, std::move(what)});
    bytes_ += size_of(entries_.back());
    ++position_;
}

void Journal::record(const Change& change) {
    if (!recording_) return;
    changes_.push_back(position_);
    append(change);
}

const Change* Journal::due_change() const {
    const Entry* entry = next();
    return entry != nullptr ? std::get_if<Change>(&entry->what) : nullptr;
}

std::optional<Tick> Journal::next_change_tick() const {
    if (changes_.empty() || changes_.back() < position_) return std::nullopt;
    return entries_[*std::lower_bound(changes_.begin(), changes_.end(), position_) - first_].tick;
}

void Journal::check_progress() const {
    if (position_ != end() && entries_[position_ - first_].tick < *clock_)
        diverge(*clock_, "it has passed an exchange with the host by");
}

void Journal::rewind(Position position) {
    frontier_ = frontier();
    position_ = position;
}

void Journal::discard_future() {
    for (; end() > position_; entries_.pop_back()) release(entries_.back());
    while (!changes_.empty() && changes_.back() >= position_) changes_.pop_back();
    frontier_ = *clock_;
}

void Journal::discard_before(Position position) {
    for (; first_ < position; ++first_) {
        release(entries_.front());
        entries_.pop_front();
    }
    while (!changes_.empty() && changes_.front() < position) changes_.pop_front();
}

}  // namespace targets
