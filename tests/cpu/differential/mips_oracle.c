// Runs test cases under qemu. Built without libc, for both byte orders, both FR modes and both NaN encodings.
// It reads records from its input and writes each back as it is when the case ends, which is always by a signal.
#include "records.h"

enum {
    kExit = 4001,
    kRead = 4003,
    kWrite = 4004,
    kMunmap = 4091,
    kMprotect = 4125,
    kSigaction = 4194,
    kSigaltstack = 4206
};
enum { kReadWrite = 3, kReadExecute = 5 };
enum { kSiginfo = 8, kOnStack = 0x08000000, kNoDefer = 0x40000000 };

// The start of the kernel's o32 ucontext.
struct Context {
    unsigned header[8];
    unsigned long long pc;
    unsigned long long gpr[32];
    unsigned long long fpr[32];
    unsigned other[5];
    unsigned long long hi;
    unsigned long long lo;
};

__attribute__((used)) static struct MipsRecord record;
static char signal_stack[65536];

#define EACH_REGISTER ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31;"
#if __mips_fpr == 64
#define LOAD_FPR "lwc1 $f\\r, 128+4*\\r($31); lw $2, 256+4*\\r($31); mthc1 $2, $f\\r;"
#define STORE_FPR "swc1 $f\\r, 128+4*\\r(%0); mfhc1 $2, $f\\r; sw $2, 256+4*\\r(%0);"
#else
#define LOAD_FPR "lwc1 $f\\r, 128+4*\\r($31);"
#define STORE_FPR "swc1 $f\\r, 128+4*\\r(%0);"
#endif

static long call(long number, long a, long b, long c) {
    register long v0 __asm__("$2") = number;
    register long a0 __asm__("$4") = a;
    register long a1 __asm__("$5") = b;
    register long a2 __asm__("$6") = c;
    register long signal_set_size __asm__("$7") = 16;
    __asm__ volatile("syscall"
                     : "+r"(v0), "+r"(signal_set_size)
                     : "r"(a0), "r"(a1), "r"(a2)
                     : "$1", "$3", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo",
                       "memory");
    return v0;
}

static void copy(volatile void* to, const void* from, unsigned size) {
    for (unsigned i = 0; i < size / 4; ++i) ((volatile unsigned*)to)[i] = ((const unsigned*)from)[i];
}

static void run_next(void) {
    if (call(kRead, 0, (long)&record, sizeof record) != sizeof record) call(kExit, 0, 0, 0);
    call(kMprotect, kCodePage, kPageBytes, kReadWrite);
    copy((char*)kCodePage + kEntryOffset, record.code, sizeof record.code);
    call(kMprotect, kCodePage, kPageBytes, kReadExecute);
    copy((void*)kDataPage, record.data, kPageBytes);
    __asm__ volatile(".set noreorder; .set noat; la $31, record;" EACH_REGISTER LOAD_FPR
                     ".endr;"
                     "lw $2, 384($31); mthi $2; lw $2, 388($31); mtlo $2; lw $2, 392($31); ctc1 $2, $31;" EACH_REGISTER
                     ".if \\r == 31; j case_code + 0x400; .endif; lw $\\r, 4*\\r($31); .endr;"
                     ".set reorder; .set at");
}

// qemu leaves the FPU as the case left it.
static void finish(int signal, void* info, const struct Context* context) {
    __asm__ volatile(EACH_REGISTER STORE_FPR ".endr; cfc1 $2, $31; sw $2, 392(%0); ctc1 $0, $31"
                     :
                     : "r"(&record)
                     : "$2", "memory");
    for (int i = 0; i < 32; ++i) record.gpr[i] = context->gpr[i];
    record.hi = context->hi;
    record.lo = context->lo;
    record.pc = context->pc;
    record.signal = signal;
    copy(record.data, (void*)kDataPage, kPageBytes);
    call(kWrite, 1, (long)&record, sizeof record);
    run_next();
}

void __start(void) {
    static const long stack[3] = {(long)signal_stack, sizeof signal_stack};
    static const long action[6] = {kSiginfo | kOnStack | kNoDefer, (long)finish};
    call(kMunmap, kCodePage - 0x10000, 0x10000, 0);  // the ELF header
    call(kSigaltstack, (long)stack, 0, 0);
    for (int signal = 4; signal <= 11; ++signal) call(kSigaction, signal, (long)action, 0);
    run_next();
}

// The linker places these at kCodePage and kDataPage. The first is full of kMipsFiller.
__asm__(".section .case_code, \"aw\"; case_code: .fill 1024, 4, 0xd; .section .case_data, \"aw\"; .space 4096; .text");
