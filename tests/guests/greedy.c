// greedy PART: asks for much memory, in the way that PART names.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define GIB (1UL << 30)

static char* map(size_t size, int flags) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static long sum(const char* bytes, size_t size, size_t stride) {
    long total = 0;
    for (size_t i = 0; i < size; i += stride) total += bytes[i];
    return total;
}

static void touch_sparsely(size_t stride) {
    const size_t size = 4096 * GIB;
    char* bytes = map(size, MAP_NORESERVE);
    for (size_t i = 0; i < size; i += stride) bytes[i] = 1;
    printf("%ld\n", sum(bytes, size, stride / 2));
    madvise(bytes, size / 2, MADV_DONTNEED);
    printf("%ld\n", sum(bytes, size, stride));
    printf("%d\n", munmap(bytes, size));
}

static void sparse(void) { touch_sparsely(256 * MIB); }
static void sparser(void) { touch_sparsely(128 * GIB); }

static pthread_barrier_t all_started;

static void* meet(void* argument) {
    pthread_barrier_wait(&all_started);
    return argument;
}

static void stacks(void) {
    enum { kCount = 1100 };
    pthread_t threads[kCount];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&all_started, NULL, kCount);
    int joined = 0;
    for (int i = 0; i < kCount; i++) {
        if (pthread_create(&threads[i], &attributes, meet, NULL) != 0) exit(1);
    }
    for (int i = 0; i < kCount; i++) joined += pthread_join(threads[i], NULL) == 0;
    printf("%d\n", joined);
}

// The parent changes a byte after each fork, and each child must see only the earlier changes.
static void forks(void) {
    enum { kCount = 200 };
    const size_t size = 64 * MIB, stride = size / 256;
    char* bytes = memset(map(size, 0), 1, size);
    int gate[2], right = 0;
    if (pipe(gate) != 0) exit(1);
    for (int i = 0; i < kCount; i++) {
        if (fork() == 0) {
            close(gate[1]);
            _exit(read(gate[0], &right, 1) != 0 || bytes[i * stride] != 1 || (i > 0 && bytes[(i - 1) * stride] != 2));
        }
        bytes[i * stride] = 2;
    }
    close(gate[1]);
    for (int status; wait(&status) > 0;) right += status == 0;
    printf("%d\n", right);
}

static void at_once(void) {
    printf("%d %d %d\n", map(9 * GIB, 0) == MAP_FAILED, sbrk(9 * GIB) == (void*)-1, map(7 * GIB, 0) == MAP_FAILED);
}

static void report_child(void) {
    int status = 0;
    wait(&status);
    printf(WIFSIGNALED(status) ? "signal %d\n" : "status %d\n", status);
}

static void hog(void) {
    int gate[2];
    if (pipe(gate) != 0) exit(1);
    if (fork() == 0) {
        close(gate[1]);
        _exit(read(gate[0], gate, 1));
    }
    if (fork() == 0) {
        char* bytes = map(10 * GIB, MAP_NORESERVE);
        for (size_t i = 0; i < 10 * GIB; i += 4096) bytes[i] = 1;
        _exit(0);
    }
    report_child();
    close(gate[1]);
    report_child();
}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        void (*run)(void);
    } kParts[] = {{"sparse", sparse}, {"sparser", sparser}, {"stacks", stacks},
                  {"forks", forks},   {"at-once", at_once}, {"hog", hog}};
    for (size_t i = 0; i < sizeof kParts / sizeof *kParts; i++) {
        if (argc == 2 && strcmp(argv[1], kParts[i].name) == 0) kParts[i].run();
    }
}
