#include "stub/fuzz/comparison_log.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace stub::fuzz {
namespace {

constexpr size_t kPlaces = 1 << 16;
constexpr u64 kIntegersPerPlace = 32;
constexpr unsigned kShapeBits = 5;

}  // namespace

// The map is a header for each place, and then a row of entries for each. The header has bit fields: the hits at the
// bottom, and further up the operands' size less one, followed by their kind.
struct ComparisonLog::Layout {
    size_t header_size;
    unsigned hit_bits, shape_shift;
    u64 integer_kind;  // that of texts is one more
    size_t integers_size, second_integer;
    size_t texts_per_place, texts_size, second_text, first_length, second_length;
};

// The versions of cmplog.h can be told only by the size of their map.
ComparisonLog::ComparisonLog(std::span<u8> map) : map_(map) {
    static constexpr Layout kLayouts[] = {
        {8, 24, 48, 1, 32, 8, 8, 64, 32, 31, 63},  // 4.00 to 4.10
        {2, 6, 6, 0, 42, 8, 16, 66, 33, 32, 65},   // 4.20 and 4.21
        {2, 6, 6, 0, 72, 32, 16, 72, 32, 64, 65},  // after those
    };
    for (const Layout& layout : kLayouts) {
        if (map.size() == kPlaces * (layout.header_size + kIntegersPerPlace * layout.integers_size)) layout_ = &layout;
    }
    if (layout_ == nullptr)
        throw std::runtime_error("this version of AFL++ has a CmpLog map that emustub does not know; leave -c out");
}

bool ComparisonLog::is_since_4_20() const { return layout_->header_size == 2; }

// A row is a ring. Once it is full the hits go round too, and stay above its length.
u8* ComparisonLog::next_entry(u16 place, bool is_text, size_t size) {
    const Layout& layout = *layout_;
    const std::span<u8> header = map_.subspan(place * layout.header_size, layout.header_size);
    const u64 old = cpu::decode_integer(header, ByteOrder::Little);
    const u64 hits = old & cpu::low_bits(layout.hit_bits);
    const u64 kind = layout.integer_kind + is_text;
    if (hits != 0 && old >> (layout.shape_shift + kShapeBits) != kind) return nullptr;
    const u64 next = hits == cpu::low_bits(layout.hit_bits) ? kIntegersPerPlace : hits + 1;
    const u64 shape = std::max<u64>(size - 1, old >> layout.shape_shift & cpu::low_bits(kShapeBits));
    cpu::encode_integer(header, ByteOrder::Little, next | (shape | kind << kShapeBits) << layout.shape_shift);
    u8* row = &map_[kPlaces * layout.header_size + place * kIntegersPerPlace * layout.integers_size];
    return row + (is_text ? hits % layout.texts_per_place * layout.texts_size
                          : hits % kIntegersPerPlace * layout.integers_size);
}

void ComparisonLog::add_integers(u16 place, unsigned size, u64 a, u64 b) {
    u8* entry = next_entry(place, false, size);
    if (entry == nullptr) return;
    std::memcpy(entry, &a, sizeof(a));
    std::memcpy(entry + layout_->second_integer, &b, sizeof(b));
}

void ComparisonLog::add_texts(u16 place, ByteView a, ByteView b) {
    u8* entry = next_entry(place, true, a.size());
    if (entry == nullptr) return;
    std::ranges::copy(a, entry);
    std::ranges::copy(b, entry + layout_->second_text);
    entry[layout_->first_length] = entry[layout_->second_length] = static_cast<u8>(a.size());
}

}  // namespace stub::fuzz
