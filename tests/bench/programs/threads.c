// threads COUNT ROUNDS: sorts four arrays ROUNDS times each, in one thread or in four.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { kJobs = 4, kItems = 4096 };

static unsigned items[kJobs][kItems], sums[kJobs];
static int rounds;

static int compare(const void* a, const void* b) {
    return (*(const unsigned*)a > *(const unsigned*)b) - (*(const unsigned*)a < *(const unsigned*)b);
}

static void* work(void* argument) {
    const long job = (long)argument;
    unsigned seed = job + 1;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < kItems; i++) items[job][i] = seed = seed * 1664525 + 1013904223;
        qsort(items[job], kItems, sizeof(unsigned), compare);
        sums[job] += items[job][kItems / 2];
    }
    return NULL;
}

int main(int argc, char** argv) {
    const int is_threaded = argc > 2 && atoi(argv[1]) == kJobs;
    rounds = atoi(argv[argc - 1]);
    pthread_t threads[kJobs];
    for (long job = 0; job < kJobs; job++) {
        if (is_threaded) {
            pthread_create(&threads[job], NULL, work, (void*)job);
        } else {
            work((void*)job);
        }
    }
    for (int job = 0; job < kJobs; job++) {
        if (is_threaded) pthread_join(threads[job], NULL);
        printf("%u\n", sums[job]);
    }
}
