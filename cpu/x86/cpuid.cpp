#include "cpu/x86/cpuid.hpp"

#include <string_view>

namespace cpu::x86 {
namespace {

using Answer = std::array<u32, 4>;

constexpr u32 bits(std::initializer_list<unsigned> positions) {
    u32 mask = 0;
    for (const unsigned position : positions) mask |= 1U << position;
    return mask;
}

constexpr u32 letters(std::string_view text, size_t start) {
    u32 word = 0;
    for (size_t i = start; i < start + 4 && i < text.size(); ++i)
        word |= u32{static_cast<u8>(text[i])} << (8 * (i - start));
    return word;
}

// glibc reads no features from a vendor that it does not know.
constexpr std::string_view kVendor = "GenuineIntel";
constexpr std::string_view kBrand = "emustub x86-64-v2";
constexpr u32 kNehalem = 0x106a5;
constexpr u32 kLastLeaf = 4;
constexpr u32 kExtended = 0x8000'0000;

constexpr u32 kFeaturesEcx = bits({0, 9, 13, 19, 20, 22, 23});         // sse3 ssse3 cx16 sse4.1 sse4.2 movbe popcnt
constexpr u32 kFeaturesEdx = bits({0, 4, 8, 15, 19, 23, 24, 25, 26});  // fpu tsc cx8 cmov clflush mmx fxsr sse sse2
constexpr u32 kExtendedEcx = bits({0, 5});                             // lahf lzcnt
constexpr u32 kExtendedEdx = bits({11, 20, 27, 29});                   // syscall nx rdtscp long mode

// With 64-byte lines. The type is 1 for data, 2 for code and 3 for both.
constexpr Answer cache(u32 level, u32 type, u32 kibibytes, u32 ways) {
    return {1 << 8 | level << 5 | type, (ways - 1) << 22 | 63, kibibytes * 1024 / 64 / ways - 1, 0};
}
constexpr std::array kCaches{cache(1, 1, 32, 8), cache(1, 2, 32, 4), cache(2, 3, 256, 8), cache(3, 3, 8192, 16)};

}  // namespace

Answer cpuid(u32 leaf, u32 subleaf) {
    if (leaf >= kExtended + 2 && leaf <= kExtended + 4) {
        const size_t start = size_t{16} * (leaf - kExtended - 2);
        return {letters(kBrand, start), letters(kBrand, start + 4), letters(kBrand, start + 8),
                letters(kBrand, start + 12)};
    }
    switch (leaf) {
        case 0: return {kLastLeaf, letters(kVendor, 0), letters(kVendor, 8), letters(kVendor, 4)};
        case 1: return {kNehalem, 1 << 16 | 8 << 8, kFeaturesEcx, kFeaturesEdx};
        case 2: return {0xff01, 0, 0, 0};  // "see leaf 4"
        case 4: return subleaf < kCaches.size() ? kCaches[subleaf] : Answer{};
        case kExtended: return {kExtended + 8, 0, 0, 0};
        case kExtended + 1: return {0, 0, kExtendedEcx, kExtendedEdx};
        case kExtended + 6: return {0, 0, 256 << 16 | 6 << 12 | 64, 0};
        case kExtended + 8: return {48 << 8 | 40, 0, 0, 0};
        default: return {};
    }
}

}  // namespace cpu::x86
