ENTRY(start)
SECTIONS {
    .text 0x400000 : { *(.text.first) *(.text*) *(.rodata*) }
}
