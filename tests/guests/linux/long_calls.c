/* System calls that are too large for one try. With an argument, a timer's handler keeps running meanwhile. */
#include "show.h"

#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/time.h>
#include <sys/uio.h>

enum { kSize = 20 << 20, kStride = 4093, kAccess = PROT_READ | PROT_WRITE };
char data[kSize];

static void ring(int signal) {}
void done(void) {}
void aside(void) { getppid(), done(); } /* for a debugger to call */

static unsigned digest(const char* bytes, long size) {
    unsigned sum = 0;
    for (long i = 0; i < size; i += kStride) sum = sum * 31 + (unsigned char)bytes[i];
    return sum;
}

static void files(void) {
    const int file = open("a", O_CREAT | O_RDWR | O_APPEND, 0600);
    const int copy = open("b", O_CREAT | O_RDWR, 0600);
    for (int i = 0; i < kSize; i += kStride) data[i] = i / kStride % 251 + 1;
    SHOW(write(file, data, kStride));
    SHOW(write(file, data, kSize));
    SHOW(lseek(file, 0, SEEK_SET));
    long sent = 0; /* on Linux a signal may cut this one short */
    for (long count; (count = sendfile(copy, file, NULL, 2 * kSize)) != 0;) sent += count > 0 ? count : 0;
    SHOW(sent);
    SHOW(lseek(copy, 0, SEEK_SET));
    SHOW(readv(copy, (struct iovec[]){{data + kStride, kSize - kStride}, {data, 5}}, 2));
    SHOW(digest(data, kSize));
    SHOW(lseek(copy, 0, SEEK_CUR));
}

static void mappings(void) {
    const int file = open("b", O_RDWR);
    char* shared = mmap(NULL, kSize, kAccess, MAP_SHARED, file, 0);
    SHOW(digest(shared, kSize));
    shared[kStride * 5000] = 0;
    SHOW(msync(shared, kSize, MS_SYNC));
    SHOW(pread(file, data, kSize, 0));
    SHOW(digest(data, kSize));
    shared[kStride * 5001] = 0;
    SHOW(munmap(shared, kSize));

    char* own = mmap(NULL, 3 * kSize, kAccess, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(pread(file, own, kSize, 0));
    char* moved = mremap(own, kSize, kSize + 4096, MREMAP_MAYMOVE | MREMAP_FIXED, own + kSize);
    SHOW(moved - own);
    SHOW(digest(moved, kSize));
    SHOW(madvise(moved + 4096, kSize - 4096, MADV_DONTNEED));
    SHOW(digest(moved, kSize));
    SHOW(mmap(moved, kSize, kAccess, MAP_SHARED | MAP_FIXED, file, 0) == moved);
    SHOW(digest(moved, kSize));

    char* heap = sbrk(kSize);
    heap[kSize - 4096] = 1;
    sbrk(-kSize);
    sbrk(kSize);
    SHOW(heap[kSize - 4096]);
    moved[kStride * 5002] = 0;
}

int main(int argc, char** argv) {
    SHOW(getrandom(data, kSize, 0));
    SHOW(read(open("/dev/urandom", O_RDONLY), data, kSize));
    SHOW(read(open("/dev/zero", O_RDONLY), data, kSize));
    SHOW(digest(data, kSize));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL);
    if (argc > 1) setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    files();
    mappings();
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    SHOW(sigismember(&mask, SIGALRM));
    done();
    return 0;
}
