// Memory's regions: what is mapped where, and with which rights.
#ifdef EMUSTUB_JIT
#include <asm/hwcap2.h>
#include <sys/auxv.h>
#endif

#include <algorithm>

#include "cpu/memory/backing.hpp"
#include "cpu/memory/memory.hpp"

namespace cpu {
namespace {

bool continues(const Region& first, const Region& second) {
    const bool is_file = !first.name.empty() && first.name.front() == '/';
    return first.end == second.start && first.kind == Region::Kind::Ram && second.kind == first.kind &&
           first.access == second.access && first.name == second.name && first.shared == second.shared &&
           (!is_file || first.file_offset + first.size() == second.file_offset);
}

// The first region that ends after the address.
template <class Map>
auto first_after(Map& regions, Address address) {
    const auto next = regions.upper_bound(address);
    return next != regions.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

std::unique_ptr<Backing> first_backing(unsigned address_bits) {
    if (address_bits == 32) return std::make_unique<Backing>(WindowLayout::Narrow);
#ifdef EMUSTUB_JIT
    // Only `wrgsbase` can give gs a negative base.
    if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0) {
        auto linear = std::make_unique<Backing>(WindowLayout::Linear);
        if (linear->origin() != nullptr) return linear;
    }
#endif
    return std::make_unique<Backing>(WindowLayout::Folded);
}

}  // namespace

Memory::Memory(unsigned address_bits, ByteOrder order)
    : address_bits_(address_bits), order_(order), backing_(first_backing(address_bits)) {}

Memory::~Memory() = default;

// Moves everything, once, to the layout that has room for any address.
void Memory::fold_window() {
    const std::unique_ptr<Backing> linear = std::exchange(backing_, std::make_unique<Backing>(WindowLayout::Folded));

    for (const auto& [granule, state] : granules_) {
        linear->protect(granule, granule + kGranuleSize, kRead);
        backing_->provide(granule, granule + kGranuleSize);
        backing_->protect(granule, granule + kGranuleSize, kWrite);
        std::memcpy(backing_->host(granule), linear->host(granule), kGranuleSize);
        backing_->protect(granule, granule + kGranuleSize, kNoAccess);
        linear->discard(granule, granule + kGranuleSize);
    }
    for (const auto& [start, region] : regions_) {
        backing_->provide(start, region.end);
        apply_protection(start, region.end);
    }
    flush_tlb();
    if (listener_ != nullptr) listener_->window_changed();
}

WindowLayout Memory::window_layout() const { return backing_->layout(); }
u8* Memory::window() const { return backing_->origin(); }
bool Memory::in_window(Address address) const { return backing_->in_window(address); }

const Region* Memory::find(Address address) const {
    address = canonical(address);
    const auto place = first_after(regions_, address);
    return place != regions_.end() && place->second.start <= address ? &place->second : nullptr;
}

bool Memory::is_free(Address start, u64 size) const {
    start = canonical(start);
    const auto place = first_after(regions_, start);
    return start + size >= start && (place == regions_.end() || place->second.start >= start + size);
}

std::optional<Address> Memory::find_free_down(u64 size, Address low, Address high, u64 alignment) const {
    auto below = std::make_reverse_iterator(regions_.lower_bound(high));
    for (; high >= low && high - low >= size; ++below) {
        const Address start = align_down(high - size, alignment);
        if (start < low) break;
        if (below == regions_.rend() || below->second.end <= start) return start;
        high = std::min(high, below->second.start);
    }
    return std::nullopt;
}

std::optional<Address> Memory::find_free_up(u64 size, Address low, Address high, u64 alignment) const {
    for (auto above = first_after(regions_, low);; ++above) {
        const Address start = align_up(low, alignment);
        if (start < low || start > high || high - start < size) return std::nullopt;
        if (above == regions_.end() || above->second.start >= start + size) return start;
        low = above->second.end;
    }
}

void Memory::split_at(Address address) {
    const auto place = first_after(regions_, address);
    if (place == regions_.end() || place->second.start >= address) return;
    Region upper = place->second;
    if (!upper.name.empty() && upper.name.front() == '/') upper.file_offset += address - upper.start;
    upper.start = place->second.end = address;
    regions_.emplace(address, std::move(upper));
}

void Memory::merge_around(Address start, Address end) {
    auto place = first_after(regions_, start == 0 ? 0 : start - 1);
    while (place != regions_.end() && place->second.end <= end) {
        const auto next = std::next(place);
        if (next != regions_.end() && continues(place->second, next->second)) {
            place->second.end = next->second.end;
            regions_.erase(next);
        } else {
            place = next;
        }
    }
}

void Memory::remove(Address start, Address end) {
    split_at(start);
    split_at(end);
    for (auto place = regions_.lower_bound(start); place != regions_.end() && place->first < end;) {
        const Region& region = place->second;
        if (region.kind != Region::Kind::Device) {
            backing_->discard(region.start, region.end);
            backing_->protect(region.start, region.end, kNoAccess);
        }
        place = regions_.erase(place);
    }
    flush_tlb();
}

bool Memory::map(const Region& wanted) {
    Region region = wanted;
    region.start = canonical(wanted.start);
    region.end = region.start + wanted.size();
    if (backing_->layout() == WindowLayout::Linear && !backing_->in_window(region.start)) fold_window();
    if (region.kind != Region::Kind::Device && !backing_->provide(region.start, region.end)) return false;
    unmap(region.start, region.size());
    regions_.emplace(region.start, region);
    apply_protection(region.start, region.end);
    merge_around(region.start, region.end);
    return true;
}

void Memory::unmap(Address start, u64 size) {
    start = canonical(start);
    release_code(start, start + size, false);
    if (is_free(start, size)) return;
    forget_contents(start, start + size);
    remove(start, start + size);
}

void Memory::protect(Address start, u64 size, Access access) {
    start = canonical(start);
    const Address end = start + size;
    split_at(start);
    split_at(end);
    for (auto place = regions_.lower_bound(start); place != regions_.end() && place->first < end; ++place) {
        place->second.access = access;
    }
    release_code(start, end, false);
    apply_protection(start, end);
    merge_around(start, end);
    flush_tlb();
}

// The host may write only where the guest may, the old contents are safe, and no translation depends on the bytes.
void Memory::apply_protection(Address start, Address end) {
    for (auto place = first_after(regions_, start); place != regions_.end() && place->first < end; ++place) {
        const Region& region = place->second;
        if (region.kind == Region::Kind::Device) continue;
        const Address from = std::max(start, region.start);
        const Address to = std::min(end, region.end);
        const bool writable = (region.access & kWrite) != 0;

        // Runs of equal protection, so that there is one system call for each.
        Address run_start = from;
        Access run_access = kNoAccess;
        const auto extend_with = [&](Address address, Access access) {
            if (access == run_access) return;
            backing_->protect(run_start, address, run_access);
            run_start = address;
            run_access = access;
        };
        if (region.access != kNoAccess) extend_with(from, kRead);
        auto granule = granules_.lower_bound(align_down(from, kGranuleSize));
        Address done = from;
        for (; writable && granule != granules_.end() && granule->first < to; ++granule) {
            if (!granule->second.dirty) continue;
            if (granule->first > done) extend_with(done, kRead);
            const Address stop = std::min(to, granule->first + kGranuleSize);
            for (done = std::max(from, granule->first); done < stop; done += kPageSize) {
                extend_with(done, code_pages_.contains(done) ? kRead : kWrite);
            }
        }
        if (done < to && writable) extend_with(done, kRead);
        backing_->protect(run_start, to, run_access);
    }
}

void Memory::restore_layout(const Regions& regions) {
    if (regions == regions_) return;
    const auto for_each_difference = [](const Regions& these, const Regions& those, auto visit) {
        for (const auto& [start, region] : these) {
            const auto twin = those.find(start);
            if (region.kind != Region::Kind::Transient && (twin == those.end() || twin->second != region))
                visit(region);
        }
    };
    const Regions present = regions_;
    for_each_difference(present, regions, [&](const Region& region) {
        release_code(region.start, region.end, false);
        // Contents stay where the old layout has RAM too: undo logs hold only what was changed.
        Address done = region.start;
        for (auto old = first_after(regions, done); old != regions.end() && old->first < region.end; ++old) {
            if (old->second.kind != Region::Kind::Ram) continue;
            if (old->first > done) remove(done, old->first);
            done = old->second.end;
        }
        if (done < region.end) remove(done, region.end);
        regions_.erase(regions_.lower_bound(region.start), regions_.lower_bound(region.end));
    });
    for_each_difference(regions, present, [&](const Region& region) {
        release_code(region.start, region.end, false);
        backing_->provide(region.start, region.end);
        regions_.emplace(region.start, region);
        apply_protection(region.start, region.end);
    });
    flush_tlb();
}

}  // namespace cpu
