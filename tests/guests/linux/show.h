/* These guests print what their system calls did, for comparison with a real kernel. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void show(const char* text, long long value) {
    if (value == -1) {
        printf("%s: %s\n", text, strerrorname_np(errno));
    } else {
        printf("%s: %lld\n", text, value);
    }
}

#define SHOW(expression) show(#expression, (expression))
#define SHOW_MAP(expression) show(#expression, (expression) == MAP_FAILED ? -1 : 0)
#define BAD_POINTER ((void*)(intptr_t)atoi("16"))
