// Pages of mapped files, which are read when they are first touched.
#include <algorithm>
#include <bit>

#include "cpu/memory/backing.hpp"
#include "cpu/memory/memory.hpp"
#include "cpu/memory/shared_memory.hpp"

namespace cpu {
namespace {

// How much is read around a page. Each run of present pages takes two of the 65,530 mappings that Linux allows a
// process, so it grows with the region. It depends on nothing else, since a replay has to read the same.
u64 read_ahead(const Region& region) {
    constexpr u64 kMostParts = 8192;
    return std::clamp(std::bit_ceil(region.size() / kMostParts), kGranuleSize, kHugePageSize);
}

}  // namespace

const WriteTracker& Memory::tracker_of(const Region& region) const {
    return region.is_shared() ? backplane_.shared.tracker() : tracker_;
}

Address Memory::place_of(const Region& region, Address address) {
    return region.is_shared() ? SharedMemory::place_of(region.file, region.offset_of(address)) : address;
}

bool Memory::has_page(const Region& region, Address address) const {
    if (region.file == kNoFile) return true;
    const Address place = place_of(region, address);
    return tracker_of(region).state_at(place).has_page(place);
}

u64 Memory::present(Address start, u64 size) const {
    u64 done = 0;
    while (done < size) {
        const Region* region = find(start + done);
        const Address address = canonical(start + done);
        if (region == nullptr || !has_page(*region, address)) return done;
        done += region->file == kNoFile ? region->end - address : kPageSize - address % kPageSize;
    }
    return size;
}

u64 Memory::untouched(Address start, u64 size) const {
    const Region& region = *find(start);
    if (region.file == kNoFile) return region.access == kNoAccess ? size : 0;
    const Address place = place_of(region, start);
    const WriteTracker::Granules& granules = tracker_of(region).granules();
    auto next = granules.lower_bound(align_down(place, kGranuleSize));
    while (next != granules.end() && next->first < place + size && next->second.present == 0) ++next;
    return next == granules.end() ? size : std::clamp(next->first, place, place + size) - place;
}

bool Memory::page_in(Address start, u64 size) {
    for (u64 done = 0; (done += present(start + done, size - done)) < size;) {
        const Region* region = find(start + done);
        if (region == nullptr || !page_in_around(*region, align_down(canonical(start + done), kPageSize))) return false;
    }
    return true;
}

bool Memory::page_in_around(const Region& region, Address page) {
    const u64 unit = read_ahead(region);
    const auto is_boundary = [&](Address address) {
        return address == region.start || address == region.end || place_of(region, address) % unit == 0;
    };
    Address start = page, end = page + kPageSize;
    while (!is_boundary(start) && !has_page(region, start - kPageSize)) start -= kPageSize;
    while (!is_boundary(end) && !has_page(region, end)) end += kPageSize;
    const Bytes bytes = backplane_.pager->read_pages(region.file, region.offset_of(start), end - start);
    if (!bytes.empty()) add_pages(region, start, bytes);
    return start + bytes.size() > page;
}

void Memory::add_pages(const Region& region, Address start, ByteView bytes) {
    if (region.is_shared()) return backplane_.shared.add_pages(place_of(region, start), bytes);
    const Address end = align_up(start + bytes.size(), kPageSize);
    release_code(start, end, false);
    provide(start, end);
    tracker_.prepare(start, end, start, end);
    backing_->fill(start, bytes);
    tracker_.add_pages(start, end);
    apply_protection(start, end);
}

void Memory::copy_pages(Address from, Address to, u64 size) {
    const Region& source = *find(from);
    if (source.is_shared()) return;
    const auto copy = [&](Address start, Address end) {
        Bytes bytes(end - start);
        copy_out(source, start, bytes);
        const Address target = to + (start - from);
        source.file == kNoFile ? copy_in(*find(to), target, bytes) : add_pages(*find(to), target, bytes);
    };
    if (source.file != kNoFile) return tracker_.for_each_present(from, from + size, copy);
    const WriteTracker::Granules& granules = tracker_.granules();
    auto next = granules.lower_bound(align_down(from, kGranuleSize));
    for (; next != granules.end() && next->first < from + size; ++next)
        copy(std::max(from, next->first), std::min(from + size, next->first + kGranuleSize));
}

}  // namespace cpu
