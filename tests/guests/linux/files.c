/* Files and folders, in a current folder that holds `old.txt` and `tree/leaf.txt`. */
#include "show.h"

#include <dirent.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/vfs.h>

static char buffer[256];

static void print(const char* path) {
    int fd = open(path, O_RDONLY);
    memset(buffer, 0, sizeof buffer);
    show(path, fd < 0 ? -1 : read(fd, buffer, sizeof buffer - 1));
    puts(buffer);
    close(fd);
}

static void list(const char* path) {
    struct dirent** names;
    int count = scandir(path, &names, NULL, alphasort);
    for (int i = 0; i < count; ++i) printf("%s(%d) ", names[i]->d_name, names[i]->d_type);
    show(path, count);
}

static void describe(const char* path) {
    struct stat status;
    if (lstat(path, &status) < 0) return show(path, -1);
    printf("%s: mode %o, own %d", path, status.st_mode, status.st_uid == getuid());
    if (!S_ISDIR(status.st_mode)) printf(", %lld bytes, %d links", (long long)status.st_size, (int)status.st_nlink);
    puts("");
}

static void transfers(void) {
    int fd = open("new.txt", O_RDWR | O_CREAT | O_EXCL, 0666);
    SHOW(open("new.txt", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(write(fd, "0123456789", 10));
    SHOW(pwrite(fd, "ab", 2, 3));
    SHOW(lseek(fd, -4, SEEK_END));
    SHOW(lseek(fd, -40, SEEK_CUR));
    SHOW(read(fd, BAD_POINTER, 1));
    SHOW(read(fd, buffer, 100));
    SHOW(read(fd, buffer, 100));
    struct iovec parts[] = {{"vec", 3}, {"", 0}, {"tor", 3}};
    SHOW(writev(fd, parts, 3));
    SHOW(pwritev(fd, parts, 1, 0));
    print("new.txt");
    SHOW(ftruncate(fd, 5));
    SHOW(ftruncate(fd, 40000));
    SHOW(pread(fd, buffer, 8, 2));
    SHOW(memcmp(buffer, "cab\0\0\0\0\0", 8));
    SHOW(pwrite(fd, "far", 3, 5000000000));
    SHOW(lseek(fd, 0, SEEK_END));
    SHOW(pread(fd, buffer, 8, 4999999999));
    SHOW(truncate("new.txt", 4));
    int copy = dup(fd);
    SHOW(lseek(fd, 1, SEEK_SET) == lseek(copy, 0, SEEK_CUR));
    SHOW(dup3(fd, 40, O_CLOEXEC));
    SHOW(fcntl(40, F_GETFD));
    SHOW(fcntl(fd, F_DUPFD, 40));
    SHOW(fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK));
    SHOW(fcntl(copy, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_CREAT));
    SHOW(write(copy, "end", 3));
    SHOW(sendfile(open("sent.txt", O_WRONLY | O_CREAT, 0600), open("old.txt", O_RDONLY), NULL, 100));
    print("sent.txt");
    SHOW(flock(fd, LOCK_EX));
    struct flock lock = {.l_type = F_WRLCK};
    SHOW(fcntl(fd, F_GETLK, &lock) + lock.l_type);
    SHOW(isatty(fd) - 1);
    SHOW(close(77));
    SHOW(write(open("old.txt", O_RDONLY), "x", 1));
    SHOW(write(open("old.txt", O_WRONLY | O_APPEND), "more", 4));
    print("old.txt");
    print("new.txt");
}

static void names(void) {
    SHOW(mkdir("folder", 0777));
    SHOW(mkdir("folder", 0777));
    SHOW(mkdir("no/folder", 0777));
    SHOW(symlink("../old.txt", "folder/link"));
    SHOW(symlink("loop", "loop"));
    SHOW(link("new.txt", "folder/hard"));
    SHOW(open("loop", O_RDONLY));
    SHOW(open("folder/link", O_RDONLY | O_NOFOLLOW));
    SHOW(open("folder", O_WRONLY));
    SHOW(open("old.txt", O_RDONLY | O_DIRECTORY));
    SHOW(open("old.txt/", O_RDONLY));
    SHOW(open("old.txt/x", O_RDONLY));
    SHOW(open("missing/../old.txt", O_RDONLY));
    SHOW(open("", O_RDONLY));
    SHOW(open(BAD_POINTER, O_RDONLY));
    SHOW(open(memset(calloc(1, 301), 'n', 300), O_RDONLY));
    SHOW(read(open(".", O_RDONLY), buffer, 1));
    SHOW(readlink("folder/link", buffer, 4));
    SHOW(readlink("old.txt", buffer, 4));
    SHOW(rmdir("folder"));
    SHOW(rmdir("tree"));
    SHOW(rmdir("old.txt"));
    SHOW(unlink("folder"));
    SHOW(rename("folder", "folder/inside"));
    SHOW(rename("folder", "tree"));
    SHOW(rename("old.txt", "tree"));
    SHOW(rename("tree", "folder/moved"));
    print("folder/moved/leaf.txt");
    print("tree/leaf.txt");
    print("folder/moved/../link");
    SHOW(mkdir("tree", 0700));
    list("tree");
    SHOW(symlink("tree", "shortcut"));
    SHOW(rmdir("shortcut/"));
    SHOW(rename("shortcut/", "other"));
    SHOW(rename("sent.txt", "other/"));
    SHOW(rename("tree/", "tree/"));
    int folder = open("folder", O_RDONLY);
    int kept = openat(folder, "moved/leaf.txt", O_RDWR);
    SHOW(unlinkat(folder, "moved/leaf.txt", 0));
    SHOW(unlinkat(folder, "moved", AT_REMOVEDIR));
    SHOW(write(kept, "still here", 10));
    SHOW(fchdir(folder));
    SHOW(access("hard", R_OK | W_OK));
    SHOW(access("hard", X_OK));
    SHOW(rename("../folder", "../renamed"));
    puts(strrchr(getcwd(buffer, sizeof buffer), '/'));
    SHOW(faccessat(folder, "hard", R_OK, 0));
    SHOW(fchmod(folder, 0750));
    SHOW(rename("../renamed", "../folder"));
    SHOW(chdir(".."));
    list(".");
    list("folder");
}

static void attributes(void) {
    const struct timespec times[] = {{1, 2}, {1234567890, 987654321}};
    struct stat status;
    struct statfs system;
    SHOW(chmod("old.txt", 0751));
    SHOW(utimensat(AT_FDCWD, "folder/link", times, 0));
    SHOW(stat("old.txt", &status));
    printf("%lld.%ld\n", (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    describe("old.txt");
    describe("new.txt");
    describe("folder");
    describe("folder/link");
    describe("/dev/null");
    SHOW(stat("/dev/zero", &status) + status.st_rdev);
    SHOW(statfs(".", &system) + system.f_namelen);
    SHOW(write(open("/dev/full", O_WRONLY), "x", 1));
    SHOW(read(open("/dev/urandom", O_RDONLY), buffer, 100));
    SHOW(read(open("/dev/null", O_RDONLY), buffer, 100));
    FILE* scratch = tmpfile();
    fputs("scratch", scratch);
    rewind(scratch);
    puts(fgets(buffer, sizeof buffer, scratch));
}

int main(void) {
    umask(022);
    transfers();
    names();
    attributes();
}
