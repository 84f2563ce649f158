/* The bits of math.h's results for seeded arguments. For Linux it prints those of libquadmath, rounded to doubles. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chance.h"

#ifdef _WIN32
#include <windows.h>
/* mingw would link its own. */
#define UNARY(name) {#name, 0}
#define BINARY(name) {#name, 1}
#else
#include <quadmath.h>
#define UNARY(name) {#name, 0, name##q}
#define BINARY(name) {#name, 1, name##q}
#endif

static const struct {
    const char *name;
    int is_binary;
    void *exact;
} functions[] = {UNARY(exp),  UNARY(log),   UNARY(log2), UNARY(log10), BINARY(pow),  UNARY(sin),
                 UNARY(cos),  UNARY(tan),   UNARY(atan), BINARY(atan2), BINARY(fmod), UNARY(floor),
                 UNARY(ceil), UNARY(trunc), UNARY(round), UNARY(sqrt),  UNARY(fabs),  BINARY(copysign)};

static double from_bits(unsigned long long bits) {
    double value;
    return memcpy(&value, &bits, sizeof value), value;
}

static double argument(void) {
    static const double odd[] = {0, -0.0, 1, -1, 2, 0.5, 10, 1000, 708.5, -745, 5e-324, 1.0 / 0, -1.0 / 0, 0.0 / 0, 0x1p52};
    static const int lowest[] = {-3, -3, -12, -40, -1023}, spread[] = {8, 8, 24, 80, 2047};
    const int kind = below(12);
    const unsigned long long sign = below(4) == 0, fraction = any_bits() >> 12;
    if (kind < 5) return from_bits(sign << 63 | (unsigned long long)(1023 + lowest[kind] + below(spread[kind])) << 52 | fraction);
    if (kind == 5) return from_bits((1023ULL << 52) + (sign ? -1 : 1) * (fraction >> below(52)));
    if (kind == 6) return (below(2001) - 1000) * 0.25;
    if (kind == 7) return below(41) - 20;
    if (kind == 8) return (below(2) ? below(100000) : below(16)) * 1.5707963267948966;
    return kind == 9 ? ONE_OF(odd) : (below(1 << 30) - (1 << 28)) * 0x1p-20;
}

static double apply(int index, double x, double y, int mode) {
#ifdef _WIN32
    double (*function)(double, double) = (void *)GetProcAddress(LoadLibraryA("ucrtbase.dll"), functions[index].name);
    fesetround(strcmp(functions[index].name, "sqrt") ? mode : FE_TONEAREST);
    volatile const double result = function(x, y);
    return fesetround(FE_TONEAREST), result;
#else
    return ((__float128(*)(__float128, __float128))functions[index].exact)(x, y);
#endif
}

int main(int count, char **words) {
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int i = 0; i < sizeof functions / sizeof *functions; ++i) {
        for (int left = atoi(words[1]); left > 0; --left) {
            double values[3];
            values[0] = argument(), values[1] = functions[i].is_binary ? argument() : 0;
            values[2] = apply(i, values[0], values[1], left % 16 ? FE_TONEAREST : ONE_OF(modes));
            unsigned long long bits[3];
            memcpy(bits, values, sizeof bits);
            printf("%s %llx %llx %llx\n", functions[i].name, bits[0], bits[1], values[2] == values[2] ? bits[2] : -1);
        }
    }
}
