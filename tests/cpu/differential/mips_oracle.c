// Runs test cases under qemu. Built without libc, for each byte order, width, revision and kind of FPU.
// It reads records from its input and writes each back as it is when the case ends, which is always by a signal. The
// handler of that signal returns into the next case.
#include "records.h"

enum { kReadWrite = 3, kReadExecute = 5 };
enum { kSiginfo = 8, kOnStack = 0x08000000, kNoDefer = 0x40000000 };

// The start of the kernel's ucontext.
#ifdef __mips64
enum { kRead = 5000, kWrite, kMprotect = 5010, kMunmap, kSigaction = 5013, kExit = 5058, kSigaltstack = 5129 };
struct Context {
    unsigned long header[5], gpr[32], fpr[32], hi[4], lo[4], pc;
    unsigned fcsr, used_math, dsp_control;
};
#define HI(context, i) (context)->hi[i]
#define LO(context, i) (context)->lo[i]
#else
enum { kExit = 4001, kRead = 4003, kWrite, kMunmap = 4091, kMprotect = 4125, kSigaction = 4194, kSigaltstack = 4206 };
struct Context {
    unsigned header[8];
    unsigned long long pc, gpr[32], fpr[32];
    unsigned acx, fcsr, other[2], dsp_control;
    unsigned long long first_accumulator[2];
    unsigned accumulators[3][2];
};
#define HALF(context, i, half)                                                                              \
    (*((i) == 0 ? (unsigned*)&(context)->first_accumulator[half] + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) \
                : &(context)->accumulators[(i)-1][half]))
#define HI(context, i) HALF(context, i, 0)
#define LO(context, i) HALF(context, i, 1)
#endif

static struct MipsRecord record;
static char signal_stack[65536];

static long call(long number, long a, long b, long c) {
    register long v0 __asm__("$2") = number;
    register long a0 __asm__("$4") = a;
    register long a1 __asm__("$5") = b;
    register long a2 __asm__("$6") = c;
    register long signal_set_size __asm__("$7") = 16;
    __asm__ volatile("syscall"
                     : "+r"(v0), "+r"(signal_set_size)
                     : "r"(a0), "r"(a1), "r"(a2)
                     : "$1", "$3", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "memory");
    return v0;
}

static void copy(volatile void* to, const void* from, unsigned size) {
    for (unsigned i = 0; i < size / 4; ++i) ((volatile unsigned*)to)[i] = ((const unsigned*)from)[i];
}

// qemu 7.2's signal frames leave FCSR alone.
static unsigned exchange_fcsr(unsigned value) {
    unsigned old = 0;
#ifndef __mips_soft_float
    __asm__ volatile("cfc1 %0, $31; ctc1 %1, $31" : "=&r"(old) : "r"(value));
#endif
    return old;
}

static void report(int signal, struct Context* context) {
    for (int i = 0; i < 32; ++i) record.gpr[i] = context->gpr[i], record.fpr[i] = context->fpr[i];
#if __mips_isa_rev < 6
    for (int i = 0; i < 4; ++i) record.hi[i] = HI(context, i), record.lo[i] = LO(context, i);
#endif
    record.dsp_control = context->dsp_control;
    record.fcsr = exchange_fcsr(0);
    record.pc = context->pc;
    record.signal = signal;
    copy(record.data, (void*)kDataPage, kPageBytes);
    call(kWrite, 1, (long)&record, sizeof record);
}

static void prepare(struct Context* context) {
    if (call(kRead, 0, (long)&record, sizeof record) != sizeof record) call(kExit, 0, 0, 0);
    call(kMprotect, kCodePage, kPageBytes, kReadWrite);
    if (*(unsigned*)kCodePage != *(unsigned*)record.filler) {
        for (int at = 0; at < kPageBytes; at += 4) copy((char*)kCodePage + at, record.filler, 4);
    }
    copy((char*)kCodePage + kEntryOffset, record.code, sizeof record.code);
    call(kMprotect, kCodePage, kPageBytes, kReadExecute);
    copy((void*)kDataPage, record.data, kPageBytes);
    for (int i = 0; i < 32; ++i) context->gpr[i] = record.gpr[i], context->fpr[i] = record.fpr[i];
    for (int i = 0; i < 4; ++i) HI(context, i) = record.hi[i], LO(context, i) = record.lo[i];
    context->dsp_control = record.dsp_control;
    context->pc = record.pc;
    context->fcsr = record.fcsr;
    exchange_fcsr(record.fcsr);
}

#ifdef __mips_nan2008
// qemu 10 forgets the 2008 NaNs at a return from a handler, so these cases are entered by a jump. None has a DSP.
#define EACH_BUT_AT "2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#ifdef __mips64
#define LOAD_GPR(i) "ld $" i ", 8 * " i "($1)\n"
#else
#define LOAD_GPR(i) "lw $" i ", %[low] + 8 * " i "($1)\n"
#endif
static void enter(struct Context* context) {
#if __mips_isa_rev < 6
    __asm__ volatile("mthi %0; mtlo %1" : : "r"(HI(context, 0)), "r"(LO(context, 0)) : "hi", "lo");
#endif
    __asm__ volatile(".set push; .set noreorder; .set noat; move $1, %[record]\n"
                     ".irp i, 0,1," EACH_BUT_AT "\n ldc1 $f\\i, 256 + 8 * \\i($1)\n .endr\n"
                     ".irp i, " EACH_BUT_AT "\n" LOAD_GPR("\\i") ".endr\n"
                     "j %[entry]\n" LOAD_GPR("1") ".set pop"
                     :
                     : [record] "r"(&record), [entry] "i"(kCodePage + kEntryOffset),
                       [low] "i"(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0)
                     : "memory");
}
#endif

static void handle(int signal, void* info, struct Context* context) {
    static int has_begun;
    if (has_begun++) report(signal, context);
    prepare(context);
#ifdef __mips_nan2008
    enter(context);
#endif
}

void __start(void) {
    static const long stack[3] = {(long)signal_stack, sizeof signal_stack};
    static const struct {
        int flags;
        void* handler;
        int mask[4];
    } action = {kSiginfo | kOnStack | kNoDefer, handle};
    call(kMunmap, kCodePage - 0x10000, 0x10000, 0);  // the ELF header
    call(kSigaltstack, (long)stack, 0, 0);
    for (int signal = 4; signal <= 11; ++signal) call(kSigaction, signal, (long)&action, 0);
    __asm__ volatile("break");
}

// The linker places these at kCodePage and kDataPage.
__asm__(".section .case_code, \"aw\"; .space 4096; .section .case_data, \"aw\"; .space 4096; .text");
