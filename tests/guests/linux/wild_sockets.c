/* Calls in a random order on random sockets, with arguments that are nearly right. Only for a private network. */
#include "net.h"

#include <sys/epoll.h>

#define ANY(...) ((int[]){__VA_ARGS__})[rand() % (sizeof((int[]){__VA_ARGS__}) / sizeof(int))]
#define SOCKET (3 + rand() % 12)
#define FAMILY ANY(AF_UNIX, AF_UNIX, AF_INET, AF_INET, AF_INET6, AF_NETLINK, AF_UNSPEC)
#define TYPE (ANY(SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_RAW) | SOCK_NONBLOCK)
#define FLAGS (ANY(0, 0, 0, MSG_PEEK, MSG_OOB, MSG_TRUNC, MSG_WAITALL, MSG_MORE) | MSG_DONTWAIT)

static int* noise(void) {
    static int words[64];
    for (int i = 0; i < 64; ++i) words[i] = ANY(0, 0, 1, 2, 3, -1, 8, 0x10008, 0x20008, 0x100007f, 0x10000e0, rand());
    return words;
}

static struct sockaddr* name(int socket) {
    static struct sockaddr_in6 one;
    one = (struct sockaddr_in6){rand() % 8 ? get(socket, SOL_SOCKET, SO_DOMAIN) : FAMILY, htons(rand() % 3)};
    if (rand() % 4 == 0) memcpy(&one.sin6_flowinfo, noise(), 20);
    return (void*)&one;
}

static struct msghdr* message(int socket) {
    static long space[8];
    static struct iovec part;
    static struct msghdr header;
    int* words = noise();
    words[0] = 16 + rand() % 48, words[1] = (16 + rand() % 12) | ANY(1, 5, 0x301) << 16; /* as netlink's header */
    part = (struct iovec){rand() % 8 ? (void*)words : buffer, 0};
    part.iov_len = part.iov_base == buffer ? rand() % sizeof buffer : ANY(0, 1, 64);
    header = (struct msghdr){rand() % 3 ? 0 : name(socket), 28, &part, 1, space, ANY(0, sizeof space, CMSG_SPACE(4))};
    *(struct cmsghdr*)space = (struct cmsghdr){CMSG_LEN(ANY(4, 4, 12, 20)), ANY(SOL_SOCKET, 0), ANY(1, 1, 2, 8)};
    *(int*)CMSG_DATA((struct cmsghdr*)space) = SOCKET;
    return &header;
}

static void act(int one) {
    int* words = noise();
    switch (rand() % 16) {
        case 0: close(one), rand() % 4 ? socket(FAMILY, TYPE, ANY(0, 0, 0, 1)) : epoll_create(1); break;
        case 1: close(one), close(SOCKET), socketpair(AF_UNIX, TYPE, 0, words); break;
        case 2: bind(one, name(one), 28); break;
        case 3:
        case 4: connect(one, name(one), 28); break;
        case 5: listen(one, rand() % 2); break;
        case 6: close(SOCKET), accept4(one, 0, 0, SOCK_NONBLOCK); break;
        case 7:
        case 8: sendmsg(one, message(one), FLAGS); break;
        case 9: recvmsg(one, message(one), FLAGS); break;
        case 10: rand() % 4 ? poll(&(struct pollfd){one, -1}, 1, 0) : shutdown(one, rand() % 3); break;
        case 11: setsockopt(one, ANY(SOL_SOCKET, 0, 6, 41, 270), rand() % 68, words, ANY(0, 1, 4, 8, 20, 256)); break;
        case 12: getsockopt(one, ANY(SOL_SOCKET, 0, 6, 41), rand() % 68, words, &(socklen_t){rand() % 30}); break;
        case 13: ioctl(one, 0x8900 + rand() % 0x48, rand() % 4 ? strcpy((char*)words, "br0") : (char*)words); break;
        case 14: epoll_ctl(one, 1 + rand() % 3, SOCKET, (void*)words); break;
        default: epoll_wait(one, (void*)words, 4, 0);
    }
}

int main(int count, char** words) {
    signal(SIGPIPE, SIG_IGN);
    srand(atoi(words[1]));
    for (int left = atoi(words[2]); left > 0; --left) {
        act(SOCKET);
        close(15), close(16), close(17);
    }
    puts("alive");
}
