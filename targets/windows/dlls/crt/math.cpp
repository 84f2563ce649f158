// The functions of math.h whose results are exact, and the forms of all that take their arguments in other ways.
#include "targets/windows/dlls/crt/math.hpp"

#include "targets/windows/dlls/crt/floats.hpp"

extern "C" {
int _fltused;  // the compiler asks for it
IMPORT double emustub_sqrt(double x);
IMPORT double emustub_fmod(double x, double y);
IMPORT double emustub_frexp(double x, int* exponent);
IMPORT double emustub_ldexp(double x, int exponent);
}

namespace crt {
namespace {

using Doubles = double __attribute__((vector_size(16)));

// In any mode of rounding, adding and taking away kNoFraction gives one of the two whole numbers beside it.
INLINE double whole_part(double x) {
    if (!(magnitude(x) < kNoFraction)) return x != x ? x + x : x;
    const double near = magnitude(x) + kNoFraction - kNoFraction;
    return __builtin_copysign(near - (near > magnitude(x) ? 1 : 0), x);
}

INLINE double round_down(double x) {
    const double whole = whole_part(x);
    return whole > x ? whole - 1 : whole;
}

INLINE double round_up(double x) { return -round_down(-x); }

INLINE double fraction_of(double x) {
    return __builtin_copysign(magnitude(x) >= kNoFraction ? 0 : x - whole_part(x), x);
}

INLINE double round_away(double x) {
    return magnitude(fraction_of(x)) >= 0.5 ? whole_part(x) + __builtin_copysign(1, x) : whole_part(x);
}

INLINE double root(double x) { return x >= 0 ? __builtin_ia32_sqrtsd(Doubles{x})[0] : emustub_sqrt(x); }

// A quotient of 26 bits has exact products with the two parts of the divisor. It may be one too large.
INLINE double modulo(double x, double y) {
    const double size = magnitude(y);
    if (!(size > 0x1p-900 && size < 0x1p900 && magnitude(x) < size * 0x1p25)) return emustub_fmod(x, y);
    if (magnitude(x) < size) return x;
    const double times = static_cast<int>(magnitude(x) / size), part = from_bits(bits_of(size) >> 27 << 27);
    const double rest = magnitude(x) - times * part - times * (size - part);
    return __builtin_copysign(rest < 0 ? rest + size : rest, x);
}

}  // namespace

extern "C" {

EXPORT double fabs(double x) { return magnitude(x); }
EXPORT double copysign(double x, double sign) { return __builtin_copysign(x, sign); }
EXPORT double trunc(double x) { return whole_part(x); }
EXPORT double floor(double x) { return round_down(x); }
EXPORT double ceil(double x) { return round_up(x); }
EXPORT double round(double x) { return round_away(x); }
EXPORT double modf(double x, double* whole) { return *whole = whole_part(x), fraction_of(x); }
EXPORT double sqrt(double x) { return root(x); }
EXPORT double fmod(double x, double y) { return modulo(x, y); }
EXPORT int _dsign(double x) { return bits_of(x) >> 48 & 0x8000; }

// Microsoft's numbers for FP_INFINITE and its kin.
EXPORT int _dclass(double x) { return is_normal(x) ? -1 : x != x ? 2 : x == 0 ? 0 : magnitude(x) > 1 ? 1 : -2; }

EXPORT double frexp(double x, int* exponent) {
    if (!is_normal(x)) return emustub_frexp(x, exponent);
    *exponent = exponent_of(x) + 1;
    return from_bits(bits_of(x) - (static_cast<u64>(*exponent) << 52));
}

EXPORT double ldexp(double x, int exponent) {
    const bool is_plain = exponent > -500 && exponent < 500 && exponent_of(x) > -500 && exponent_of(x) < 500;
    return is_plain ? x * power_of_two(exponent) : emustub_ldexp(x, exponent);
}

EXPORT float floorf(float x) { return round_down(x); }
EXPORT float ceilf(float x) { return round_up(x); }
EXPORT float roundf(float x) { return round_away(x); }
EXPORT float sqrtf(float x) { return root(x); }
EXPORT float fmodf(float x, float y) { return modulo(x, y); }
EXPORT float expf(float x) { return exp(x); }
EXPORT float logf(float x) { return log(x); }
EXPORT float powf(float x, float y) { return pow(x, y); }
EXPORT float sinf(float x) { return sin(x); }
EXPORT float cosf(float x) { return cos(x); }

#ifndef _WIN64
// Microsoft's compiler calls these with the arguments and the result in SSE's registers.
#define IN_SSE(name, call, ...)                                                                                  \
    EXPORT double __vectorcall _libm_sse2_##name##_precise(__VA_ARGS__) PLAIN_NAME(_libm_sse2_##name##_precise); \
    double __vectorcall _libm_sse2_##name##_precise(__VA_ARGS__) { return call; }
IN_SSE(sqrt, root(x), double x)
IN_SSE(exp, exp(x), double x)
IN_SSE(log, log(x), double x)
IN_SSE(log10, log10(x), double x)
IN_SSE(pow, pow(x, y), double x, double y)
IN_SSE(sin, sin(x), double x)
IN_SSE(cos, cos(x), double x)
IN_SSE(tan, tan(x), double x)

// And these with them on the x87's stack, the last on top.
#define ON_X87(name, store)                                                                  \
    EXPORT __attribute__((naked)) void _CI##name() {                                         \
        __asm__("sub $16, %esp;" store "fstpl (%esp); call _" #name "; add $16, %esp; ret"); \
    }
ON_X87(sqrt, "")
ON_X87(exp, "")
ON_X87(log, "")
ON_X87(log10, "")
ON_X87(sin, "")
ON_X87(cos, "")
ON_X87(tan, "")
ON_X87(atan, "")
ON_X87(atan2, "fstpl 8(%esp);")
ON_X87(pow, "fstpl 8(%esp);")
ON_X87(fmod, "fstpl 8(%esp);")

// A cast to an integer, which ends up in edx:eax.
EXPORT __attribute__((naked)) void _ftol() { __asm__("sub $8, %esp; fisttpll (%esp); pop %eax; pop %edx; ret"); }
#endif
}

}  // namespace crt
