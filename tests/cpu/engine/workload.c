/* Runs for ever with no system around it: loops hot enough to be translated twice, with biased and fair branches,
   calls of all kinds, many live values, and every width of memory access. */
typedef unsigned long long u64;

struct data {
    unsigned words[256];
    unsigned short halves[128];
    signed char bytes[256];
    double reals[32];
    float singles[32];
    u64 wide[32];
};

static unsigned work(struct data* data, unsigned seed);

/* The data lies below the first stack pointer. */
__attribute__((section(".text.first"))) void start(void) {
    struct data data;
    for (unsigned i = 0; i < sizeof data; i++) ((volatile char*)&data)[i] = 0;
    for (unsigned seed = 1;;) seed = work(&data, seed);
}

static unsigned rotate(unsigned value, unsigned count) { return value << (count & 31) | value >> (-count & 31); }

__attribute__((noinline)) static unsigned leaf(unsigned a, unsigned b) { return a < b ? a * 3 + b : (a ^ b) >> (a & 7); }

__attribute__((noinline)) static unsigned descend(struct data* data, unsigned depth, unsigned value) {
    if (depth == 0) return value + data->bytes[value & 255];
    return leaf(descend(data, depth - 1, value * 5), depth) + data->halves[depth];
}

__attribute__((noinline)) static unsigned escape(void** place, unsigned depth, unsigned value) {
    if (depth == 0 && (value & 0x3000) == 0) __builtin_longjmp(place, 1);
    unsigned (*volatile next)(void**, unsigned, unsigned) = escape;
    return depth == 0 ? value : next(place, depth - 1, value * 9) + 1;
}

/* Now and then deeper than the shadow stack has room for at first. */
__attribute__((noinline)) static unsigned far_calls(unsigned x) {
    void* place[5];
    return __builtin_setjmp(place) ? x : escape(place, (x & 0x7f00) == 0 ? x >> 15 & 511 : x >> 15 & 3, x);
}

__attribute__((noinline)) static unsigned crowd(struct data* data, unsigned x) {
    unsigned a = x, b = x >> 1, c = x * 3, d = ~x, e = x + 9, f = x << 4, g = -x, h = x ^ 77, i = x % 13, j = x / 5;
    unsigned k = x | 1, l = x & 0xff0, m = x - 3, n = x * x;
    for (unsigned round = 0; round < 4; round++) {
        a += rotate(b, 7) ^ data->words[c & 255], b ^= c + k, c -= d >> (l & 15), d += e * f;
        if ((a & 63) == 0) data->words[d & 255] = m;
        e = rotate(e, g) + h, f ^= (int)g >> 3, g += data->halves[h & 127], h ^= i + n;
        if (e < f) i += j, j ^= a;
        k += l, l ^= m, m -= n, n += data->bytes[k & 255];
        data->bytes[b & 255] = (signed char)(c + j);
    }
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n;
}

__attribute__((noinline)) static unsigned floats(struct data* data, unsigned x) {
    double real = data->reals[x & 31] * 0.5 + (int)(x & 0xffff) / 7.0;
    float single = data->singles[x >> 5 & 31] * 0.25f - (float)real;
    if ((x & 1023) == 0) real = (real - real) / (real - real);
    data->reals[x >> 10 & 31] = real == real ? real : 1;
    data->singles[x >> 15 & 31] = single;
    return real > single ? (unsigned)(int)real : x;
}

static unsigned work(struct data* data, unsigned x) {
    x = x * 1664525 + 1013904223;
    u64* wide = &data->wide[x >> 8 & 31];
    switch (x >> 29) {
        case 0: return x + crowd(data, x);
        case 1: return x ^ descend(data, x >> 12 & 7, x);
        case 2: return x + floats(data, x >> 3);
        case 3: *wide = *wide * x + ((u64)x << (x & 31)); return x + (unsigned)(*wide >> 32);
        case 4: data->halves[x >> 9 & 127] += (unsigned short)((int)x / (int)((x >> 20 & 63) + 1)); return x;
        case 5:
            for (unsigned i = 0; i < 64; i++) data->words[i + 64] += data->words[i] >> 1;
            return x;
        case 6: data->words[x >> 11 & 63] = x; return x + __builtin_clz(x | 1);
        default: return far_calls(x) - (*wide < (u64)x * x);
    }
}
