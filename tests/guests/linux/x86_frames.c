/* What x86 faults tell a handler, and frames that a program edits or makes up. */
#include "show.h"

#include <setjmp.h>
#include <ucontext.h>

#ifdef __x86_64__
enum { kPc = REG_RIP, kSp = REG_RSP, kResult = REG_RAX };
#define ACCUMULATOR "rax"
#else
enum { kPc = REG_EIP, kSp = REG_ESP, kResult = REG_EAX };
#define ACCUMULATOR "eax"
#endif

static sigjmp_buf escape;
static char* volatile place;

static void report(int signal, siginfo_t* info, void* context) {
    const mcontext_t* machine = &((ucontext_t*)context)->uc_mcontext;
    const greg_t* registers = machine->gregs;
    printf("signal %d, code %d, trap %d, error %#x, pc %+d, address %s, frame alignment %d\n", signal, info->si_code,
           (int)registers[REG_TRAPNO], (int)registers[REG_ERR], (int)((char*)registers[kPc] - place),
           info->si_addr == NULL ? "none" : info->si_addr == (void*)registers[kPc] ? "pc" : "other",
           (int)((uintptr_t)context % 16));
    siglongjmp(escape, 1);
}

#define TRY(before, code)                                                                       \
    if (printf("%s: ", code), !sigsetjmp(escape, 1)) {                                          \
        __asm__ volatile("movl $1f, %0; " before "; 1: " code : "=m"(place) : : "eax", "ecx", "edx"); \
    }

static void skip_and_answer(int signal, siginfo_t* info, void* context) {
    greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
    registers[kPc] += 2;
    registers[kResult] = 77;
}

static void landed(void) {
    puts("landed");
    exit(0);
}

static void forge(void) {
    static char stack[65536] __attribute__((aligned(16)));
    static struct {
        char before[4096];
        ucontext_t context;
    } frame;
    greg_t* registers = frame.context.uc_mcontext.gregs;
    registers[kPc] = (greg_t)landed;
    registers[kSp] = (greg_t)(stack + sizeof stack - sizeof(long));
#ifdef __x86_64__
    registers[REG_CSGSFS] = 0x33;
    __asm__ volatile("mov %0, %%rsp; syscall" : : "r"(&frame.context), "a"(SYS_rt_sigreturn) : "memory");
#else
    __asm__("mov %%gs, %0" : "=r"(registers[REG_GS]));
    registers[REG_CS] = 0x23;
    registers[REG_SS] = registers[REG_DS] = registers[REG_ES] = 0x2b;
    __asm__ volatile("mov %0, %%esp; int $0x80" : : "r"(registers), "a"(SYS_sigreturn) : "memory");
#endif
}

int main(void) {
    const int faults[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGBUS};
    for (int i = 0; i < 5; ++i) {
        sigaction(faults[i], &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO}, NULL);
    }
    TRY("", "int3");
    TRY("", "int $3");
    TRY("", ".byte 0xf1");
    TRY("", "int $0x21");
    TRY("", "hlt");
    TRY("", "cli");
    TRY("", "ud2");
    TRY("", "movl 16, %%eax");
    TRY("", "movl %%eax, 16");
    TRY("", "movl %%eax, 1b");
    TRY("", "movaps main + 1, %%xmm0");
    TRY("xor %%ecx, %%ecx", "div %%ecx");
    TRY("pushf; pop %%" ACCUMULATOR "; or $0x100, %%eax; push %%" ACCUMULATOR "; popf", "nop; nop");
    TRY("movl $0x1d80, %0; ldmxcsr %0; movl $1f, %0; mov $1, %%eax; cvtsi2ss %%eax, %%xmm0; xorps %%xmm1, %%xmm1",
        "divss %%xmm1, %%xmm0");
    TRY("movl $0x37b, %0; fldcw %0; movl $1f, %0; fldz; fld1; fdiv %%st(1), %%st", "fwait");

    int result;
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = skip_and_answer, .sa_flags = SA_SIGINFO}, NULL);
    __asm__ volatile("ud2" : "=a"(result));
    SHOW(result);

    /* The 32-bit entry works from 64-bit code too. */
    fflush(stdout);
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(4), "b"(1), "c"("int 0x80\n"), "d"(9) : "memory");
    SHOW(result);
    forge();
}
