/* Calls of many shapes, for comparing frames with gdb's backtrace. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#define APART __attribute__((noinline))

volatile int sink;
jmp_buf retreat;

APART int leaf(int n) { return sink += n * 3; }
static inline int inlined(int n) { return leaf(n) + leaf(n + 1); }
APART int tail(int n) { return leaf(n ^ sink); }
APART int fib(int n) { return n < 2 ? leaf(n) & 1 : fib(n - 1) * 2 + fib(n - 2); }
APART int many(int a, int b, int c, int d, int e, int f, int g, int h, int i) { return tail(a + b + c + d + e + f + g + h) + i; }

APART int roomy(int n) {
    volatile char* room = alloca(64 + (n & 63));
    room[0] = n;
    return inlined(room[0]) + room[0];
}

APART int choose(int n) {
    switch (n % 6) {
        case 0: return fib(4) + 1;
        case 1: return roomy(n) + 2;
        case 2: return many(n, 2, 3, 4, 5, 6, 7, 8, sink) + 3;
        case 3: return tail(n);
        case 4: return inlined(n) + 5;
        default: return 0;
    }
}

int (*volatile chooser)(int) = choose;

APART int dive(int depth) {
    if (depth == 0) longjmp(retreat, 1);
    return sink = dive(depth - 1) + sink;
}

APART void on_signal(int number) { sink = chooser(number) + 1; }
APART void done(void) { sink = 0; }

int main(void) {
    signal(SIGUSR1, on_signal);
    for (volatile int round = 0; round < 24; round++) {
        chooser(round);
        if (round % 4 == 0 && !setjmp(retreat)) dive(3);
        many(1, 2, 3, 4, 5, 6, 7, 8, round);
        if (round % 8 == 0) raise(SIGUSR1);
    }
    done();
    return 0;
}
