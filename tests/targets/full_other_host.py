"""A build for another host goes through the same states as the one beside it, which recordings depend on.

scripts/suites/arm64 runs this, with EMUSTUB naming a script that starts that build under qemu.
"""

import subprocess
from pathlib import Path

import pytest

import debuggers
from debuggers import Client, Server
from guests import BUILD, EMUSTUB, GUESTS, compile_guest, run

NATIVE = BUILD / "emustub"
LIMIT = "3000000"

MATH = r"""#include <math.h>
    #include <stdio.h>
    #include <windows.h>
    int main(void) {
        const char* names[] = {"acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "fmod", "log", "log10", "pow",
                               "sin", "sinh", "sqrt", "tan", "tanh", "_hypot"};
        static double results[17][2000];
        for (int name = 0; name < 17; ++name) {
            double (*function)(double, double) = (void*)GetProcAddress(GetModuleHandleA("msvcrt.dll"), names[name]);
            for (int i = 0; i < 2000; ++i) results[name][i] = function(i == 0 ? NAN : (i - 400) / 411.0, i % 7 / 3.0);
            printf("%g %.20e %a\n", results[name][0], results[name][1], results[name][500]);
        }
    }"""

GUESTS_BY_NAME = {
    **{f"floats-{cpu}": lambda cpu=cpu: [compile_guest(cpu, Path("floats.c"), "-O2", "-frounding-math", "-static",
                                                       "-no-pie", "-lm")] for cpu in ("x86-64", "i386", "mips")},
    "x87": lambda: [compile_guest("x86-64", Path("transcendental.c"), "-O2", "-static")],
    "vectors": lambda: [compile_guest("x86-64-v3", Path("x86_avx.c"), "-O1")],
    "mappings": lambda: [compile_guest("mipsel", Path("linux/memory.c"), "-w", "-D_GNU_SOURCE")],
    "threads": lambda: [compile_guest("i386", Path("workers.c"), "-pthread")],
    "processes": lambda: ["/bin/sh", "-c", "echo one two | tr a-z A-Z | sort"],
    "spim": lambda: [GUESTS / "spim/floats.s"],
    "windows-math": lambda: [compile_guest("win64", MATH, "-D__USE_MINGW_ANSI_STDIO=0")],
    "windows-runtime": lambda: [compile_guest("win32", Path("windows/runtime.c"), "-w")],
    "windows-threads": lambda: [compile_guest("win64", Path("windows/threads.c"), "-w")],
}


def states(guest, folder):
    """The tick and the digest at the first stop, and then at earlier ticks."""
    with Server("--clock", "ticks", "--seed", "1", "--limit", LIMIT, *guest, stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL, cwd=folder) as server, Client(server.endpoint) as client:
        seen = [client.ask("c")[:3]]
        end = client.json("now")["tick"]
        for tick in end - 1, end // 2, end // 10, 0:
            client.monitor(f"goto {tick}")
            seen.append((client.json("now")["tick"], client.json("digest")["digest"]))
        return seen


@pytest.mark.parametrize("name", GUESTS_BY_NAME)
def test_digests_are_those_of_this_host(name, tmp_path, monkeypatch):
    assert EMUSTUB != NATIVE
    guest = GUESTS_BY_NAME[name]()
    theirs = states(guest, tmp_path)
    monkeypatch.setattr(debuggers, "EMUSTUB", NATIVE)
    assert theirs == states(guest, tmp_path) and len(set(theirs)) == len(theirs)


@pytest.mark.parametrize("name", ["x87", "threads", "processes", "windows-math"])
def test_a_recording_from_either_host_plays_on_the_other(name, tmp_path):
    guest = GUESTS_BY_NAME[name]()
    for maker, player in (EMUSTUB, NATIVE), (NATIVE, EMUSTUB):
        made = run([maker, "run", "--record", "run.rec", "--limit", LIMIT, *guest], cwd=tmp_path)
        played = run([player, "run", "run.rec"], cwd=tmp_path)
        assert made.returncode in (0, 124), made.stderr
        assert (played.returncode, played.stdout) == (made.returncode, made.stdout), played.stderr


def test_a_long_double_is_shown_as_on_this_host():
    program = compile_guest("x86-64", """long double third(long double x) { return x / 3; }
        int main(void) { return third(0.1L) > third(1e300L); }""", "-g")
    theirs, ours = (run([emustub, "trace", program]).stdout for emustub in (EMUSTUB, NATIVE))
    assert theirs == ours and "0.1)" in ours
