"""gdb and lldb on programs that fork and execute others."""

import signal
import subprocess
from pathlib import Path

import pytest

from debuggers import HISTORY_START, TIMEOUT, Client, Server, debug, debug_lldb, gdb
from guests import CPUS, EMUSTUB, compile_guest, run, run_emustub

# gdb steps the one with packets, and the other with breakpoints.
both_families = pytest.mark.parametrize("cpu", [CPUS["x86-64"], CPUS["mips"]], ids=str)

CHILD = """
    #include <stdio.h>
    int triple(int n) {
        return 3 * n;
    }
    int main(int count, char **words) { printf("child %d\\n", triple(count)); return 5; }
"""
SMASHED_CHILD = """
    void serve(void) { char request[16]; read(open("/dev/zero", 0), request, 64); }
    int main(void) {
        if (fork() == 0) serve();
        wait(0);
    }
"""


def parent(cpu="x86-64"):
    return compile_guest(cpu, Path("parent.c"), "-g", "-O0", "-w")


def child(cpu="x86-64", *flags):
    return compile_guest(cpu, CHILD, "-g", "-O0", *flags)


def family(cpu, how="fork", program=None):
    """Operands for a parent whose child executes /opt/child."""
    return ["--mount", f"{program or child(cpu)}:/opt/child", parent(cpu), how, "/opt/child", "word"]


@pytest.mark.parametrize("how", ["fork", "vfork"])
@both_families
def test_the_child_runs_unseen_and_without_breakpoints(cpu, how):
    debug([parent(cpu), how], "break both", "break reaped", ("continue", rf"Detaching after {how}.*both \(n=200\)"),
          ("continue", r"reaped \(status=768\)"), ("reverse-continue", r"both \(n=200\)"),
          ("reverse-continue", HISTORY_START), "delete", ("continue", "status 0x300"))


@pytest.mark.parametrize("how", ["fork", "vfork"])
def test_gdb_follows_the_child_into_another_program(cpu, how):
    debug(family(cpu, how), "set follow-fork-mode child", "break both", "catch exec",
          ("continue", rf"Attaching after.* {how} to child.*both \(n=10\)"),
          ("reverse-continue", "cannot undo the fork of process.*" + HISTORY_START),
          ("continue", r"both \(n=10\)"), "delete 1",
          ("continue", r"executing new program: \S*/opt/child.*Catchpoint 2 \(exec'd"),
          "break triple", ("continue", r"triple \(n=2\)"), ("info sharedlibrary", r"libc\.so\.6"),
          ("print triple", "<triple>"), "delete", ("reverse-continue", "cannot undo the exec of process"),
          ("continue", r"\[Inferior 2 \(process \d+\) exited with code 05\]"))


@both_families
def test_two_inferiors_have_their_own_memory_and_points(cpu):
    debug([parent(cpu), "fork"], "set detach-on-fork off", "catch fork", ("continue", r"Catchpoint 1 \(forked process"),
          "watch value", ("continue", "New value = 201"), ("info inferiors", r"\* 1 +process.*2 +process"),
          "inferior 2", ("print value", "= 1\n"), ("continue", r"\[Inferior 2 \(process \d+\) exited with code 03\]"),
          "inferior 1", "delete", ("continue", "status 0x300"))


@pytest.mark.parametrize("command, status", [("kill", "0x9"), ("detach", "0x300")])
def test_one_inferior_is_killed_or_let_go(command, status):
    debug([parent(), "fork"], "set detach-on-fork off", "break both", "continue", "delete", f"{command} inferiors 2",
          "inferior 1", ("continue", f"status {status}\n"))


def test_a_step_over_a_fork_is_one_instruction():
    debug([parent(), "fork"], "catch syscall clone", "continue", "delete", ("x/i $pc", "syscall"), "set $call = $pc",
          ("stepi", "Detaching after fork"), ("print $pc - $call", "= 2\n"))


def test_a_step_after_coming_back_to_a_fork_moves():
    debug([parent(), "fork"], "catch fork", "continue", "delete", "set $after = $pc", "break both", "continue",
          "delete", "break *$after", "reverse-continue", "delete", "stepi", ("print $pc != $after", "= 1\n"))


