#include "targets/journal.hpp"

#include <fmt/core.h>

namespace targets {
namespace {

[[noreturn]] void diverge(Tick tick, std::string_view how) {
    throw Divergence(fmt::format("the replay has diverged from the recorded run at tick {}: {}", tick, how));
}

// What the allocator adds to each block, at most.
constexpr u64 kAllocationOverhead = 32;

}  // namespace

u64 Journal::size_of(const Entry& entry) {
    return sizeof(Entry) + (entry.answer.data.empty() ? 0 : entry.answer.data.size() + kAllocationOverhead);
}

u64 Journal::size_of(const Intervention& intervention) {
    return sizeof(Intervention) + intervention.size + 4 * kAllocationOverhead;
}

void Journal::check_live() const {
    if (replaying()) diverge(clock_, "it asks the host for something new");
}

Answer Journal::replay(Question question) {
    const Answer* answer = peek(question);
    const Intervention* first = next_intervention();
    if (answer == nullptr || (first != nullptr && first->answers_before == position_.answers)) {
        diverge(clock_, "it asks the host for something else");
    }
    ++position_.answers;
    return *answer;
}

const Answer* Journal::peek(Question question) const {
    if (!has_answer()) return nullptr;
    const Entry& entry = answers_[position_.answers - first_.answers];
    return entry.question == question && entry.tick == clock_ ? &entry.answer : nullptr;
}

void Journal::record(Question question, const Answer& answer) {
    answers_.push_back({clock_, question, answer});
    bytes_ += size_of(answers_.back());
    ++position_.answers;
}

void Journal::record(Intervention intervention) {
    if (!recording_) return;
    intervention.tick = clock_;
    intervention.answers_before = position_.answers;
    bytes_ += size_of(intervention);
    interventions_.push_back(std::move(intervention));
    ++position_.interventions;
}

const Journal::Intervention* Journal::next_intervention() const {
    const u64 index = position_.interventions - first_.interventions;
    return index < interventions_.size() ? &interventions_[index] : nullptr;
}

bool Journal::is_due(const Intervention& intervention) const {
    return intervention.tick == clock_ && intervention.answers_before == position_.answers;
}

void Journal::check_progress() const {
    const Intervention* intervention = next_intervention();
    if ((has_answer() && answers_[position_.answers - first_.answers].tick < clock_) ||
        (intervention != nullptr && intervention->tick < clock_)) {
        diverge(clock_, "it has passed an exchange with the host by");
    }
}

void Journal::rewind(Position position) {
    frontier_ = frontier();
    position_ = position;
}

void Journal::discard_future() {
    for (; end().answers > position_.answers; answers_.pop_back()) bytes_ -= size_of(answers_.back());
    for (; end().interventions > position_.interventions; interventions_.pop_back()) {
        bytes_ -= size_of(interventions_.back());
    }
    frontier_ = clock_;
}

void Journal::discard_before(Position position) {
    for (; first_.answers < position.answers; ++first_.answers) {
        bytes_ -= size_of(answers_.front());
        answers_.pop_front();
    }
    for (; first_.interventions < position.interventions; ++first_.interventions) {
        bytes_ -= size_of(interventions_.front());
        interventions_.pop_front();
    }
}

}  // namespace targets
