/* Mappings and the heap. */
#include "show.h"

#include <setjmp.h>

enum { kPage = 4096, kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS, kReadWrite = PROT_READ | PROT_WRITE };
static sigjmp_buf escape;

static void on_fault(int signal, siginfo_t* info, void* context) { siglongjmp(escape, info->si_code); }

/* 0, or the si_code of the fault. */
static int store(volatile char* address) {
    int code = sigsetjmp(escape, 1);
    if (code == 0) *address = 1;
    return code;
}

static void anonymous(void) {
    char* pages = mmap(NULL, 4 * kPage, kReadWrite, kAnonymous, -1, 0);
    SHOW_MAP(mmap(NULL, 0, kReadWrite, kAnonymous, -1, 0));
    SHOW_MAP(mmap(pages + 1, kPage, kReadWrite, kAnonymous | MAP_FIXED, -1, 0));
    SHOW_MAP(mmap(NULL, kPage, kReadWrite, MAP_PRIVATE, 99, 0));
    SHOW(mprotect(pages + kPage, 1, PROT_READ));
    SHOW(munmap(pages + 2 * kPage, kPage));
    for (int i = 0; i < 4; ++i) SHOW(store(pages + i * kPage));
#ifndef __mips__ /* qemu overlooks the hole */
    SHOW(mprotect(pages + 2 * kPage, 2 * kPage, kReadWrite));
#endif
    SHOW(munmap(pages + 1, kPage));
    SHOW(madvise(pages, kPage, MADV_DONTNEED) + pages[0]);
    strcpy(pages, "moved");
    SHOW_MAP(mremap(pages, kPage, 100 * kPage, 0));
    char* grown = mremap(pages, kPage, 100 * kPage, MREMAP_MAYMOVE);
    puts(grown);
    SHOW(store(grown + 99 * kPage));
    SHOW(store(pages));
    SHOW(mremap(grown, 100 * kPage, kPage, 0) == grown);
    SHOW(store(grown + kPage));
    SHOW(mmap(grown, kPage, kReadWrite, kAnonymous | MAP_FIXED, -1, 0) == grown && grown[0] == 0);
}

static void from_file(void) {
    char text[8] = "";
    int fd = open("mapped", O_RDWR | O_CREAT, 0600);
    SHOW(pwrite(fd, "second", 6, kPage));
    char* own = mmap(NULL, kPage, kReadWrite, MAP_PRIVATE, fd, kPage);
    puts(own);
    own[0] = 'X';
    char* shared = mmap(NULL, 2 * kPage, kReadWrite, MAP_SHARED, fd, 0);
    SHOW(pwrite(fd, "first", 5, 0));
    shared[kPage + 1] = 'E';
    SHOW(munmap(shared, 2 * kPage));
    for (int page = 0; page < 2; ++page) printf("%.*s\n", (int)pread(fd, text, 6, page * kPage), text);
    SHOW_MAP(mmap(NULL, kPage, kReadWrite, MAP_SHARED, open("mapped", O_RDONLY), 0));
}

static void heap(void) {
    char* start = sbrk(3 * kPage);
    start[3 * kPage - 1] = 7;
    sbrk(-2 * kPage);
    sbrk(2 * kPage);
    SHOW(start[3 * kPage - 1]);
    char* large = strcpy(malloc(1 << 20), "kept");
    for (int shift = 21; shift < 27; ++shift) large = realloc(large, 1 << shift);
    puts(large);
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    anonymous();
    from_file();
    heap();
}
