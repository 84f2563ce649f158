"""Threads and processes do what they do on the host's kernel, and can be rewound."""

import fcntl
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from debuggers import HISTORY_START, Server, gdb
from guests import CACHE, CPUS, EMUSTUB, GUESTS, both_engines, compile_guest, run, run_emustub, run_oracle
from guests.debian import unpack_with_dependencies
from test_busybox import busybox
from test_linux_calls import assert_same, guest, small

FAMILIES = ["threads", "processes", "ipc", "ptys", "effects"]


def fresh(folder):
    folder.mkdir()
    return folder


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """What a family prints on the host. qemu lacks robust futexes and ptrace, so MIPS has the same oracle."""
    results = {}

    def result_of(name):
        if name not in results:
            results[name] = run_oracle("x86-64", guest("x86-64", name), cwd=tmp_path_factory.mktemp(name))
        return results[name]

    return result_of


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.also_on("mips64", "mipsn32")
def test_family_matches_the_host(cpu, engine, name, native, tmp_path):
    ours = run_emustub("--engine", engine, "--discard", guest(cpu, name), cwd=tmp_path)
    assert_same(ours, native(name))
    assert "not emulated" not in ours.stderr


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("seed", ["1", "2"])
def test_family_matches_the_host_on_any_schedule(name, seed, native, tmp_path):
    assert_same(run_emustub("--schedule", "chaos", "--seed", seed, "--discard", guest("mipsel", name), cwd=tmp_path),
                native(name))


@pytest.mark.parametrize("name", FAMILIES[1:])
def test_a_replay_of_a_family_has_the_same_digest(name, tmp_path):
    with Server("--discard", guest("x86-64", name), cwd=tmp_path) as server:
        transcript = gdb(f"target remote {server.endpoint}", "handle all nostop noprint pass", "tbreak exit",
                         "continue", ("monitor digest", "0x"), ("reverse-continue", HISTORY_START), "tbreak exit",
                         ("continue", "Temporary breakpoint"), "monitor digest")
    assert transcript.outputs[4] == transcript.outputs[8]


RACE = """
    #include <pthread.h>
    #include <sys/random.h>
    #include <time.h>
    static volatile int count;
    static void* add(void* unused) { for (int i = 0; i < 20000; ++i) ++count; return NULL; }
    int main(void) {
        pthread_t one, other;
        unsigned random;
        pthread_create(&one, NULL, add, NULL);
        pthread_create(&other, NULL, add, NULL);
        pthread_join(one, NULL);
        pthread_join(other, NULL);
        getrandom(&random, sizeof random, 0);
        printf("%d %u\\n", count, random);
    }"""


def test_chaos_finds_a_race_and_its_seed_repeats_it():
    program = small("mips", RACE)
    assert run_emustub(program).stdout.split()[0] == "40000"
    outputs = [run_emustub("--schedule", "chaos", "--seed", str(seed), program).stdout for seed in range(6)]
    assert len({output.split()[0] for output in outputs}) > 2
    first = run_emustub("--schedule", "chaos", program)
    seed = re.search(r"--seed (\d+)", first.stderr)[1]
    assert run_emustub("--schedule", "chaos", "--seed", seed, "--engine", "interpreter", program).stdout == first.stdout


def test_a_thread_that_spins_on_system_calls_gets_turns_of_500_calls():
    program = small("mipsel", """
        #include <pthread.h>
        #include <sched.h>
        static volatile int calls, is_over;
        static void* spin(void* unused) { for (; !is_over; ++calls) getppid(); return NULL; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, spin, NULL);
            while (calls == 0) sched_yield();
            const int before = calls;
            sched_yield();
            is_over = 1;
            printf("%d", calls - before);
        }""")
    assert 450 < int(run_emustub(program).stdout) <= 2_000_000 // 4_000  # a turn and a call, in docs/processes.md


def test_time_from_ticks_jumps_over_sleeps_and_repeats():
    program = small("i386", """
        #include <pthread.h>
        #include <time.h>
        static volatile long spins, is_over;
        static void* spin(void* unused) { while (!is_over) ++spins; return NULL; }
        int main(void) {
            struct timespec now;
            const time_t start = time(NULL);
            sleep(86400);
            pthread_t thread;
            pthread_create(&thread, NULL, spin, NULL);
            usleep(3000);
            is_over = 1;
            clock_gettime(CLOCK_REALTIME, &now);
            printf("%ld %ld %ld\\n", now.tv_sec - start, now.tv_nsec, spins);
        }""")
    outputs = {run_emustub("--clock", "ticks", "--engine", engine, program).stdout for engine in both_engines()}
    assert len(outputs) == 1 and outputs.pop().startswith("86400 ")


