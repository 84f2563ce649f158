// Prints what a program can see of its FPU: rounding modes, flags and traps.
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static volatile double one = 1, three = 3, zero = 0, huge = 1e308, tiny = 1e-308, result;
static sigjmp_buf after_trap;

static void round_in_each_mode(void) {
    const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    for (int i = 0; i < 4; ++i) {
        fesetround(modes[i]);
        volatile double sum = 0;
        for (int n = 1; n < 2000; ++n) sum += sqrt(n) / three;
        volatile long double wide = -one / (long double)three;
        printf("%a %La %a %ld\n", sum, wide, (float)sum, lrint(-sum));
    }
    fesetround(FE_TONEAREST);
}

static void compute(int which) {
    const double left[] = {one, one, zero, huge, tiny}, right[] = {three, zero, zero, tiny, huge};
    volatile double divisor = right[which];
    result = left[which] / divisor;
    result += zero;  // the x87 delivers an exception at its next instruction
}

static void raise_flags(void) {
    for (int which = 0; which < 5; ++which) {
        feclearexcept(FE_ALL_EXCEPT);
        compute(which);
        const int flags = fetestexcept(FE_ALL_EXCEPT);
        printf("%a raises %#x\n", result, flags);
    }
}

static void on_trap(int signal, siginfo_t* info, void* context) { siglongjmp(after_trap, info->si_code); }

static void trap(void) {
    const int exceptions[] = {FE_INEXACT, FE_DIVBYZERO, FE_INVALID, FE_OVERFLOW, FE_UNDERFLOW};
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    for (volatile int which = 0; which < 5; ++which) {
        const int code = sigsetjmp(after_trap, 1);
        fesetenv(FE_DFL_ENV);
        if (code != 0) {
            printf("SIGFPE with code %d\n", code);
            continue;
        }
        feenableexcept(exceptions[which]);
        compute(which);
        puts("no trap");
    }
}

#if defined(__i386__) || defined(__x86_64__)
// Shellcode finds its own address this way.
static void find_own_address(void) {
    unsigned environment[7];
    unsigned long expected;
    __asm__ volatile("mov $1f, %k1; 1: fldz; fnstenv %0; fstp %%st" : "=m"(environment), "=r"(expected));
    printf("fnstenv is off by %ld\n", environment[3] - expected);
}
#else
static void find_own_address(void) {}
#endif

int main(void) {
    round_in_each_mode();
    raise_flags();
    printf("%.13g %.13g %.13g %.13g\n", sin(1e6 * one), exp(three), pow(three, 0.3), atan2(one, -three));
    printf("%.15Lg %.15Lg %La\n", logl(three), expl(-three), fmodl(huge, three));
    find_own_address();
    trap();
}
