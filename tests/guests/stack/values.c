/* Passes and returns values of each kind. They come from volatile variables, so that no compiler knows them. */
#include <stdarg.h>
#include <stdio.h>

#define APART __attribute__((noinline))

struct Pair {
    int x, y;
};
struct Mixed {
    double real;
    char text[4];
};
struct Large {
    long long a, b, c;
};

volatile int one = 1;
volatile double real = 1.5, real_sink;
volatile long long sink;

APART double twice(double d) { return d + d; }
APART float third(float f) { return f / 3; }
APART int rounded(double d) { return (int)(d * 2); }
APART long double scaled(long double a) { return a * 3; }
APART long long billions(int k) { return k * 5000000000LL; }
APART void keep(int k) { sink = k; }
APART struct Pair swapped(struct Pair p) { return (struct Pair){p.y, p.x}; }
APART struct Mixed marked(int k, struct Mixed m) { return (struct Mixed){m.real + k, {m.text[0], '!'}}; }
APART struct Large shifted(struct Large l, int k) { return (struct Large){l.b, l.c, l.a + k}; }

APART double summed(int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += real;
    return sum;
}

APART int total(int n, ...) {
    va_list list;
    int sum = 0;
    va_start(list, n);
    while (n--) sum += va_arg(list, int);
    va_end(list);
    return sum;
}

int main(void) {
    real_sink = twice(real);
    real_sink = third(real);
    sink = rounded(real);
    real_sink = scaled(real);
    sink = billions(one + 1);
    keep(one);
    real_sink = summed(one + 2);
    sink = swapped((struct Pair){one, 2}).y;
    real_sink = marked(one, (struct Mixed){real, "a"}).real;
    sink = shifted((struct Large){one, 2, 3}, one).c;
    sink = total(one + 1, 10, 20);
    printf("%d %f %s\n", one, real, "x");
    return 0;
}
