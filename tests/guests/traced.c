/* Scenes for tracepoints, and for the lists of writes and calls. The first argument picks one. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int total, uncollected, *shared;
char line[32];
const char* label = "a label";
jmp_buf escape;

void done(void) {}
void clear(char* bytes, size_t size) {}
int twice(int x) { return 2 * x; }
int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

int add(int a, int b) {
    uncollected = -b;
    total = a + b;
    return total;
}

int slow(int turns, int leaves) {
    for (volatile int i = 0; i < turns; i++) continue;
    if (leaves) longjmp(escape, 1);
    return turns;
}

static void sum(int last) {
    for (int i = 1; i <= last; i++) add(total, i);
}

static void* worker(void* number) {
    for (int i = 0; i < 3; i++) add(100 * (long)number, i);
    return NULL;
}

static void threads(void) {
    pthread_t ids[2];
    for (long i = 0; i < 2; i++) pthread_create(&ids[i], NULL, worker, (void*)(i + 1));
    for (int i = 0; i < 2; i++) pthread_join(ids[i], NULL);
}

static void forks(void) {
    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    add(1, 1);
    if (fork() == 0) _exit(*shared = add(2, 2));
    wait(NULL);
    *shared = add(3, 3);
}

static void calls(void) {
    read(0, line, 5);
    line[9] = 'x';
    factorial(4);
    for (volatile int i = 0; i < 3; i++) {
        if (setjmp(escape) == 0) slow(5000, i == 1);
    }
    puts(line);
    clear(line, 2);
}

int main(int count, char** words) {
    if (strcmp(words[1], "sum") == 0) sum(count > 2 ? atoi(words[2]) : 10);
    if (strcmp(words[1], "threads") == 0) threads();
    if (strcmp(words[1], "forks") == 0) forks();
    if (strcmp(words[1], "calls") == 0) calls();
    done();
    return 0;
}
