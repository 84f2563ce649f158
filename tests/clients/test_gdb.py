"""Stock gdb-multiarch, with no settings and no file named, on every CPU."""

import json
import re

import pytest

from debuggers import HISTORY_START, Server, debuggee, gdb, gdb_version
from guests import EMUSTUB, compile_guest


def in_order(*names):
    return ".*".join(rf"#\d+ +(0x\w+ in )?{name}" for name in names)


@pytest.mark.also_on("mips64el", "mipsn32", "mips16el", "mips-micro")
def test_a_whole_session_on_a_dynamic_program(cpu):
    loses_isa_bit = cpu.name in ("mips16el", "mips-micro") and gdb_version() >= 16  # see docs/mips.md
    with Server(debuggee(cpu, pie=not loses_isa_bit)) as server:
        session = gdb(
            f"target remote {server.endpoint}",
            "break add",
            ("continue", r"Breakpoint 1, add \(a=6, b=15\)"),
            ("backtrace", in_order("add", r"seven \(a=1, b=2, c=3, d=4, e=5, f=6, g=7\)", "tour", "main")),
            ("next", "return sum;"),
            ("finish", r"Value returned is \$1 = 21"),
            "delete",
            ("print seven(1, 1, 1, 1, 1, 1, -9)", "= -3\n"),
            ("print scale(1.5, 3, 0.25)", r"= 4\.75\n"),
            ("print per_thread", "= 77\n"),
            ("print (int) close(-1) + (int) errno", "= 8\n"),  # -1 and EBADF
            "watch total",
            ("continue", "Hardware watchpoint 2: total.*Old value = 0\nNew value = 28"),
            "delete",
            "rwatch total",
            ("continue", "Hardware read watchpoint 3: total.*Value = 28"),
            "delete",
            ("step", r"add \(a=28, b=0\)"),
            "break add if b == 90 && total > 0",
            ("continue", r"add \(a=4033, b=90\)"),
            "delete",
            ("continue", "received signal SIGUSR1"),
            ("print $_siginfo._sifields._kill.si_pid == (int) getpid()", "= 1\n"),
            "break on_signal",
            ("continue", "on_signal"),
            # On MIPS gdb 16 loses the frame pointer on the way, as it does with qemu.
            ("backtrace", in_order("on_signal", "<signal handler called>", ".*raise", "tour",
                                   *["main"] * (not cpu.is_mips or gdb_version() < 16))),
            "break puts",
            ("continue", r"in puts \(\) from target:.*libc.so.6|puts \(.*total 4978"),
            ("info sharedlibrary", r"Yes.*ld.*\.so", r"Yes.*libc\.so\.6"),
            ("info proc mappings", r"0x0*20000000 +0x0*20002000 +0x2000 +0x0 +r--p", r"r-xp +\S*libc.so.6", r"\[heap\]",
             r"\[stack\]"),
            ("info auxv", "AT_PAGESZ[^\n]* 4096"),
            ("info threads", r'\* 1 +Thread \S+ "debuggee"'),
            "delete",
            "catch syscall write",
            ("continue", r"\(call to syscall write\)"),
            ("continue", r"\(returned from syscall write\)"),
            ("continue", "exited with code 07"),
        )
        assert server.finish() == "total 4978 answer 41\n"
    expected = "File transfers from remote targets can be slow"
    warnings = [line for line in session.text.splitlines() if "warning" in line and expected not in line]
    assert [line for line in warnings if not re.match(r"warning: \d+\t", line)] == []  # of the C library's sources


def test_patched_code_runs_after_a_reconnection(cpu, engine):
    patch = "{0x03e00008, 0x24020063}" if cpu.is_mips else "{0x000063b8, 0x0000c300}"  # return 99
    with Server("--engine", engine, debuggee(cpu, static=True)) as server:
        connect = f"target remote {server.endpoint}"
        gdb(connect, "handle SIGUSR1 nostop", "tbreak on_signal", "continue", ("print answer()", "= 41\n"),
            "disconnect")
        gdb(
            (connect, r"on_signal \(number="),
            ("print total + per_thread", "= 5055\n"),
            f"set {{unsigned[2]}} answer = {patch}",
            ("detach", "detached"),
        )
        assert server.finish() == "total 4978 answer 99\n"


@pytest.mark.also_on("mips64", "mips16el", "mips-micro", "mipsr6el")
def test_going_backwards(cpu):
    with Server(debuggee(cpu, static=True)) as server:
        gdb(
            f"target remote {server.endpoint}",
            "handle SIGUSR1 nostop noprint",
            "break done",
            ("continue", "Breakpoint 1, done"),
            ("reverse-finish", r"done\(\);"),
            "tbreak puts",
            ("reverse-continue", "in puts"),
            "watch total",
            ("reverse-continue", "Old value = 4978\nNew value = 4879"),
            "delete",
            "break add if b == 50",
            ("reverse-continue", r"add \(a=1253, b=50\)"),
            "delete",
            "next",
            ("reverse-next", "int sum = a"),
            "set $here = $pc",
            "reverse-stepi 20",
            "stepi 20",
            ("print $pc == $here", "= 1\n"),
            ("reverse-continue", HISTORY_START),
            ("print total", "= 0\n"),
            ("continue", "exited with code 07"),
        )
        assert server.finish() == "total 4978 answer 41\n"


