/* Control flow of many kinds, whose lines gcov and emustub must count alike. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

struct big { int words[200]; };
static jmp_buf back;
static volatile int sum;

static int fibonacci(int n) {
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

static int never(int n) {
    return n + 1;
}

static int classify(int n) {
    int kind = 0;
    switch (n % 7) {
        case 0: kind = 5; break;
        case 1: kind = 3;
        case 2: kind += 2; break;
        case 3: return -1;
        case 4: kind = n > 100 ? 8 : 9; break;
        case 9: kind = never(n); break;
        default: kind = 1;
    }
    return kind;
}

static int twice(int n) { return 2 * n; }
static int thrice(int n) { return 3 * n; }

static void loops(int count) {
    for (int i = 0; i < count; ++i) {
        if (i % 3 == 0 && i % 5 == 0)
            continue;
        int (*function)(int) = i % 40 != 0 ? twice : thrice;
        sum += function(classify(i));
        int j = 0;
        while (j < i % 4)
            ++j;
        do {
            --j;
        } while (j > 0);
        if (i == count - 7)
            goto out;
    }
    sum = never(sum);
out:
    sum += 1;
}

static int compare(const void* a, const void* b) {
    return *(const int*)a % 17 - *(const int*)b % 17;
}

static void leap(int n) {
    if (n < 3)
        longjmp(back, n + 1);
}

int main(void) {
    struct big one = {{0}};
    for (int i = 0; i < 200; ++i)
        one.words[i] = i * i;
    for (int i = 1; i < 200; ++i)
        sum += compare(one.words + i - 1, one.words + i);
    loops(30000);
    for (volatile int i = 0; i < 3; ++i) {
        if (setjmp(back) == 0)
            leap(i);
    }
    printf("%d %d\n", sum, fibonacci(21));
    exit(0);
}
