/* A boot disk that tries real mode, the A20 gate and the BIOS's calls. Its sector N is filled with N from 16 on. */
        .intel_syntax noprefix
        .code16

/* Prints the name and eax, and changes nothing. */
.macro  show name
        call show
        .asciz "\name"
.endm
/* Likewise the carry flag above ax. */
.macro  status name
        pushf
        push eax
        movzx eax, ax
        jnc 9f
        bts eax, 16
9:      show "\name"
        pop eax
        popf
.endm
/* Gives the vector above the offset of the fault within the code. */
.macro  faults name, code:vararg
        mov word ptr [resume], offset 8f
        mov eax, -1
7:      \code
8:      sub ax, offset 7b
        show "\name"
.endm

        .globl _start
_start: jmp 0:2f
2:      xor ax, ax
        mov ds, ax
        mov es, ax
        mov ss, ax
        mov esp, 0x7c00
        movzx eax, dl
        show "drive"
        mov ax, 0x200 + 15
        mov bx, 0x7e00
        mov cx, 2
        mov dh, 0
        int 0x13
        status "read"
        jmp main

show:   pushf
        pushad
        mov bp, sp
        mov si, [bp + 34]
        mov ebx, eax
        cld
2:      lods al, cs:[si]
        test al, al
        jz 3f
        out 0xe9, al
        jmp 2b
3:      mov [bp + 34], si
        mov al, ' '
        out 0xe9, al
        mov cx, 8
4:      rol ebx, 4
        mov al, bl
        and al, 15
        cmp al, 10
        sbb al, 0x69
        das
        out 0xe9, al
        loop 4b
        mov al, 10
        out 0xe9, al
        popad
        popf
        ret

        .org 510
        .word 0xaa55

main:   call wraps
        call exceptions
        call gate_a20
        call unreal
        call disks
        call memory
        call video
        call keys
        call time
        mov al, 0x10
        out 0xf4, al
        cli  # qemu 10 runs on for a moment
        hlt

wraps:  push 0x2000
        pop ds
        mov dword ptr [0], 0x11223344
        mov byte ptr [0xffff], 0x55
        mov bx, 0xfffe
        mov eax, [bx + 2]
        show "an offset wraps"
        mov si, 0xffff
        lodsb
        mov ah, [si]
        show "so does si"
        mov dx, sp
        push ds
        pop ss
        mov esp, 0x12340000
        push 0x6677
        mov ecx, esp
        push cs
        pop ss
        movzx esp, dx
        mov eax, ecx
        show "and sp"
        mov dword ptr [0xfff0], 0x001de9    /* jmp 0x10 */
        mov dword ptr [0x10], 0xcbc88c      /* mov ax, cs; retf */
        call 0x2000:0xfff0
        show "and ip"
        call 0x2001:0
        show "the same code by another segment"
        mov ecx, 0x10002
2:      loop 2b
        mov eax, ecx
        show "loop counts in cx"
        mov word ptr cs:[3f + 1], 0x4321
        jmp 3f
3:      mov ax, 0
        show "code can be written"
        push cs
        pop ds
        ret

.irp vector, 0, 1, 4, 6, 12, 13
on_\vector:
        mov eax, \vector << 16
        jmp on_fault
.endr
on_fault:
        pop ax
        add sp, 4
        jmp cs:[resume]
on_int: pushf
        pop ax
        and ax, 0x700
        iret

exceptions:
        cli
        mov esi, [13 * 4]
        mov edi, [12 * 4]
.irp vector, 0, 1, 4, 6, 12, 13
        mov dword ptr [\vector * 4], offset on_\vector
.endr
        xor cx, cx
        faults "divide", div cx
        faults "ud2", ud2
        faults "lldt", lldt ax
        faults "arpl", arpl ax, ax
        faults "[volume 2, SYSENTER|000D0000] sysenter", sysenter
        faults "overflow", .byte 0xb0, 0x7f, 0x04, 1, 0xce
        faults "trap flag", .byte 0x68, 0, 1, 0x9d, 0x90, 0x90
        mov bp, 0xffff
        mov ebx, 0x10000
        faults "[volume 3, Segment Wraparound|000D0000] a word at 0xffff", mov cx, [0xffff]
        faults "[volume 3, Segment Wraparound|000C0000] on the stack", mov cx, [bp]
        faults "[volume 3, Real-Address Mode|000D0000] past 64K", mov cl, [ebx]
        xor eax, eax
        mov [13 * 4], esi
        mov [12 * 4], edi
        mov dword ptr [0x600 + 0x60 * 4], offset on_int
        lidt [moved_vectors]
        int 0x60
        lidt [usual_vectors]
        show "moved vectors"
        mov dword ptr [0x60 * 4], offset on_int
        sti
        std
        int 0x60
        cld
        show "int clears IF"
        push 0xf0d5
        popf
        pushf
        pop ax
        push 0x202
        popf
        show "flags"
        ret

.macro  wrapped name
        mov byte ptr [0x500], 1
        mov byte ptr fs:[0x510], 2
        movzx eax, byte ptr [0x500]
        show "\name"
.endm

gate_a20:
        push 0xffff
        pop fs
        wrapped "A20 at first"
        mov al, 0
        out 0x92, al
        wrapped "off by port 0x92"
        mov ax, 0x2402
        int 0x15
        status "asked"
        mov ax, 0x2401
        int 0x15
        wrapped "on by the BIOS"
