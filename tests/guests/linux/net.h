/* What the socket guests share. They print the same on every CPU, and use only the loopback interface. */
#include "show.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static char buffer[1 << 17];

static void show_events(const char* text, int descriptor) {
    struct pollfd one = {descriptor, POLLIN | POLLPRI | POLLOUT | POLLRDHUP | POLLRDNORM | POLLWRBAND};
    poll(&one, 1, 0);
#define BIT(name) one.revents & POLL##name ? " " #name : ""
    printf("%s:%s%s%s%s%s%s%s%s\n", text, BIT(IN), BIT(RDNORM), BIT(PRI), BIT(OUT), BIT(WRBAND),
           BIT(ERR), BIT(HUP), BIT(RDHUP));
}
#define EVENTS(descriptor) show_events("events of " #descriptor, descriptor)

static void show_text(const char* text, long size) {
    show(text, size);
    if (size > 0 && size < 40) printf("  '%.*s'\n", (int)size, buffer);
    memset(buffer, '.', 40);
}
#define TEXT(expression) show_text(#expression, expression)

static int set(int descriptor, int level, int name, int value) {
    return setsockopt(descriptor, level, name, &value, sizeof value);
}

static int get(int descriptor, int level, int name) {
    int value = -2;
    return getsockopt(descriptor, level, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

static int error_of(int descriptor) { return (errno = get(descriptor, SOL_SOCKET, SO_ERROR)) ? -1 : 0; }

static int ask(int descriptor, unsigned long request) {
    int value = -2;
    return ioctl(descriptor, request, &value) < 0 ? -1 : value;
}

/* The host may take a moment to pass a packet on. */
static void await(int descriptor, int events) { poll(&(struct pollfd){descriptor, events}, 1, 5000); }

static volatile int broken_pipes;
static void count_broken_pipe(int number) { ++broken_pipes; }
