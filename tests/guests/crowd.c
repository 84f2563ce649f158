/* Threads and processes that race through shared memory and a pipe, so that every result depends on the schedule. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

volatile unsigned *shared, cells[64];
int ends[2];
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void mix(unsigned n) {
    for (unsigned i = 0; i < 40; i++) shared[(n + i) % 16] = shared[i % 16] * 33 + cells[(n + i) % 64]++;
}

__attribute__((noinline)) void talk(unsigned n) {
    unsigned word = shared[n % 16];
    write(ends[1], &word, sizeof word);
    sched_yield();
    read(ends[0], &word, sizeof word);
    pthread_mutex_lock(&lock);
    cells[n % 64] += word;
    pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) void done(void) { __asm__ volatile(""); }

void on_child(int number) { cells[0] += number; }

void *work(void *first) {
    for (unsigned n = (long)first, round = 0; round < 60; round++, n += 7) {
        mix(n);
        if (round % 3 == 0) talk(n);
        if (round % 20 == 9) usleep(20);
    }
    return 0;
}

int main(void) {
    pthread_t threads[2];
    shared = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pipe(ends);
    signal(SIGCHLD, on_child);
    for (long generation = 0; generation < 2; generation++) {
        const pid_t child = fork();
        for (long i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, (void *)(i + generation));
        work((void *)5);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
        if (child == 0) _exit(0);
        waitpid(child, 0, 0);
    }
    done();
}
