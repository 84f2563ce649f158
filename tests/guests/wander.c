/* Calls, branches, maps and writes for a few million instructions, the same way in every run. It needs no libc, whose
   start-up takes randomness from the kernel. */
#include <sys/mman.h>
#include <sys/syscall.h>

#define MAPPED ((unsigned*)0x20000000)

unsigned cells[1 << 16];
unsigned seed = 1;
double drift;

#ifdef __mips__
static long system_call(long number, long a, long b, long c, long d) {
    register long v0 __asm__("$2") = number, a0 __asm__("$4") = a, a1 __asm__("$5") = b, a2 __asm__("$6") = c,
                     a3 __asm__("$7") = d;
    __asm__ volatile("addiu $sp, -32; sw $0, 16($sp); sw $0, 20($sp); syscall; addiu $sp, 32"
                     : "+r"(v0), "+r"(a3) : "r"(a0), "r"(a1), "r"(a2) : "memory", "$3", "$8", "$9", "$10", "$11");
    return v0;
}
#define _start __start
#elif defined __x86_64__
static long system_call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r9) : "memory", "rcx", "r11");
    return number;
}
#else
static long system_call(long number, long a, long b, long c, long d) {
    __asm__ volatile("push %%ebp; xor %%ebp, %%ebp; int $0x80; pop %%ebp"
                     : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
    return number;
}
#undef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

__attribute__((noipa)) unsigned draw(void) { return (seed = seed * 1664525 + 1013904223) >> 12; }

__attribute__((noipa)) unsigned descend(unsigned depth) {
    unsigned value = draw();
    if (value & 1) cells[value & 0xffff] += depth;
    if (value % 5 == 0) MAPPED[value & 0x7fff] ^= value;
    if (value % 7 == 0) drift = drift / 2 + value;
    return depth ? value ^ (descend(depth - 1) * 3) : value;
}

__attribute__((noipa)) void remap(void) {
    system_call(SYS_munmap, (long)MAPPED, 1 << 17, 0, 0);
    system_call(SYS_mmap, (long)MAPPED, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
}

__attribute__((noipa)) void done(void) {}

void _start(void) {
    for (int round = 0; round < 10000; round++) {
        if (round % 1000 == 0) remap();
        cells[round & 15] = descend(draw() & 15);
    }
    done();
    system_call(SYS_exit, 0, 0, 0, 0);
}
