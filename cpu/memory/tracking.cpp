// Memory as the store of its write tracker: what it does before private bytes change, and to put them back.
#include <algorithm>

#include "cpu/digest.hpp"
#include "cpu/memory/backing.hpp"
#include "cpu/memory/memory.hpp"
#include "cpu/memory/shared_memory.hpp"
#include "cpu/memory/virtual_memory.hpp"

namespace cpu {
namespace {

constexpr std::array<u8, kPageSize> kZeros{};

bool is_plain_data(const Region& region) { return region.file == kNoFile && (region.access & kWrite) != 0; }

}  // namespace

void Memory::populate_huge(Address start, Address end) {
    backing_->populate_huge(start, end);
    tracker_.note_huge_pages(start, end);
}

// A guest that has filled a megabyte in a row will mostly go on, so the untouched huge page after it is made ready
// whole. That saves its faults, and TLB misses later.
void Memory::fill_huge_page(const Region& region, Address address) {
    const Address start = align_down(address, kHugePageSize);
    const Address end = start + kHugePageSize;
    if (region.start > start || region.end < end || !is_plain_data(region)) return;
    const WriteTracker::Granules& granules = tracker_.granules();
    const auto after = granules.lower_bound(start);
    if (after != granules.end() && after->first < end) return;
    for (Address granule = start - kHugePageSize / 2; granule != start; granule += kGranuleSize) {
        if (!granules.contains(granule)) return;
    }
    tracker_.prepare(start, end, start, end);
    populate_huge(start, end);
}

void Memory::prepare_store(const Region& region, Address start, Address end) {
    if (region.is_shared()) {
        const Address place = place_of(region, start);
        return backplane_.shared.prepare_store(place, place + (end - start), region.sharing);
    }
    provide(start, end);
    const WriteTracker::Granules& granules = tracker_.granules();
    if (!granules.contains(align_down(start, kGranuleSize))) fill_huge_page(region, start);
    const size_t known = granules.size();
    virtual_ ? virtual_->before_store(start, end) : release_code(start, end, true);
    const auto [first, last] = tracker_.prepare(start, end, region.start, region.end);

    // Fresh memory beside used memory is about to be filled, and one call costs less than a fault for each page.
    const bool is_small = end - start < kGranuleSize && last - first <= 2 * kGranuleSize;
    if (!is_small || granules.size() == known || !(granules.contains(first - kGranuleSize) || granules.contains(last)))
        return;
    for_each_ram_part(regions_, first, last, [&](const Region& part, Address from, Address to) {
        if (is_plain_data(part)) backing_->populate(from, to);
    });
}

void Memory::reset(Address start, u64 size) {
    start = canonical(start);
    release_code(start, start + size, false);
    tracker_.forget(start, start + size);
    for_each_private_part(regions_, start, start + size,
                          [&](const Region&, Address from, Address to) { backing_->discard(from, to); });
    release_pieces(start, start + size);
    apply_protection(start, start + size);
}

u64 Memory::unwritten(Address start, u64 size) const {
    const auto next = tracker_.granules().lower_bound(align_down(start, kGranuleSize));
    return next == tracker_.granules().end() ? size : std::clamp(next->first, start, start + size) - start;
}

bool Memory::is_in_history(Address granule) const {
    const Region* region = find(granule);
    return region == nullptr || region->kind != Region::Kind::Transient;
}

void Memory::save(Address granule, Granule& contents) const {
    u64 done = 0;
    for_each_private_part(
        regions_, granule, granule + kGranuleSize, [&](const Region& region, Address start, Address end) {
            const auto copy = [&](Address from, Address to) {
                std::fill(contents.bytes.begin() + done, contents.bytes.begin() + (from - granule), 0);
                copy_out(region, from, std::span(contents.bytes).subspan(from - granule, to - from));
                done = to - granule;
            };
            region.file == kNoFile ? copy(start, end) : tracker_.for_each_present(start, end, copy);
        });
    std::fill(contents.bytes.begin() + done, contents.bytes.end(), 0);
}

bool Memory::still_holds(Address granule, const Granule& contents) const {
    const Region* region = find(granule);
    return region != nullptr && region->kind == Region::Kind::Ram && is_plain_data(*region) &&
           region->end >= granule + kGranuleSize && !borrowed_.contains(granule) && backing_->has(granule) &&
           std::memcmp(contents.bytes.data(), backing_->host(granule), kGranuleSize) == 0;
}

void Memory::restore(Address granule, const Granule* contents) {
    const bool has_same_pages = contents != nullptr && contents->present == tracker_.state_at(granule).present;
    for_each_private_part(regions_, granule, granule + kGranuleSize, [&](const Region&, Address from, Address to) {
        if (!has_same_pages) release_code(from, to, false);
        if (contents == nullptr) return backing_->discard(from, to);
        provide(from, to);
        const auto old = [&](Address address) { return &contents->bytes[address - granule]; };
        for (Address page = from; page < to; page += kPageSize) {
            if (!code_pages_.contains(page)) continue;
            backing_->protect(page, page + kPageSize, kRead);
            if (std::memcmp(backing_->host(page), old(page), kPageSize) != 0) release_code(page, page + 1, false);
        }
        backing_->protect(from, to, kWrite);
        std::memcpy(backing_->host(from), old(from), to - from);
    });
}

WriteTracker::CopyBack Memory::copy_back(Address granule, const Granule* contents) {
    using enum WriteTracker::CopyBack;
    const WriteTracker::State state = tracker_.state_at(granule);
    auto outcome = Unchanged;
    for_each_private_part(
        regions_, granule, granule + kGranuleSize, [&](const Region& region, Address from, Address to) {
            for (Address page = from; page < to && outcome != Refused; page += kPageSize) {
                if (region.file != kNoFile && !state.has_page(page)) continue;
                const u8* old = contents != nullptr ? &contents->bytes[page - granule] : kZeros.data();
                const bool is_readable = region.access != kNoAccess && backing_->has(page);
                if (is_readable && std::memcmp(backing_->host(page), old, kPageSize) == 0) continue;
                outcome = is_readable && (region.access & kWrite) != 0 && !code_pages_.contains(page) ? Done : Refused;
                if (outcome == Done) std::memcpy(backing_->host(page), old, kPageSize);
            }
        });
    return outcome;
}

// Pages of zeros are left out, since whether they were ever touched depends on the engine and on history.
void Memory::add_to(Digest& digest) const {
    std::array<u8, kPageSize> page;
    for (const auto& [start, region] : regions_) {
        if (region.kind == Region::Kind::Transient) continue;
        digest.add(start, region.end, region.access, region.name, region.kind, region.sharing, region.file_offset);
        if (region.kind == Region::Kind::Device) continue;
        const u64 shift = place_of(region, start) - start;
        const WriteTracker::Granules& granules = tracker_of(region).granules();
        auto next = granules.lower_bound(align_down(start + shift, kGranuleSize));
        for (; next != granules.end() && next->first < region.end + shift; ++next) {
            const Address end = std::min(region.end + shift, next->first + kGranuleSize) - shift;
            for (Address address = std::max(start + shift, next->first) - shift; address < end; address += kPageSize) {
                if (!has_page(region, address)) continue;
                copy_out(region, address, page);
                if (page != kZeros) digest.add(address, ByteView(page));
            }
        }
    }
}

}  // namespace cpu
