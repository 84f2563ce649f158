/* Threads: their locks, storage, signals and ends. */
#include "children.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <time.h>

#define PTHREAD(call) show(#call, (errno = (call)) == 0 ? 0 : -1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static __thread long own = 7;
static volatile int flag, thread_id, handled_by;
static long total;
static int word, second_word, ends[2];

static pthread_t start(void* (*routine)(void*), void* argument) {
    pthread_t thread;
    thread_id = 0;
    pthread_create(&thread, NULL, routine, argument);
    return thread;
}

static void await_thread(void) {
    while (!thread_id) sched_yield();
    await_sleep(thread_id);
}

static long finish(pthread_t thread) {
    void* result;
    pthread_join(thread, &result);
    return (long)result;
}

static void* count(void* step) {
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 2000; ++i) {
        pthread_mutex_lock(&lock);
        total += (long)step;
        if (i % 100 == 0) sched_yield();
        pthread_mutex_unlock(&lock);
    }
    own += (long)step;
    return (void*)own;
}

static void* spin(void* unused) {
    thread_id = gettid();
    while (!flag) {}
    return NULL;
}

static void* await_flag(void* unused) {
    pthread_mutex_lock(&lock);
    while (!flag) pthread_cond_wait(&changed, &lock);
    ++total;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void* take(void* mutex) {
    thread_id = gettid();
    return (void*)(long)pthread_mutex_lock(mutex);
}

static void* wait_on_word(void* bits) {
    thread_id = gettid();
    return (void*)syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, bits);
}

static void* read_pipe(void* unused) {
    char byte;
    thread_id = gettid();
    return (void*)(read(ends[0], &byte, 1) == 1 ? byte : -(long)errno);
}

static void note(int signal) { handled_by = gettid(); }

static void* outlive(void* main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    puts("the main thread has gone");
    exit(9);
}

static void locks(void) {
    pthread_t threads[4];
    pthread_barrier_init(&barrier, NULL, 4);
    for (long i = 0; i < 4; ++i) threads[i] = start(count, (void*)(i + 1));
    for (int i = 0; i < 4; ++i) SHOW(finish(threads[i]));
    SHOW(total + own);

    for (int i = 0; i < 4; ++i) threads[i] = start(await_flag, NULL);
    const pthread_t spinner = start(spin, NULL);
    while (!thread_id) {}
    pthread_mutex_lock(&lock);
    flag = 1;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < 4; ++i) finish(threads[i]);
    SHOW(finish(spinner) + total);

    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    pthread_mutex_lock(&lock);
    PTHREAD(pthread_cond_timedwait(&changed, &lock, &soon));
    pthread_mutex_unlock(&lock);
}

static void owners(int protocol) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, protocol);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_t* mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(mutex, &kind);
    pthread_mutex_lock(mutex);
    const pthread_t heir = start(take, mutex);
    await_thread();
    PTHREAD(pthread_mutex_unlock(mutex));
    SHOW(finish(heir));
    PTHREAD(pthread_mutex_lock(mutex));
    pthread_mutex_consistent(mutex);
    pthread_mutex_unlock(mutex);

    pipe(ends);
    const pid_t parent = getpid();
    const pid_t holder = CHILD(pthread_mutex_lock(mutex); write(ends[1], "x", 1); await_sleep(parent); raise(SIGKILL));
    read_pipe(NULL);
    PTHREAD(pthread_mutex_lock(mutex));
    await("holder", holder, 0);
}

static void futexes(void) {
    pthread_t threads[3];
    for (long i = 0; i < 3; ++i) {
        threads[i] = start(wait_on_word, (void*)(1L << i));
        await_thread();
    }
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL));
    SHOW(syscall(SYS_futex, (char*)&word + 1, FUTEX_WAKE_PRIVATE, 1));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_BITSET_PRIVATE, 9, NULL, NULL, 2));
    SHOW(finish(threads[1]));
    SHOW(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 9, &second_word, 1));
    SHOW(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 9, &second_word, 0));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 9));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 9, &second_word, FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)));
    SHOW(second_word + finish(threads[0]) + finish(threads[2]));
}

static void signals(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note}, NULL);
    pipe(ends);
    pthread_t reader = start(read_pipe, NULL);
    await_thread();
    kill(getpid(), SIGUSR1);
    SHOW(handled_by == getpid());
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    SHOW(finish(reader) == -EINTR && handled_by == thread_id);

    reader = start(read_pipe, NULL);
    await_thread();
    const int spare = dup(ends[1]);
    close(ends[0]);
    close(ends[1]);
    SHOW(write(spare, "k", 1));
    SHOW(finish(reader));

    pipe(ends);
    reader = start(read_pipe, NULL);
    await_thread();
    char name[16] = "";
    PTHREAD(pthread_setname_np(reader, "reader"));
    pthread_getname_np(reader, name, sizeof name);
    puts(name);
    PTHREAD(pthread_cancel(reader));
    SHOW(finish(reader) == (long)PTHREAD_CANCELED);
}

static void policies(void) {
    struct sched_param none = {0};
    SHOW(sched_getscheduler(0));
    SHOW(sched_setscheduler(0, SCHED_BATCH, &none));
    SHOW(sched_getscheduler(0));
    SHOW(sched_setscheduler(0, SCHED_FIFO, &none));
    SHOW(sched_get_priority_max(SCHED_RR));
    SHOW(sched_get_priority_min(77));
    cpu_set_t set;
    CPU_ZERO(&set);
    SHOW(sched_setaffinity(0, sizeof set, &set));
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    locks();
    owners(PTHREAD_PRIO_NONE);
    owners(PTHREAD_PRIO_INHERIT);
    futexes();
    signals();
    policies();
    start(outlive, (void*)pthread_self());
    pthread_exit(NULL);
}
