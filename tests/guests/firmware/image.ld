ENTRY(start)
SECTIONS {
    . = BASE;
    .text : { *(.text.start) *(.text .text.*) *(.rodata .rodata.*) }
    .data : { *(.data .data.* .sdata .sbss .bss) }
    _gp = ALIGN(16) + 0x7ff0;
    .got : { *(.got .got.plt) }
    /DISCARD/ : { *(.MIPS.abiflags .reginfo .note.*) }
}
