/* Functions to call, as a shared library or linked into a program. */
#include <stdio.h>
#include <string.h>

#ifdef __i386__
#define CONVENTION(name) __attribute__((name))
#else
#define CONVENTION(name)
#endif

int seed;
static __thread int per_thread = 7;
static const char *const names[] = {"zero", "one", "two"};

__attribute__((constructor)) static void initialise(void) { seed = 1000; }

int seeded(int x) { return seed + per_thread + x; }
const char *name_of(int index) { return names[index]; }
long long widen(int a, long long b, int c, long long d) { return a + 10 * b + 100 * c + 1000 * d; }
double blend(double a, float b, int c, double d) { return a + 10 * b + 100 * c + 1000 * d; }
float halve(int whole, float x) { return (whole + x) / 2; }
int greet(char *out, unsigned long *size, const char *name) { return *size = snprintf(out, *size, "hi %s", name); }
int shout(const char *text) { return printf("%s!", text); }
int bump(void) { return ++seed; }
int fetch(int *pointer) { return *pointer; }
void spin(void) { for (;;) {} }

#define WEIGH(name, attribute) \
    attribute int name(int a, int b, int c, int d, int e, int f, int g, int h) { \
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h; \
    }
WEIGH(weigh, )
#if defined __i386__
WEIGH(weigh_stdcall, CONVENTION(stdcall))
WEIGH(weigh_fastcall, CONVENTION(fastcall))
WEIGH(weigh_thiscall, CONVENTION(thiscall))
#elif defined __x86_64__
WEIGH(weigh_win64, __attribute__((ms_abi)))
__attribute__((ms_abi)) double blend_win64(double a, float b, int c, double d) { return blend(a, b, c, d); }
#endif
