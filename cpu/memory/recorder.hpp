#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "cpu/types.hpp"

namespace cpu {

constexpr u64 kGranuleSize = u64{64} * 1024;  // the unit in which writes are tracked

using PageSet = u16;  // a bit for each page of a granule

struct Granule {
    std::array<u8, kGranuleSize> bytes;
    PageSet present;  // of the pages that come from a file
};

class Loan;

// What a granule held before it was first changed. Neither member stands for zeros and no pages.
struct SavedGranule {
    std::unique_ptr<Granule> copy;
    std::shared_ptr<const Loan> loan;

    explicit operator bool() const { return copy != nullptr; }  // whether it takes room of its own
};

// A key is a granule's address plus the number of its tracker.
using UndoLog = std::unordered_map<u64, SavedGranule>;

class WriteTracker;

// Keeps the undo log of all of a machine's memory for the present epoch, which is the time since the last checkpoint.
class Recorder {
public:
    // Starts a new epoch, and hands over what undoes the last. Until the first call no old contents are kept.
    UndoLog begin_epoch();
    // Makes this epoch a part of the one before it, whose log is given. What that holds need not be saved again.
    void join_epoch(UndoLog earlier);
    // Undoes this epoch, and then each log. Starts a new epoch. The layouts must have been put back first.
    void rewind(std::span<const UndoLog* const> newest_first);
    void stop();
    // For many short runs from one checkpoint. A rewind of just this epoch then copies the old contents back, and goes
    // on with the epoch, so the next run can write there without the host's help.
    void set_repeating(bool is_repeating) { is_repeating_ = is_repeating; }

    bool is_recording() const { return is_recording_; }
    void limit_epoch(u64 bytes) { limit_ = bytes; }  // an epoch that needs more stops the recording
    u64 epoch_bytes() const { return bytes_; }
    size_t epoch_granules() const { return log_.size(); }
    std::vector<u64> saved_keys() const;            // of the granules that were not zeros
    i64 time_spent() const { return time_spent_; }  // so far, by thread_time()
    // The copies that lenders have left: those that an undo log holds, and those that only borrowers do.
    u64 logged_loan_bytes() const { return loan_copies_[true] * kGranuleSize; }
    u64 other_loan_bytes() const { return loan_copies_[false] * kGranuleSize; }
    // Saving only a part of one of the host's huge pages breaks it up for good, which slows random access up to three
    // times. Saving it whole costs more where little of it is written, as in the short epochs of a replay.
    void save_huge_pages_whole(bool whole) { saves_huge_pages_whole_ = whole; }

private:
    friend class Loan;
    friend class WriteTracker;

    // Notes the first change of a granule in this epoch. Gives the place for its contents, if those are wanted.
    Granule* add(u64 key, bool is_zeros);
    void add(u64 key, const std::shared_ptr<Loan>& loan);
    void restore(u64 key, const SavedGranule& saved);
    void copy_back();
    WriteTracker* tracker_of(u64 key) const;

    std::map<u16, WriteTracker*> trackers_;
    std::array<u64, 2> loan_copies_{};
    UndoLog log_;
    bool is_recording_ = false;
    bool is_repeating_ = false;
    u64 needless_comparisons_ = 0;  // by copy_back, in this epoch
    bool saves_huge_pages_whole_ = false;
    u64 bytes_ = 0;
    u64 limit_ = ~u64{0};
    i64 time_spent_ = 0;
};

}  // namespace cpu
