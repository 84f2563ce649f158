# A signal handler: the kernel saves every register on the stack, and makes up a call.
# arch: x86-64

        .intel_syntax noprefix
        .text

        .globl  _start
        .type   _start, @function
_start:
        .cfi_startproc
        .cfi_undefined rip              # nothing called _start, so backtraces end here
        call    main
        mov     edi, eax
        mov     eax, 60                 # exit(main's result)
        syscall
        .cfi_endproc
        .size   _start, . - _start

        .type   main, @function
main:
        .cfi_startproc
        mov     edi, 10                 # SIGUSR1
        lea     rsi, [rip + action]
        xor     edx, edx
        mov     r10d, 8
        mov     eax, 13                 # rt_sigaction(SIGUSR1, &action, NULL, 8)
        syscall
        mov     eax, 39                 # getpid()
        syscall
        mov     edi, eax
        mov     esi, 10
        mov     eax, 62                 # kill(pid, SIGUSR1); the handler runs before the next instruction
        syscall
        mov     eax, [rip + caught]
        sub     eax, 10                 # 0 means all is well
        ret
        .cfi_endproc
        .size   main, . - main

        .type   handler, @function
handler:
        .cfi_startproc
        mov     [rip + caught], edi     # the signal's number is its argument
        ret                             # to the address that the kernel pushed: __restore_rt
        .cfi_endproc
        .size   handler, . - handler

        nop                             # debuggers look at the byte before a return address
        .type   __restore_rt, @function
__restore_rt:                           # by this name gdb knows a signal frame
        mov     rax, 15                 # rt_sigreturn loads every register from the stack
        syscall
        .size   __restore_rt, . - __restore_rt

        .data
action: .quad   handler, 0x04000000, __restore_rt, 0  # SA_RESTORER, and an empty mask
caught: .long   0
