# Windows x64: four arguments in registers, 32 bytes of shadow space, and the rest above that.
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
        sub     rsp, 56                 # shadow space, two arguments, and 8 bytes to align rsp to 16
        .cfi_def_cfa_offset 64
        mov     qword ptr [rsp + 40], 6
        mov     qword ptr [rsp + 32], 5 # the fifth lies just above the shadow space
        mov     r9d, 4
        mov     r8d, 3
        mov     edx, 2
        mov     ecx, 1
        call    sum6
        sub     eax, 21                 # 0 means all is well
        add     rsp, 56
        .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
        .size   main, . - main

# long long sum6(long long a, long long b, long long c, long long d, long long e, long long f)
        .type   sum6, @function
sum6:
        .cfi_startproc
        mov     [rsp + 8], rcx          # the shadow space is the callee's to use;
        mov     [rsp + 16], rdx         # with the registers stored there, all six lie in a row
        mov     [rsp + 24], r8
        mov     [rsp + 32], r9
        mov     rax, [rsp + 8]
        add     rax, [rsp + 16]
        add     rax, [rsp + 24]
        add     rax, [rsp + 32]
        add     rax, [rsp + 40]
        add     rax, [rsp + 48]
        ret
        .cfi_endproc
        .size   sum6, . - sum6
