"""emustub as a Unix process: the signals that it is sent, and the limits that it runs under."""

import contextlib
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from guests import EMUSTUB, compile_guest, run, run_emustub, run_oracle

# It waits for input, having done to signal argv[2] what argv[1] says.
WAITER = r"""#include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    static void handle(int number) {  /* not dprintf, which the signal may have interrupted */
        char text[16];
        write(1, text, snprintf(text, sizeof text, "handled %d\n", number));
    }
    int main(int argc, char **argv) {
        int number = atoi(argv[2]);
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        if (*argv[1] == 'h') signal(number, handle);
        if (*argv[1] == 'i') signal(number, SIG_IGN);
        if (*argv[1] == 'w') sigprocmask(SIG_BLOCK, &set, NULL);
        dprintf(1, "ready\n");
        if (*argv[1] == 'w') dprintf(1, "took %d\n", sigwaitinfo(&set, NULL));
        if (*argv[1] == 's') raise(number);
        getchar();
        sigpending(&set);
        dprintf(1, "pending %d\n", sigismember(&set, number));
        return 7;
    }"""
STOPS = [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]
UNCATCHABLE = [signal.SIGKILL, signal.SIGSTOP]
CATCHABLE = [number for number in [*range(1, 32), signal.SIGRTMIN, signal.SIGRTMAX] if number not in UNCATCHABLE]


@contextlib.contextmanager
def started(command, prepare=None, **options):
    def before():
        os.setpgid(0, 0)  # or else the group may be an orphan, which cannot be stopped
        if prepare:
            prepare()

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, preexec_fn=before, **pipes, **options) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


def outcome(command, number, stops=False, **options):
    with started(command, **options) as process:
        if number:
            process.send_signal(number)
        if stops:
            process.stdin.close()  # so that one that fails to stop ends
            process.stdin = None
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            process.send_signal(signal.SIGCONT)
        output = process.communicate(timeout=30)[0]
        return process.returncode if process.returncode >= 0 else 128 - process.returncode, output


@pytest.mark.parametrize("action", ["handle", "ignore", "wait", "default"])
def test_each_signal_does_what_it_does_natively(action):
    for number in CATCHABLE:
        command = [compile_guest("x86-64", WAITER, "-static"), action, str(int(number))]
        stops = action == "default" and number in STOPS
        ours = outcome([EMUSTUB, "run", *command], number, stops)
        if number in (signal.SIGINT, signal.SIGTERM) and action in ("ignore", "wait"):
            assert ours == (128 + number, b"")
        else:
            assert ours == outcome(command, number, stops), number


def test_ctrl_c_five_times_ends_a_guest_that_handles_it():
    program = compile_guest("x86-64", r"""#include <signal.h>
        #include <unistd.h>
        static void on_signal(int number) { write(1, "no\n", 3); }
        int main(void) { signal(SIGINT, on_signal); write(1, "ready\n", 6); for (;;) pause(); }""", "-static")
    with started([EMUSTUB, "run", program]) as process:
        for _ in range(4):
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == b"no\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 128 + signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGFPE], ids=lambda number: number.name)
def test_a_fault_signal_that_is_sent_reaches_a_busy_guest_whose_own_faults_still_work(number, engine):
    program = compile_guest("x86-64", r"""#include <setjmp.h>
        #include <signal.h>
        #include <stdio.h>
        static sigjmp_buf back;
        static volatile int sent, zero;
        static void handle(int number, siginfo_t *info, void *context) {
            if (info->si_code > 0) siglongjmp(back, 1);
            sent = number;
        }
        int main(void) {
            struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};
            sigaction(SIGSEGV, &action, 0);
            sigaction(SIGFPE, &action, 0);
            dprintf(1, "ready\n");
            while (!sent) continue;
            for (volatile int i = 0; i < 1000; ++i) {
                if (!sigsetjmp(back, 1)) zero = i % 2 ? *(int *)(long)zero : i / zero;
            }
            return sent;
        }""", "-static")
    assert outcome([EMUSTUB, "run", "--engine", engine, program], number) == outcome([program], number) == (number, b"")


def test_signals_reach_a_traced_guest_and_get_its_numbers():
    program = compile_guest("mips", WAITER, "-static")
    status, output = outcome([EMUSTUB, "trace", program, "handle", "16"], signal.SIGUSR1)
    assert status == 7 and output.startswith(b"handled 16\n") and b"main" in output


def test_a_guest_that_stops_itself_stops_emustub():
    command = [EMUSTUB, "run", compile_guest("x86-64", WAITER, "-static"), "stop", str(signal.SIGSTOP.value)]
    assert outcome(command, 0, stops=True) == (7, b"pending 0\n")


