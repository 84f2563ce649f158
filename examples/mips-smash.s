# On MIPS the return address is safe in ra, until a function that calls another saves it above a buffer.
# arch: mips

        .set    noreorder               # the instruction after a jump, its delay slot, runs before the jump lands
        .text

        .globl  __start
        .type   __start, @function
__start:
        .cfi_startproc
        jal     main
        addiu   $sp, $sp, -16           # the home slots of a0 to a3, which every caller provides
        move    $a0, $v0
        li      $v0, 4001               # exit
        syscall
        .cfi_endproc
        .size   __start, . - __start

        .type   main, @function
main:
        .cfi_startproc
        addiu   $sp, $sp, -24
        .cfi_def_cfa_offset 24
        sw      $ra, 20($sp)
        .cfi_offset 31, -4
        lui     $a0, %hi(name)
        jal     greet
        addiu   $a0, $a0, %lo(name)
        lw      $ra, 20($sp)            # never reached
        move    $v0, $zero
        jr      $ra
        addiu   $sp, $sp, 24
        .cfi_endproc
        .size   main, . - main

# void greet(const char* name) { char buffer[16]; copy(buffer, name); }
        .type   greet, @function
greet:
        .cfi_startproc
        addiu   $sp, $sp, -40           # home slots, the buffer, a word of padding, and ra
        .cfi_def_cfa_offset 40
        sw      $ra, 36($sp)            # the next jal will overwrite ra
        .cfi_offset 31, -4
        move    $a1, $a0
        jal     copy
        addiu   $a0, $sp, 16            # the buffer
        lw      $ra, 36($sp)            # loads whatever is there now
        jr      $ra
        addiu   $sp, $sp, 40
        .cfi_endproc
        .size   greet, . - greet

# void copy(char* to, const char* from): a leaf, whose return address never leaves ra
        .type   copy, @function
copy:
        .cfi_startproc
1:      lbu     $v0, 0($a1)
        addiu   $a1, $a1, 1
        sb      $v0, 0($a0)
        bnez    $v0, 1b
        addiu   $a0, $a0, 1
        jr      $ra
        nop
        .cfi_endproc
        .size   copy, . - copy

        .section .rodata
name:   .asciz  "AAAAAAAAAAAAAAAABBBBDDDD"  # 16 bytes fit; the Bs fill the padding, and the Ds hit ra
