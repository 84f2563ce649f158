"""Stock lldb on every CPU."""

import os
import re
import shutil
from pathlib import Path

import pytest
from debuggers import Server, debug_lldb, debuggee, gdb, lldb
from guests import ROOT, compile_guest, run

GOES_BACKWARDS = int(re.search(r"version (\d+)", run(["lldb", "--version"]).stdout)[1]) >= 21


@pytest.mark.also_on("mips64el", "mipsr6el")
def test_a_whole_session(cpu):
    patch = "0x03e00009 0x24020063" if cpu.is_mips else "0x000063b8 0x0000c300"  # return 99
    backwards = [
        "breakpoint set -n seven",
        ("process continue -R", r"seven\(a=1, b=2"),
        ("process continue -F", r"add\(a=6, b=15\)"),
    ]
    session = debug_lldb(
        [debuggee(cpu, static=True)],
        "breakpoint set -n add",
        ("continue", r"stop reason = breakpoint 1.*add\(a=6, b=15\)"),
        ("bt", r"add.*seven\(a=1, b=2, c=3, d=4, e=5, f=6, g=7\).*tour.*main"),
        *(backwards if GOES_BACKWARDS else []),
        ("next", "-> \\d+\\s+return sum;"),
        ("finish", r"Return value: \(int\) \$0 = 21"),
        "breakpoint delete --force",
        ("expression seven(1, 1, 1, 1, 1, 1, -9)", "= -3\n"),
        ("expression scale(1.5, 3, 0.25)", r"= 4\.75\n"),
        "watchpoint set variable total",
        ("continue", "old value: 0\nnew value: 28"),
        "watchpoint delete 1",
        "breakpoint set -n add -c 'b == 9'",
        ("continue", r"add\(a=64, b=9\)"),
        "breakpoint delete --force",
        ("stepi", "instruction step into"),
        f"memory write -s 4 `(long)answer` {patch}",
        "process handle SIGUSR1 --stop false --pass true",
        "breakpoint set -n on_signal",
        ("continue", r"on_signal\(number="),
        ("memory region &number", r"rw. \[stack\]"),
        ("monitor map", r"\[stack\]"),
        ("continue", "exited with status = 7"),
    )
    assert "total 4978 answer 99\n" in session.text


@pytest.mark.also_on("mips64el")
def test_shared_libraries(cpu):
    debug_lldb(
        [debuggee(cpu)],
        "process handle SIGUSR1 --stop false --pass true",
        "settings set symbols.enable-external-lookup false",  # with libc6-dbg, lldb 19 loses a frame, natively too
        "breakpoint set -n puts",
        ("continue", "libc.so.6`\\w*puts"),
        ("bt", "puts.*tour.*main"),
        ("image list", "libc.so.6"),
        *([("process continue -R", "history boundary")] if GOES_BACKWARDS else []),
    )


def test_a_program_without_libc_waits_at_its_entry():
    debug_lldb(["example:mips-frame"], ("bt", "frame #0: [^\n]* at mips-frame.s:11\n"), "b main",
               ("continue", "main at mips-frame.s"), ("continue", "exited with status = 0"))


def test_with_no_file_lldb_sees_what_gdb_left(cpu):
    with Server(debuggee(cpu, static=True)) as server:
        session = gdb(f"target remote {server.endpoint}", "break add", "continue", "output/x $pc", "output/x $sp",
                      "disconnect")
        pc, sp = (re.sub("^0x", "0x0*", value) for value in session.outputs[3:5])
        lldb(f"gdb-remote {server.endpoint}", ("register read pc", pc), ("register read sp", sp), "process kill")
        assert server.finish() == ""


def test_lldb_is_given_the_libraries_of_a_served_program(cpu):
    with Server(debuggee(cpu)) as server:
        lldb(f"gdb-remote {server.endpoint}", "breakpoint set -n add", ("continue", r"add\(a="),
             ("bt", "main.*libc.so.6`__libc_start_main"), "process kill", operands=[debuggee(cpu)])


RECURSION = """int total;
int twice(int n) {
    return 2 * n;
}
int down(int n) {
    if (n > 0)
        down(n - 1);
    total += twice(n);
    return total;
}
int main(void) {
    int first = down(3);
    return first;
}
"""


def test_lldb_follows_moves_and_goes_backwards(cpu):
    session = debug_lldb(
        [compile_guest(cpu, RECURSION, "-g", "-static")],
        "breakpoint set -l 9 -c 'n == 2'", ("continue", r"down\(n=2\)"), "monitor mark there",
        "breakpoint set -l 13", ("continue", "-> 13"),
        ("monitor goto there", r"down\(n=2\).*-> 9 "), ("bt", r"n=2.*n=3.*main"), ("target variable total", "= 6\n"),
        ("reverse-step", r"twice\(n=2\).*-> 4 "), ("reverse-finish", r"down\(n=2\).*-> 8 "),
        ("reverse-next 2", r"down\(n=2\).*-> 7 "), ("target variable total", "= 0\n"),
        ("next", r"down\(n=2\).*-> 8 "),
        ("reverse-finish", r"down\(n=3\).*-> 7 "), ("reverse-stepi", "n=3"), ("reverse-nexti", "n=3"),
        ("continue", r"breakpoint 1.1.*n=2"), ("continue", "-> 13"),
        ("reverse-continue", r"breakpoint 1.1.*down\(n=2\)"), "breakpoint delete --force",
        "watchpoint set variable total", ("rc", r"watchpoint.*n=2"), ("target variable total", "= 2\n"),
        ("rc", r"watchpoint.*n=1"), "watchpoint delete 1",
        ("rc", "start of history"), ("continue", "exited with status = 12"))
    assert "gdb " not in session.text.replace("gdb-remote", "")


def test_an_lldb_of_ones_own_is_told_of_the_script(cpu):
    program = debuggee(cpu, static=True)
    line = re.search("command script import .*", (ROOT / "docs" / "debuggers.md").read_text())[0]
    with Server(program) as server:
        session = lldb(f"gdb-remote {server.endpoint}", "breakpoint set -n add", "continue",
                       ("process plugin packet monitor goto -1", r"command script import /.*/emustub_lldb.py"),
                       line.replace("/usr/share/emustub", str(ROOT / "scripts")),
                       ("monitor goto start", "tick 0.*frame #0.*_start"), "process kill",
                       operands=[program], env=with_lldbs_package())
    assert "maint" not in session.text


def with_lldbs_package():
    """As docs/debuggers.md advises for Debian's lldb 14."""
    packages = Path(shutil.which("lldb")).resolve().parents[1].glob("lib/python3*/dist-packages")
    return {**os.environ, "PYTHONPATH": ":".join(map(str, packages))}


def test_monitor_is_for_the_selected_thread_and_keeps_to_one_program():
    source = """#include <pthread.h>
        #include <unistd.h>
        void *work(void *unused) { return 0; }
        int main(int count, char **words) {
            pthread_t thread;
            if (count == 1) execl(words[0], words[0], "again", (char *)0);
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
        }"""
    debug_lldb([compile_guest("x86-64", source, "-g", "-static", "-pthread")],
               "settings set target.process.stop-on-exec false", "breakpoint set -n work", "continue",
               ("monitor frames", "in work"), ("reverse-stepi", "thread #2.*reverse step"),
               "thread select 1", ("monitor frames", "in main"),
               ("monitor goto 5", "another process or program"))