def test_the_write_that_damaged_a_return_address_is_found(cpu):
    with Server(debuggee(cpu, static=True), "smash") as server:
        # A 64-bit `ret` to such an address faults before it pops.
        slot = {"sysv64": "$sp", "n64": "$sp - 8"}.get(cpu.convention, "$sp - 4")
        gdb(
            f"target remote {server.endpoint}",
            ("continue", "emustub: .*received signal SIGSEGV"),
            f"watch -location *(long *)({slot})",
            ("reverse-continue", r"overflow \(buffer="),
            ("backtrace 2", in_order("overflow", "smash")),
        )


def test_run_starts_the_program_again(cpu):
    with Server(debuggee(cpu, static=True), "arguments", "first") as server:
        gdb(
            f"target extended-remote {server.endpoint}",
            ("continue", "exited normally"),
            "break main",
            ("run", r"main \(argc=3"),
            ("run arguments a b", r"main \(argc=4"),
            ("continue", "exited normally"),
        )
        assert server.finish() == "<first><a><b>"


def test_a_fault_shows_its_cause(cpu):
    with Server(debuggee(cpu, static=True), "fault") as server:
        gdb(
            f"target remote {server.endpoint}",
            ("continue", "emustub: [^\n]*0x0*1234.*received signal SIGSEGV"),
            ("print $_siginfo._sifields._sigfault.si_addr", "0x1234\n"),
            ("print/x $badvaddr", "0x1234\n") if cpu.is_mips else "echo",
            ("x/x 0x1234", "Cannot access memory"),
            ("continue", "terminated with signal SIGSEGV"),
        )


def test_signals_keep_their_names_there_and_back(cpu):
    names = ("HUP QUIT ILL ABRT BUS FPE USR1 SEGV USR2 PIPE ALRM TERM CHLD CONT TSTP TTIN TTOU URG XCPU XFSZ VTALRM "
             "PROF WINCH IO PWR SYS").split()
    real_time = ["34", "63", "64"]
    source = """
        #include <signal.h>
        static volatile int got;
        static void note(int number) { got = number; }
        int main(void) {
            static const int numbers[] = {%s};
            for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++) {
                signal(numbers[i], note);
                raise(numbers[i]);
                if (got != numbers[i]) return 1;
            }
        }
    """ % ", ".join([f"SIG{name}" for name in names] + real_time)
    with Server(compile_guest(cpu, source, "-static")) as server:
        stops = [("continue", f"received signal SIG{name},") for name in names + real_time]
        gdb(f"target remote {server.endpoint}", "handle all stop", *stops, ("continue", "exited normally"))


def test_monitor_commands(cpu):
    with Server(debuggee(cpu, static=True)) as server:
        session = gdb(
            f"target remote {server.endpoint}",
            "monitor map --json",
            "monitor disas --json add 3",
            "output/x (long) add",
            ("monitor help", "map", r"disas \[ADDR\] \[N\]"),
            ("monitor map", r"8M rw. \[stack\]"),
            ("monitor disas", r"^=> 0x\w+ <_+start>"),
            ("monitor disas 0", "no code to read at 0x0"),
            ("monitor disas nowhere", "'nowhere' is not an address"),
            ("monitor nonsense", "no monitor command 'nonsense'"),
        )
    assert "[stack]" in [region["name"] for region in json.loads(session.outputs[1])["regions"]]
    listing = json.loads(session.outputs[2])["instructions"]
    assert (len(listing), listing[0]["address"], listing[0]["symbol"]) == (3, session.outputs[3], "add")


@pytest.mark.parametrize("name, callee, line", [
    ("callme", "callme", "push +rbp +# the prologue"),
    ("addme", "addme", "push +rbp"),
    ("addme32", "addme", "push +ebp"),
    ("mips-frame", "twice", r"jr +\$ra"),
])
def test_an_example_shows_its_source_over_a_pipe(name, callee, line):
    session = gdb(
        f"target remote | {EMUSTUB} serve --stdio example:{name}",
        f"break *{callee}",
        ("continue", rf"{callee} \(\) at {name}.s:\d+\n\d+\s+{line}"),
        ("backtrace", in_order(callee, "main")),
        ("finish", r"main \(\) at"),
        ("continue", "exited normally"),
    )
    assert not re.search("No such file|corrupt", session.text)


def test_siginfo_at_the_debuggers_own_stops_is_the_kernels():
    source = "int word; int one(void) { return 1; } int main(void) { word = 1; word = 2; }"
    program = compile_guest("x86-64", source, "-g", "-static")
    look = "print $_siginfo"
    steps = ["break main", "continue", look, "stepi", look, "watch word", "continue", look]
    steps += ["print one()", look]
    with Server(program) as server:
        ours = gdb(f"target remote {server.endpoint}", *steps).outputs[1:]
    theirs = gdb(f"target remote | gdbserver - {program}", *steps).outputs[1:]
    assert [ours[n] for n in (2, 4, 7, 9)] == [theirs[n] for n in (2, 4, 7, 9)]
    assert "si_signo = 5" in ours[2]
