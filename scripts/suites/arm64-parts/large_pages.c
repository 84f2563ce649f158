/* Makes the host's pages seem to have $HOST_PAGE_SIZE bytes. qemu-aarch64 has the pages of the machine beneath it, and
   its -p did no more than report another size. A call that a kernel with such pages would refuse ends the program. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int getpagesize(void) {
    const char* size = getenv("HOST_PAGE_SIZE");
    return size != NULL ? atoi(size) : 4096;
}

long sysconf(int name) { return name == _SC_PAGESIZE ? getpagesize() : ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name); }

void* valloc(size_t size) { return memalign(getpagesize(), size); }

static size_t whole(size_t size) { return (size + getpagesize() - 1) & -(size_t)getpagesize(); }

static void* aligned(const char* call, void* start) {
    if ((uintptr_t)start % getpagesize() == 0) return start;
    fprintf(stderr, "%s at %p, within one of the host's pages\n", call, start);
    abort();
}

int munmap(void* start, size_t size) { return syscall(SYS_munmap, aligned("munmap", start), whole(size)); }

int mprotect(void* start, size_t size, int rights) {
    return syscall(SYS_mprotect, aligned("mprotect", start), whole(size), rights);
}

int madvise(void* start, size_t size, int advice) {
    return syscall(SYS_madvise, aligned("madvise", start), whole(size), advice);
}

void* mmap(void* start, size_t size, int rights, int flags, int file, off_t offset) {
    if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0) {
        const size_t room = whole(size) + getpagesize();
        const long found = syscall(SYS_mmap, 0, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (found == -1) return MAP_FAILED;
        syscall(SYS_munmap, found, room);
        start = (void*)whole(found);
    }
    return (void*)syscall(SYS_mmap, aligned("mmap", start), whole(size), rights, flags, file, aligned("mmap", (void*)offset));
}

void* mmap64(void* start, size_t size, int rights, int flags, int file, off_t offset) __attribute__((alias("mmap")));
