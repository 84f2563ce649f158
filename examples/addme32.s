# cdecl: the caller pushes the arguments from right to left, and removes them afterwards.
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
        push    ebp
        .cfi_def_cfa_offset 8
        .cfi_offset ebp, -8
        mov     ebp, esp
        .cfi_def_cfa_register ebp
        push    3                       # the last argument goes first,
        push    2
        push    1                       # so the first lies nearest to the return address
        call    addme
        add     esp, 12                 # the caller removes all three
        sub     eax, 6                  # the result comes back in eax; 0 means all is well
        pop     ebp
        .cfi_def_cfa esp, 4
        ret
        .cfi_endproc
        .size   main, . - main

# int addme(int a, int b, int c)
        .type   addme, @function
addme:
        .cfi_startproc
        push    ebp
        .cfi_def_cfa_offset 8
        .cfi_offset ebp, -8
        mov     ebp, esp                # [ebp] is the saved ebp, [ebp + 4] the return address
        .cfi_def_cfa_register ebp
        mov     eax, [ebp + 8]          # a
        add     eax, [ebp + 12]         # b
        add     eax, [ebp + 16]         # c
        pop     ebp
        .cfi_def_cfa esp, 4
        .cfi_restore ebp
        ret                             # leaves the arguments where they are
        .cfi_endproc
        .size   addme, . - addme