.irp bits, 0xdd, 0xdf
        mov al, 0xd1
        out 0x64, al
        mov al, \bits
        out 0x60, al
        wrapped "by the 8042"
.endr
        ret

unreal: cli
        lgdt [table]
        mov eax, cr0
        inc ax
        mov cr0, eax
        mov bx, 8
        mov gs, bx
        mov edx, eax
        mov ax, cs
        show "protected, with the old cs"
        mov eax, edx
        dec ax
        mov cr0, eax
        push 0x10
        pop gs
        sti
        mov ebx, 0x200000
        mov dword ptr gs:[ebx], 0xb16b16
        mov eax, gs:[ebx]
        show "unreal mode"
        mov si, offset move
        mov cx, 2
        mov ah, 0x87
        int 0x15
        mov eax, [0x600]
        show "moved by the BIOS"
        ret

.macro  disk name, function, place=1, head=0, drive=0x80
        mov ax, \function
        mov cx, \place
        mov dx, \head << 8 | \drive
        int 0x13
        status "\name"
.endm

disks:  mov bx, 0x1000
        disk "reset", 0
        disk "read", 0x202, 0x103, 2
        mov eax, [0x11fe]
        show "its sectors"
        disk "write", 0x301, 20
        mov si, offset packet
        disk "read by packet", 0x4200
        mov eax, [0x21fe]
        show "its sectors"
        mov ax, 0x201
        xor cx, cx
        int 0x13
        mov al, 0
        status "sector 0"
        disk "status", 0x100
        mov ah, 8
        mov dl, 0x81
        int 0x13
        mov ax, 0
        status "no second disk"
        mov ah, 8
        mov dl, 0x80
        int 0x13
        mov ax, dx
        shl eax, 16
        mov al, cl
        show "heads, disks and sectors"
        mov bx, 0x55aa
        mov ah, 0x41
        mov dl, 0x80
        int 0x13
        mov ax, bx
        status "extensions"
        mov si, 0x1000
        mov word ptr [si], 0x1a
        disk "parameters", 0x4800
        mov eax, [si + 16]
        show "sectors"
        ret

memory: int 0x12
        status "low memory"
        mov ax, 0xe801
        int 0x15
        status "up to 16M"
        xor ebx, ebx
        mov di, 0x1000
2:      mov eax, 0xe820
        mov ecx, 24
        mov edx, 0x534d4150
        int 0x15
        mov eax, [di]
        add eax, [di + 16]
        show "a range and its type"
        cmp dword ptr [di], 0x100000
        jb 2b
        mov ax, 0xff00
        int 0x15
        status "unknown"
        ret

.macro  screen function, b=7, c=0, d=0
        mov ax, \function
        mov bx, \b
        mov cx, \c
        mov dx, \d
        int 0x10
.endm
.macro  cells name, row, column
        mov eax, fs:[160 * \row + 2 * \column]
        show "\name"
.endm
.macro  cursor
        screen 0x300
        movzx eax, dx
        show "cursor"
.endm

video:  push 0xb800
        pop fs
        screen 3
        screen 0xf00
        show "mode"
        screen 0x200, d=0x184f
        screen 0xe41
        screen 0xe42
        cells "wrapped and scrolled", 23, 79
        cursor
        screen 0xe08
        screen 0x943, 0x1e, 2
        screen 0xa44, 0x4f, 1
        cells "repeated", 24, 0
        screen 0x800
        show "read"
        mov bp, offset text
        screen 0x1301, 0x2a, 5, 0x305
        cells "string", 3, 5
        cursor
        screen 0x701, 0x5000, 0x305, 0x605
        cells "scrolled down", 4, 5
        cells "and filled", 3, 5
        mov dx, 0x3d4
        mov al, 15
        out dx, al
        inc dx
        in al, dx
        show "the CRTC's cursor"
        screen 0x1a00
        mov ax, bx
        show "adapter"
        ret

keys:   xor eax, eax
        mov ah, 1
        int 0x16
        setz al
        cbw
        show "no key"
        mov ah, 5
        mov cx, 0x1e61
        int 0x16
        mov ah, 0x11
        int 0x16
        show "a key"
        mov ah, 0
        int 0x16
        show "taken"
        ret

on_tick:
        inc word ptr cs:[ticks]
        iret

time:   mov dword ptr [0x1c * 4], offset on_tick
        mov ah, 0
        int 0x1a
        lea bx, [edx + 2]
2:      mov ah, 0
        int 0x1a
        cmp dx, bx
        js 2b
        xor eax, eax
        cmp word ptr [ticks], 2
        setae al
        show "ticks call int 0x1c"
        mov word ptr [ticks], 0
        mov ax, 0x8600
        mov cx, 2
        int 0x15
        cmp word ptr [ticks], 1
        setae al
        cbw
        show "also during a delay"
        ret

resume: .word 0
ticks:  .word 0
text:   .ascii "ab\r\nc"
moved_vectors:
        .word 0x3ff, 0x600, 0
usual_vectors:
        .word 0x3ff, 0, 0
packet: .word 16, 2, 0, 0x200, 19, 0, 0, 0
table:  .word 15
        .long 2f
2:      .quad 0, 0x00cf93000000ffff
move:   .quad 0, 0, 0x000093200100ffff, 0x000093000600ffff, 0, 0