def test_a_deadlock_names_each_threads_calls_and_what_it_waits_for(cpu):
    program = small(cpu, """
        #include <pthread.h>
        pthread_mutex_t one = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
        pthread_barrier_t both;
        void take(pthread_mutex_t* first, pthread_mutex_t* second) {
            pthread_mutex_lock(first);
            pthread_barrier_wait(&both);
            pthread_mutex_lock(second);
        }
        void* backwards(void* unused) { take(&other, &one); return NULL; }
        int main(void) {
            pthread_t thread;
            int ends[2];
            pipe(ends);
            if (fork() == 0) return read(ends[0], ends, 1);
            pthread_barrier_init(&both, NULL, 2);
            pthread_create(&thread, NULL, backwards, NULL);
            take(&one, &other);
        }""")
    result = run_emustub(program)
    assert result.returncode == 124
    for pattern in (r"process 4242 \(guest\) waits for the lock at \w+, which thread 4244 holds\n.* <- take <- main",
                    r"process 4243 \(guest\) waits for read\(3, \w+, 1\) on pipe:.*\n.*read <- main",
                    r"thread 4244 \(guest\) of process 4242 waits for .* thread 4242 holds\n.* <- take <- backwards"):
        assert re.search(pattern, result.stderr), result.stderr


def test_a_daemon_keeps_the_run_alive_and_the_status_is_the_first_programs():
    result = run_emustub("/bin/sh", "-c", "(sleep 0.1; echo late; exit 9) & exit 3")
    assert (result.stdout, result.returncode) == ("late\n", 3)


