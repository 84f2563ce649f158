"""Timing, and the tables that the results go into."""

import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from guests import BUILD

WORK = BUILD / "bench"
ENVIRONMENT = {"LANG": "C", "PATH": os.environ["PATH"]}


@dataclass
class Timed:
    output: bytes
    cpu: float  # seconds, user and system
    wall: float
    resident: int  # the peak, in bytes


def timed(command, repeats=1, status=0):
    """The quickest of some runs, which must all end with the status."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, cwd=WORK,
                                     env=ENVIRONMENT)
            _, ended, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(ended)
            output.seek(0)
            errors.seek(0)
            assert child.returncode == status, f"{command} ended with {child.returncode}: {errors.read()[-2000:]}"
            runs.append(Timed(output.read(), usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss << 10))
    return min(runs, key=lambda run: run.cpu)


def timed_in_turn(commands, repeats):
    """The quickest run of each. They take turns, so that a busy spell of the machine slows them all."""
    rounds = [[timed(command) for command in commands] for _ in range(repeats)]
    return [min(runs, key=lambda run: run.cpu) for runs in zip(*rounds)]


def timed_on_one_core(commands):
    """A run of each, all at once on one core. They meet the same noise, so a difference of a few percent shows."""
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: timed([*pinned, *command]), commands))


def geometric_mean(values):
    return math.exp(sum(map(math.log, values)) / len(values))


class Table:
    """Markdown, printed row by row since the rows take a while."""

    def __init__(self, title, *columns):
        print(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("| " + " | ".join(map(self.cell, cells)) + " |", flush=True)

    @staticmethod
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
