/* Calls that would be easy to answer without doing anything. Each line shows that one had its effect. */
#include "children.h"

#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>

static int make(const char* name, const char* text) {
    const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    write(file, text, strlen(text));
    return file;
}

static void show_file(const char* name) {
    char text[32] = "";
    const int file = open(name, O_RDONLY);
    printf("%d: %s\n", (int)read(file, text, sizeof text - 1), text);
    close(file);
}

static char* path_of(int file) {
    static char path[40];
    sprintf(path, "/proc/self/fd/%d", file);
    return path;
}

static void nameless_files(void) {
    char target[64] = "";
    const int memory = memfd_create("scrap", MFD_ALLOW_SEALING);
    write(memory, "abcd", 4);
    show_file(path_of(memory));
    readlink(path_of(memory), target, sizeof target - 1);
    puts(target);
    SHOW(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW));
    SHOW(ftruncate(memory, 1));
    SHOW(write(memory, "e", 1));
    SHOW(pwrite(memory, "A", 1, 0));
    SHOW(fcntl(memory, F_ADD_SEALS, F_SEAL_WRITE));
    SHOW_MAP(mmap(NULL, 4, PROT_WRITE, MAP_SHARED, memory, 0));
    SHOW(fcntl(memfd_create("closed", 0), F_ADD_SEALS, F_SEAL_WRITE));

    const int gone = make("gone", "still here");
    unlink("gone");
    close(make("gone", "another"));
    show_file(path_of(gone));
    const int temporary = open(".", O_TMPFILE | O_RDWR, 0600);
    write(temporary, "linked", 6);
    SHOW(linkat(AT_FDCWD, path_of(temporary), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
    SHOW(renameat2(AT_FDCWD, "named", AT_FDCWD, "gone", RENAME_EXCHANGE));
    show_file("gone");
    SHOW(copy_file_range(gone, &(off64_t){6}, temporary, NULL, 99, 0));
    SHOW(pwritev2(temporary, &(struct iovec){"L", 1}, 1, 0, 0));
    show_file("gone");
    mkdir("folder", 0755);
    const int folder = open("folder", O_RDONLY);
    rmdir("folder");
    mkdir("folder", 0755);
    SHOW(openat(folder, "file", O_CREAT | O_WRONLY, 0600));
}

static void watching(void) {
    const int watcher = inotify_init1(IN_NONBLOCK);
    SHOW(inotify_add_watch(watcher, "folder", IN_ALL_EVENTS));
    close(make("folder/a", "text"));
    chmod("folder/a", 0600);
    rename("folder/a", "folder/b");
    mkdir("folder/c", 0755);
    rmdir("folder/c");
    unlink("folder/b");
    SHOW(inotify_rm_watch(watcher, 1));
    _Alignas(8) char buffer[1024];
    const char* end = buffer + read(watcher, buffer, sizeof buffer);
    for (const char* next = buffer; next < end;) {
        const struct inotify_event* event = (void*)next;
        printf("event %#x %s, cookie %d\n", event->mask, event->len ? event->name : "", event->cookie != 0);
        next += sizeof *event + event->len;
    }
    SHOW(read(watcher, buffer, sizeof buffer));
}

static void memory(void) {
    char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 5;
    char* moved = mremap(page, 4096, 4096, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    SHOW(*moved * 10 + *page);
    SHOW(madvise(page, 4096, 999));
    SHOW(mlock(page, 1));
    SHOW(madvise(page, 4096, MADV_DONTNEED));
    SHOW(mlock(BAD_POINTER, 1));
    mprotect(moved, 4096, PROT_READ);
    const int file = open("/proc/self/mem", O_RDWR);
    SHOW(pwrite(file, "\7", 1, (uintptr_t)moved) + *moved);
    SHOW(pread(file, page, 1, 16));
}

static void limits(void) {
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){3, 3});
    const int file = make("short", "");
    SHOW(write(file, "12345", 5));
    SHOW(write(file, "45", 2));
    SHOW(ftruncate(file, 4));
    setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
    SHOW_MAP(mmap(NULL, 65 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    SHOW(prctl(PR_SET_DUMPABLE, 0) + prctl(PR_GET_DUMPABLE));
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) + prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    SHOW(setpriority(PRIO_PROCESS, 0, 19) + getpriority(PRIO_PROCESS, 0));
}

static void signal_on_input(void) {
    int ends[2];
    pipe(ends);
    fcntl(ends[0], F_SETOWN, getpid());
    fcntl(ends[0], F_SETFL, O_ASYNC);
    write(ends[1], "x", 1);
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    nameless_files();
    watching();
    memory();
    await("limits", CHILD(limits()), 0);
    await("input", CHILD(signal_on_input()), 0);
    return 0;
}
