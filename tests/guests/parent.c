/* usage: parent fork|vfork|daemon [PROGRAM ARGUMENT...]. The child executes that program, if there is one. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int value = 1;

void both(int n) {
    value += n;
}

void reaped(int status) {}

int main(int words, char **word) {
    int status;
    const int is_daemon = strcmp(word[1], "daemon") == 0;
    const pid_t child = strcmp(word[1], "vfork") == 0 ? vfork() : fork();
    if (child == 0) {
        if (is_daemon) getchar();
        both(10);
        if (words > 2) execv(word[2], word + 2);
        if (is_daemon) write(1, "daemon\n", 7);
        _exit(3);
    }
    if (is_daemon) return 0;
    both(200);
    waitpid(child, &status, 0);
    reaped(status);
    printf("status %#x\n", status);
}
