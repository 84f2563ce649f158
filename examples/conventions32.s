# The same sum by cdecl, stdcall, fastcall and thiscall: where the arguments go, and who removes them.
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

        push    3                       # cdecl: all on the stack, the last first
        push    2
        push    1
        call    sum_cdecl
        add     esp, 12                 # and the caller removes them

        push    5                       # stdcall: the same, but the callee removes them
        push    4
        push    eax
        call    sum_stdcall

        push    7                       # fastcall: the first two in ecx and edx
        mov     edx, 6
        mov     ecx, eax
        call    sum_fastcall

        push    8                       # thiscall: the object's address in ecx
        push    eax
        mov     ecx, offset object
        call    sum_thiscall

        sub     eax, 45                 # 0 means all is well
        pop     ebp
        .cfi_def_cfa esp, 4
        ret
        .cfi_endproc
        .size   main, . - main

        .type   sum_cdecl, @function
sum_cdecl:
        .cfi_startproc
        mov     eax, [esp + 4]          # [esp] is the return address
        add     eax, [esp + 8]
        add     eax, [esp + 12]
        ret
        .cfi_endproc
        .size   sum_cdecl, . - sum_cdecl

        .type   sum_stdcall, @function
sum_stdcall:
        .cfi_startproc
        mov     eax, [esp + 4]
        add     eax, [esp + 8]
        add     eax, [esp + 12]
        ret     12                      # pops the return address, and then 12 bytes more
        .cfi_endproc
        .size   sum_stdcall, . - sum_stdcall

        .type   sum_fastcall, @function
sum_fastcall:
        .cfi_startproc
        lea     eax, [ecx + edx]
        add     eax, [esp + 4]          # only the third is on the stack
        ret     4
        .cfi_endproc
        .size   sum_fastcall, . - sum_fastcall

        .type   sum_thiscall, @function
sum_thiscall:
        .cfi_startproc
        mov     eax, [ecx]              # this->value
        add     eax, [esp + 4]
        add     eax, [esp + 8]
        ret     8
        .cfi_endproc
        .size   sum_thiscall, . - sum_thiscall

        .data
        .type   object, @object
object: .long   9
        .size   object, 4
