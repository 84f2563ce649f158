#include "cpu/memory/recorder.hpp"

#include <utility>

#include "cpu/memory/loans.hpp"
#include "cpu/memory/write_tracker.hpp"

namespace cpu {

Granule* Recorder::add(u64 key, bool is_zeros) {
    const auto [entry, is_first] = log_.try_emplace(key);
    if (is_zeros || !is_first) return nullptr;
    if (bytes_ + kGranuleSize > limit_) {
        stop();
        return nullptr;
    }
    bytes_ += kGranuleSize;
    entry->second.copy = std::make_unique_for_overwrite<Granule>();
    return entry->second.copy.get();
}

void Recorder::add(u64 key, const std::shared_ptr<Loan>& loan) {
    if (const auto [entry, is_first] = log_.try_emplace(key); is_first) entry->second.loan = Loan::for_log(loan);
}

// Null for an address space that is gone.
WriteTracker* Recorder::tracker_of(u64 key) const {
    const auto place = trackers_.find(key % kGranuleSize);
    return place != trackers_.end() ? place->second : nullptr;
}

UndoLog Recorder::begin_epoch() {
    for (const auto& [number, tracker] : trackers_) tracker->end_epoch();
    is_recording_ = true;
    bytes_ = needless_comparisons_ = 0;
    return std::exchange(log_, {});
}

void Recorder::join_epoch(UndoLog earlier) {
    earlier.merge(log_);  // where both have a granule, the older contents stay
    log_ = std::move(earlier);
    bytes_ = 0;
    for (const auto& [key, contents] : log_) {
        bytes_ += contents ? kGranuleSize : 0;
        if (WriteTracker* tracker = tracker_of(key)) tracker->note_saved(align_down(key, kGranuleSize));
    }
    for (const auto& [number, tracker] : trackers_) tracker->open_dirty();
}

// What cannot be copied back is restored as usual, and leaves the log. So does everything once comparing granules that
// runs no longer write has cost more than it would to find out again which they do write.
void Recorder::copy_back() {
    constexpr u64 kComparisonsPerFault = 64;
    using enum WriteTracker::CopyBack;
    u64 changed = 0;
    const size_t logged = log_.size();
    for (auto entry = log_.begin(); entry != log_.end();) {
        const auto& [key, saved] = *entry;
        WriteTracker* tracker = tracker_of(key);
        const Address granule = align_down(key, kGranuleSize);
        const auto outcome =
            tracker != nullptr && !saved.loan ? tracker->copy_back(granule, saved.copy.get()) : Refused;
        ++(outcome == Unchanged ? needless_comparisons_ : changed);
        if (outcome == Refused) restore(key, saved);
        if (outcome == Refused && saved) bytes_ -= kGranuleSize;
        entry = outcome == Refused ? log_.erase(entry) : std::next(entry);
    }
    if (log_.size() != logged) {
        for (const auto& [number, tracker] : trackers_) tracker->protect_restored();
    }
    if (needless_comparisons_ > (changed + 4) * kComparisonsPerFault) begin_epoch();
}

void Recorder::restore(u64 key, const SavedGranule& saved) {
    WriteTracker* tracker = tracker_of(key);
    if (tracker == nullptr) return;
    const auto lent = saved.loan ? std::make_unique_for_overwrite<Granule>() : nullptr;
    if (lent) saved.loan->read_whole(*lent);
    tracker->restore(align_down(key, kGranuleSize), lent ? lent.get() : saved.copy.get());
}

void Recorder::rewind(std::span<const UndoLog* const> newest_first) {
    constexpr size_t kMostCopiedBack = 1024;  // after a larger run, the host should get its memory back
    if (is_repeating_ && newest_first.empty() && log_.size() <= kMostCopiedBack) return copy_back();
    std::unordered_map<u64, const SavedGranule*> oldest;
    for (const auto& [key, contents] : log_) oldest[key] = &contents;
    for (const UndoLog* log : newest_first) {
        for (const auto& [key, contents] : *log) oldest[key] = &contents;
    }
    for (const auto& [key, saved] : oldest) restore(key, *saved);
    stop();
    begin_epoch();
}

void Recorder::stop() {
    is_recording_ = false;
    log_.clear();
    bytes_ = 0;
}

std::vector<u64> Recorder::saved_keys() const {
    std::vector<u64> keys;
    for (const auto& [key, contents] : log_) {
        if (contents) keys.push_back(key);
    }
    return keys;
}

}  // namespace cpu
