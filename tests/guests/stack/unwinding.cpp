// A correct program that leaves frames in every way but returning. With an argument it then aborts.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <cstdlib>

#define APART extern "C" __attribute__((noipa))

volatile int sink;
sigjmp_buf retreat;
ucontext_t here, there;
char signal_stack[1 << 16], coroutine_stack[1 << 16];

APART void landed(int, int, int, int, int, int, int, int, int, int, int, int) {}
#define LANDED() landed(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)

struct Cleanup {
    ~Cleanup() { sink = sink + 1; }
};

APART void thrower(int depth) {
    const Cleanup cleanup;
    if (depth == 0) throw depth;
    thrower(depth - 1);
}

APART void jumper(int depth) {
    if (depth == 0) siglongjmp(retreat, 1);
    jumper(depth - 1);
    sink = 0;
}

APART void on_signal(int) { jumper(1); }

APART void coroutine() {
    while (true) swapcontext(&there, &here);
}

APART void scenes() {
    try {
        thrower(3);
    } catch (int) {
    }
    LANDED();
    if (!sigsetjmp(retreat, 1)) jumper(3);
    LANDED();

    stack_t sized{};
    sized.ss_sp = signal_stack;
    sized.ss_size = sizeof signal_stack;
    sigaltstack(&sized, nullptr);
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    if (!sigsetjmp(retreat, 1)) raise(SIGUSR1);
    LANDED();

    getcontext(&there);
    there.uc_stack.ss_sp = coroutine_stack;
    there.uc_stack.ss_size = sizeof coroutine_stack;
    makecontext(&there, coroutine, 0);
    for (int i = 0; i < 3; i++) swapcontext(&here, &there);
    LANDED();

    volatile bool again = true;
    getcontext(&here);
    if (again) {
        again = false;
        setcontext(&here);
    }
    LANDED();
    sink = 0;
}

int main(int argc, char**) {
    scenes();
    if (argc > 1) abort();
    return 0;
}
