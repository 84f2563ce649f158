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
    bytes_ = 0;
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

void Recorder::rewind(std::span<const UndoLog* const> newest_first) {
    std::unordered_map<u64, const SavedGranule*> oldest;
    for (const auto& [key, contents] : log_) oldest[key] = &contents;
    for (const UndoLog* log : newest_first) {
        for (const auto& [key, contents] : *log) oldest[key] = &contents;
    }
    const auto lent = std::make_unique_for_overwrite<Granule>();
    for (const auto& [key, saved] : oldest) {
        WriteTracker* tracker = tracker_of(key);
        if (tracker == nullptr) continue;
        if (saved->loan) saved->loan->read_whole(*lent);
        tracker->restore(align_down(key, kGranuleSize), saved->loan ? lent.get() : saved->copy.get());
    }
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
