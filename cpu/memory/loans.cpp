// A fork copies nothing at first. The child borrows each granule, and takes a copy when it touches that. The parent
// leaves a copy behind if it changes one before then.
#include <algorithm>

#include "cpu/memory/backing.hpp"
#include "cpu/memory/memory.hpp"

namespace cpu {

// A granule as it was at a fork.
struct Memory::Loan {
    explicit Loan(const Memory& owner) : lender(&owner), copies(owner.backplane_.loan_copies) {}
    Loan(const Loan&) = delete;
    ~Loan() { copies -= copy != nullptr; }

    const Memory* lender;  // until there is a copy
    std::unique_ptr<Granule> copy;
    u64& copies;
};

bool Memory::copy_from(Memory& parent) {
    mirror_ = parent.mirror_;
    for (const auto& [start, region] : parent.regions_) {
        if (!admit(region)) return false;
        regions_.emplace_hint(regions_.end(), start, region);
    }
    parent.tracker_.lend_all();
    for (const auto& [granule, state] : parent.tracker_.granules()) {
        borrowed_.emplace_hint(borrowed_.end(), granule, parent.lend(granule));
        tracker_.borrow(granule, state.present);
    }
    open(0, ~Address{0});
    return true;
}

std::shared_ptr<Memory::Loan> Memory::lend(Address granule) {
    if (const auto place = borrowed_.find(granule); place != borrowed_.end()) return place->second;
    std::weak_ptr<Loan>& known = lent_[granule];
    std::shared_ptr<Loan> loan = known.lock();
    if (!loan) known = loan = std::make_shared<Loan>(*this);
    return loan;
}

bool Memory::read_borrowed(Address start, std::span<u8> bytes) const {
    const auto place = borrowed_.find(align_down(start, kGranuleSize));
    if (place == borrowed_.end()) return false;
    const Loan& loan = *place->second;
    if (loan.copy) {
        std::copy_n(&loan.copy->bytes[start % kGranuleSize], bytes.size(), bytes.begin());
        return true;
    }
    const auto read = [&](const Region& region, Address from, Address to) {
        loan.lender->copy_out(region, from, bytes.subspan(from - start, to - from));
    };
    for_each_private_part(loan.lender->regions_, start, start + bytes.size(), read);
    return true;
}

void Memory::recall_loans(Address start, Address end) {
    auto place = lent_.lower_bound(align_down(start, kGranuleSize));
    for (; place != lent_.end() && place->first < end; place = lent_.erase(place)) {
        const std::shared_ptr<Loan> loan = place->second.lock();
        if (!loan) continue;
        loan->copy = std::make_unique_for_overwrite<Granule>();
        ++loan->copies;
        save(place->first, *loan->copy);
    }
}

void Memory::end_loan(Address granule, bool keeps_contents) {
    if (!borrowed_.contains(granule)) return recall_loans(granule, granule + 1);
    if (keeps_contents) {
        provide(granule, granule + 1);
        copy_granule(granule, *std::make_unique_for_overwrite<Granule>(), *backing_);
    } else {
        release_code(granule, granule + kGranuleSize, false);
    }
    borrowed_.erase(granule);
}

}  // namespace cpu
