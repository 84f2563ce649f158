/* memory rewrite MIB PASSES | memory recurse DEPTH TIMES */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

__attribute__((noinline)) void done(void) { __asm__ volatile(""); }

static unsigned rewrite(size_t size, int passes) {
    unsigned *words = calloc(size, 1), sum = 0;
    for (int pass = 0; pass < passes; pass++) {
        for (size_t i = 0; i < size / sizeof *words; i++) words[i] = sum += words[i] + i;
    }
    return sum;
}

__attribute__((noinline)) static unsigned recurse(unsigned depth) {
    volatile unsigned kept = depth;
    return depth == 0 ? 0 : recurse(depth - 1) + kept;
}

int main(int argc, char** argv) {
    unsigned result = 0;
    if (argc != 4) return 2;
    if (strcmp(argv[1], "rewrite") == 0) {
        result = rewrite((size_t)atoi(argv[2]) << 20, atoi(argv[3]));
    } else {
        setrlimit(RLIMIT_STACK, &(struct rlimit){100 << 20, RLIM_INFINITY});
        for (int i = atoi(argv[3]); i > 0; i--) result += recurse(atoi(argv[2]));
    }
    done();
    printf("%u\n", result);
}
