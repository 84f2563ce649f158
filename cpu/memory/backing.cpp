#include "cpu/memory/backing.hpp"

#ifdef EMUSTUB_JIT
#include <asm/hwcap2.h>
#include <sys/auxv.h>
#endif
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "cpu/memory/host_limit.hpp"
#include "cpu/memory/host_pages.hpp"

namespace cpu {
namespace {

using namespace window;

constexpr int kAnonymous = MAP_ANONYMOUS | MAP_NORESERVE;
constexpr uintptr_t kLowestMappable = 0x1'0000;
constexpr u64 kOwnerTableSize = u64{1} << (64 - kOwnerShift);
// Generated code finds an address's place in the filter of watches by the low bits of its offset.
constexpr u64 kAlignment = Watches::kFilterSize;

// The linear window leaves 47 TiB of the host's addresses. These take 16 TiB, 16 TiB and 4 TiB of them.
constexpr size_t kMaxFolded = 8, kMaxSegments = 4096, kMaxPieces = 1 << 18;

// The host's limits are on the process, not on a machine.
struct HostUse {
    std::set<Backing*> backings;
    size_t folded = 0;
    size_t segments = 0;
};

HostUse& host_use() {
    static HostUse use;
    return use;
}

int host_protection(Access access) {
    return (access & kWrite) != 0 ? PROT_READ | PROT_WRITE : access != kNoAccess ? PROT_READ : PROT_NONE;
}

void require_room(bool succeeded) {
    if (!succeeded)
        throw std::system_error(errno, std::generic_category(), "the host has no room for more guest mappings");
}

u8* map_host(uintptr_t at, u64 size, Access access, int flags) {
    void* start = mmap(reinterpret_cast<void*>(at), size, host_protection(access), kAnonymous | flags, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    // A relaxed backing would get a huge page at each first touch, and with 64 KiB pages that has 512 MiB.
    if (!kHostProtectsPages) madvise(start, size, MADV_NOHUGEPAGE);
    return static_cast<u8*>(start);
}

bool is_available(WindowLayout layout) {
    if (layout == WindowLayout::Physical) return false;
    // All of a relaxed window counts against a limit on data.
    if (!kHostProtectsPages && (layout == WindowLayout::Folded || !host_memory_limit().empty())) return false;
    if (layout == WindowLayout::Folded) return host_use().folded < kMaxFolded;
    // Without room for segments, generated code would be far slower than the interpreter.
    if (rlimit limit{}; layout == WindowLayout::Scattered)
        return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
#ifdef EMUSTUB_JIT
    // Only `wrgsbase` can give gs a negative base.
    if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0) return true;
#endif
    return layout == WindowLayout::Narrow;
}

u64 size_of_window(WindowLayout layout) {
    if (layout == WindowLayout::Linear) return kLinearEnd - kLinearStart + kLinearGuard;
    const u64 margins = kSegmentTableSize + 2 * kGuard + kAlignment;
    return margins + (layout == WindowLayout::Folded ? kFoldedSize + kOwnerTableSize : kSegmentSize);
}

u8* aligned_within(const Reservation& reservation) {
    const auto first = reinterpret_cast<uintptr_t>(reservation.data()) + kSegmentTableSize + kGuard;
    return reinterpret_cast<u8*>(align_up(first, kAlignment));
}

// Linux joins neighbouring mappings only if they were one when they were first written.
void keep_joinable(const Reservation& reservation) {
    if (!kHostProtectsPages || mprotect(reservation.data(), kPageSize, PROT_READ | PROT_WRITE) != 0) return;
    *static_cast<volatile u8*>(reservation.data()) = 0;
    mprotect(reservation.data(), kPageSize, PROT_NONE);
}

bool is_zeros(ByteView bytes) { return bytes[0] == 0 && std::equal(bytes.begin() + 1, bytes.end(), bytes.begin()); }

}  // namespace

Reservation::Reservation(u64 size, Access access, uintptr_t at) : size_(size) {
    const int flags = MAP_PRIVATE | (at != 0 ? MAP_FIXED_NOREPLACE : 0);
    Backing::with_room(nullptr, [&] { return (data_ = map_host(at, size, access, flags)) != nullptr; });
}

Reservation::Reservation(u64 size, Shareable /*tag*/) : size_(size) {
    constexpr int kSharing = kHostProtectsPages ? MAP_SHARED : MAP_PRIVATE;
    Backing::with_room(nullptr, [&] { return (data_ = map_host(0, size, kWrite, kSharing)) != nullptr; });
}

Reservation::~Reservation() {
    if (data_ != nullptr) munmap(data_, size_);
}

Backing::Backing(WindowLayout layout, const Regions& regions, bool may_lie_at_zero)
    : layout_(layout), regions_(regions), is_relaxed_(layout == WindowLayout::Physical || !kHostProtectsPages) {
    owners_.fill(kNoOwner);
    if (layout == WindowLayout::Narrow && may_lie_at_zero && kHostProtectsPages)
        window_.emplace(kSegmentSize + kGuard, kNoAccess, kLowestMappable);
    const bool is_at_zero = window_ && window_->data() != nullptr;
    if (!is_at_zero && is_available(layout))
        window_.emplace(size_of_window(layout), kNoAccess, layout == WindowLayout::Linear ? kLowestMappable : 0);
    has_window_ = window_ && window_->data() != nullptr;
    if (has_window_) {
        origin_ = is_at_zero                       ? nullptr
                  : layout == WindowLayout::Linear ? reinterpret_cast<u8*>(-kLinearStart)
                  : layout == WindowLayout::Folded ? aligned_within(*window_) + kFoldedSize
                                                   : aligned_within(*window_);
        layout == WindowLayout::Scattered ? protect_host(origin_ + kSegmentTable, kSegmentTableSize, kWrite)
                                          : keep_joinable(*window_);
        host_use().folded += layout == WindowLayout::Folded;
        if (is_relaxed_) protect_all(kWrite);
    }
    host_use().backings.insert(this);
}

Backing::~Backing() {
    HostUse& use = host_use();
    use.backings.erase(this);
    use.folded -= layout_ == WindowLayout::Folded && has_window_;
    for (const auto& [start, part] : parts_) use.segments -= part.size == kSegmentSize;
}

u64& Backing::segment_entry(Address address) const {
    return reinterpret_cast<u64*>(origin_ + kSegmentTable)[address / kSegmentSize];
}

bool Backing::in_window(Address address) const {
    if (!has_window_) return false;
    switch (layout_) {
        case WindowLayout::Narrow: return true;
        case WindowLayout::Linear: return address >= kLinearStart + kChunkSize && address < kLinearEnd;
        case WindowLayout::Folded: return owners_[address / kChunkSize % kSlots] == address / kChunkSize;
        case WindowLayout::Scattered: return address < kLinearEnd && segment_entry(address) != 0;
        case WindowLayout::Physical: return false;
    }
    __builtin_unreachable();
}

// Code checks a base and then adds a small displacement, so a chunk's neighbours in the window must be its true ones.
bool Backing::claim(u64 chunk) {
    const size_t slot = chunk % kSlots;
    const auto fits = [&](size_t beside, u64 neighbour) {
        return beside >= kSlots || owners_[beside] == kNoOwner || owners_[beside] == neighbour;
    };
    if (owners_[slot] != kNoOwner || !fits(slot - 1, chunk - 1) || !fits(slot + 1, chunk + 1))
        return owners_[slot] == chunk;
    protect_host(origin_ + kOwnerTable + chunk * kPageSize, kPageSize, kRead);
    owners_[slot] = chunk;
    return true;
}

bool Backing::admit(Address start, Address end) {
    if (!has_window_) {
        for (Address piece = start / kPieceSize; piece <= (end - 1) / kPieceSize; ++piece) {
            if (!has(piece * kPieceSize) && !add_piece(piece * kPieceSize)) return false;
        }
    } else if (layout_ == WindowLayout::Folded) {
        for (u64 chunk = start / kChunkSize; chunk <= (end - 1) / kChunkSize; ++chunk) {
            if (!claim(chunk)) return false;
        }
    }
    if (lies_at_zero()) return start >= kLowestMappable;
    return layout_ != WindowLayout::Linear || (in_window(start) && in_window(end - 1));
}

Backing::Parts::const_iterator Backing::first_part_after(Address address) const {
    const auto next = parts_.upper_bound(address);
    if (next == parts_.begin()) return next;
    const auto before = std::prev(next);
    return address - before->first < before->second.size ? before : next;
}

bool Backing::has(Address address) const {
    if (!is_in_parts() || in_window(address)) return true;
    return parts_.contains(align_down(address, kPieceSize));
}

bool Backing::add_segment(Address start) {
    const auto next = parts_.lower_bound(start);
    const bool has_pieces = next != parts_.end() && next->first - start < kSegmentSize;
    if (start >= kLinearEnd || has_pieces || host_use().segments == kMaxSegments) return false;
    auto reservation = std::make_unique<Reservation>(size_of_window(layout_), kNoAccess);
    if (reservation->data() == nullptr) return false;
    keep_joinable(*reservation);
    u8* const data = aligned_within(*reservation);
    parts_.emplace(start, Part{std::move(reservation), data, kSegmentSize});
    segment_entry(start) = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(origin_);
    ++host_use().segments;
    if (is_relaxed_) protect_host(data, kSegmentSize, kWrite);
    return true;
}

bool Backing::add_piece(Address start) {
    if (parts_.size() >= kMaxPieces) return false;
    auto reservation = std::make_unique<Reservation>(kPieceSize, kNoAccess);
    u8* const data = reservation->data();
    if (data == nullptr) return false;
    parts_.emplace(start, Part{std::move(reservation), data, kPieceSize});
    if (is_relaxed_) protect_host(data, kPieceSize, kWrite);
    return true;
}

std::pair<Address, Address> Backing::provide(Address address, bool must) {
    const Address segment = align_down(address, kSegmentSize), piece = align_down(address, kPieceSize);
    if (has_window_ && add_segment(segment)) return {segment, segment + kSegmentSize};
    if (!must) return {};
    if (!add_piece(piece)) throw std::bad_alloc();
    return {piece, std::max(piece + kPieceSize, piece + (kPieceSize - kPageSize))};  // the last one's end would wrap
}

void Backing::release_pieces(Address start, Address end, const std::function<bool(Address)>& is_needed) {
    if (!has_window_) return;
    for (auto part = first_part_after(start); part != parts_.end() && part->first < end;)
        part = part->second.size == kPieceSize && !is_needed(part->first) ? parts_.erase(part) : std::next(part);
}

u8* Backing::in_one_window(Address address) const {
    const u64 offset = layout_ == WindowLayout::Folded ? address | kFoldBits : address;
    return reinterpret_cast<u8*>(reinterpret_cast<uintptr_t>(origin_) + offset);
}

u8* Backing::host(Address address) const {
    if (!is_in_parts()) return in_one_window(address);
    const auto part = first_part_after(address);
    return part->second.data + (address - part->first);
}

// Calls visit(address, host, size).
template <class Visit>
void Backing::for_each_extent(Address start, Address end, Visit visit) const {
    for (auto part = first_part_after(start); part != parts_.end() && part->first < end; ++part) {
        const Address from = std::max(start, part->first);
        const u64 skipped = from - part->first;
        visit(from, part->second.data + skipped, std::min(end - from, part->second.size - skipped));
    }
    if (lies_at_zero()) start = std::max(start, kLowestMappable);
    const u64 unit = layout_ == WindowLayout::Folded ? kChunkSize : kLinearEnd;
    for (u64 size = 0; !is_in_parts() && start < end; start += size) {
        size = std::min(end - start, unit - start % unit);
        visit(start, in_one_window(start), size);
    }
}

void Backing::protect_host(u8* start, u64 size, Access access) const {
    require_room(with_room(this, [&] { return mprotect(start, size, host_protection(access)) == 0; }));
}

void Backing::protect(Address start, Address end, Access access) {
    if (is_relaxed_) return;
    for_each_extent(start, end, [&](Address, u8* host, u64 size) { protect_host(host, size, access); });
}

void Backing::discard(Address start, Address end) {
    for_each_extent(start, end, [](Address, u8* host, u64 size) { discard_pages(host, size, MADV_DONTNEED); });
}

// With an old size of 0, mremap maps the same pages a second time.
void Backing::alias(Address start, Address end, u8* shareable) {
    if (is_relaxed_) return;
    for_each_extent(start, end, [&](Address address, u8* host, u64 size) {
        require_room(with_room(this, [&] {
            return mremap(shareable + (address - start), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, host) != MAP_FAILED;
        }));
    });
}

void Backing::drop_alias(Address start, Address end) {
    if (is_relaxed_) return;
    for_each_extent(start, end, [&](Address, u8* host, u64 size) {
        const auto at = reinterpret_cast<uintptr_t>(host);
        require_room(
            with_room(this, [&] { return map_host(at, size, kNoAccess, MAP_PRIVATE | MAP_FIXED) != nullptr; }));
    });
}

void Backing::populate(Address start, Address end) {
    for_each_extent(start, end,
                    [](Address, u8* host, u64 size) { advise_whole_pages(host, size, MADV_POPULATE_WRITE); });
}

void Backing::populate_huge(Address start, Address end) {
    for_each_extent(start, end, [](Address, u8* host, u64 size) { advise_whole_pages(host, size, MADV_HUGEPAGE); });
    populate(start, end);
}

// Pages of zeros stay untouched. The others are asked for in runs, which costs about half of what faults would.
void Backing::fill(Address start, ByteView bytes) {
    const auto is_blank = [&](u64 offset) {
        return is_zeros(bytes.subspan(offset, std::min<u64>(bytes.size() - offset, kPageSize)));
    };
    bool is_open = false;
    for (u64 from = 0, to = 0; from < bytes.size(); from = to + kPageSize) {
        for (to = from; to < bytes.size() && !is_blank(to);) to += kPageSize;
        if (to == from) continue;
        if (!std::exchange(is_open, true)) protect(start, start + align_up(bytes.size(), kPageSize), kWrite);
        populate(start + from, start + to);
        for_each_extent(start + from, start + std::min<u64>(to, bytes.size()),
                        [&](Address address, u8* host, u64 size) { std::memcpy(host, &bytes[address - start], size); });
    }
}

void Backing::protect_all(Access access) const {
    for (const auto& [start, part] : parts_) protect_host(part.data, part.size, access);
    if (is_in_parts()) return;
    const Address lowest = lies_at_zero() ? kLowestMappable : 0;
    if (layout_ == WindowLayout::Narrow) protect_host(in_one_window(lowest), kSegmentSize - lowest, access);
    if (layout_ == WindowLayout::Folded) protect_host(origin_ - kFoldedSize, kFoldedSize, access);
    if (layout_ == WindowLayout::Linear)
        protect_host(in_one_window(kLinearStart + kChunkSize), kLinearEnd - kLinearStart - kChunkSize, access);
}

// Taking all access away splits no mapping, so it works where the host has none to spare, and frees some.
void Backing::relax() {
    protect_all(kNoAccess);
    for (const auto& [start, region] : regions_) {
        if (region.is_shared()) drop_alias(start, region.end);
    }
    protect_all(kWrite);
    is_relaxed_ = true;
}

void Backing::close() {
    protect_all(kNoAccess);
    is_relaxed_ = false;
}

bool Backing::with_room(const Backing* spared, const std::function<bool()>& call) {
    static bool is_relaxing = false;
    if (call()) return true;
    if (errno != ENOMEM || is_relaxing || !host_memory_limit().empty()) return false;
    is_relaxing = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(&is_relaxing, [](bool* flag) { *flag = false; });
    for (Backing* other : host_use().backings) {
        if (other != spared && !other->is_relaxed_) other->relax();
    }
    return call();
}

}  // namespace cpu
