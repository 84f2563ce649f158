# One call from start to finish: call, prologue, leave and ret.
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
        mov     edi, 21                 # the first argument travels in rdi
        call    callme                  # pushes the next line's address, then jumps
        sub     eax, 42                 # the result comes back in rax; 0 means all is well
        pop     rbp
        .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc
        .size   main, . - main

# long callme(long n) { long local = n; return local + n; }
        .type   callme, @function
callme:
        .cfi_startproc
        push    rbp                     # the prologue: save the caller's frame pointer,
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov     rbp, rsp                # start a new frame,
        .cfi_def_cfa_register rbp
        sub     rsp, 16                 # and make room for locals
        mov     [rbp - 8], rdi          # [rbp] is the saved rbp, [rbp + 8] the return address
        mov     rax, [rbp - 8]
        add     rax, rdi
        leave                           # mov rsp, rbp; pop rbp
        .cfi_def_cfa rsp, 8
        .cfi_restore rbp
        ret                             # pops the return address into rip
        .cfi_endproc
        .size   callme, . - callme
