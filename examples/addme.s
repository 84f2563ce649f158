# Seven arguments: six travel in registers, and the seventh on the stack.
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
        push    rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov     rbp, rsp
        .cfi_def_cfa_register rbp
        sub     rsp, 8                  # padding: rsp must be a multiple of 16 at a call
        push    7                       # no register is left for the seventh
        mov     r9d, 6
        mov     r8d, 5
        mov     ecx, 4
        mov     edx, 3
        mov     esi, 2
        mov     edi, 1
        call    addme
        add     rsp, 16                 # the caller removes what it pushed
        sub     eax, 28                 # 0 means all is well
        pop     rbp
        .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc
        .size   main, . - main

# long addme(long a, long b, long c, long d, long e, long f, long g)
        .type   addme, @function
addme:
        .cfi_startproc
        push    rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov     rbp, rsp
        .cfi_def_cfa_register rbp
        lea     rax, [rdi + rsi]        # a + b
        add     rax, rdx                # c
        add     rax, rcx                # d
        add     rax, r8                 # e
        add     rax, r9                 # f
        add     rax, [rbp + 16]         # g lies above the saved rbp and the return address
        pop     rbp
        .cfi_def_cfa rsp, 8
        .cfi_restore rbp
        ret
        .cfi_endproc
        .size   addme, . - addme
