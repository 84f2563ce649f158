/* What `emustub conform` wants of a program: it makes a system call, and then keeps running. */
#include <unistd.h>

int main(void) {
    alarm(60); /* in case its stub dies and leaves it behind */
    for (volatile unsigned turns = 0;; ++turns) continue;
}
