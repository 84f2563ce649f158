#include "cpu/memory/shared_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "cpu/memory/backing.hpp"
#include "cpu/memory/host_pages.hpp"
#include "cpu/memory/memory.hpp"

namespace cpu {
namespace {

constexpr u16 kTrackerNumber = 0;                                           // address spaces have the others
constexpr int kDiscard = kHostProtectsPages ? MADV_REMOVE : MADV_DONTNEED;  // only windows need the pieces shared

FileId file_at(Address place) { return static_cast<FileId>(place >> SharedMemory::kOffsetBits); }

// A range of a file, cut off where places end.
std::pair<Address, Address> places_of(FileId file, u64 offset, u64 size) {
    const auto place = [&](u64 at) { return SharedMemory::place_of(file, std::min(at, SharedMemory::kMaxFileSize)); };
    return {place(offset), place(offset + size)};
}

}  // namespace

SharedMemory::SharedMemory(Recorder& recorder) : tracker_(recorder, kTrackerNumber, *this) {}
SharedMemory::~SharedMemory() = default;

bool SharedMemory::provide(Address start, Address end) {
    for (Address place = align_down(start, kPieceSize); place < end; place += kPieceSize) {
        if (pieces_.contains(place)) continue;
        auto piece = std::make_unique<Reservation>(kPieceSize, Reservation::Shareable{});
        if (piece->data() == nullptr) return false;
        pieces_.emplace(place, std::move(piece));
    }
    return true;
}

u8* SharedMemory::host(Address place) const {
    return pieces_.at(align_down(place, kPieceSize))->data() + place % kPieceSize;
}

void SharedMemory::for_each_mapping(Address start, Address end,
                                    const std::function<void(Memory&, Address, Address)>& visit) const {
    for (Memory* space : spaces_) {
        for (const auto& [address, region] : space->regions()) {
            if (!region.is_shared()) continue;
            const Address first = place_of(region.file, region.file_offset);
            const Address from = std::max(start, first), to = std::min(end, first + region.size());
            if (from < to) visit(*space, address + (from - first), address + (to - first));
        }
    }
}

void SharedMemory::apply_protection(Address start, Address end) {
    for_each_mapping(start, end, [](Memory& space, Address from, Address to) { space.apply_protection(from, to); });
}

void SharedMemory::protect_code(Address place) {
    if (code_pages_.insert(place).second) apply_protection(place, place + kPageSize);
}

void SharedMemory::release_code(Address start, Address end, bool by_write) {
    start = align_down(start, kPageSize);
    end = align_up(end, kPageSize);
    const auto first = code_pages_.lower_bound(start), last = code_pages_.lower_bound(end);
    if (first == last && by_write) return;
    code_pages_.erase(first, last);
    for_each_mapping(start, end, [&](Memory& space, Address from, Address to) {
        space.release_code(from, to, by_write);
        space.apply_protection(from, to);
    });
}

bool SharedMemory::is_ready_for_store(Address place, Region::Sharing sharing) const {
    return tracker_.state_at(place).is_dirty && !code_pages_.contains(align_down(place, kPageSize)) &&
           (sharing != Region::Sharing::WrittenBack || before_stores_.contains(align_down(place, kGranuleSize)));
}

void SharedMemory::prepare_store(Address start, Address end, Region::Sharing sharing) {
    tracker_.prepare(start, end, start, end);
    release_code(start, end, true);
    if (sharing != Region::Sharing::WrittenBack) return;
    for (Address granule = align_down(start, kGranuleSize); granule < end; granule += kGranuleSize) {
        std::unique_ptr<Granule>& before = before_stores_[granule];
        if (before) continue;
        before = std::make_unique_for_overwrite<Granule>();
        save(granule, *before);
        apply_protection(granule, granule + kGranuleSize);
    }
}

// Bytes within one granule, that the file already has.
void SharedMemory::put(Address start, ByteView bytes) {
    prepare_store(start, start + bytes.size(), Region::Sharing::Shared);
    if (!std::equal(bytes.begin(), bytes.end(), host(start))) std::copy(bytes.begin(), bytes.end(), host(start));
    if (const auto before = before_stores_.find(align_down(start, kGranuleSize)); before != before_stores_.end())
        std::copy(bytes.begin(), bytes.end(), &before->second->bytes[start % kGranuleSize]);
}

void SharedMemory::add_pages(Address start, ByteView bytes) {
    const Address end = align_up(start + bytes.size(), kPageSize);
    for (u64 done = 0, count = 0; done < bytes.size(); done += count) {
        count = std::min<u64>(bytes.size() - done, kGranuleSize - (start + done) % kGranuleSize);
        put(start + done, bytes.subspan(done, count));
    }
    tracker_.add_pages(start, end);
    release_code(start, end, false);
}

void SharedMemory::overlay(FileId file, u64 offset, std::span<u8> bytes) const {
    const auto [start, end] = places_of(file, offset, bytes.size());
    tracker_.for_each_present(start, end, [&, first = start](Address from, Address to) {
        std::copy_n(host(from), to - from, &bytes[from - first]);
    });
}

void SharedMemory::update(FileId file, u64 offset, ByteView bytes) {
    const auto [start, end] = places_of(file, offset, bytes.size());
    tracker_.for_each_present(start, end, [&, first = start](Address from, Address to) {
        put(from, bytes.subspan(from - first, to - from));
    });
}

void SharedMemory::truncate(FileId file, u64 size) {
    const u64 kept = align_up(size, kPageSize);
    Bytes tail(kept - size);
    overlay(file, size, tail);
    if (tail != Bytes(tail.size())) update(file, size, Bytes(tail.size()));
    drop_pages(file, kept, kMaxFileSize);
}

void SharedMemory::drop_pages(FileId file, u64 offset, u64 size) {
    const auto [start, end] = places_of(file, offset, size);
    bool has_any = false;
    tracker_.for_each_present(start, end, [&](Address from, Address to) {
        has_any = true;
        prepare_store(from, to, Region::Sharing::Shared);
        discard_pages(host(from), to - from, kDiscard);
        if (const auto before = before_stores_.find(align_down(from, kGranuleSize)); before != before_stores_.end())
            std::fill_n(&before->second->bytes[from % kGranuleSize], to - from, 0);
    });
    if (!has_any) return;
    tracker_.forget(start, end);
    release_code(start, end, false);
}

size_t SharedMemory::count_mappings(FileId file, u64 offset, u64 size) const {
    const auto [start, end] = places_of(file, offset, size);
    size_t count = 0;
    for_each_mapping(start, end, [&](Memory&, Address, Address) { ++count; });
    return count;
}

void SharedMemory::release(FileId file) {
    truncate(file, 0);
    const auto [start, end] = places_of(file, 0, kMaxFileSize);
    tracker_.forget(start, end);
    pieces_.erase(pieces_.lower_bound(start), pieces_.lower_bound(end));
    before_stores_.erase(before_stores_.lower_bound(start), before_stores_.lower_bound(end));
}

void SharedMemory::for_each_page(FileId file, u64 offset, u64 size, const Visit& visit) const {
    const auto [start, end] = places_of(file, offset, size);
    tracker_.for_each_present(start, end, [&](Address from, Address to) {
        for (; from < to; from += kPageSize) visit(file, from % kMaxFileSize, {host(from), kPageSize});
    });
}

// Only from the first changed byte of a page to its last, so as to overwrite little of what others have written.
void SharedMemory::take_stores(const Visit& visit) {
    for (const auto& [granule, before] : std::exchange(before_stores_, {})) {
        const u8* const now = host(granule);
        const u8* const old = before->bytes.data();
        for (u64 page = 0; page < kGranuleSize; page += kPageSize) {
            if (!tracker_.state_at(granule).has_page(page) ||
                std::equal(old + page, old + page + kPageSize, now + page))
                continue;
            u64 from = page, to = page + kPageSize;
            while (now[from] == old[from]) ++from;
            while (now[to - 1] == old[to - 1]) --to;
            visit(file_at(granule), granule % kMaxFileSize + from, {now + from, now + to});
        }
        apply_protection(granule, granule + kGranuleSize);
    }
}

void SharedMemory::save(Address granule, Granule& contents) const {
    contents.bytes.fill(0);
    tracker_.for_each_present(granule, granule + kGranuleSize, [&](Address from, Address to) {
        std::copy_n(host(from), to - from, &contents.bytes[from - granule]);
    });
}

void SharedMemory::restore(Address granule, const Granule* contents) {
    release_code(granule, granule + kGranuleSize, false);
    before_stores_.erase(granule);
    if (contents == nullptr) {
        if (pieces_.contains(align_down(granule, kPieceSize))) discard_pages(host(granule), kGranuleSize, kDiscard);
        return;
    }
    if (!provide(granule, granule + kGranuleSize)) throw std::bad_alloc();
    std::copy(contents->bytes.begin(), contents->bytes.end(), host(granule));
}

}  // namespace cpu
