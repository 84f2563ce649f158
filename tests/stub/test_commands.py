"""The command line, as a user meets it."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time

import pytest

from debuggers import TIMEOUT, Server, debuggee
from guests import EMUSTUB, ROOT, run, run_emustub


def test_help_and_version():
    assert re.fullmatch(r"emustub \d+\.\d+\.\d+\n", run([EMUSTUB, "--version"]).stdout)
    overview = run([EMUSTUB, "--help"]).stdout
    manual = (ROOT / "docs" / "commands.md").read_text()
    for command in re.findall(r"^  ([a-z]+) ", overview, re.M):
        result = run([EMUSTUB, command, "--help"])
        assert result.returncode == 0 and f"Usage: emustub {command}" in result.stdout
        assert f"emustub {command}" in manual


def test_every_example_is_listed_and_runs_quietly(engine):
    names = re.findall(r"^example:(\S+) +\S+ +\S", run([EMUSTUB, "examples"]).stdout, re.M)
    assert sorted(names) == sorted(path.stem for path in (ROOT / "examples").glob("*.s"))
    listed = json.loads(run([EMUSTUB, "examples", "--json"]).stdout)["examples"]
    assert [example["name"] for example in listed] == names
    for name in "callme", "addme", "addme32", "mips-frame":
        result = run_emustub("--engine", engine, f"example:{name}")
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
        assert run([EMUSTUB, "examples", name]).stdout == (ROOT / "examples" / f"{name}.s").read_text()


@pytest.mark.parametrize("words, cause", [
    ([], "a command is missing"),
    (["./program"], "emustub run ./program"),
    (["run"], "FILE is missing"),
    (["run", "--bogus", "example:callme"], "no option --bogus"),
    (["run", "--limit"], "--limit"),
    (["run", "--history", "lots", "example:callme"], "--history: 'lots' is not a whole number"),
    (["run", "--engine", "fast", "example:callme"], "jit or interpreter"),
    (["run", "--env", "NAME", "example:callme"], "NAME=VALUE"),
    (["run", "--mount", "here", "example:callme"], "HOST:GUEST"),
    (["run", "example:nothing"], "callme"),
    (["run", "no\x1b[2Jfile"], "[2Jfile"),
    (["serve", "--listen", "99999", "example:callme"], "HOST:PORT"),
    (["serve", "--stdio", "--listen", "0", "example:callme"], "choose one"),
    (["debug", "--debugger", "no-such-gdb", "example:callme"], "cannot run no-such-gdb"),
])
def test_a_mistake_gets_one_message(words, cause):
    result = run([EMUSTUB, *words])
    assert result.returncode == 125 and result.stdout == ""
    assert re.fullmatch("emustub: [ -~]*\n", result.stderr) and cause in result.stderr


def test_a_library_asks_for_a_call():
    result = run([EMUSTUB, "run", "/usr/lib/x86_64-linux-gnu/libz.so.1"])
    assert result.returncode == 125 and "--call" in result.stderr


def test_a_port_in_use_is_named():
    with Server("example:callme") as server:
        result = run([EMUSTUB, "serve", "--listen", server.endpoint, "example:callme"])
    assert result.returncode == 125 and server.endpoint in result.stderr and "--listen" in result.stderr


def test_listening_replaces_no_file(tmp_path):
    (tmp_path / "notes").write_text("kept")
    assert run([EMUSTUB, "serve", "--listen", f"unix:{tmp_path}/notes", "example:callme"]).returncode == 125
    assert (tmp_path / "notes").read_text() == "kept"


def test_all_that_follows_the_file_goes_to_the_guest():
    words = ["--help", "--limit", "1", "[a,b]", "--", "", "run", "-x", "a b"]
    result = run_emustub(debuggee("x86-64", static=True), "arguments", *words)
    assert result.stdout == "".join(f"<{word}>" for word in words)


def test_a_crash_is_reported(cpu):
    result = run_emustub(debuggee(cpu, static=True), "fault")
    assert result.returncode == 128 + signal.SIGSEGV
    assert re.search(r"SIGSEGV at 0x\w+ <main\+0x\w+>: .*0x0*1234", result.stderr)
    assert re.search(r"^=> .* (lw|mov) ", result.stderr, re.M)
    assert re.search(r" [re]?sp 0x\w+", result.stderr)


def test_the_limit_ends_a_run():
    result = run_emustub("--limit", "1M", debuggee("x86-64", static=True), "spin")
    assert result.returncode == 124 and "1048576 ticks" in result.stderr


def test_debug_finds_libraries_quietly(cpu):
    commands = ["handle SIGUSR1 nostop", "tbreak main", "continue", "break puts", "continue", "print scale(1.5, 3, 1)"]
    result = run([EMUSTUB, "debug", "--batch", *(f"-x{command}" for command in commands), debuggee(cpu)])
    assert re.search(r"Breakpoint 2, .*puts.*= 5\.5\n", result.stdout, re.S)
    assert "Reading" not in result.stdout + result.stderr
    assert not re.search(r"warning(?!: \d+\t\./libio/)", result.stderr)  # libc6-dbg names sources that are not there


@pytest.mark.parametrize("debugger", [[], ["--lldb"]])
def test_odd_paths_stay_text_for_the_debugger(tmp_path, debugger):
    folder = tmp_path / "a b$c\"d'e"
    folder.mkdir()
    result = run([EMUSTUB, "debug", *debugger, "--batch", "-x", "b main", "-x", "continue", "example:mips-frame"],
                 env={**os.environ, "TMPDIR": str(folder)})
    assert result.returncode == 0 and re.search(r"one subtraction makes", result.stdout), result.stdout + result.stderr


def test_lldb_evaluates_nothing_in_a_file_name(tmp_path):
    program = shutil.copy(debuggee("x86-64", static=True), tmp_path / "name`6*7`")
    result = run([EMUSTUB, "debug", "--lldb", "--batch", program])
    assert "target create" in result.stdout and "name42" not in result.stdout + result.stderr


def test_packets_are_logged():
    result = run([EMUSTUB, "debug", "--log-packets", "--batch", "-x", "continue", "example:callme"])
    assert result.returncode == 0 and re.search("^<- vCont;c.*\n-> W00", result.stderr, re.M)


def test_a_terminated_server_leaves_no_files(tmp_path):
    with Server("example:callme", listen=f"unix:{tmp_path}/stub", env={**os.environ, "TMPDIR": str(tmp_path)}):
        assert len(list(tmp_path.iterdir())) == 2
    assert list(tmp_path.iterdir()) == []


class Terminal:
    """emustub in the foreground of a terminal of its own."""

    def __init__(self, *words, **variables):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(["setsid", "--ctty", EMUSTUB, *words], stdin=slave, stdout=slave, stderr=slave,
                                        env={**os.environ, "TERM": "dumb", **variables})
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys, expected=""):
        os.write(self.master, keys.encode())
        seen = ""
        while not re.search(expected, seen, re.S):
            assert select.select([self.master], [], [], TIMEOUT)[0], seen
            seen += os.read(self.master, 4096).decode()


def test_ctrl_c_ends_a_run():
    with Terminal("run", "--log-syscalls", debuggee("x86-64", static=True), "spin") as terminal:
        terminal.type("", "rt_sigaction")
        terminal.type("\x03")
        assert terminal.process.wait(TIMEOUT) == 128 + signal.SIGINT


def test_ctrl_c_reaches_lldb():
    with Terminal("debug", "--lldb", debuggee("x86-64", static=True), "spin") as terminal:
        terminal.type("", r"stop reason = signal SIGSTOP.*\(lldb\) ")
        terminal.type("continue\n", "resuming")
        time.sleep(0.3)
        terminal.type("\x03", "stop reason = signal SIGINT")
        terminal.type("process kill\n", "exited with status = 9")


def test_debug_shares_the_terminal_and_leaves_nothing(tmp_path):
    with Terminal("debug", debuggee("mips", static=True), "echo", TMPDIR=str(tmp_path)) as terminal:
        terminal.type("", r"\(gdb\) ")
        terminal.type("continue\n", "Continuing")
        time.sleep(0.3)
        terminal.type("\x03", r"received signal SIGINT.*\(gdb\) ")
        terminal.type("print 6 * 7\n", r"= 42.*\(gdb\) ")
        terminal.type("continue\n", "Continuing")
        terminal.type("typed\n", r"typed.*typed.*exited normally.*\(gdb\) ")
        terminal.type("quit 3\n")
        assert terminal.process.wait(TIMEOUT) == 3
    assert list(tmp_path.iterdir()) == []
