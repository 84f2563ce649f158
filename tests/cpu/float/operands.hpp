#pragma once

#include <random>

#include "cpu/float/format.hpp"

namespace cpu::fp {

// Seeded operands that crowd around the places where rounding, range and class change.
class Operands {
public:
    u64 below(u64 limit) { return random_() % limit; }

    u64 pattern() {
        const u64 run = low_bits(below(65)) << below(64);
        switch (below(6)) {
            case 0: return 0;
            case 1: return run;
            case 2: return ~run;
            case 3: return run ^ u64 { 1 } << below(64);
            default: return random_();
        }
    }

    template <typename Format>
    typename Format::Bits next() {
        constexpr i32 kBias = Format::kBias;
        constexpr i32 kCentres[] = {0,          0,          kBias / 2,     kBias,        kBias,
                                    kBias + 31, kBias + 63, kBias / 2 * 3, 2 * kBias + 1};
        const i32 spread = below(2) != 0 ? 2 : 70;
        const i32 offset = static_cast<i32>(below(2 * spread + 1)) - spread;
        const i32 narrower[] = {0, 0, 0, 0, -126, 127, -1022, 1023};
        const i32 biased = kCentres[below(std::size(kCentres))] + narrower[below(8)] + offset;
        const auto exponent = static_cast<u32>(std::min(std::max(biased, 0), 2 * kBias + 1));
        const bool integer_bit = (exponent != 0) != (below(40) == 0);
        return Format::join({pattern() >> 1 | u64{integer_bit} << 63, exponent, below(2) != 0});
    }

private:
    std::mt19937_64 random_{754};
};

}  // namespace cpu::fp