def test_another_process_can_be_attached():
    debug([parent(), "fork"], "break both", "continue", "delete", ("monitor ps", "process 4243, child of 4242"),
          "add-inferior", "inferior 2", "attach 4243", "break both", ("continue", r"both \(n=10\)"),
          ("attach 4250", "Attaching to process 4250 failed"))


@both_families
def test_the_report_of_a_childs_smash_leads_gdb_back_to_the_writer(cpu):
    program = compile_guest(cpu, SMASHED_CHILD, "-g", "-O0", "-w", "-fno-stack-protector")
    debug([program], ("continue", r"process 4243 \(guest\) was killed by SIGSEGV.*exited normally"),
          "set follow-fork-mode child", "break serve", "run", "delete",
          ("continue", r"return address.*read.*received signal SIG"), "break serve",
          ("reverse-continue", "Breakpoint .*serve"))


def test_an_exec_may_change_the_cpu_and_make_a_new_inferior():
    debug(family("x86-64", program=child("mips", "-static")), "set follow-fork-mode child", "set follow-exec-mode new",
          "break main", "continue", ("continue", r"New inferior 3.*main \(count=2"), ("show architecture", "mips"),
          ("print triple(4)", "= 12\n"))


def test_gdb_gets_the_libraries_of_a_program_for_another_cpu():
    debug([parent("mipsel"), "fork", "/bin/true"], "set follow-fork-mode child", "set breakpoint pending on",
          "break exit", ("continue", "hit Breakpoint 1.*exit"),
          ("info sharedlibrary", r"Yes.*ld-linux.*Yes.*libc\.so\.6"))


def test_goto_leads_back_from_the_exit_of_a_followed_child():
    debug([parent(), "fork"], "set follow-fork-mode child", "break main", "continue", "monitor mark parent",
          ("continue", "exited with code 03"), ("monitor goto parent", r"main \(words=2"), ("run", r"main \(words=2"))


def test_run_starts_the_first_program_again_whatever_gdb_has_followed():
    debug(family("x86-64"), "set follow-fork-mode child", "set detach-on-fork off", "break main", "continue",
          ("continue", r"main \(count=2"), ("run", r"main \(words=4"), ("continue", r"main \(count=2"))


@both_families
def test_goto_crosses_a_fork_and_an_exec(cpu):
    debug(family(cpu), "set follow-fork-mode child", "break main", "continue", "monitor mark parent",
          ("continue", r"main \(count=2"), "monitor mark child",
          ("monitor goto parent", r"main \(words=4"), ("print value", "= 1\n"), ("next", "vfork"),
          ("continue", r"main \(count=2"), ("run", r"main \(words=4"))


def test_a_plain_gdb_is_told_how_to_follow_such_a_move():
    with Server(*family("x86-64")) as server:
        connect = f"target remote {server.endpoint}"
        gdb(connect, "set follow-fork-mode child", "break main", "continue", "monitor mark parent", "continue",
            ("monitor goto parent", "disconnect\n  file\n"), "disconnect", "file", (connect, r"main \(words=4"), "kill")


def test_a_gdb_that_ignores_that_advice_loses_its_process():
    with Server(*family("x86-64")) as server:
        gdb(f"target remote {server.endpoint}", "set follow-fork-mode child", "catch exec",
            "continue", "monitor goto start", ("stepi", "not there at this place in history.*exited"))


def test_a_daemon_runs_on_when_the_debugged_process_has_ended():
    with Server(parent(), "daemon") as server:
        gdb(f"target remote {server.endpoint}", ("continue", "the others run on.*exited normally"))
        gdb(f"target remote {server.endpoint}", ("backtrace", "read.* in main"), "detach")
        server.process.stdin.write("\n")
        server.process.stdin.flush()
        assert server.finish() == "daemon\n"


def test_a_client_that_knows_no_events_keeps_the_parent():
    with Server(*family("x86-64")) as server, Client(server.endpoint) as client:
        assert client.ask("QPassSignals:14") == "OK" and client.ask("c") == "W00"