@pytest.mark.parametrize("script", ["sleep 100 & echo ready; wait", "(echo ready; sleep 100) &"])
def test_ctrl_c_ends_every_process(script):
    with subprocess.Popen([EMUSTUB, "run", "/bin/sh", "-c", script], stdout=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (128 + signal.SIGINT, -signal.SIGINT)


def test_system_runs_the_hosts_shell_and_is_logged(cpu, tmp_path):
    (tmp_path / "flag.txt").write_text("the flag\n")
    program = compile_guest(cpu, """
        #include <stdlib.h>
        int win(void) { return system("/bin/cat flag.txt"); }
        int main(void) { return win(); }""")
    result = run_emustub("--log-commands", program, cwd=tmp_path)
    assert (result.stdout, result.returncode) == ("the flag\n", 0)
    assert re.search(r"executes sh -c (-- )?'/bin/cat flag.txt'\n  from .*<- win <- main", result.stderr), result.stderr


def test_a_shell_runs_dynamic_programs_for_every_cpu(tmp_path):
    source = """
        #include <stdio.h>
        #include <sys/utsname.h>
        int main(void) { struct utsname name; uname(&name); puts(name.machine); }"""
    for cpu in CPUS:
        (tmp_path / cpu).write_bytes(compile_guest(cpu, source).read_bytes())
        (tmp_path / cpu).chmod(0o755)
    result = run_emustub("/bin/sh", "-c", "./mips; ./mipsel; ./i386; ./x86-64", cwd=tmp_path)
    assert result.stdout.split() == ["mips", "mips", "i686", "x86_64"], result.stderr


def test_a_static_program_runs_a_dynamic_one_for_its_own_cpu(cpu, tmp_path):
    (tmp_path / "dynamic").write_bytes(compile_guest(cpu, "int main(void) { return 7; }").read_bytes())
    (tmp_path / "dynamic").chmod(0o755)
    source = '#include <unistd.h>\nint main(void) { return execl("dynamic", "dynamic", NULL); }'
    assert run_emustub(compile_guest(cpu, source, "-static"), cwd=tmp_path).returncode == 7


def test_the_systems_programs_cannot_be_changed():
    before = Path("/usr/bin/yes").read_bytes()
    assert run_emustub("--discard", "/bin/sh", "-c", "echo x > /usr/bin/yes; cat /usr/bin/yes").stdout == "x\n"
    assert Path("/usr/bin/yes").read_bytes() == before


def test_hooks_go_on_in_children_and_new_programs(cpu):
    program = compile_guest(cpu, """
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int answer(void) { return 0; }
        int main(int count, char** words) {
            if (count == 1 && fork()) return wait(NULL), answer();
            printf("%d\\n", answer());
            fflush(stdout);
            return count == 1 && execl(words[0], "", "again", NULL);
        }""")
    result = run_emustub("--hook", "answer=42", program)
    assert (result.stdout, result.stderr, result.returncode) == ("42\n42\n", "", 42)


def test_there_is_room_for_many_and_then_eagain():
    program = small("x86-64", """
        #include <pthread.h>
        static void* rest(void* unused) { pause(); return NULL; }
        int main(void) {
            int threads = 0, children = 0;
            for (pid_t child; (child = fork()) != -1; ++children) if (child == 0) pause();
            printf("%d %s\\n", children, strerrorname_np(errno));
            for (pthread_t thread; threads < 1000 && pthread_create(&thread, NULL, rest, NULL) == 0;) ++threads;
            printf("%d\\n", threads);
            fflush(stdout);
            kill(-1, SIGKILL);
        }""")
    result = run_emustub(program)
    assert (result.stdout, result.returncode) == ("511 EAGAIN\n1000\n", 0)
    assert result.stderr == "emustub: the guest was refused more than 512 processes\n"


def test_root_can_drop_its_rights_and_change_its_root(tmp_path):
    program = small("mipsel", """
        #include <sched.h>
        int main(void) {
            char folder[20];
            mkdir("/tmp/jail", 0755);
            close(creat("/tmp/jail/secret", 0600));
            symlink("/secret", "/tmp/jail/link");
            SHOW(lchown("/tmp/jail/link", 0, 7) || chroot("/tmp/jail") || chdir("/../.."));
            puts(getcwd(folder, sizeof folder));
            SHOW(close(open("link", O_RDONLY)));
            SHOW(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){5}));
            SHOW(setuid(99));
            SHOW(open("link", O_RDONLY));
            SHOW(creat("new", 0600));
            SHOW(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){6}));
            SHOW(setuid(0));
        }""")
    lines = run_emustub("--user", "0", "--discard", program, cwd=tmp_path).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["0", "/", "0", "0", "0", "EACCES", "EACCES", "EPERM", "EPERM"]


@pytest.mark.parametrize("call, lock", [("flock(file, LOCK_EX | LOCK_NB)", fcntl.flock),
                                        ("lockf(file, F_TLOCK, 0)", fcntl.lockf)], ids=["flock", "range"])
def test_a_lock_on_a_writable_mount_is_the_hosts_too(call, lock, tmp_path):
    program = small("i386", f"""
        #include <sys/file.h>
        int main(void) {{
            setvbuf(stdout, NULL, _IOLBF, 0);
            for (int file = open("/m/file", O_RDWR), round = 0; round < 2; ++round, getchar()) show("", {call});
            closefrom(3);
            puts("closed");
            getchar();
        }}""")
    command = [EMUSTUB, "run", "--mount", f"{tmp_path}:/m:rw", program]
    with open(tmp_path / "file", "w") as file:
        lock(file, fcntl.LOCK_EX)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            def next_line():
                print(file=process.stdin, flush=True)
                return process.stdout.readline()

            assert process.stdout.readline() == ": EAGAIN\n"
            lock(file, fcntl.LOCK_UN)
            assert next_line() == ": 0\n"
            with pytest.raises(BlockingIOError):
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert next_line() == "closed\n"
            lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


SCRIPT = """
    words() { for word in pear apple fig; do echo $word; done; }
    words | sort | tr a-z A-Z | while read line; do echo "<$line>"; done
    echo "$(words | wc -l) $( (exit 3); echo $?)"
    yes | head -n 2
    trap 'echo caught' USR1
    kill -USR1 $$
    sleep 100 & kill $!; wait $! 2>/dev/null; echo $?
    cat <<END | (read first; echo $first)
here
END
    exec env -i WORD=last env"""


@pytest.fixture(scope="module")
def mipsel_root():
    return unpack_with_dependencies(["dash", "xz-utils"], "mipsel")


@pytest.mark.parametrize("architecture", ["amd64", "i386", "mipsel"])
def test_busybox_sh(architecture):
    assert_same(run_emustub(busybox(architecture), "sh", "-c", SCRIPT), run([busybox("amd64"), "sh", "-c", SCRIPT]))


def test_dash(mipsel_root):
    theirs = run(["/bin/dash", "-c", SCRIPT])
    assert_same(run_emustub("/bin/dash", "-c", SCRIPT), theirs)
    assert_same(run_emustub(next(mipsel_root.glob("**/bin/dash")), "-c", SCRIPT), theirs)


def test_xz_with_threads(mipsel_root):
    data = b"".join(b"%d squared is %d\n" % (n, n * n) for n in range(20000))
    arguments, settings = ["-T3", "-1", "--block-size=100000"], {"input": data, "text": False}
    theirs = run(["xz", *arguments], **settings).stdout
    assert run_emustub("/usr/bin/xz", *arguments, **settings).stdout == theirs
    assert run_emustub("--sysroot", mipsel_root, "/usr/bin/xz", *arguments, **settings).stdout == theirs


def test_python():
    command = [sys.executable, "-S", "-c", """if True:
        import asyncio, concurrent.futures, multiprocessing, subprocess
        print(list(concurrent.futures.ThreadPoolExecutor(4).map(hex, range(8))))
        print(subprocess.run(["tr", "a", "b"], input=b"banana", capture_output=True).stdout)
        with multiprocessing.Pool(2) as pool:
            print(pool.map(abs, range(-4, 0)))

        async def main():
            child = await asyncio.create_subprocess_shell("echo child", stdout=subprocess.PIPE)
            print(await asyncio.gather(child.communicate(), asyncio.sleep(0.01, "slept")))
        asyncio.run(main())"""]
    assert_same(run_emustub(*command), run(command))


@pytest.mark.parametrize("architecture", ["amd64", "386", "mips", "mipsle"])
def test_go_with_goroutines(architecture, tmp_path):
    def build(target):
        settings = {"GOARCH": target, "GOCACHE": str(CACHE / "go-cache"), "CGO_ENABLED": "0"}
        subprocess.run(["go", "build", "-o", tmp_path / target, GUESTS / "linux" / "goroutines.go"],
                       env={**os.environ, **settings}, check=True)
        return tmp_path / target

    assert_same(run_emustub(build(architecture)), run([build("amd64")]))
