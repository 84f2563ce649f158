# The stack that a process starts with: argc, argv, envp and auxv, and no return address.
# arch: x86-64

        .intel_syntax noprefix
        .text

        .globl  _start
        .type   _start, @function
_start:
        .cfi_startproc
        .cfi_undefined rip              # nothing called _start, so backtraces end here
        mov     rdi, [rsp]              # argc
        lea     rsi, [rsp + 8]          # argv, which a null pointer ends; envp follows it
        call    main
        mov     edi, eax
        mov     eax, 60                 # exit(main's result)
        syscall
        .cfi_endproc
        .size   _start, . - _start

# int main(int argc, char** argv) { while (argc--) print_line(*argv++); return 0; }
        .type   main, @function
main:
        .cfi_startproc
        push    rbx                     # rbx and r12 survive calls, so they belong to the caller
        .cfi_def_cfa_offset 16
        .cfi_offset rbx, -16
        push    r12
        .cfi_def_cfa_offset 24
        .cfi_offset r12, -24
        mov     rbx, rsi
        lea     r12, [rsi + 8 * rdi]
1:      mov     rdi, [rbx]
        call    print_line
        add     rbx, 8
        cmp     rbx, r12
        jb      1b
        xor     eax, eax
        pop     r12
        .cfi_def_cfa_offset 16
        pop     rbx
        .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
        .size   main, . - main

        .type   print_line, @function
print_line:
        .cfi_startproc
        mov     rsi, rdi
        mov     rdx, -1
1:      inc     rdx                     # find the length
        cmp     byte ptr [rsi + rdx], 0
        jne     1b
        mov     edi, 1
        mov     eax, 1                  # write(1, text, length)
        syscall
        mov     byte ptr [rsp - 8], 10  # a leaf may use the red zone, the 128 bytes below rsp
        lea     rsi, [rsp - 8]
        mov     edx, 1
        mov     eax, 1                  # write(1, "\n", 1)
        syscall
        ret
        .cfi_endproc
        .size   print_line, . - print_line
