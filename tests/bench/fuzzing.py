"""What coverage costs, and how many runs a fuzzer gets."""

import os
import resource
import sys
import tempfile
from pathlib import Path

from bench.builds import SOURCES, build
from bench.measure import WORK, Table, geometric_mean, timed, timed_in_turn
from bench.throughput import chosen, on_emustub
from bench.workloads import PROGRAMS
from guests import EMUSTUB, compile_guest
from guests.fuzzing import PARSER, afl_fuzz, findings, magic, parser_image

RUNS = 200_000
SEED = magic("mipsel") + b"C\x10sixteen bytes...F\x01\x03N\x04name" * 3


def cost(plain, name, options):
    without, with_it = timed_in_turn([plain, [*plain[:2], "--coverage", name, *plain[2:]]], options.repeats)
    assert without.output == with_it.output
    return with_it.cpu / without.cpu


def coverage(options):
    columns = [(cpu, scale) for cpu in options.cpus for scale in options.scales]
    table = Table("Time with `--coverage` over time without", "", *(f"{cpu} ×{scale}" for cpu, scale in columns))
    rows = []
    for workload in chosen(options):
        rows.append([cost(on_emustub(cpu, workload, scale), "bench.drcov", options) for cpu, scale in columns])
        table.row(f"{workload.name}, drcov", *rows[-1])
    table.row("geometric mean, drcov", *map(geometric_mean, zip(*rows)))
    for workload in (one for one in chosen(options) if one.name in SOURCES):
        commands = [[EMUSTUB, "run", build(workload.name, cpu, "-g"), *map(str, workload.arguments(scale))]
                    for cpu, scale in columns]
        table.row(f"{workload.name} `-O2 -g`, lcov", *(cost(command, "bench.info", options) for command in commands))


def runs_per_second(folder, target):
    """By the CPU time of afl-fuzz and emustub together, which share one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    statistics = afl_fuzz(folder, [SEED], ["-s", "1", "-E", str(RUNS)], target)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    os.sched_setaffinity(0, cores)
    return int(statistics["execs_done"]) / (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def fuzzing(options):
    table = Table("Runs a second of a small MIPS parser", "", "runs", "afl-fuzz with `--call` over that")
    unicorn = compile_guest("x86-64", PROGRAMS / "unicorn_fuzz.c", "-O2", "-lunicorn")
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        ours = runs_per_second(Path(one), parser_image("mipsel", WORK))
        whole = runs_per_second(Path(other), [compile_guest("mipsel", PARSER, "-O2")])
        rates = {"afl-fuzz, `--call` in a raw image": ours, "afl-fuzz, a whole dynamic program": whole}
        loops = {"in C, restoring its 1 MiB of RAM": ([unicorn], RUNS // 10, ["all"]),
                 "in C, restoring two pages chosen by hand": ([unicorn], RUNS, ["two"]),
                 "in Python, restoring those two": ([sys.executable, PROGRAMS / "unicorn_fuzz.py"], RUNS // 10, [])}
        for name, (program, runs, memory) in loops.items():
            command = [*program, "parser.bin", str(runs), *memory, *findings(Path(one), "queue")]
            rates[f"Unicorn with no fuzzer, {name}"] = runs / timed(command, options.repeats).cpu
    for name, rate in rates.items():
        table.row(name, rate, ours / rate)
