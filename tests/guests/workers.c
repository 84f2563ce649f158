/* Two threads for a debugger to look at: `counter` counts, and `sleeper` waits for a mutex that main holds. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__thread int own = 1;
__thread int handled;
volatile int counts[2], stage, stop, naps;
pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

int own_plus(int n) { return own + n; }
void on_signal(int number) { handled = number; }
void ready(void) {}
void finished(void) {}

void rest(int who) {
    if (naps && who == 0) usleep(1000);
}

void count(int who) {
    rest(who);
    counts[who]++;
}

void *counter(void *unused) {
    pthread_setname_np(pthread_self(), "counter");
    own = 20;
    errno = ENOENT;
    __sync_fetch_and_add(&stage, 1);
    while (!stop) count(1);
    return (void *)(long)handled;
}

void *sleeper(void *unused) {
    pthread_setname_np(pthread_self(), "sleeper");
    own = 300;
    errno = EPIPE;
    __sync_fetch_and_add(&stage, 1);
    pthread_mutex_lock(&gate);
    own++;
    return (void *)(long)handled;
}

int main(int words, char **word) {
    pthread_t threads[2];
    void *results[2];
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    pthread_mutex_lock(&gate);
    pthread_create(&threads[0], NULL, counter, NULL);
    pthread_create(&threads[1], NULL, sleeper, NULL);
    while (stage < 2) usleep(100);
    usleep(1000);
    ready();
    count(0);
    stop = 1;
    pthread_join(threads[0], &results[0]);
    if (words == 1) pthread_mutex_unlock(&gate); /* or else there is a deadlock */
    pthread_join(threads[1], &results[1]);
    finished();
    printf("%s %s %s\n", handled ? "main" : "-", results[0] ? "counter" : "-", results[1] ? "sleeper" : "-");
}
