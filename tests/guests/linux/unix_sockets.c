#include "net.h"

#include <sys/sendfile.h>
#include <sys/un.h>

static struct sockaddr_un name = {AF_UNIX};
static socklen_t name_size;
#define NAME (struct sockaddr*)&name, name_size

static void use_path(const char* path) { name_size = stpcpy(name.sun_path, path) - (char*)&name; }

static void use_abstract(const char* text) {
    name_size = offsetof(struct sockaddr_un, sun_path) + sprintf(name.sun_path, "%c%s-%08x", 0, text, getpid());
}

static void show_name(int (*call)(int, struct sockaddr*, socklen_t*), int descriptor) {
    struct sockaddr_un found = {0};
    socklen_t size = sizeof found;
    SHOW(call(descriptor, (void*)&found, &size));
    printf("  %d '%s'\n", size, found.sun_path);
}

static void streams(void) {
    int pair[2];
    SHOW(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair));
    int a = pair[0], b = pair[1];
    SHOW(fcntl(a, F_GETFL) == (O_RDWR | O_NONBLOCK) && fcntl(b, F_GETFD) == FD_CLOEXEC);
    SHOW(get(a, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
    SHOW(get(a, SOL_SOCKET, SO_DOMAIN));
    SHOW(get(a, IPPROTO_TCP, TCP_NODELAY));
    SHOW(lseek(a, 0, SEEK_SET));
    EVENTS(a);
    TEXT(read(a, buffer, 9));
    SHOW(write(b, "one", 3) + send(b, "two", 3, 0));
    SHOW(ask(a, FIONREAD));
    TEXT(recv(a, buffer, 4, MSG_PEEK));
    TEXT(recv(a, buffer, 2, 0));
    SHOW(recv(a, BAD_POINTER, 2, MSG_PEEK));
    SHOW(shutdown(b, SHUT_WR));
    EVENTS(a);
    TEXT(recv(a, buffer, 9, MSG_WAITALL));
    TEXT(read(a, buffer, 9));
    SHOW(send(b, "x", 1, MSG_NOSIGNAL));
    SHOW(broken_pipes);
    SHOW(write(b, "x", 1));
    SHOW(broken_pipes);
    while (write(a, buffer, sizeof buffer) > 0) {}
    SHOW(write(a, "x", 1));
    EVENTS(a);
    close(b);
    EVENTS(a);
    TEXT(read(a, buffer, 9));
    TEXT(read(a, buffer, 9));
    SHOW(shutdown(a, 3));
    close(a);
}

static void datagrams(int type) {
    int pair[2];
    SHOW(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair));
    int a = pair[0], b = pair[1];
    SHOW(write(b, "first", 5) + write(b, "", 0) + writev(b, (struct iovec[]){{"sec", 3}, {"ond", 3}}, 2));
    SHOW(ask(a, FIONREAD));
    TEXT(recv(a, buffer, 2, MSG_PEEK | MSG_TRUNC));
    struct msghdr header = {.msg_iov = &(struct iovec){buffer, 3}, .msg_iovlen = 1};
    TEXT(recvmsg(a, &header, 0));
    SHOW(header.msg_flags == MSG_TRUNC);
    TEXT(read(a, buffer, 9));
    TEXT(read(a, buffer, 9));
    TEXT(read(a, buffer, 9));
    SHOW(write(b, buffer, 100000));
    SHOW(read(a, buffer, sizeof buffer));
    SHOW(set(b, SOL_SOCKET, SO_SNDBUF, 4000) + get(b, SOL_SOCKET, SO_SNDBUF));
    SHOW(write(b, buffer, 8000));
    close(b);
    EVENTS(a);
    TEXT(read(a, buffer, 9));
    SHOW(send(a, "x", 1, MSG_NOSIGNAL));
    SHOW(send(a, "x", 1, MSG_NOSIGNAL));
    close(a);
}

static void names(void) {
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int other = socket(AF_UNIX, SOCK_DGRAM, 0), late = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct stat status;
    EVENTS(client);
    TEXT(read(client, buffer, 1));
    SHOW(write(client, "x", 1));
    SHOW(listen(server, 0));
    use_path("missing/door");
    SHOW(bind(server, NAME));
    use_path("door");
    SHOW(connect(client, NAME));
    SHOW(bind(server, NAME));
    SHOW(bind(other, NAME));
    SHOW(stat("door", &status) + S_ISSOCK(status.st_mode));
    SHOW(fstat(server, &status) + S_ISSOCK(status.st_mode));
    SHOW(connect(client, NAME));
    SHOW(connect(other, NAME));
    SHOW(accept(server, 0, 0));
    SHOW(listen(server, 0));
    SHOW(rename("door", "gate"));
    use_path("gate");
    SHOW(connect(client, NAME));
    SHOW(connect(late, NAME));
    EVENTS(server);
    SHOW(write(client, "early", 5));
    int served = accept4(server, 0, 0, SOCK_CLOEXEC);
    TEXT(read(served, buffer, 9));
    show_name(getsockname, served);
    show_name(getpeername, served);
    show_name(getpeername, client);
    show_name(getpeername, server);
    struct ucred who;
    SHOW(getsockopt(served, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}));
    SHOW(who.pid == getpid() && who.uid == geteuid() && who.gid == getegid());
    SHOW(connect(late, NAME));
    close(server);
    TEXT(read(late, buffer, 1));
    SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), NAME));
    SHOW(unlink("gate"));

    int sender = socket(AF_UNIX, SOCK_DGRAM, 0);
    struct sockaddr_un from;
    socklen_t size = sizeof from;
    use_abstract("emustub-test");
    SHOW(sendto(sender, "lost", 4, 0, NAME));
    SHOW(bind(other, NAME));
    SHOW(bind(sender, NAME));
    SHOW(sendto(sender, "nameless", 8, 0, NAME));
    TEXT(recvfrom(other, buffer, 9, 0, (void*)&from, &size));
    SHOW(size);
    SHOW(bind(sender, (void*)&name, sizeof(sa_family_t)));
    SHOW(sendto(sender, "named", 5, 0, NAME));
    size = sizeof from;
    TEXT(recvfrom(other, buffer, 9, 0, (void*)&from, &size));
    SHOW(size);
    SHOW(sendto(other, "reply", 5, 0, (void*)&from, size));
    TEXT(read(sender, buffer, 9));
}

