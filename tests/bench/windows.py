"""One C program as a Windows guest and as a Linux guest."""

from functools import partial

from bench.builds import SOURCES, build
from bench.measure import Table, geometric_mean, timed_in_turn
from bench.workloads import PROGRAMS, WORKLOADS
from guests import EMUSTUB, compile_guest

KINDS = ["compute", "heap", "strings", "words", "sort", "format", "reals", "mixed", "print", "lines", "copy", "scan",
         "locks", "maths", "sines"]
FORMATTING = ["format", "reals", "mixed", "print", "lines", "scan"]
TWINS = {"win32": "i386", "win64": "x86-64"}
# mingw links a printf and a scanf of its own unless it is told not to.
STDIOS = {"": "-D__USE_MINGW_ANSI_STDIO=0", ", mingw's stdio": "-D__USE_MINGW_ANSI_STDIO=1"}


def build_kinds(stdio, cpu):
    return compile_guest(cpu, PROGRAMS / "libc.c", "-O2", "-fno-builtin", stdio, "-lm")


def cases(scale):
    """Each has a name, a note, a function that builds it for a CPU, and arguments."""
    for kind in KINDS:
        for note, stdio in list(STDIOS.items())[:2 if kind in FORMATTING else 1]:
            yield kind, note, partial(build_kinds, stdio), [kind, scale]
    for workload in WORKLOADS:
        if workload.name in SOURCES:
            yield workload.name, "", partial(build, workload.name), workload.arguments(scale)


def windows(options):
    table = Table("A Windows guest's time over that of the same program for Linux", "work",
                  *(f"{system}{column}" for system in TWINS for column in (" s", " over Linux")))
    ratios = []
    for name, note, build_for, arguments in cases(max(options.scales)):
        if options.only and name not in options.only:
            continue
        cells = []
        for system, twin in TWINS.items():
            ours, linux = timed_in_turn([[EMUSTUB, "run", build_for(cpu), *map(str, arguments)]
                                         for cpu in (system, twin)], options.repeats)
            assert ours.output == linux.output, f"{name} gives other output on {system}"
            cells += [ours.cpu, ours.cpu / linux.cpu]
        ratios.append(cells[1::2])
        table.row(name + note, *cells)
    table.row("**geometric mean**", *(cell for column in zip(*ratios) for cell in ("", geometric_mean(column))))
