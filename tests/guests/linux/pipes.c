/* Pipes, poll and select. Standard input holds a line. */
#include "show.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>

static char buffer[100000];

static int events(int fd, int wanted) {
    struct pollfd entry = {fd, wanted};
    return poll(&entry, 1, 10) < 0 ? -1 : entry.revents;
}

int main(void) {
    int ends[2];
    int count;
    SHOW(pipe(ends));
    SHOW(events(ends[0], POLLIN));
    SHOW(events(ends[1], POLLOUT));
    SHOW(events(99, POLLIN));
    SHOW(write(ends[1], "through", 7));
    SHOW(ioctl(ends[0], FIONREAD, &count) + count);
    SHOW(lseek(ends[0], 0, SEEK_SET));
    fd_set set;
    FD_ZERO(&set);
    FD_SET(dup2(ends[0], 70), &set);
    struct timeval timeout = {0, 10000};
    SHOW(select(71, &set, NULL, NULL, &timeout) + FD_ISSET(70, &set));
    SHOW(read(ends[0], buffer, 3));
    SHOW(read(ends[0], buffer + 3, 100));
    puts(buffer);
    SHOW(select(71, &set, NULL, NULL, &timeout) + FD_ISSET(70, &set));
    SHOW(close(ends[1]));
    SHOW(events(ends[0], POLLIN));
    SHOW(read(ends[0], buffer, 1));

    SHOW(pipe2(ends, O_NONBLOCK));
    SHOW(read(ends[0], buffer, 1));
    SHOW(write(ends[1], buffer, sizeof buffer));
    SHOW(write(ends[1], buffer, 1));
    SHOW(events(ends[1], POLLOUT));
    SHOW(close(ends[0]));
    signal(SIGPIPE, SIG_IGN);
    SHOW(write(ends[1], buffer, 1));

    struct pollfd input = {0, POLLIN};
    SHOW(poll(&input, 1, -1));
    fputs(fgets(buffer, sizeof buffer, fopen("/dev/stdin", "r")), stdout);
    fflush(stdout);
    signal(SIGPIPE, SIG_DFL);
    return write(ends[1], buffer, 1);
}
