# A string too long for its buffer runs over the saved rbp and the return address.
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
        lea     rdi, [rip + name]
        call    greet                   # pushes the next line's address, then jumps
        xor     eax, eax                # never reached
        pop     rbp
        .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc
        .size   main, . - main

# void greet(const char* name) { char buffer[16]; copy(buffer, name); }
        .type   greet, @function
greet:
        .cfi_startproc
        push    rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov     rbp, rsp
        .cfi_def_cfa_register rbp
        sub     rsp, 16                 # the buffer; above it lie the saved rbp and the return address
        mov     rsi, rdi
        lea     rdi, [rbp - 16]
        call    copy
        leave
        .cfi_def_cfa rsp, 8
        .cfi_restore rbp
        ret                             # goes wherever the word at rsp says
        .cfi_endproc
        .size   greet, . - greet

# void copy(char* to, const char* from), which like strcpy knows nothing of the buffer's size
        .type   copy, @function
copy:
        .cfi_startproc
1:      mov     al, [rsi]
        mov     [rdi], al
        inc     rsi
        inc     rdi
        test    al, al
        jnz     1b
        ret
        .cfi_endproc
        .size   copy, . - copy

        .section .rodata
name:   .asciz  "AAAAAAAAAAAAAAAABBBBBBBBCCCC"  # 16 bytes fit; the Bs hit rbp, and the Cs the return address
