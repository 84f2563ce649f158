/* What `emustub conform` wants of a program: it reads and writes its stack at once, makes a system call, and keeps
   running, and it has an _exit. The call is alarm(60), so that it cannot spin for ever. Link with -nostdlib. */
#if defined __x86_64__
__asm__(".globl _start; _start: xor %ebp, %ebp; pop %rsi; nop; nop; push %rbp; push %rsi; mov $60, %edi; mov $37, %eax;"
        "syscall; 1: inc %rbp; push %rbp; pop %rbx; jmp 1b;"
        ".type _exit, @function; _exit: mov $42, %edi; mov $231, %eax; syscall");
#elif defined __i386__
__asm__(".globl _start; _start: xor %ebp, %ebp; pop %esi; nop; nop; push %ebp; push %esi; mov $60, %ebx; mov $27, %eax;"
        "int $0x80; 1: inc %ebp; push %ebp; pop %ebx; jmp 1b;"
        ".type _exit, @function; _exit: mov $42, %ebx; mov $252, %eax; int $0x80");
#else
__asm__(".globl __start; __start: move $s0, $0; lw $s1, 0($sp); addiu $sp, -8; sw $s1, 0($sp); li $a0, 60;"
        "li $v0, 4027; nop; syscall; 1: addiu $s0, 1; sw $s0, 0($sp); lw $s1, 0($sp); b 1b;"
        ".type _exit, @function; _exit: li $a0, 42; li $v0, 4246; syscall");
#endif
