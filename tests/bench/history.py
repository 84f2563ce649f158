"""What recording and the shadow stack cost, and how quickly history answers."""

import itertools
import re
import statistics

from bench.measure import WORK, Table, timed, timed_on_one_core
from bench.sessions import TO_THE_END, Clocked, emustub, gdbserver, in_loop, program, session
from bench.throughput import on_emustub
from bench.workloads import PROGRAMS, WORKLOADS
from guests import CPUS, EMUSTUB, compile_guest, run

BILLION_TICKS = 50_000_000  # iterations of loop.c, at more than 20 instructions each
# A step back costs what has run since the last checkpoint, so one length of run would be lucky or unlucky every time.
LENGTHS = [0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3]
BACK_TO_THE_WRITE = ["delete", "watch early", Clocked("reverse-continue", r"Old value = 1\nNew value = 0")]
REWRITE = ["rewrite", "256", "40"]


def overhead(plain, loaded, options):
    """In percent, by the median pair of runs."""
    pairs = [timed_on_one_core([plain, loaded]) for _ in range(options.repeats)]
    assert len({result.output for pair in pairs for result in pair}) == 1
    without, with_it = sorted(pairs, key=lambda pair: pair[1].cpu / pair[0].cpu)[len(pairs) // 2]
    return without.cpu, with_it.cpu, f"{100 * (with_it.cpu / without.cpu - 1):+.1f}%"


def recording(options):
    table = Table("The cost of recording, x86-64", "program", "`--history 0` s", "default s", "cost")
    for workload in (one for one in WORKLOADS if one.name in ("gzip", "bzip2", "lua", "python", "sqlite")):
        table.row(workload.name, *overhead(on_emustub("x86-64", workload, 10, "--history", "0"),
                                           on_emustub("x86-64", workload, 10), options))
    guest = program("x86-64", "memory.c", "-O2")
    table.row("rewriting 256 MiB", *overhead([EMUSTUB, "run", "--history", "0", guest, *REWRITE],
                                             [EMUSTUB, "run", guest, *REWRITE], options))


def recordings(options):
    table = Table("`--record`, x86-64", "program", "without s", "with s", "cost on one core", "cost on two",
                  "file KiB", "replay over run")
    file = WORK / "bench.rec"
    for workload in (one for one in WORKLOADS if one.name in ("gzip", "bzip2", "lua", "python", "sqlite")):
        plain, recorded = (on_emustub("x86-64", workload, 10, *more) for more in ([], ["--record", file]))
        without, with_it, cost = overhead(plain, recorded, options)
        rounds = [(timed(plain).wall, timed(recorded).wall) for _ in range(options.repeats)]
        wait = statistics.median(second / first - 1 for first, second in rounds)
        table.row(workload.name, without, with_it, cost, f"{100 * wait:+.1f}%", file.stat().st_size >> 10,
                  timed([EMUSTUB, "run", file], options.repeats).cpu / without)


def working_sets(options):
    """The memory that history takes is what is resident beyond the run without it."""
    guest = program("x86-64", "memory.c", "-O2")
    table = Table("Recording where much is rewritten, x86-64, with the default cap of 1 GiB", "", "`--history 0` s",
                  "default s", "time over `--history 0`", "history MiB")
    cases = {f"{share} of the cap, {millions} million updates": ["scatter", round(share * 1024), millions]
             for share in (0.1, 0.4, 0.9, 1.5, 4) for millions in (2, 100)}
    cases |= {f"{count:,} files": ["files", count, 20] for count in (20_000, 200_000)}
    for name, arguments in cases.items():
        pairs = [[timed([EMUSTUB, "run", "--discard", *history, guest, *map(str, arguments)])
                  for history in (["--history", "0"], [])] for _ in range(options.repeats)]
        assert len({result.output for pair in pairs for result in pair}) == 1
        without, with_it = (min(result.cpu for result in column) for column in zip(*pairs))
        table.row(name, without, with_it, with_it / without, max(b.resident - a.resident for a, b in pairs) >> 20)


def reverse(options):
    table = Table("Going backwards through gdb", "", *options.cpus)
    steps = [Clocked("reverse-stepi")] * 20
    loops, rewrites = [], []
    for cpu in options.cpus:
        stub = emustub(program(cpu, "loop.c"))
        rewriter = program(cpu, "memory.c", "-O2")
        loops.append([session(stub, *in_loop(round(BILLION_TICKS * length)), TO_THE_END, *steps, *BACK_TO_THE_WRITE)
                      for length in LENGTHS])
        rewrites.append([session(emustub(rewriter, *REWRITE[:-1], round(int(REWRITE[-1]) * length)), "break done",
                                 "continue", *steps) for length in LENGTHS])

    def row(name, sessions, figure):
        table.row(name, *(statistics.median(map(figure, runs, LENGTHS)) for runs in sessions))

    row("slowest `reverse-stepi` after a billion instructions, ms", loops, lambda one, _: max(one[1:-1]) * 1e3)
    row("first `reverse-stepi` after rewriting 256 MiB, ms", rewrites, lambda one, _: one[0] * 1e3)
    row("slowest later one, ms", rewrites, lambda one, _: max(one[1:]) * 1e3)
    row("`reverse-continue` to the start, over the forward run", loops, lambda one, _: one[-1] / one[0])

    count = 300
    recorded = session(gdbserver(program("x86-64", "loop.c")), *in_loop(count), "set can-use-hw-watchpoints 0",
                       "record full", TO_THE_END, *BACK_TO_THE_WRITE)
    row("forward and back, speed over `record full` on gdbserver", loops,
        lambda one, length: BILLION_TICKS * length / (one[0] + one[-1]) / (count / sum(recorded)))


# The same transfers as plain jumps, which the shadow stack does not see: (pattern, replacement with a fresh label).
X86_CALL = (r"\tcall\tfib\n", "\tpush $.Lback{0}\n\tjmp fib\n.Lback{0}:\n")
UNSEEN = {
    "x86-64": [X86_CALL, (r"\tret\n", "\tpop %rcx\n\tjmp *%rcx\n")],
    "i386": [X86_CALL, (r"\tret\n", "\tpop %ecx\n\tjmp *%ecx\n")],
    "mipsel": [(r"\tjal\tfib\n(.*\n)", "\tlui $31,%hi(.L_{0})\n\taddiu $31,%lo(.L_{0})\n\tj fib\n\\1.L_{0}:\n"),
               (r"\tjr\t\$31\n", "\tmove $3,$31\n\tjr $3\n"), (r"\tsw\t\$31,", "\tmove $3,$31\n\tsw $3,")],
}


def shadow_stack(options):
    table = Table("The cost of the shadow stack on recursive `fib`", "", "as jumps s", "as calls s", "cost")
    for cpu in options.cpus:
        flags = ["-O1", "-fno-pie", *(["-mno-abicalls"] if CPUS[cpu].is_mips else [])]
        calls = jumps = run([f"{CPUS[cpu].triplet}-gcc", *flags, "-S", "-o", "-", PROGRAMS / "calls.c"]).stdout
        labels = itertools.count()
        for pattern, replacement in UNSEEN[cpu]:
            jumps, count = re.subn(pattern, lambda found: found.expand(replacement.format(next(labels))), jumps)
            assert count > 0
        commands = [[EMUSTUB, "run", compile_guest(cpu, text, *flags, "-no-pie", "-Wl,--no-warn-mismatch", suffix=".s")]
                    for text in (jumps, calls)]
        table.row(cpu, *overhead(*commands, options))
