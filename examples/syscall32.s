# A system call is no call: its arguments go in registers, and int 0x80 leaves the stack alone.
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
        push    6                       # write(1, greeting, 6), as cdecl has it
        .cfi_adjust_cfa_offset 4
        push    offset greeting
        .cfi_adjust_cfa_offset 4
        push    1
        .cfi_adjust_cfa_offset 4
        call    write
        add     esp, 12
        .cfi_adjust_cfa_offset -12
        sub     eax, 6                  # 0 means all is well
        ret
        .cfi_endproc
        .size   main, . - main

# The C library's part: from the stack to the registers that the kernel reads.
        .type   write, @function
write:
        .cfi_startproc
        push    ebx                     # ebx belongs to the caller
        .cfi_def_cfa_offset 8
        .cfi_offset ebx, -8
        mov     ebx, [esp + 8]          # descriptor
        mov     ecx, [esp + 12]         # buffer
        mov     edx, [esp + 16]         # count
        mov     eax, 4                  # the call's number
        int     0x80                    # the result comes back in eax; an error is negative
        pop     ebx
        .cfi_def_cfa_offset 4
        .cfi_restore ebx
        ret
        .cfi_endproc
        .size   write, . - write

        .section .rodata
greeting:
        .asciz  "hello\n"