def ignore_hangup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def block_hangup():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


@pytest.mark.parametrize("prepare", [ignore_hangup, block_hangup])
@pytest.mark.parametrize("action", ["default", "handle"])
def test_ignored_and_blocked_signals_are_inherited(prepare, action):
    command = [compile_guest("x86-64", WAITER, "-static"), action, "1"]
    native = outcome(command, signal.SIGHUP, prepare=prepare)
    assert outcome([EMUSTUB, "run", *command], signal.SIGHUP, prepare=prepare) == native and native[0] == 7


def test_a_windows_program_takes_the_default_actions():
    source = '#include <stdio.h>\nint main(void) { puts("ready"); getchar(); return 7; }'
    command = [EMUSTUB, "run", compile_guest("win64", source)]
    assert outcome(command, signal.SIGHUP)[0] == 129
    assert outcome(command, signal.SIGHUP, prepare=ignore_hangup)[0] == 7
    assert outcome(command, signal.SIGWINCH)[0] == 7
    assert outcome(command, signal.SIGTSTP, stops=True)[0] == 7


WRITER = r"""#include <stdio.h>
    #include <unistd.h>
    void save(void) { fputs("canary", fopen("/tmp/work", "w")); }
    int main(int argc, char **argv) {
        if (argc > 1) return 0;
        save();
        fflush(NULL);
        dprintf(1, "ready\n");
        getchar();
    }"""


def kept(folder):
    return [path.read_text() for path in folder.rglob("work")]


@pytest.mark.parametrize("command", ["run", "trace"])
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGSEGV, signal.SIGFPE], ids=lambda number: number.name)
def test_files_are_kept_after_a_fatal_signal(command, number, tmp_path):
    words = [EMUSTUB, command, "--keep", tmp_path / "kept", compile_guest("x86-64", WRITER)]
    assert outcome(words, number)[0] == 128 + number
    assert kept(tmp_path) == ["canary"]


START_UP = r"""#include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    __attribute__((constructor)) static void start(void) {
        FILE *file = fopen("/tmp/work", "w");
        fputs("canary", file);
        fclose(file);
        write(1, "ready\n", 6);
        const char ending = *getenv("ENDING");
        if (ending == 'e') exit(3);
        if (ending == 'f') *(volatile int *)0 = 0;
        if (ending == 'w') getchar();
        while (ending == 's') continue;
    }
    int function(void) { return 1; }
    int main(void) {}"""


@pytest.mark.parametrize("ending, number", [("exit", 0), ("fault", 0), ("none", 0), ("wait", signal.SIGTERM),
                                            ("spin", signal.SIGINT), ("spin", signal.SIGSEGV)])
@pytest.mark.parametrize("guest, flag", [("x86-64", "-static"), ("win64", "-shared")])
@pytest.mark.parametrize("command", [["run"], ["serve", "--listen", "0"]], ids=["run", "serve"])
def test_files_are_kept_when_start_up_code_ends_the_run(command, guest, flag, ending, number, tmp_path):
    words = [EMUSTUB, *command, "--keep", tmp_path / "kept", "--env", f"ENDING={ending}", "--call",
             "absent()" if ending == "none" else "function()", compile_guest(guest, START_UP, flag)]
    with started(words) as process:
        if number:
            process.send_signal(number)
        assert process.wait(20) == (-number or 125)
    assert kept(tmp_path) == ["canary"]


def test_files_are_kept_after_a_failure_of_emustubs_own(tmp_path):
    with open("/dev/full", "w") as full:
        result = run([EMUSTUB, "trace", "--keep", tmp_path / "kept", compile_guest("x86-64", WRITER)],
                     capture_output=False, stdout=full)
    assert (result.returncode, kept(tmp_path)) == (125, ["canary"])


def test_what_a_called_function_buffered_is_kept(tmp_path):
    result = run_emustub("--keep", tmp_path / "kept", "--call", "save()", compile_guest("x86-64", WRITER), "idle")
    assert (result.returncode, kept(tmp_path)) == (0, ["canary"])


def limited(which, amount):
    return {"preexec_fn": lambda: resource.setrlimit(which, (amount, amount))}


@pytest.mark.parametrize("which, amount", [(resource.RLIMIT_FSIZE, 0), (resource.RLIMIT_FSIZE, 100_000 << 10),
                                           (resource.RLIMIT_STACK, 64 << 10), (resource.RLIMIT_NOFILE, 16)])
