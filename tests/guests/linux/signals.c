/* Handlers, masks, alternate stacks and timers. */
#include "show.h"

#include <fenv.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/time.h>
#include <time.h>
#include <unwind.h>

static volatile int calls;
static volatile double scale = 3;
static siginfo_t latest;
static sigjmp_buf escape;
static char other_stack[65536];
static int ends[2];

static void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static int is_blocked(int signal) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal);
}

static void count(int signal) { calls += 1 + 10 * is_blocked(signal); }

static void remember(int signal, siginfo_t* info, void* context) {
    latest = *info;
#ifndef __mips__ /* qemu does not restore FCSR, unlike the kernel */
    fesetround(FE_UPWARD);
#endif
    scale = scale / 7 * 7;
    ++calls;
}

static void leave(int signal, siginfo_t* info, void* context) {
    stack_t stack;
    sigaltstack(NULL, &stack);
    latest = *info;
    printf("signal %d, on the other stack %d\n", signal, stack.ss_flags == SS_ONSTACK);
    siglongjmp(escape, 1);
}

static void unprotect(int signal, siginfo_t* info, void* context) { mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE); }
static void feed(int signal, siginfo_t* info, void* context) { calls = write(ends[1], "x", 1); }

static _Unwind_Reason_Code find_caller(struct _Unwind_Context* context, void* function) {
    calls += _Unwind_GetRegionStart(context) == (uintptr_t)function;
    return _URC_NO_REASON;
}

int main(void);
static void unwind(int signal) { _Unwind_Backtrace(find_caller, main); }
static void unwind_with_info(int signal, siginfo_t* info, void* context) { unwind(signal); }

static int recurse(volatile char* previous) {
    volatile char frame[1000] = {*previous};
    return recurse(frame) + frame[1];
}

static void soon(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, NULL); }

static void masks(void) {
    sigset_t set, none;
    sigemptyset(&none);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGRTMIN + 3);
    signal(SIGUSR1, count);
    signal(SIGRTMIN + 3, count);
    SHOW((raise(SIGUSR1), calls));
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int i = 0; i < 2; ++i) raise(SIGUSR1), raise(SIGRTMIN + 3);
    sigset_t pending;
    SHOW((sigpending(&pending), sigismember(&pending, SIGUSR1)));
    SHOW((sigprocmask(SIG_UNBLOCK, &set, NULL), calls));
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    SHOW(sigsuspend(&none));
    SHOW(is_blocked(SIGUSR1));
    kill(getpid(), SIGUSR1);
    SHOW(sigwaitinfo(&set, &latest));
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));
    sigprocmask(SIG_SETMASK, &none, NULL);
    SHOW(sigaction(SIGKILL, &(struct sigaction){.sa_handler = count}, NULL));
    SHOW(raise(SIGCHLD) + raise(SIGWINCH));
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
    SHOW((raise(SIGUSR2), calls));
    SHOW(signal(SIGUSR2, SIG_IGN) == SIG_DFL);
}

static void frames(void) {
    handle(SIGUSR1, remember, 0);
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 1234});
    printf("%d %d %d %d\n", latest.si_signo, latest.si_code, latest.si_pid == getpid(), latest.si_value.sival_int);
    SHOW(fegetround() == FE_TONEAREST);
    calls = 0;
    signal(SIGUSR1, unwind);
    handle(SIGUSR2, unwind_with_info, 0);
    SHOW((raise(SIGUSR1), raise(SIGUSR2), calls));

    volatile char* page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, unprotect, 0);
    SHOW((page[0] = 5, page[0]));
    SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = 10}, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
    handle(SIGSEGV, leave, SA_ONSTACK);
    handle(SIGFPE, leave, 0);
    if (!sigsetjmp(escape, 1)) *(volatile int*)BAD_POINTER = 1;
    printf("%p, code %d\n", latest.si_addr, latest.si_code);
#ifndef __mips__ /* qemu sends SIGTRAP, unlike the kernel */
    if (!sigsetjmp(escape, 1)) calls = 7 / atoi("0");
#endif
}

static void waits(void) {
    char byte;
    struct timespec rest;
    SHOW(pipe(ends));
    handle(SIGALRM, remember, 0);
    SHOW((soon(), read(ends[0], &byte, 1)));
    SHOW((soon(), pause()));
    handle(SIGALRM, feed, SA_RESTART);
    SHOW((soon(), read(ends[0], &byte, 1)));
    SHOW((soon(), nanosleep(&(struct timespec){100, 0}, &rest)));
    SHOW(rest.tv_sec > 50 && rest.tv_sec < 100);
    SHOW((soon(), poll(NULL, 0, -1)));
    SHOW(alarm(100));
    SHOW(alarm(0) > 50);

    /* A handler that comes between any two instructions leaves the registers as they were. */
    timer_t timer;
    handle(SIGUSR1, remember, 0);
    SHOW(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer));
    calls = 0;
    timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
    double sum = 0;
    long long steps = 0;
    for (; calls < 10; ++steps) sum += 0.5;
    SHOW(timer_delete(timer));
    SHOW(sum * 2 == steps);
#ifndef __mips__ /* qemu passes on the host's number */
    SHOW(latest.si_code == SI_TIMER);
#endif
}

static void clocks(void) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    SHOW(usleep(20000));
    clock_gettime(CLOCK_MONOTONIC, &after);
    SHOW((after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec >= 20000000);
    SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
    SHOW(clock_gettime(99, &after));
    SHOW(clock_settime(-0x40000000, &after)); /* the CPU time of a process that does not exist */
    SHOW(time(NULL) > 1600000000);
}

int main(void) {
    masks();
    frames();
    waits();
    clocks();
    if (!sigsetjmp(escape, 1)) recurse(other_stack);
    fflush(stdout);
    raise(SIGTERM);
}
