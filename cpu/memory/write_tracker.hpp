#pragma once

#include <utility>

#include "cpu/memory/recorder.hpp"
#include "cpu/memory/region.hpp"

namespace cpu {

// Knows which granules of one memory hold anything, and which are dirty: changed in this epoch, and so saved in the
// undo log. The host lets generated code write only to dirty ones, so the first write to any other comes here.
class WriteTracker {
public:
    enum class CopyBack : u8 { Unchanged, Done, Refused };

    // Whoever holds the bytes.
    class Store {
    public:
        virtual ~Store() = default;
        virtual bool is_in_history(Address /*granule*/) const { return true; }
        virtual void save(Address granule, Granule& contents) const = 0;
        virtual bool still_holds(Address /*granule*/, const Granule& /*contents*/) const { return false; }  // for sure
        virtual void restore(Address granule, const Granule* contents) = 0;
        // Likewise for a dirty granule with the same pages, unless that would take a change of protection.
        virtual CopyBack copy_back(Address /*granule*/, const Granule* /*contents*/) { return CopyBack::Refused; }
        virtual void apply_protection(Address start, Address end) = 0;
        virtual std::shared_ptr<Loan> borrowed(Address /*granule*/) const { return nullptr; }
        virtual void end_loan(Address /*granule*/, bool /*keeps_contents*/) {}  // before one changes
    };

    enum class Tenure : u8 { Own, Lent, Borrowed };  // since a fork; only an own granule can be dirty

    struct State {
        bool is_dirty = false;
        bool is_in_huge_page = false;
        Tenure tenure = Tenure::Own;
        PageSet present = 0;  // of the pages that come from a file

        bool has_page(Address address) const { return (present >> (address % kGranuleSize / kPageSize) & 1) != 0; }
    };
    using Granules = std::map<Address, State>;  // those that are missing hold zeros, and no pages

    WriteTracker(Recorder& recorder, u16 number, Store& store);
    WriteTracker(const WriteTracker&) = delete;
    ~WriteTracker();

    const Granules& granules() const { return granules_; }
    State state_at(Address address) const;

    // Before these bytes change. Gives the range that it has made writable, which is empty if they already were. That
    // may be more than they need, but lies within the granules of `low` to `high`.
    std::pair<Address, Address> prepare(Address start, Address end, Address low, Address high);
    void forget(Address start, Address end);     // before these pages become zeros, and absent
    void add_pages(Address start, Address end);  // that were prepared, and are present now
    void note_huge_pages(Address start, Address end);
    void lend_all();
    void borrow(Address granule, PageSet present);  // above all that it has
    void note_leaving() { is_leaving_ = true; }     // its memory is no longer a part of the machine
    void save_all();                                // before the memory is gone

    // Calls visit(from, to) for each run of present pages.
    void for_each_present(Address start, Address end, const auto& visit) const {
        auto place = granules_.lower_bound(align_down(start, kGranuleSize));
        for (; place != granules_.end() && place->first < end; ++place) {
            const Address stop = std::min(end, place->first + kGranuleSize);
            for (Address from = std::max(start, place->first), to = 0; from < stop; from = to) {
                const bool is_present = place->second.has_page(from);
                to = from;
                while (to < stop && place->second.has_page(to) == is_present)
                    to = align_down(to, kPageSize) + kPageSize;
                if (is_present) visit(from, std::min(to, stop));
            }
        }
    }

private:
    friend class Recorder;

    void end_epoch();
    void note_saved(Address granule);
    void open_dirty();
    void restore(Address granule, const Granule* contents);
    CopyBack copy_back(Address granule, const Granule* contents);
    void protect_restored();

    bool takes_huge_page(Address address) const;
    void save(Address granule, const State& state, bool is_zeros);
    void end_loan(Address granule, State& state, bool keeps_contents);
    void make_dirty(Address granule, bool keeps_contents = true);
    void drop_unchanged();
    void protect_dirty();
    void apply_protection_to_dirty();

    Recorder& recorder_;
    u16 number_;
    Store& store_;
    Granules granules_;
    std::vector<Address> dirty_;
    i64 dirty_runs_ = 0;
    bool is_leaving_ = false;
    std::vector<Address> saved_whole_;  // huge pages, in this epoch
};

}  // namespace cpu
