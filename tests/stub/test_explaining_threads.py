"""Reports, `writer`, `frames`, `ps` and `trace` say which thread and process they mean, and cross between them."""

import json
import re

from debuggers import Server, gdb
from guests import EMUSTUB, compile_guest, run, run_emustub

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("pthread", "stdio", "string", "sys/mman", "sys/wait", "unistd"))


def build(cpu, body):
    return compile_guest(cpu, HEADERS + body, "-g", "-w", "-static", "-fno-stack-protector")


def test_a_childs_smash_is_traced_past_the_turns_of_others(cpu):
    program = build(cpu, """
        int ends[2];
        void handle(void) { char request[16]; read(ends[0], request, 64); }
        int main(void) {
            char flood[64];
            int status;
            pipe(ends);
            if (fork() == 0) { handle(); _exit(0); }
            usleep(20000);
            write(ends[1], memset(flood, 'A', sizeof flood), sizeof flood);
            wait(&status);
            return WIFSIGNALED(status) ? 7 : 0;
        }""")
    result = run_emustub(program)
    assert result.returncode == 7
    for pattern in (r"process 4243 \(guest\) was killed by SIG", "the return address of handle was overwritten",
                    r"writer +the system call read\(3, \w+, 64\) at .*, in process 4243", "<- handle <- main",
                    r"64 bytes from \w+ \(request of handle\)"):
        assert re.search(pattern, result.stderr), result.stderr


def test_a_smash_by_another_thread_names_that_thread(cpu):
    program = build(cpu, """
        void* fill(void* buffer) { for (int i = 0; i < 64; ++i) ((char*)buffer)[i] = 'A'; return NULL; }
        pthread_t thread;
        void lend(void) { char buffer[8]; pthread_create(&thread, NULL, fill, buffer); pthread_join(thread, NULL); }
        int main(void) { char room[64]; lend(); }""")
    report = run_emustub(program).stderr
    assert "the return address of lend was overwritten" in report
    writer = r"writer .* at fill\+\w+, in thread 4243 \(guest\) of process 4242\n +calls +fill <- "
    assert re.search(writer, report), report


def test_writer_finds_other_threads_and_processes(cpu):
    program = build(cpu, """
        int own, *shared;
        void* by_thread(void* unused) { own = 1; return NULL; }
        void by_child(void) { own = 2; *shared = 3; }
        void done(void) {}
        int main(void) {
            pthread_t thread;
            shared = mmap((void*)0x20000000, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            pthread_create(&thread, NULL, by_thread, NULL);
            pthread_join(thread, NULL);
            if (fork() == 0) { by_child(); pause(); }
            while (*shared == 0) usleep(100);
            usleep(1000);
            done();
        }""")
    with Server(program) as server:
        gdb(f"target remote {server.endpoint}", "break done", "continue",
            ("monitor writer own 4", r"at by_thread\+\w+, in thread 4243", "from 0x0 to 0x1"),
            ("monitor writer 0x20000000 4", r"at by_child\+\w+, in process 4244", "from 0x0 to 0x3"),
            ("monitor frames", r"^process 4242 \(guest\):\n#0 .* in done"),
            ("monitor ps", r"\* thread 4242 \(guest\) has the CPU",
             r"process 4244, child of 4242: .*\n  thread 4244 \(guest\) waits for pause\(\)"),
            "kill")


def test_trace_follows_threads_and_children(cpu):
    program = build(cpu, """
        int twice(int n) { return 2 * n; }
        void* work(void* n) { usleep(1000); return (void*)(long)twice((long)n); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, (void*)4);
            pthread_join(thread, NULL);
            if (fork() == 0) _exit(twice(5));
            wait(NULL);
            return twice(0);
        }""")
    parts = run([EMUSTUB, "trace", program]).stdout.split("\n\n")
    assert [part.splitlines()[0] for part in parts] == [
        "process 4242 (guest):", "thread 4243 (guest) of process 4242:", "process 4244 (guest):"]
    for part, call in zip(parts, ("\n  twice(n=0) = 0", "\n  twice(n=4) = 8", "\ntwice(n=5) = 10")):
        assert call in part and part.count("twice") == 1, part
    calls = json.loads(run([EMUSTUB, "trace", "--json", "--function", "twice", program]).stdout)["calls"]
    assert [(call["thread"], call["process"], call["result"]["text"]) for call in calls] == [
        (4243, 4242, "8"), (4244, 4244, "10"), (4242, 4242, "0")]