static int pass(int through, int count, int* descriptors) {
    long space[160] = {0};
    struct msghdr header = {0, 0, &(struct iovec){"f", 1}, 1, space, CMSG_SPACE(count * sizeof(int))};
    *CMSG_FIRSTHDR(&header) = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), descriptors, count * sizeof(int));
    return sendmsg(through, &header, 0);
}

static int take(int from, size_t room, int flags) {
    long space[32];
    struct msghdr header = {0, 0, &(struct iovec){buffer, 9}, 1, space, room};
    int last = -1;
    TEXT(recvmsg(from, &header, flags));
    SHOW(!!(header.msg_flags & MSG_CTRUNC));
    for (struct cmsghdr* one = CMSG_FIRSTHDR(&header); one; one = CMSG_NXTHDR(&header, one)) {
        int* data = (int*)CMSG_DATA(one);
        int count = (one->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        printf("  level %d, type %d, %d ints\n", one->cmsg_level == SOL_SOCKET, one->cmsg_type, count);
        if (one->cmsg_type == SCM_CREDENTIALS) SHOW(data[0] == getpid() && data[1] == getuid());
        if (one->cmsg_type == SCM_RIGHTS) last = data[count - 1];
    }
    return last;
}

static void rights(void) {
    int pair[2], ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    pipe2(ends, O_NONBLOCK);
    SHOW(pass(pair[0], 1, (int[]){999}));
    SHOW(write(pair[0], "a", 1) + pass(pair[0], 1, &ends[1]) + write(pair[0], "z", 1));
    close(ends[1]);
    TEXT(read(ends[0], buffer, 9));
    int passed = take(pair[1], 128, MSG_CMSG_CLOEXEC);
    SHOW(fcntl(passed, F_GETFD));
    SHOW(write(passed, "through", 7));
    TEXT(read(ends[0], buffer, 9));
    take(pair[1], 128, 0);
    SHOW(pass(pair[0], 3, (int[]){0, 0, passed}));
    take(pair[1], CMSG_LEN(sizeof(int)), 0);
    SHOW(pass(pair[0], 1, &passed));
    close(passed);
    TEXT(read(pair[1], buffer, 9));
    TEXT(read(ends[0], buffer, 9));
    SHOW(set(pair[1], SOL_SOCKET, SO_PASSCRED, 1));
    SHOW(pass(pair[0], 1, ends));
    take(pair[1], 128, 0);
}

/* More is sent than a buffer holds, so each side has to wait for the other. */
static void waiting(void) {
    int pair[2];
    enum { kSize = 3 << 20 };
    char* bytes = malloc(kSize);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)));
    TEXT(read(pair[0], buffer, 1));
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval));
    if (fork() == 0) {
        memset(bytes, 1, kSize);
        bytes[kSize - 1] = 2;
        int file = memfd_create("file", 0);
        write(file, bytes, kSize);
        _exit(write(pair[1], bytes, kSize) != kSize || sendfile(pair[1], file, &(off_t){0}, kSize) != kSize);
    }
    close(pair[1]);
    for (int i = 0; i < 2; ++i) {
        SHOW(recv(pair[0], bytes, kSize, MSG_WAITALL));
        SHOW(bytes[kSize - 2] * 10 + bytes[kSize - 1]);
    }
    int status;
    wait(&status);
    SHOW(status);
}

int main(void) {
    signal(SIGPIPE, count_broken_pipe);
    SHOW(socket(AF_UNIX, SOCK_RDM, 0));
    SHOW(socket(AF_UNIX, SOCK_STREAM | 0x100, 0));
    SHOW(socket(AF_UNIX, SOCK_STREAM, 6));
    SHOW(socket(200, SOCK_STREAM, 0));
    SHOW(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){}));
    SHOW(listen(0, 1));
    SHOW(listen(99, 1));
    streams();
    datagrams(SOCK_DGRAM);
    datagrams(SOCK_SEQPACKET);
    names();
    rights();
    waiting();
}