@both_families
def test_lldb_keeps_the_parent_or_follows_the_child(cpu):
    stop = "breakpoint set --name both"
    debug_lldb([parent(cpu), "fork"], stop, ("continue", r"both\(n=200\)"), ("continue", "exited with status = 0"))
    debug_lldb([parent(cpu), "fork"], "settings set target.process.follow-fork-mode child", stop,
               ("continue", r"both\(n=10\)"), ("continue", "exited with status = 3"))


@both_families
def test_lldb_follows_an_exec(cpu):
    debug_lldb(family(cpu), "settings set target.process.follow-fork-mode child", ("continue", "stop reason = exec"),
               "breakpoint set --name triple", ("continue", r"triple\(n=2\)"))


# ---- --follow

@both_families
def test_the_debugger_gets_the_followed_program_and_the_history_before_it(cpu):
    debug(["--follow", "child", *family(cpu)], "break triple", ("continue", r"triple \(n=2\)"),
          ("monitor now", "history holds ticks 0 to"), ("run", r"triple \(n=2\)"),
          ("monitor goto start", r"now has process 4242, which runs \S*parent"), "break reaped",
          ("continue", r"reaped \(status=1280\)"))


def test_lldb_gets_the_followed_program():
    debug_lldb(["--follow", "child", *family("x86-64")], "breakpoint set --name triple", ("continue", r"triple\(n=2\)"))


def test_a_gdb_that_comes_early_is_kept_waiting():
    with Server("--follow", "/opt/child", *family("x86-64", "daemon")) as server:
        commands = ["set remotetimeout 1", f"target remote {server.endpoint}", "set debug remote 0", "break triple",
                    "continue", "kill"]
        with subprocess.Popen(["gdb-multiarch", "--batch", "--nx", "-ex", "set debug remote 1",
                               *(word for command in commands for word in ("-ex", command))],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace") as client:
            for _ in range(8):  # longer than gdb's three tries
                assert any("emustub:waiting" in line for line in client.stdout)
            server.process.stdin.write("\n")
            server.process.stdin.flush()
            assert "Breakpoint 1, triple (n=2)" in client.stdout.read()


def test_a_script_is_followed_by_its_own_name(tmp_path):
    script = tmp_path / "upload.cgi"
    script.write_text("#!/opt/child\n")
    script.chmod(0o755)
    operands = ["--mount", f"{child()}:/opt/child", parent(), "fork", "./upload.cgi"]
    debug(["--follow", "upload.cgi", *operands], "break main", "continue", ("print words[1]", "upload.cgi"),
          cwd=tmp_path)


@both_families
def test_call_and_trace_take_the_followed_process(cpu, tmp_path):
    assert "21" in run_emustub("--follow", "child", "--call", "triple(7)", *family(cpu)).stdout
    (tmp_path / "target.toml").write_text('follow = "child"\n' + f'file = "{parent(cpu)}"\n')
    traced = run([EMUSTUB, "trace", "--trust", *family(cpu)[:2], tmp_path / "target.toml", *family(cpu)[3:]]).stdout
    assert "triple(" in traced and "both(" not in traced


@pytest.mark.parametrize("command", [["run"], ["trace"], ["debug", "--batch"], ["serve", "--listen", "0"]],
                         ids=lambda words: words[0])
def test_a_run_that_ends_without_the_followed_program_fails(command):
    result = run([EMUSTUB, *command, "--follow", "absent", *family("x86-64")])
    assert result.returncode == 125 and "no process had executed absent; there were child, parent" in result.stderr


@pytest.mark.parametrize("command", [["run"], ["debug", "--batch"]], ids=lambda words: words[0])
def test_a_crash_before_the_followed_program_is_explained(command):
    result = run([EMUSTUB, *command, "--follow", "absent", parent()])
    assert result.returncode == 125 and "killed by SIGSEGV" in result.stderr


def test_ctrl_c_ends_the_wait():
    with subprocess.Popen([EMUSTUB, "debug", "--follow", "child", *family("x86-64", "daemon")], stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert "waiting until a process executes child" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == -signal.SIGINT
