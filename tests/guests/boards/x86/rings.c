/* What each ring may do, and the ways from one to another. */
#include "pc.h"

static void instructions(void) {
#define ONLY_KERNEL(text) TRY(text, 1, (u32)data, text)
    ONLY_KERNEL("hlt");
    ONLY_KERNEL("lgdt [eax]");
    ONLY_KERNEL("lidt [eax]");
    ONLY_KERNEL("lldt ax");
    ONLY_KERNEL("ltr ax");
    ONLY_KERNEL("lmsw ax");
    ONLY_KERNEL("clts");
    TRY("[volume 2, INVD|#GP(0)] invd", 1, 0, "invd");
    TRY("[volume 2, WBINVD|#GP(0)] wbinvd", 1, 0, "wbinvd");
    ONLY_KERNEL("invlpg [eax]");
    ONLY_KERNEL("mov eax, cr0"), ONLY_KERNEL("mov cr2, eax"), ONLY_KERNEL("mov eax, dr7"), ONLY_KERNEL("mov dr0, eax");
    ONLY_KERNEL("rdmsr");
    ONLY_KERNEL("wrmsr");
    ONLY_KERNEL("sysexit");
    ONLY_KERNEL("rdpmc");
    ONLY_KERNEL("cli");
    ONLY_KERNEL("sti");
    TRY("smsw", 3, 0, "smsw ax");
    TRY("cr1", 0, 0, ".byte 0x0f, 0x20, 0xc8");
    TRY("mov cs", 0, 8, ".byte 0x8e, 0xc8");
    TRY("lock nop", 0, 0, ".byte 0xf0, 0x90");
    TRY("rsm", 0, 0, "rsm");
    TRY("syscall", 3, 0, "syscall");
    TRY("popcnt", 3, 0, "popcnt eax, eax");
    TRY("16 bytes", 0, 0, ".fill 15, 1, 0x66; nop");
    TRY("divide", 3, 1, "div ecx");
    TRY("bound", 3, 5, "push 4; push 0; bound eax, [esp]");
    TRY("into", 0, 0x7f, "inc al; into");
    TRY("into at a closed gate", 3, 0x7f, "inc al; into");
    by_manual("volume 2, MOV to/from Control Registers", "#GP(0)");
    ONLY_HERE(TRY("paging without protection", 0, 0x80000010, "mov cr0, eax"));
    by_manual("volume 2, MOV to/from Control Registers", "#GP(0)");
    TRY("NW without CD", 0, 0x20000011, "mov cr0, eax");
    SET(cr0, 0x11);
    by_manual("volume 2, MOV to/from Control Registers", "#GP(0)");
    ONLY_HERE(TRY("reserved bit of cr4", 0, 1 << 30, "mov cr4, eax"));
    TRY("lmsw cannot leave protected mode", 0, 0, "lmsw ax; smsw ax");
    by_manual("volume 2, RDMSR", "#GP(0)"), TRY("unknown MSR", 0, 0, "mov ecx, 0x12345; rdmsr");
    SET(cr4, 4), TRY("rdtsc with TSD", 3, 0, "rdtsc"), TRY("in ring 0", 0, 0, "rdtsc; xor eax, eax"), SET(cr4, 0);
}

static void flags_and_ports(void) {
    for (int ring = 0; ring < 4; ++ring) {
        for (u32 level = 0; level < 4; ++level) {
            print("ring %x, IOPL %x\n", ring, level);
            run("popf", ring, level << 12, 0x3f7ed5 ^ level << 12, CODE("push eax; popfd; pushfd; pop eax"));
            run("iret", ring, level << 12, 0x243ed5 ^ level << 12,
                CODE("push eax; push cs; push offset 2f; iretd; 2: pushfd; pop eax"));
            run("cli and in", ring, level << 12, 0, CODE("cli; in al, 0xf8"));
        }
    }
    tss.map = __builtin_offsetof(struct tss, ports), tss.ports[0x1f] = 2, tss.ports[33] = 0xff;
    TRY("an open port", 3, 0, "in al, 0xf8");
    TRY("a closed port", 3, 0, "out 0xf9, al");
    TRY("half closed", 3, 0, "in ax, 0xf8");
    TRY("across two bytes of the map", 3, 0, "in eax, 0xfe; xor eax, eax");
    TRY("past the map", 3, 0, "mov dx, 0x108; in al, dx");
    TRY("ins", 3, 0, "mov dx, 0xfa; mov edi, offset data; mov ecx, 2; rep insw; mov eax, [data]; dec dx; insb");
    TRY("outs", 3, 0, "mov dx, 0xf9; mov esi, offset data; outsb");
}

