/* What `emustub conform` wants of a program: it reads and writes its stack at once, makes a system call, and keeps
   running, and it has the entries that checks jump to. The call is alarm(60), so that it cannot spin for ever. A second
   thread spins too, lower on the same stack. Link with -nostdlib. */
#define ENTRY(name) ".type " #name ", @function; " #name ": "
#define AS_A_THREAD "0x10f00" /* CLONE_VM, _FS, _FILES, _SIGHAND and _THREAD */
#define ITSELF ".data; path: .asciz \"/proc/self/exe\"; .balign 8; words: .dc.a path, 0; .text;"

#if defined __x86_64__
__asm__(".globl _start; _start: xor %ebp, %ebp; pop %rsi; nop; nop; push %rbp; push %rsi;"
        "spin: mov $60, %edi; mov $37, %eax; syscall; 1: inc %rbp; push %rbp; pop %rbx; jmp 1b;"
        ENTRY(_exit) "mov $42, %edi; mov $231, %eax; syscall;"
        ENTRY(conform_thread) "mov $" AS_A_THREAD ", %edi; lea -0x4000(%rsp), %rsi; mov $56, %eax; syscall; jmp spin;"
        ENTRY(conform_thread_exit) "mov $60, %eax; syscall;"
        ENTRY(conform_fork) "mov $57, %eax; syscall; jmp _exit;"
        ENTRY(conform_vfork) "mov $58, %eax; syscall; jmp _exit;"
        ENTRY(conform_exec) "mov $path, %edi; mov $words, %esi; xor %edx, %edx; mov $59, %eax; syscall; jmp _exit;"
        ITSELF);
#elif defined __i386__
__asm__(".globl _start; _start: xor %ebp, %ebp; pop %esi; nop; nop; push %ebp; push %esi;"
        "spin: mov $60, %ebx; mov $27, %eax; int $0x80; 1: inc %ebp; push %ebp; pop %ebx; jmp 1b;"
        ENTRY(_exit) "mov $42, %ebx; mov $252, %eax; int $0x80;"
        ENTRY(conform_thread) "mov $" AS_A_THREAD ", %ebx; lea -0x4000(%esp), %ecx; mov $120, %eax; int $0x80; jmp spin;"
        ENTRY(conform_thread_exit) "mov $1, %eax; int $0x80;"
        ENTRY(conform_fork) "mov $2, %eax; int $0x80; jmp _exit;"
        ENTRY(conform_vfork) "mov $190, %eax; int $0x80; jmp _exit;"
        ENTRY(conform_exec) "mov $path, %ebx; mov $words, %ecx; xor %edx, %edx; mov $11, %eax; int $0x80; jmp _exit;"
        ITSELF);
#else
/* There is no vfork, but clone with CLONE_VFORK, CLONE_VM and SIGCHLD. */
__asm__(".globl __start; __start: move $s0, $0; lw $s1, 0($sp); addiu $sp, -8; sw $s1, 0($sp);"
        "spin: li $a0, 60; li $v0, 4027; nop; syscall; 1: addiu $s0, 1; sw $s0, 0($sp); lw $s1, 0($sp); b 1b;"
        ENTRY(_exit) "li $a0, 42; li $v0, 4246; syscall;"
        ENTRY(conform_thread) "li $a0, " AS_A_THREAD "; addiu $a1, $sp, -0x4000; li $v0, 4120; syscall; b spin;"
        ENTRY(conform_thread_exit) "li $v0, 4001; syscall;"
        ENTRY(conform_fork) "li $v0, 4002; syscall; b _exit;"
        ENTRY(conform_vfork) "li $a0, 0x4112; move $a1, $0; li $v0, 4120; syscall; b _exit;"
        ENTRY(conform_exec) "lui $a0, %hi(path); addiu $a0, %lo(path); lui $a1, %hi(words); addiu $a1, %lo(words);"
        "move $a2, $0; li $v0, 4011; syscall; b _exit;"
        ITSELF);
#endif
