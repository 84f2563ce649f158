// The last bit of the host's `sin` depends on its CPU and its C library, and a recording must replay anywhere. So all
// results here are correctly rounded, and may differ in that bit from Windows's.
#include <bit>
#include <cerrno>
#include <cmath>
#include <limits>

#include "targets/windows/imports/table.hpp"

namespace targets::windows {

#ifdef __x86_64__
using Quad = __float128;
#else
using Quad = long double;
#endif

// glibc's headers show its functions of 128 bits only to gcc.
namespace quad {
Quad acos(Quad) __asm__("acosf128");
Quad asin(Quad) __asm__("asinf128");
Quad atan(Quad) __asm__("atanf128");
Quad cos(Quad) __asm__("cosf128");
Quad cosh(Quad) __asm__("coshf128");
Quad exp(Quad) __asm__("expf128");
Quad log(Quad) __asm__("logf128");
Quad log10(Quad) __asm__("log10f128");
Quad log2(Quad) __asm__("log2f128");
Quad sin(Quad) __asm__("sinf128");
Quad sinh(Quad) __asm__("sinhf128");
Quad tan(Quad) __asm__("tanf128");
Quad tanh(Quad) __asm__("tanhf128");
Quad atan2(Quad, Quad) __asm__("atan2f128");
Quad hypot(Quad, Quad) __asm__("hypotf128");
Quad pow(Quad, Quad) __asm__("powf128");
}  // namespace quad

namespace {

// Works with long double, unless that leaves the result too near to halfway between two doubles.
template <auto kLong, auto kQuad, class... Doubles>
double rounded(Doubles... arguments) {
    constexpr long double kLargestError = 8 * std::numeric_limits<long double>::epsilon();
    const long double near = kLong(arguments...);
    const auto low = static_cast<double>(near * (1 - kLargestError));
    const auto high = static_cast<double>(near * (1 + kLargestError));
    const double result = low == high || std::isnan(near) ? low : static_cast<double>(kQuad(arguments...));
    if ((std::isinf(result) && std::isfinite(near)) || (result == 0 && near != 0)) errno = ERANGE;
    return result;
}

constexpr auto kAcos = rounded<::acosl, quad::acos, double>;
constexpr auto kAsin = rounded<::asinl, quad::asin, double>;
constexpr auto kAtan = rounded<::atanl, quad::atan, double>;
constexpr auto kCos = rounded<::cosl, quad::cos, double>;
constexpr auto kCosh = rounded<::coshl, quad::cosh, double>;
constexpr auto kExp = rounded<::expl, quad::exp, double>;
constexpr auto kLog = rounded<::logl, quad::log, double>;
constexpr auto kLog10 = rounded<::log10l, quad::log10, double>;
constexpr auto kLog2 = rounded<::log2l, quad::log2, double>;
constexpr auto kSin = rounded<::sinl, quad::sin, double>;
constexpr auto kSinh = rounded<::sinhl, quad::sinh, double>;
constexpr auto kTan = rounded<::tanl, quad::tan, double>;
constexpr auto kTanh = rounded<::tanhl, quad::tanh, double>;
constexpr auto kAtan2 = rounded<::atan2l, quad::atan2, double, double>;
constexpr auto kHypot = rounded<::hypotl, quad::hypot, double, double>;
constexpr auto kPow = rounded<::powl, quad::pow, double, double>;

// Hosts differ in their NaNs too. As on x86, it is the first among the arguments, or else the negative indefinite.
template <auto kFunction, class... Doubles>
double apply(Doubles... arguments) {
    constexpr u64 kQuietBit = u64{1} << 51, kIndefinite = 0xfff8'0000'0000'0000;
    const double result = kFunction(arguments...);
    if (!std::isnan(result)) return result;
    for (const double argument : {arguments...}) {
        if (std::isnan(argument)) return std::bit_cast<double>(std::bit_cast<u64>(argument) | kQuietBit);
    }
    return std::bit_cast<double>(kIndefinite);
}

// What sets the host's errno after this is the function itself.
double take_double(ImportContext& call) {
    const u64 bits = call.next(abi::Type::Double);
    errno = 0;
    return std::bit_cast<double>(bits);
}

u64 give_double(ImportContext& call, double value) {
    if (errno == EDOM || errno == ERANGE) call.store(call.errno_place(), 4, errno);
    call.result_type = abi::Type::Double;
    return std::bit_cast<u64>(value);
}

template <double (*kFunction)(double)>
u64 unary(ImportContext& call) {
    return give_double(call, apply<kFunction>(take_double(call)));
}

template <double (*kFunction)(double, double)>
u64 binary(ImportContext& call) {
    const double first = take_double(call);
    return give_double(call, apply<kFunction>(first, take_double(call)));
}

u64 serve_frexp(ImportContext& call) {
    int exponent = 0;
    const double fraction = std::frexp(take_double(call), &exponent);
    call.store(call.word(), 4, exponent);
    return give_double(call, fraction);
}

u64 serve_ldexp(ImportContext& call) {
    const double fraction = take_double(call);
    return give_double(call, std::ldexp(fraction, call.integer()));
}

constexpr Import kRows[] = {
    {"acos", unary<kAcos>}, {"asin", unary<kAsin>}, {"atan", unary<kAtan>},     {"atan2", binary<kAtan2>},
    {"cos", unary<kCos>},   {"cosh", unary<kCosh>}, {"exp", unary<kExp>},       {"fmod", binary<::fmod>},
    {"frexp", serve_frexp}, {"ldexp", serve_ldexp}, {"log", unary<kLog>},       {"log10", unary<kLog10>},
    {"pow", binary<kPow>},  {"sin", unary<kSin>},   {"sinh", unary<kSinh>},     {"sqrt", unary<::sqrt>},
    {"tan", unary<kTan>},   {"tanh", unary<kTanh>}, {"_hypot", binary<kHypot>}, {"log2", unary<kLog2>},
};

}  // namespace

std::span<const Import> msvcrt_math() { return kRows; }

}  // namespace targets::windows
