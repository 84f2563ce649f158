# A full o32 frame: ra, s0-s7 and gp are saved, and sp is restored in the delay slot.
# arch: mips

        .set    noreorder               # the instruction after a jump, its delay slot, runs before the jump lands
        .text

        .globl  __start
        .type   __start, @function
__start:
        .cfi_startproc
        la      $gp, _gp
        li      $s0, 100                # main uses s0 too, and must hand it back as it was
        jal     main                    # puts the return address in ra; nothing is pushed
        addiu   $sp, $sp, -16           # the home slots of a0 to a3, which every caller provides
        subu    $a0, $v0, $s0           # 0 means all is well
        li      $v0, 4001               # exit
        syscall
        .cfi_endproc
        .size   __start, . - __start

# int main(void) { int kept = 58; return twice(21) + kept; }
        .type   main, @function
main:
        .cfi_startproc
        addiu   $sp, $sp, -64           # one subtraction makes the whole frame
        .cfi_def_cfa_offset 64
        sw      $ra, 60($sp)            # the next jal will overwrite ra
        .cfi_offset 31, -4
        sw      $s7, 56($sp)            # s0 to s7 belong to the caller
        .cfi_offset 23, -8
        sw      $s6, 52($sp)
        .cfi_offset 22, -12
        sw      $s5, 48($sp)
        .cfi_offset 21, -16
        sw      $s4, 44($sp)
        .cfi_offset 20, -20
        sw      $s3, 40($sp)
        .cfi_offset 19, -24
        sw      $s2, 36($sp)
        .cfi_offset 18, -28
        sw      $s1, 32($sp)
        .cfi_offset 17, -32
        sw      $s0, 28($sp)
        .cfi_offset 16, -36
        sw      $gp, 16($sp)            # just above the four home slots

        li      $s0, 58                 # survives the call, unlike a t register
        jal     twice
        li      $a0, 21                 # the argument is set in the delay slot
        lw      $gp, 16($sp)            # in o32 a callee may change gp
        addu    $v0, $v0, $s0

        lw      $ra, 60($sp)
        lw      $s7, 56($sp)
        lw      $s6, 52($sp)
        lw      $s5, 48($sp)
        lw      $s4, 44($sp)
        lw      $s3, 40($sp)
        lw      $s2, 36($sp)
        lw      $s1, 32($sp)
        lw      $s0, 28($sp)
        jr      $ra
        addiu   $sp, $sp, 64            # the frame goes in the delay slot
        .cfi_endproc
        .size   main, . - main

# int twice(int n): a leaf, which calls nothing and so needs no frame
        .type   twice, @function
twice:
        .cfi_startproc
        jr      $ra
        addu    $v0, $a0, $a0           # the result goes back in v0
        .cfi_endproc
        .size   twice, . - twice