@pytest.mark.parametrize("command", ["run", "trace"])
@pytest.mark.unsanitized
def test_it_works_under_a_limit(which, amount, command):
    result = run([EMUSTUB, command, "/bin/echo", "hi"], env={}, **limited(which, amount))
    assert (result.returncode, result.stdout[:3], result.stderr) == (0, "hi\n", "")


@pytest.mark.parametrize("which, amounts", [(resource.RLIMIT_AS, [size << 20 for size in (48, 96, 300, 4000)]),
                                            (resource.RLIMIT_DATA, [size << 20 for size in (4, 16, 64, 300)]),
                                            (resource.RLIMIT_NOFILE, range(4, 10))])
@pytest.mark.unsanitized
def test_a_limit_that_is_too_low_is_no_silent_death(which, amounts):
    for amount in amounts:
        result = run_emustub("/bin/echo", "hi", **limited(which, amount))
        assert result.stdout == "hi\n" or (0 < result.returncode < 128 and result.stderr), amount


@pytest.mark.parametrize("which, option, sizes", [(resource.RLIMIT_AS, "-v", [32, 48, 64, 96, 128, 300, 600]),
                                                  (resource.RLIMIT_DATA, "-d", [8, 16, 64, 300, 600])])
@pytest.mark.parametrize("guest", ["x86-64", "win32", "bare"])
@pytest.mark.unsanitized
def test_a_limit_on_memory_is_named_and_a_higher_one_does_no_worse(which, option, sizes, guest):
    program = ["--arch", "i386", "hex:f4"] if guest == "bare" else [compile_guest(guest, "int main(void) {}")]
    statuses = []
    for size in sizes:
        result = run_emustub(*program, **limited(which, size << 20))
        assert result.returncode == 0 or f"`ulimit {option} {size << 10}`" in result.stderr
        statuses.append(result.returncode)
    assert statuses == sorted(statuses, reverse=True) and statuses[-1] == 0


@pytest.mark.parametrize("action", ["SIG_DFL", "SIG_IGN"])
@pytest.mark.parametrize("target", ["1", 'open("out", O_WRONLY)'])
def test_a_write_past_the_limit_on_file_size(action, target, tmp_path):
    program = compile_guest("x86-64", f"""#include "{Path(__file__).parent}/../guests/linux/show.h"
        int main(void) {{
            const int out = {target};
            stdout = stderr;
            signal(SIGXFSZ, {action});
            SHOW(write(out, "0123456789", 10));
            SHOW(write(out, "a", 1));
            SHOW(ftruncate(out, 100));
        }}""", "-static")

    def observe(*words):
        with open(tmp_path / "out", "w") as out:
            result = run([*words, program], capture_output=False, stdout=out, stderr=subprocess.PIPE, cwd=tmp_path,
                         **limited(resource.RLIMIT_FSIZE, 6))
        return result.returncode, re.split("emustub:", result.stderr)[0], (tmp_path / "out").read_text()

    assert observe(EMUSTUB, "run", "--mount", f"{tmp_path}:{tmp_path}:rw") == observe()


def test_cpu_timers_stand_still_during_a_sleep():
    program = compile_guest("x86-64", """#include <signal.h>
        #include <sys/time.h>
        #include <unistd.h>
        static volatile int fired;
        static void note(int number) { fired = 1; }
        int main(void) {
            signal(SIGVTALRM, note);
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, 0);
            const int early = usleep(200000) != 0 || fired;
            while (!fired) continue;
            return 7 + early;
        }""", "-static")
    assert run_emustub(program).returncode == run([program]).returncode == 7


@pytest.mark.parametrize("register, value", [(31, 0x8401), (26, 0x8000)], ids=["fcsr", "fexr"])
def test_a_ctc1_that_traps_has_written_its_value(register, value, engine):
    program = compile_guest("mips", rf"""#include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <ucontext.h>
        static void report(int number, siginfo_t *info, void *context) {{
            unsigned fcsr;
            __asm__ volatile("cfc1 %0, $31" : "=r"(fcsr));
            printf("%x\n", fcsr & 0xfff);
            exit(0);
        }}
        int main(void) {{
            sigaction(SIGFPE, &(struct sigaction){{.sa_sigaction = report, .sa_flags = SA_SIGINFO}}, 0);
            __asm__ volatile("ctc1 %0, $31; ctc1 %1, ${register}" : : "r"(0x402), "r"({value} | 0x10));
        }}""", "-static")
    expected = run_oracle("mips", program).stdout
    assert expected and run_emustub("--engine", engine, program).stdout == expected