static void far_transfers(void) {
    static const u8 rights[] = {0x9a, 0xba, 0xfa, 0x9e, 0xbe, 0xfe, 0x3a, 0xb2};
    for (u32 i = 0; i < sizeof rights; ++i) {
        for (int asked = 0; asked < 4; ++asked) {
            ENTRY(A) = segment(0, 0xfffff, 0xc000 | rights[i]);
            ENTRY(B) = gate(A | asked, CODE("mov eax, ss"), 0xec, 0);
            print("from ring 1 to rights %x with RPL %x\n", rights[i], asked);
            TRY("jmp", 1, A | asked, "push eax; push offset 2f; jmp fword ptr [esp]; 2:");
            TRY("call", 1, A | asked, "push eax; push offset 2f; call fword ptr [esp]; 2:");
            TRY("retf", 1, A | asked, "push 0x43; push esp; push eax; push offset 2f; retf; 2: mov eax, ds");
            if (rights[i] == 0x3a) by_manual("volume 2, JMP", "#NP(50)");
            TRY("jmp through a gate", 1, 0, "jmp 0x58:0");
            if (rights[i] == 0x9e) by_manual("volume 2, CALL", "done at 51:");
            TRY("call through a gate", 1, 0, "call 0x58:0");
        }
    }
    TRY("null", 0, 0, "jmp 0:0");
    ENTRY(B) = gate(8, CODE("mov eax, [esp + 8]; sub eax, [esp + 12]; mov ebx, esp; retf 8"), 0xec, 2);
    TRY("parameters", 3, 0, "push 1; push 0x100; call 0x5b:0");
    print("stacks: %x %x\n", TOP(0) - last.ebx, TOP(3) - last.esp);
    ENTRY(A) = segment(CODE(".code16; mov ebx, esp; mov ax, [esp + 4]"), 0xffff, 0x009a);
    ENTRY(B) = gate(A, 0, 0xe4, 1);
    TRY("a 16-bit gate", 3, 0, "push 0x11223344; call 0x5b:0"), print("stack: %x\n", TOP(0) - last.ebx);
    ENTRY(B) = gate(8, 0, 0xcc, 0);
    TRY("a gate of an inner ring", 3, 0, "call 0x58:0");
    TRY("by RPL", 0, 0, "call 0x5b:0");
    ENTRY(B) = gate(8, 0, 0x6c, 0), TRY("an absent gate", 3, 0, "call 0x5b:0");
    ENTRY(B) = gate(0, 0, 0xec, 0), TRY("a gate to null", 3, 0, "call 0x5b:0");

    ENTRY(B) = gate(CODE_OF(1), CODE(""), 0xec, 0), ENTRY(A) = segment(0, 0xfffff, 0xc032);
    static const u8 selectors[] = {0, 0x10, 0x20, CODE_OF(1), 0xf9};
    for (u32 i = 0; i < sizeof selectors; ++i)
        tss.stacks[1][1] = selectors[i], TRY("a bad inner stack", 3, selectors[i], "call 0x5b:0");
    tss.stacks[1][1] = A | 1, by_manual("volume 2, CALL", "#SS(50)"), TRY("an absent inner stack", 3, 0, "call 0x5b:0");
    ENTRY(A) = segment(0, 0xfff, 0x40b2);
    by_manual("volume 2, CALL", "#SS(50)");
    TRY("a short inner stack", 3, 0, "call 0x5b:0");
    for (u32 i = 0; i < sizeof selectors; ++i)
        TRY("a bad outer stack", 0, selectors[i], "push eax; push 0; push 2; push 0x3b; push 0; iretd");
    TRY("iret drops the inner segments", 0, 0x43,
        "mov es, eax; push eax; push esp; push 2; push 0x3b; push offset 2f; iretd; 2:");
    print("ds, es, fs: %x %x %x\n", last.ds, last.es, last.fs);
    ENTRY(A) = segment(0, 0xffff, 0x00f2);
    TRY("a 16-bit stack keeps the top of esp", 0, 0,
        "push 0x53; push 0x77771234; push 2; push 0x3b; push offset 2f; iretd; 2: mov eax, esp");
}

