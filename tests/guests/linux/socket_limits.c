/* Takes as much of one thing as it gets. */
#include "net.h"

#include <sys/epoll.h>
#include <sys/resource.h>

static int pass(int through, int descriptor) {
    long space[4] = {0};
    struct msghdr header = {0, 0, &(struct iovec){"f", 1}, 1, space, CMSG_SPACE(sizeof(int))};
    *CMSG_FIRSTHDR(&header) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    *(int*)CMSG_DATA(CMSG_FIRSTHDR(&header)) = descriptor;
    return sendmsg(through, &header, MSG_DONTWAIT);
}

/* Each socket ends up in its own queue, where nobody can reach it. One message is still within reach. */
static void cycles(void) {
    int kept[2], inner[2], pair[2], count = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, kept);
    socketpair(AF_UNIX, SOCK_STREAM, 0, inner);
    pass(inner[1], inner[0]), pass(kept[1], inner[0]), close(inner[0]);
    for (; count < 9000; ++count) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 || pass(pair[1], pair[0]) < 0) break;
        close(pair[0]), close(pair[1]);
    }
    SHOW(count);
    SHOW(send(inner[1], "x", 1, MSG_NOSIGNAL));
}

/* Each socket is in the queue of the next, and only the last is open. */
static void chain(void) {
    int last = 0, pair[2];
    while (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pass(pair[1], last) > 0) {
        close(last), close(pair[1]);
        last = pair[0];
    }
    SHOW(-1);
    close(last);
    SHOW(pass(pair[1], pair[1]));
}

/* Connections that are not accepted take no descriptor. */
static void sockets(void) {
    struct sockaddr name = {AF_UNIX, "\0a"};
    for (int count = 0;; ++count) {
        int one = socket(AF_UNIX, SOCK_STREAM, 0);
        if (count % 4000 == 0) {
            ++name.sa_data[1];
            bind(one, &name, sizeof name), listen(one, 4096);
        } else if (one < 0 || connect(one, &name, sizeof name) < 0) {
            return show("sockets", -1);
        } else {
            close(one);
        }
    }
}

static void crowd(void) {
    enum { kPairs = 1500 };
    static int clients[kPairs];
    int server = socket(AF_INET, SOCK_STREAM, 0), epoll = epoll_create1(0), answered = 0;
    struct sockaddr name;
    struct epoll_event event;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){4096, 4096});
    listen(server, kPairs);
    getsockname(server, &name, &(socklen_t){sizeof name});
    for (int i = 0; i < kPairs; ++i) connect(clients[i] = socket(AF_INET, SOCK_STREAM, 0), &name, sizeof name);
    for (int i = 0; i < kPairs; ++i) {
        event = (struct epoll_event){EPOLLIN, {.fd = accept(server, 0, 0)}};
        epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event);
    }
    for (int i = 0; i < kPairs; ++i) {
        write(clients[i], "x", 1);
        answered += epoll_wait(epoll, &event, 1, -1) == 1 && read(event.data.fd, buffer, 9) == 1;
    }
    SHOW(answered);
}

static void buffers(void) {
    int pair[2];
    long total = 0;
    for (int i = 0; i < 100; ++i) {
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
        set(pair[0], SOL_SOCKET, SO_SNDBUF, 1 << 30);
        for (int size; (size = write(pair[0], buffer, sizeof buffer)) > 0;) total += size;
    }
    SHOW(total >> 20 >= 250 && total >> 20 <= 260);
    SHOW(read(pair[1], buffer, sizeof buffer) > 0 && write(pair[0], "x", 1) == 1);
}

int main(int count, char** words) {
#define RUN(name) if (!strcmp(words[1], #name)) name()
    RUN(cycles);
    RUN(chain);
    RUN(sockets);
    RUN(crowd);
    RUN(buffers);
}
