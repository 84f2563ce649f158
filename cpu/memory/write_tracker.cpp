#include "cpu/memory/write_tracker.hpp"

#include <algorithm>

#include "cpu/thread_time.hpp"

namespace cpu {
namespace {

// Each run of writable granules takes two of the 65,530 mappings that Linux allows a process. Past the first number
// they are made writable 2 MiB at a time, and past the second all are protected again.
constexpr i64 kManyRuns = 10'000, kMaxRuns = 20'000;
// Runs of borrowed granules take mappings too, and for good. So a larger memory takes them 2 MiB at a time.
constexpr size_t kManyToBorrow = 4096;
constexpr i64 kHostSignalTime = 4000;  // in nanoseconds; a write from generated code begins with one

PageSet pages_of(Address granule, Address start, Address end) {
    const auto count = [&](Address limit) {
        return (std::clamp(limit, granule, granule + kGranuleSize) - granule) / kPageSize;
    };
    return low_bits(count(end)) & ~low_bits(count(start));
}

}  // namespace

WriteTracker::WriteTracker(Recorder& recorder, u16 number, Store& store)
    : recorder_(recorder), number_(number), store_(store) {
    recorder_.trackers_[number_] = this;
}

WriteTracker::~WriteTracker() { recorder_.trackers_.erase(number_); }

WriteTracker::State WriteTracker::state_at(Address address) const {
    const auto place = granules_.find(align_down(address, kGranuleSize));
    return place != granules_.end() ? place->second : State{};
}

void WriteTracker::save(Address granule, const State& state, bool is_zeros) {
    if (!recorder_.is_recording() || !store_.is_in_history(granule)) return;
    if (state.tenure == Tenure::Borrowed && !is_zeros)
        return recorder_.add(granule + number_, store_.borrowed(granule));
    if (Granule* contents = recorder_.add(granule + number_, is_zeros)) {
        contents->present = state.present;
        store_.save(granule, *contents);
    }
}

void WriteTracker::save_all() {
    for (const auto& [granule, state] : granules_) save(granule, state, false);
}

void WriteTracker::lend_all() {
    protect_dirty();
    for (auto& [granule, state] : granules_) state.tenure = std::max(state.tenure, Tenure::Lent);
}

void WriteTracker::borrow(Address granule, PageSet present) {
    const State state{.tenure = Tenure::Borrowed, .present = present};
    granules_.emplace_hint(granules_.end(), granule, state);
    save(granule, state, true);
}

void WriteTracker::end_loan(Address granule, State& state, bool keeps_contents) {
    if (state.tenure != Tenure::Own) store_.end_loan(granule, keeps_contents);
    state.tenure = Tenure::Own;
}

void WriteTracker::make_dirty(Address granule, bool keeps_contents) {
    const auto [place, is_new] = granules_.try_emplace(granule);
    State& state = place->second;
    if (state.is_dirty) return;
    save(granule, state, is_new);
    end_loan(granule, state, keeps_contents);
    state.is_dirty = true;
    dirty_.push_back(granule);
    dirty_runs_ += 1 - state_at(granule - kGranuleSize).is_dirty - state_at(granule + kGranuleSize).is_dirty;
}

bool WriteTracker::takes_huge_page(Address address) const {
    const State state = state_at(address);
    const bool has_room = recorder_.limit_ / 8 >= kHugePageSize;
    return dirty_runs_ > kManyRuns || (state.tenure == Tenure::Borrowed && granules_.size() > kManyToBorrow) ||
           (recorder_.saves_huge_pages_whole_ && has_room && state.is_in_huge_page);
}

std::pair<Address, Address> WriteTracker::prepare(Address start, Address end, Address low, Address high) {
    if (dirty_runs_ > kMaxRuns) protect_dirty();
    Address first = align_down(start, kGranuleSize);
    while (first < end && state_at(first).is_dirty) first += kGranuleSize;
    if (first >= end) return {};

    // Fresh memory and loans take this way with no recording, too.
    const bool is_for_recording =
        recorder_.is_recording() && granules_.contains(first) && state_at(first).tenure == Tenure::Own;
    const i64 began = is_for_recording ? thread_time() : 0;
    if (takes_huge_page(first)) {
        const Address page = saved_whole_.emplace_back(align_down(first, kHugePageSize));
        first = align_down(std::max(page, low), kGranuleSize);
        end = std::max(end, std::min(page + kHugePageSize, high));
    }
    end = align_up(end, kGranuleSize);
    for (Address granule = first; granule < end; granule += kGranuleSize) make_dirty(granule);
    store_.apply_protection(first, end);
    if (is_for_recording) recorder_.time_spent_ += thread_time() - began + kHostSignalTime;
    return {first, end};
}

void WriteTracker::forget(Address start, Address end) {
    auto place = granules_.lower_bound(align_down(start, kGranuleSize));
    while (place != granules_.end() && place->first < end) {
        const Address granule = place->first;
        const bool was_dirty = place->second.is_dirty;
        const bool is_whole = granule >= start && granule + kGranuleSize <= end;
        make_dirty(granule, !is_whole);
        if (is_whole) {
            place = granules_.erase(place);
            continue;
        }
        place->second.present &= ~pages_of(granule, start, end);
        if (!was_dirty) store_.apply_protection(granule, granule + kGranuleSize);
        ++place;
    }
}

void WriteTracker::add_pages(Address start, Address end) {
    for (Address granule = align_down(start, kGranuleSize); granule < end; granule += kGranuleSize)
        granules_.at(granule).present |= pages_of(granule, start, end);
}

void WriteTracker::note_huge_pages(Address start, Address end) {
    auto place = granules_.lower_bound(align_up(start, kHugePageSize));
    for (; place != granules_.end() && place->first < align_down(end, kHugePageSize); ++place)
        place->second.is_in_huge_page = true;
}

// With one call to the host for each run of them.
void WriteTracker::apply_protection_to_dirty() {
    std::sort(dirty_.begin(), dirty_.end());
    for (size_t first = 0, last = 0; first < dirty_.size(); first = ++last) {
        while (last + 1 < dirty_.size() && dirty_[last + 1] <= dirty_[last] + kGranuleSize) ++last;
        store_.apply_protection(dirty_[first], dirty_[last] + kGranuleSize);
    }
}

void WriteTracker::protect_dirty() {
    for (const Address granule : dirty_) {
        if (const auto place = granules_.find(granule); place != granules_.end()) place->second.is_dirty = false;
    }
    apply_protection_to_dirty();
    dirty_.clear();
    dirty_runs_ = 0;
}

// Of what was saved only because it shares a huge page with something that was written.
void WriteTracker::drop_unchanged() {
    UndoLog& log = recorder_.log_;
    for (const Address page : std::exchange(saved_whole_, {})) {
        for (Address granule = page; granule != page + kHugePageSize; granule += kGranuleSize) {
            const auto saved = log.find(granule + number_);
            if (saved == log.end() || !saved->second || !granules_.contains(granule)) continue;
            const Granule& old = *saved->second.copy;
            if (old.present == state_at(granule).present && store_.still_holds(granule, old)) log.erase(saved);
        }
    }
}

void WriteTracker::end_epoch() {
    if (is_leaving_) return save_all();
    drop_unchanged();
    protect_dirty();
}

void WriteTracker::note_saved(Address granule) {
    if (granules_.contains(granule) && state_at(granule).tenure == Tenure::Own) make_dirty(granule);
}

void WriteTracker::open_dirty() { dirty_runs_ > kMaxRuns ? protect_dirty() : apply_protection_to_dirty(); }

void WriteTracker::restore(Address granule, const Granule* contents) {
    if (const auto place = granules_.find(granule); place != granules_.end()) end_loan(granule, place->second, false);
    store_.restore(granule, contents);
    if (contents == nullptr) {
        granules_.erase(granule);
    } else {
        granules_[granule] = {.present = contents->present};
    }
    dirty_.push_back(granule);
}

WriteTracker::CopyBack WriteTracker::copy_back(Address granule, const Granule* contents) {
    const State state = state_at(granule);
    const bool has_same_pages = state.present == (contents != nullptr ? contents->present : 0);
    return state.is_dirty && has_same_pages ? store_.copy_back(granule, contents) : CopyBack::Refused;
}

// After `restore` in an epoch that goes on. Those granules are listed as dirty, but are not.
void WriteTracker::protect_restored() {
    const auto first_kept =
        std::partition(dirty_.begin(), dirty_.end(), [&](Address granule) { return !state_at(granule).is_dirty; });
    std::vector<Address> kept(first_kept, dirty_.end());
    dirty_.erase(first_kept, dirty_.end());
    apply_protection_to_dirty();
    std::sort(kept.begin(), kept.end());
    dirty_.assign(kept.begin(), std::unique(kept.begin(), kept.end()));
    dirty_runs_ =
        std::ranges::count_if(dirty_, [&](Address granule) { return !state_at(granule - kGranuleSize).is_dirty; });
}

}  // namespace cpu
