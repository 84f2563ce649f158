#include "stub/explain/code/reals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace stub::explain {
namespace {

template <class Real>
std::string with_point(Real real) {
    const std::string text = fmt::format("{}", real);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

// `top` has the sign and the exponent.
long double from_parts(int top, u64 significand) {
    constexpr int kBias = 16383, kSpecial = 0x7fff, kFractionBits = 63;
    const int exponent = top & kSpecial;
    long double real = std::ldexp(static_cast<long double>(significand), std::max(exponent, 1) - kBias - kFractionBits);
    if (exponent == kSpecial) real = significand << 1 == 0 ? INFINITY : NAN;
    return top > kSpecial ? -real : real;
}

long double from_extended(ByteView bytes) {
    return from_parts(static_cast<int>(cpu::decode_integer(bytes.subspan(8, 2), ByteOrder::Little)),
                      cpu::decode_integer(bytes.first(8), ByteOrder::Little));
}

// Only the top 64 bits of the significand count.
long double from_quadruple(ByteView bytes, ByteOrder order) {
    const bool is_big = order == ByteOrder::Big;
    const u64 high = cpu::decode_integer(bytes.subspan(is_big ? 0 : 8, 8), order);
    const u64 low = cpu::decode_integer(bytes.subspan(is_big ? 8 : 0, 8), order);
    const u64 leading_bit = (high >> 48 & 0x7fff) != 0 ? u64{1} << 63 : 0;
    return from_parts(static_cast<int>(high >> 48), leading_bit | high << 16 >> 1 | low >> 49);
}

// The value with the fewest digits that rounds to it at the x87's 64 bits. The host's long double may have more.
long double shortened(long double real) {
    constexpr int kBits = 64, kMostDigits = 21;
    if (std::numeric_limits<long double>::digits == kBits || !std::isnormal(real)) return real;
    const int scale = kBits - 1 - std::ilogb(real);
    for (int digits = 1; digits <= kMostDigits; ++digits) {
        const long double near = std::strtold(fmt::format("{:.{}e}", real, digits - 1).c_str(), nullptr);
        if (std::nearbyint(std::ldexp(near, scale)) == std::ldexp(real, scale)) return near;
    }
    return real;
}

}  // namespace

// A float leaves the rest of its register clear, as a rule, and no common double does.
std::string show_real(u64 bits, u64 size) {
    const bool is_narrow = size == sizeof(float) || (size == 0 && bits >> 32 == 0);
    return is_narrow ? with_point(std::bit_cast<float>(static_cast<u32>(bits)))
                     : with_point(std::bit_cast<double>(bits));
}

std::string show_rounded(ByteView extended) {
    constexpr size_t kLongestExact = 15;
    const auto real = static_cast<double>(from_extended(extended));
    const std::string text = with_point(real);
    const auto narrow = static_cast<float>(real);
    return text.size() > kLongestExact && narrow == real ? with_point(narrow) : text;
}

std::string show_long_double(const Inspector& inspector, ByteView bytes) {
    const bool is_quadruple = inspector.convention.assignment == targets::abi::Assignment::BySlot && bytes.size() == 16;
    return with_point(
        shortened(is_quadruple ? from_quadruple(bytes, inspector.machine.traits().byte_order) : from_extended(bytes)));
}

}  // namespace stub::explain
