"""Looks for cliffs: the same work, a little and a lot of something else."""

from bench.measure import Table, timed
from bench.sessions import TO_THE_END, emustub, in_loop, program, session
from bench.workloads import PROGRAMS
from guests import EMUSTUB, compile_guest

ITERATIONS = 100_000_000


def with_triggers(stub, commands):
    return session(stub, "set breakpoint always-inserted on", *in_loop(ITERATIONS), *commands, TO_THE_END)[0]


def breakpoints(count):
    """One gdb breakpoint with a location in each copy of a function, since gdb takes minutes to set as many singly."""
    copies = "static inline __attribute__((always_inline)) void spot(void) { beside++; }\n"
    copies += "void spots(void) {" + "spot();" * count + "}\n"
    source = f'#include "{PROGRAMS}/loop.c"\n{copies}'
    return with_triggers(emustub(compile_guest("x86-64", source, "-g", "-static")), ["break spot"])


def watches(count):
    return with_triggers(emustub(program("x86-64", "loop.c")), [f"watch many[{i}][1]" for i in range(count)])


def scale(options):
    table = Table("Scale, x86-64", "", "small s", "large s", "large over small")

    def row(name, small, large):
        table.row(name, small, large, large / small)

    def memory(*arguments):
        return timed([EMUSTUB, "run", program("x86-64", "memory.c", "-O2"), *map(str, arguments)], options.repeats)

    row("10 times the instructions", memory("rewrite", 1, 400).cpu, memory("rewrite", 1, 4000).cpu)
    row("1 and 10,000 breakpoints", breakpoints(1), breakpoints(10_000))
    row("1 and 100 watchpoints", watches(1), watches(100))
    small, large = memory("rewrite", 64, 64), memory("rewrite", 1024, 4)
    row("4 GiB written to a heap of 64 MiB and of 1 GiB", small.cpu, large.cpu)
    row("100 million calls, 1,000 and a million deep", memory("recurse", 1000, 100_000).cpu,
        memory("recurse", 1_000_000, 100).cpu)
    print(f"\nWith the 1 GiB heap and 1 GiB of history, {large.resident >> 20} MiB were resident.")
