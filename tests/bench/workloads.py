"""Debian's builds of everyday programs, each with an input that grows with `scale`; 1 is about 0.1 s natively."""

import json
import math
import random
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from bench.measure import WORK

PROGRAMS = Path(__file__).parent / "programs"
PACKAGES = ["gzip", "bzip2", "xz-utils", "coreutils", "lua5.4", "perl-base", "sqlite3", "mawk", "python3.11-minimal",
            "cpp-12", "lame", "jq"]


def generated(name, make):
    path = WORK / name
    if not path.exists():
        path.write_bytes(make(random.Random(name)))
    return name


def text(size):
    def make(rng):
        words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(4000)]
        weights = [1 / rank for rank in range(1, len(words) + 1)]
        chosen = rng.choices(words, weights, k=min(size, 8 << 20) // 6)
        once = "\n".join(" ".join(chosen[i:i + 9]) for i in range(0, len(chosen), 9)).encode()
        return (once * (size // len(once) + 1))[:size]
    return generated(f"text-{size}", make)


def sound(seconds):
    def make(rng):
        second = [int(9000 * math.sin(i * i / 9e4) + rng.gauss(0, 900)) for i in range(88200)]
        return struct.pack("<88200h", *second) * seconds
    return generated(f"sound-{seconds}.raw", make)


def records(count):
    def make(rng):
        return json.dumps([{"id": i, "group": f"g{rng.randrange(97)}", "size": rng.randrange(9999)}
                           for i in range(count)]).encode()
    return generated(f"records-{count}.json", make)


def c_source(functions):
    def make(rng):
        body = ("int f{0}(int *a, int n) {{ int s = {1}; for (int i = 0; i < n; i++) {{ switch (a[i] % {2}) {{ "
                "case 0: s += a[i] * {1}; break; case 1: s ^= a[n - i] >> 3; break; default: a[i] = s / {2}; }} }} "
                "return s; }}\n")
        return "".join(body.format(i, rng.randrange(999), rng.randrange(3, 9)) for i in range(functions)).encode()
    return generated(f"source-{functions}.c", make)


def script(name):
    (WORK / name).write_bytes((PROGRAMS / name).read_bytes())
    return name


def query(rows):
    return (f"create table t as with recursive c(i) as (select 1 union all select i + 1 from c where i < {rows}) "
            "select i, i * 7919 % 1009 as k, hex(i * 31) as s from c; create index ik on t(k, s); "
            "select k % 10, count(*), max(s), sum(i) from t group by 1")


@dataclass
class Workload:
    name: str
    kind: str
    program: str  # a pattern within the packages' files
    arguments: Callable[[int], list]
    portable: bool = True  # whether every CPU's build gives the same output


WORKLOADS = [
    Workload("gzip", "compression", "bin/gzip", lambda scale: ["-nc", text(scale * 1_500_000)]),
    Workload("bzip2", "compression", "bin/bzip2", lambda scale: ["-c", text(scale * 1_200_000)]),
    Workload("xz", "compression", "usr/bin/xz", lambda scale: ["-T1", "-2", "-c", text(scale * 700_000)]),
    Workload("sha256sum", "hashing", "usr/bin/sha256sum", lambda scale: [text(scale * 16_000_000)]),
    Workload("sort", "text", "usr/bin/sort", lambda scale: ["--parallel=1", "-S", "200M", text(scale * 8_000_000)]),
    Workload("jq", "text", "usr/bin/jq",
             lambda scale: ["-c", "group_by(.group) | map(map(.size) | add)", records(scale * 20_000)]),
    Workload("lua", "bytecode", "usr/bin/lua5.4", lambda scale: [script("mixed.lua"), scale]),
    Workload("perl", "bytecode", "usr/bin/perl", lambda scale: [script("words.pl"), text(scale * 1_500_000)]),
    Workload("python", "bytecode", "usr/bin/python3.11", lambda scale: ["-I", "-S", script("queens.py"), scale]),
    Workload("sqlite", "database", "usr/bin/sqlite3", lambda scale: [":memory:", query(scale * 60_000)]),
    Workload("mawk", "floating point", "usr/bin/mawk",
             lambda scale: ["-v", f"scale={scale}", "-f", script("orbits.awk")]),
    Workload("lame", "floating point", "usr/bin/lame",
             lambda scale: ["--quiet", "-r", "-t", sound(scale * 5), "-"], portable=False),
    Workload("cc1", "large program", "usr/lib/gcc/*/12/cc1",
             lambda scale: ["-quiet", "-nostdinc", "-O2", c_source(scale * 16), "-o", "-"], portable=False),
]
