# pushad and popad: all eight registers in one block, and a result returned through it.
# arch: i386

        .intel_syntax noprefix
        .text

        .globl  _start
        .type   _start, @function
_start:
        .cfi_startproc
        .cfi_undefined eip              # nothing called _start, so backtraces end here
        call    main
        mov     ebx, eax
        mov     eax, 1                  # exit(main's result)
        int     0x80
        .cfi_endproc
        .size   _start, . - _start
        .type   main, @function
main:
        .cfi_startproc
        mov     eax, 1
        mov     ecx, 2
        mov     edx, 3
        call    careful
        add     eax, ecx                # ecx and edx are as they were
        add     eax, edx
        sub     eax, 47                 # 0 means all is well
        ret
        .cfi_endproc
        .size   main, . - main

        .type   careful, @function
careful:
        .cfi_startproc
        pushad                          # eax, ecx, edx, ebx, esp as it was, ebp, esi, edi
        .cfi_def_cfa_offset 36
        mov     ecx, 6                  # now any register may be used
        mov     edx, 7
        imul    ecx, edx
        mov     [esp + 28], ecx         # the block's eax, so popad delivers the result
        popad                           # skips the saved esp
        .cfi_def_cfa_offset 4
        ret
        .cfi_endproc
        .size   careful, . - careful
