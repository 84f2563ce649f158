#include "net.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

static uint64_t count;

static int watch(int epoll, int operation, int descriptor, unsigned events) {
    return epoll_ctl(epoll, operation, descriptor, &(struct epoll_event){events, {.u64 = 0x1234567800000000 | events}});
}

static void show_ready(const char* text, int epoll, int most, int timeout) {
    struct epoll_event events[8];
    int ready = epoll_wait(epoll, events, most, timeout);
    show(text, ready);
    for (int i = 0; i < ready; ++i) printf("  %x for %llx\n", events[i].events, (long long)events[i].data.u64);
}
#define READY(text) show_ready(text, epoll, 8, 0)

static void triggers(void) {
    int epoll = epoll_create(1), ends[2], pair[2];
    pipe(ends);
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLRDNORM));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, memfd_create("file", 0), EPOLLIN));
    SHOW(watch(ends[1], EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[1], EPOLLIN | EPOLLEXCLUSIVE | EPOLLONESHOT));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[1], EPOLLIN | EPOLLEXCLUSIVE));
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[1], EPOLLIN));
    show_ready("no room", epoll, 0, 0);
    show_ready("a timeout", epoll, 8, 10);
    write(ends[1], "abcd", 4);
    READY("level");
    READY("level again");
    watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLET);
    READY("edge");
    read(ends[0], buffer, 1);
    READY("after a part is read");
    write(ends[1], "e", 1);
    READY("after more is written");
    watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLONESHOT);
    READY("one shot");
    close(ends[1]);
    READY("disarmed");
    watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN);
    int copy = dup(ends[0]);
    close(ends[0]);
    READY("while a copy is open");
    close(copy);
    READY("closed");

    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    watch(epoll, EPOLL_CTL_ADD, pair[0], EPOLLOUT);
    watch(epoll, EPOLL_CTL_ADD, pair[1], EPOLLOUT | EPOLLRDHUP | EPOLLWRNORM);
    for (int i = 0; i < 3; ++i) show_ready("in turns", epoll, 1, 0);
    close(pair[0]);
    READY("hung up");
    SHOW(epoll_ctl(epoll, EPOLL_CTL_DEL, pair[1], 0));
    SHOW(epoll_ctl(epoll, EPOLL_CTL_DEL, pair[1], 0));
}

static void nesting(void) {
    int levels[6], event = eventfd(0, 0);
    for (int i = 0; i < 6; ++i) levels[i] = epoll_create1(EPOLL_CLOEXEC);
    for (int i = 1; i < 6; ++i) SHOW(watch(levels[i], EPOLL_CTL_ADD, levels[i - 1], EPOLLIN));
    SHOW(watch(levels[0], EPOLL_CTL_ADD, levels[2], EPOLLIN));
    close(levels[3]);
    SHOW(watch(levels[0], EPOLL_CTL_ADD, event, EPOLLIN));
    EVENTS(levels[2]);
    if (fork() == 0) _exit(usleep(10000) + eventfd_write(event, 1));
    show_ready("woken from below", levels[2], 8, -1);
    wait(0);
    EVENTS(levels[2]);
    eventfd_read(event, &count);
    EVENTS(levels[2]);
}

static void counters(void) {
    int plain = eventfd(3, EFD_NONBLOCK), semaphore = eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE);
    SHOW(eventfd(0, 2));
    SHOW(read(plain, buffer, 7));
    SHOW(eventfd_write(plain, 4) + eventfd_read(plain, &count) + count);
    SHOW(eventfd_read(plain, &count));
    SHOW(eventfd_write(plain, -1));
    SHOW(eventfd_write(plain, -2));
    SHOW(eventfd_write(plain, 1));
    SHOW(poll(&(struct pollfd){plain, POLLOUT}, 1, 0));
    for (int i = 0; i < 3; ++i) SHOW(eventfd_read(semaphore, &count));
    SHOW(count);
}

