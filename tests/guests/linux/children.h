/* For guests that fork. What they print is the same on every CPU. */
#include "show.h"

#include <sys/wait.h>

/* Runs a statement in a child, and gives its id. */
#define CHILD(...)               \
    ({                           \
        fflush(stdout);          \
        const pid_t id = fork(); \
        if (id == 0) {           \
            __VA_ARGS__;         \
            fflush(stdout);      \
            _exit(0);            \
        }                        \
        id;                      \
    })

static inline void show_status(const char* text, int status) {
    if (WIFEXITED(status)) printf("%s: exited with %d\n", text, WEXITSTATUS(status));
    if (WIFSIGNALED(status)) printf("%s: killed by %s\n", text, sigabbrev_np(WTERMSIG(status)));
    if (WIFSTOPPED(status)) printf("%s: stopped by %s\n", text, sigabbrev_np(WSTOPSIG(status)));
    if (WIFCONTINUED(status)) printf("%s: continued\n", text);
}

static inline void await(const char* text, pid_t child, int options) {
    int status = 0;
    while (waitpid(child, &status, options) == -1) {
        if (errno != EINTR) return show(text, -1);
    }
    show_status(text, status);
}

/* Until /proc says that a process or a thread sleeps. */
static inline void await_sleep(pid_t id) {
    for (char path[40], text[200];; usleep(200)) {
        sprintf(path, "/proc/%d/stat", id);
        const int file = open(path, O_RDONLY);
        const int size = read(file, text, sizeof text - 1);
        close(file);
        if (size <= 0) return;
        text[size] = 0;
        if (strrchr(text, ')')[2] == 'S') return;
    }
}
