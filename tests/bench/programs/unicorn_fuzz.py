"""unicorn_fuzz.py IMAGE RUNS CASE...: the loop of unicorn_fuzz.c that restores two pages, in Python."""

import sys
from pathlib import Path

import unicorn
from unicorn import mips_const

BASE, RAM_SIZE, INPUT, PAGE, KERNEL = 0x10000, 0x100000, 0x20000, 0x1000, 0x8000_0000
STACK, BACK = BASE + RAM_SIZE - PAGE, KERNEL + BASE + 0x8000
edges, previous = bytearray(1 << 16), [0]


def count_edge(engine, address, size, data):
    place = (address >> 4 ^ address << 8) & 0xffff
    edges[place ^ previous[0]] = (edges[place ^ previous[0]] + 1) & 0xff
    previous[0] = place >> 1


image, runs, *paths = sys.argv[1:]
cases = [Path(path).read_bytes() for path in paths]
engine = unicorn.Uc(unicorn.UC_ARCH_MIPS, unicorn.UC_MODE_MIPS32 | unicorn.UC_MODE_LITTLE_ENDIAN)
engine.mem_map(BASE, RAM_SIZE)
engine.mem_write(BASE, Path(image).read_bytes()[:PAGE])
engine.hook_add(unicorn.UC_HOOK_BLOCK, count_edge)
engine.reg_write(mips_const.UC_MIPS_REG_A0, KERNEL + INPUT)
engine.reg_write(mips_const.UC_MIPS_REG_SP, KERNEL + STACK + PAGE - 64)
engine.reg_write(mips_const.UC_MIPS_REG_RA, BACK)
start = engine.context_save()
for run in range(int(runs)):
    case, previous[0] = cases[run % len(cases)], 0
    engine.context_restore(start)
    for address, contents in (BASE + PAGE, bytes(PAGE)), (STACK, bytes(PAGE)), (INPUT, case):
        engine.mem_write(address, contents)
    engine.reg_write(mips_const.UC_MIPS_REG_A1, len(case))
    engine.emu_start(KERNEL + BASE, BACK)
