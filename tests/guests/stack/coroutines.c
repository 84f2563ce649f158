/* Two coroutines take turns. The first argument says where their stacks lie: Static, Local or on the Heap, and then
   which is the higher, 0 or 1. */
#include <stdlib.h>
#include <ucontext.h>

#define APART __attribute__((noipa))
enum { SIZE = 32768 };

ucontext_t home, contexts[2];
char statics[2][SIZE];
volatile int count;

APART void here(void) { count++; }

APART void yield(int i) {
    swapcontext(&contexts[i], i == 0 ? &contexts[1] : &home);
    here();
    count++;
}

APART void inner(int i) {
    here();
    yield(i);
    count++;
}

APART void first(void) {
    inner(0);
    here();
    yield(0);
    count++;
}

APART void second(void) {
    inner(1);
    here();
    count++;
}

APART void resume(void) {
    swapcontext(&home, &contexts[0]);
    here();
    count++;
}

int main(int argc, char** argv) {
    char locals[2][SIZE];
    for (int i = 0; i < 2; i++) {
        const int place = argv[1][1] - '0' == i;
        getcontext(&contexts[i]);
        contexts[i].uc_stack.ss_sp = argv[1][0] == 's'   ? statics[place]
                                     : argv[1][0] == 'l' ? locals[place]
                                                         : malloc(SIZE);
        contexts[i].uc_stack.ss_size = SIZE;
        contexts[i].uc_link = &home;
        makecontext(&contexts[i], i == 0 ? first : second, 0);
    }
    resume();
    resume();
    abort();
}