static void interrupt_gates(void) {
    reset_tables();
    static const u8 rights[] = {0xee, 0xef, 0x8e, 0x6e, 0x0e, 0xec, 0xfe, 0xe0};
    for (u32 i = 0; i < sizeof rights; ++i) {
        idt[0x40] = gate(8, CODE("pushfd; pop eax; mov ebx, esp"), rights[i], 0);
        print("gate %x: ", rights[i]), run("int", 3, IF | NT | 0x400, 0, CODE("int 0x40"));
    }
    idt[0x40] = gate(CODE_OF(1), CODE("mov eax, [esp + 16]; shl eax, 8; mov al, [esp + 4]"), 0xee, 0);
    TRY("to ring 1", 3, 0, "int 0x40"), print("stack: %x %x\n", last.ss, TOP(1) - last.esp);
    TRY("to an outer ring", 0, 0, "int 0x40");
    ENTRY(A) = segment(0, 0xfffff, 0xc09e), idt[0x40] = gate(A, CODE(""), 0xee, 0);
    TRY("to conforming code", 3, 0, "int 0x40"), print("stack: %x %x\n", last.ss, TOP(3) - last.esp);
    ENTRY(A) = segment(CODE(".code16; mov eax, [esp + 2]; mov ebx, esp"), 0xffff, 0x009a);
    idt[0x40] = gate(A, 0, 0xe6, 0);
    TRY("a 16-bit gate", 3, 0, "int 0x40"), print("stack: %x\n", TOP(0) - last.ebx);
    TRY("past the IDT", 0, 0, "push offset idt; pushw 0x206; lidt [esp]; int 0x40");
    TRY("int 13 pushes no error code", 0, 0,
        "mov dword ptr [data], esp; mov ebx, offset 2f; mov [idt + 13 * 8], bx; int 13; 2: mov eax, [data]; sub eax, "
        "esp");
    reset_tables();
    TRY(0, 3, 0, "ud2");
    by_manual("volume 3, Instruction-Breakpoint Exception Condition", "10000");
    print("a fault pushes RF: %x\n", last.eflags & RF);
    idt[6] = gate(8, 0, 0x0e, 0);
    by_manual("volume 3, Error Code", "#NP(33)");
    TRY("a fault's absent gate is external", 3, 0, "ud2");
    idt[0] = gate(8, 0, 0x0e, 0), TRY("two contributory faults", 3, 0, "div ecx");
    idt[11] = gate(8, 0, 0x0e, 0), TRY("three faults", 3, 0, "ud2");
    reset_tables();
}

static void fast_calls(void) {
    write_msr(0x174, 0), TRY("sysenter with no cs", 3, 0, "sysenter"), TRY("sysexit with no cs", 0, 0, "sysexit");
    write_msr(0x174, 8), write_msr(0x175, TOP(1)), write_msr(0x176, CODE("pushfd; pop eax; mov ebx, esp; mov ecx, ss"));
    run("sysenter", 3, IF | 1, 0, CODE("sysenter")), print("stack: %x %x\n", last.ecx, TOP(1) - last.ebx);
    TRY("sysexit", 0, 0, "mov ecx, 0x1234; mov edx, offset 2f; sysexit; 2:");
    print("stack: %x %x\n", last.ss, last.esp);
    TRY("rdmsr", 0, 0, "mov ecx, 0x175; rdmsr; sub eax, offset stacks");
}

/* qemu has no such check. */
#define MISALIGNED(text) by_manual("volume 3, Interrupt 17", "#AC(0)"), run(text, 3, AC, (u32)data, CODE(text))
#define ALIGNED(text) run(text, 3, AC, (u32)data, CODE(text))
static void alignment(void) {
    ALIGNED("mov ebx, [eax + 1]");
    SET(cr0, 0x40011);
    MISALIGNED("mov ebx, [eax + 2]"), MISALIGNED("mov [eax + 1], bx"), MISALIGNED("fild qword ptr [eax + 4]");
    MISALIGNED("dec esp; push eax"), MISALIGNED("lea esi, [eax + 1]; lodsd"), MISALIGNED("fnstenv [eax + 2]");
    ALIGNED("mov bl, [eax + 1]"), ALIGNED("mov bx, [eax + 2]"), ALIGNED("sgdt [eax + 2]");
    ALIGNED("push 2; popfd; mov ebx, [eax + 1]");
    by_manual("volume 3, Interrupt 17", "#AC(0)");
    TRY("after popf", 3, (u32)data, "push 0x40002; popfd; mov ebx, [eax + 1]");
    run("ring 2", 2, AC, (u32)data, CODE("mov ebx, [eax + 1]"));
    SET(cr0, 0x11);
}

static void cases(void) {
    SET(cr0, 0x11);
    instructions(), flags_and_ports(), far_transfers(), interrupt_gates(), fast_calls(), alignment();
}
