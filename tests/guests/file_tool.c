// Runs commands from its arguments, and prints a line for each. A command is a verb and one or two operands.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int put(const char* path, const char* text, off_t offset) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    return fd < 0 || pwrite(fd, text, strlen(text), offset) < 0 ? -1 : close(fd);
}

static int put_many(int count) {
    for (char name[32]; count-- > 0;) {
        sprintf(name, "/tmp/%d", count);
        if (put(name, name, 0) < 0) return -1;
    }
    return 0;
}

int main(int argc, char** argv, char** envp) {
    int failed = 0, held = -1;
    for (char** word = argv + 1; *word; ++word) {
        char text[4096] = "done";
        const char* verb = *word++;
        int fd, result = 0;
        struct stat status;
        if (!strcmp(verb, "read")) {
            result = (fd = open(*word, O_RDONLY)) < 0 ? -1 : read(fd, memset(text, 0, 9), sizeof text - 1);
        } else if (!strcmp(verb, "write")) {
            result = put(*word, "new", 0);
        } else if (!strcmp(verb, "write-far")) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
            result = put(*word, "new", 1LL << 36);
        } else if (!strcmp(verb, "write-many")) {
            result = put_many(atoi(*word));
        } else if (!strcmp(verb, "mkdir")) {
            result = mkdir(*word, 0755);
        } else if (!strcmp(verb, "remove")) {
            result = remove(*word);
        } else if (!strcmp(verb, "chmod")) {
            result = chmod(*word, 06777);
        } else if (!strcmp(verb, "link")) {
            result = symlink(word[0], word[1]), ++word;
        } else if (!strcmp(verb, "hard")) {
            result = link(word[0], word[1]), ++word;
        } else if (!strcmp(verb, "move")) {
            result = rename(word[0], word[1]), ++word;
        } else if (!strcmp(verb, "hold")) {
            result = held = open(*word, O_RDONLY);
        } else if (!strcmp(verb, "read-held")) {
            result = read(held, memset(text, 0, 9), sizeof text - 1);
        } else if (!strcmp(verb, "chmod-held")) {
            result = fchmod(held, 0777);
        } else if (!strcmp(verb, "owner")) {
            result = stat(*word, &status);
            sprintf(text, "%d:%d", status.st_uid, status.st_gid);
        } else if (!strcmp(verb, "self")) {
            result = access(argv[0], R_OK);
            sprintf(text, "%s %d:%d", argv[0], getuid(), getgid());
        } else if (!strcmp(verb, "env")) {
            while (*envp) puts(*envp++);
        }
        puts(result < 0 ? strerrorname_np(errno) : text);
        failed |= result < 0;
    }
    return failed;
}