static void timers(void) {
    int timer = timerfd_create(CLOCK_REALTIME, 0), epoll = epoll_create1(0), outer = epoll_create1(0);
    struct itimerspec old;
    SHOW(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0));
    SHOW(timerfd_gettime(epoll, &old));
    watch(outer, EPOLL_CTL_ADD, epoll, EPOLLIN);
    watch(epoll, EPOLL_CTL_ADD, timer, EPOLLIN | EPOLLET);
    SHOW(timerfd_settime(timer, 0, &(struct itimerspec){{7}, {100}}, 0));
    READY("not yet");
    SHOW(timerfd_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, &old));
    SHOW(old.it_interval.tv_sec == 7 && old.it_value.tv_sec > 50 && old.it_value.tv_sec < 100);
    for (int i = 0; i < 2; ++i) {
        show_ready("outer", outer, 8, -1);
        READY("due");
        usleep(10000);
        READY("not read");
        SHOW(read(timer, &count, 8) + (count >= 5));
    }
    clock_gettime(CLOCK_REALTIME, &old.it_value);
    old.it_interval.tv_sec = 0;
    SHOW(timerfd_settime(timer, TFD_TIMER_ABSTIME, &old, 0));
    SHOW(read(timer, &count, 8) + count);
    SHOW(timerfd_gettime(timer, &old) + old.it_value.tv_nsec);
    SHOW(timerfd_settime(timer, 0, &(struct itimerspec){{0}, {0, -1}}, 0));
}

static void ignore(int number) {}

static void signals(void) {
    sigset_t set, none;
    struct signalfd_siginfo infos[2];
    sigemptyset(&none), sigemptyset(&set), sigaddset(&set, SIGUSR1), sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, 0);
    int descriptor = signalfd(-1, &set, SFD_NONBLOCK), epoll = epoll_create1(0);
    SHOW(signalfd(epoll, &set, 0));
    SHOW(read(descriptor, infos, sizeof infos));
    watch(epoll, EPOLL_CTL_ADD, descriptor, EPOLLIN);
    int child = fork();
    if (child == 0) _exit(7);
    show_ready("a child", epoll, 8, -1);
    sigqueue(getpid(), SIGUSR1, (union sigval){42});
    SHOW(read(descriptor, infos, 127));
    SHOW(read(descriptor, infos, sizeof infos));
    SHOW(infos[0].ssi_signo == SIGUSR1 && infos[0].ssi_code == SI_QUEUE && infos[0].ssi_pid == getpid());
    SHOW(infos[0].ssi_int);
    SHOW(infos[1].ssi_signo == SIGCHLD && infos[1].ssi_code == CLD_EXITED && infos[1].ssi_pid == child);
    SHOW(infos[1].ssi_status);
    SHOW(signalfd(descriptor, &none, 0) == descriptor);
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    SHOW(epoll_pwait2(epoll, (void*)buffer, 1, &(struct timespec){0, 1000000}, &set));
    SHOW(epoll_pwait(epoll, (void*)buffer, 1, -1, &none));
    SHOW(sigprocmask(SIG_BLOCK, 0, &set) + sigismember(&set, SIGUSR1));
}

static void polling(void) {
    int ends[2];
    fd_set set;
    pipe(ends);
    SHOW(poll(&(struct pollfd){ends[1], POLLWRNORM}, 1, 0));
    FD_ZERO(&set);
    FD_SET(ends[1], &set);
#ifdef SYS__newselect
#define SELECT SYS__newselect
#else
#define SELECT SYS_select
#endif
    show("many microseconds", syscall(SELECT, ends[1] + 1, 0, &set, 0, (long[]){0, 1500000}));
    FD_SET(1000, &set);
    SHOW(select(100000, 0, &set, 0, 0));
}

/* Standard input is a pipe of the host's, with one line in it. */
static void host_stream(void) {
    int epoll = epoll_create1(0);
    poll(&(struct pollfd){0, POLLIN}, 1, -1);
    while (poll(&(struct pollfd){0, 0}, 1, 0) == 0) usleep(1000);
    SHOW(watch(epoll, EPOLL_CTL_ADD, 0, EPOLLIN | EPOLLET));
    show_ready("input", epoll, 8, -1);
    show_ready("no more", epoll, 8, 10);
    watch(epoll, EPOLL_CTL_MOD, 0, EPOLLIN);
    READY("level");
    READY("level again");
}

int main(void) {
    triggers();
    nesting();
    counters();
    timers();
    signals();
    polling();
    host_stream();
}
