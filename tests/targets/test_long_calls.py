"""A system call or served function with much to do can be interrupted, and gives the same result for it."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from debuggers import TIMEOUT, Client, Server, symbols
from guests import CPUS, EMUSTUB, compile_guest, run, run_emustub, run_oracle

SIZE = 20 << 20
LONG_CALLS = {"read": 0, "write": 1, "mmap": 9, "munmap": 11, "brk": 12, "pread": 17, "readv": 19, "mremap": 25,
              "msync": 26, "madvise": 28, "sendfile": 40, "exit_group": 231, "getrandom": 318}


def long_calls(cpu="x86-64"):
    return compile_guest(cpu, Path("linux/long_calls.c"), "-w", "-static")


def run_one_slice(client):
    """A signal is delivered before an interrupt is heeded, and this one is ignored."""
    client.socket.sendall(b"+$C1c#d7\x03")
    return client.receive()


def visit(client, function, until):
    """What a debugger does to call a function on x86-64."""
    registers = client.ask("g")
    stack_pointer = int.from_bytes(bytes.fromhex(client.ask("p7")), "little")
    for number, value in (7, (stack_pointer & -16) - 264), (16, function):
        assert client.ask(f"P{number:x}={value.to_bytes(8, 'little').hex()}") == "OK"
    client.run_to(until)
    assert client.ask("G" + registers) == "OK"


def test_results_match_the_kernel_under_a_fast_timer(cpu, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    ours.mkdir()
    theirs.mkdir()
    expected = run_oracle("x86-64", long_calls(), "timer", cwd=theirs)
    result = run_emustub("--mount", f"{ours}:{ours}:rw", long_calls(cpu), "timer", cwd=ours)
    assert (result.returncode, result.stdout) == (0, expected.stdout), result.stderr
    assert (ours / "b").read_bytes() == (theirs / "b").read_bytes()


def test_each_long_call_can_be_interrupted_and_replayed(tmp_path):
    data = symbols(CPUS["x86-64"], long_calls())["data"]
    interrupted = set()
    with Server(long_calls(), cwd=tmp_path) as server, Client(server.endpoint) as client:
        client.ask("QCatchSyscalls:1")
        while not (stop := client.ask("c")).startswith("W"):
            if entry := re.search("syscall_entry:(\\w+)", stop):
                tick = client.json("now")["tick"]
                last = tick, client.ask("g"), client.read(data + SIZE - 8192, 8192)
                if run_one_slice(client).startswith("T02") and client.json("now")["tick"] == tick:
                    interrupted.add(int(entry[1], 16))
        client.monitor("goto start")
        client.monitor(f"goto {last[0]}")
        assert (client.ask("g"), client.read(data + SIZE - 8192, 8192)) == last[1:]
        client.ask("k")
        assert not list(tmp_path.iterdir())
        assert server.finish() == run_oracle("x86-64", long_calls(), cwd=tmp_path).stdout
    assert interrupted == set(LONG_CALLS.values())


def test_a_debugger_may_call_a_function_in_the_middle_of_a_long_call(tmp_path):
    names = symbols(CPUS["x86-64"], long_calls())
    visits = 0
    with Server(long_calls(), cwd=tmp_path) as server, Client(server.endpoint) as client:
        client.ask("QCatchSyscalls:1")
        while (stop := client.ask("c")).startswith("T") and visits < 100:
            tick = client.json("now")["tick"]
            is_paused = "syscall_entry" in stop and run_one_slice(client).startswith("T02")
            if is_paused and client.json("now")["tick"] == tick:
                client.ask("QCatchSyscalls:0")
                visit(client, names["aside"], names["done"])
                client.ask("s")
                client.ask("QCatchSyscalls:1")
                visits += 1
        client.ask("k")
        assert server.finish() == run_oracle("x86-64", long_calls(), cwd=tmp_path).stdout
    assert len(LONG_CALLS) <= visits < 100


def test_a_debugger_may_call_a_function_while_a_served_one_waits_to_print():
    program = compile_guest("x86-64", """
        #include <stdio.h>
        #include <string.h>
        char text[1 << 20];
        void done(void) {}
        void aside(void) { puts("aside"), done(); }
        int main(void) { puts(memset(text, 120, sizeof text - 1)); }""", "-static")
    names = symbols(CPUS["x86-64"], program)
    with Server("--hook=puts=like:puts", program) as server, \
            Client(server.endpoint) as client, ThreadPoolExecutor() as pool:
        client.run_to(names["puts"])
        assert run_one_slice(client).startswith("T02")
        output = pool.submit(server.process.stdout.read)
        visit(client, names["aside"], names["done"])
        assert client.ask("c") == "W00"
        client.socket.close()
        before, after = output.result(TIMEOUT).split("aside\n")
    assert before and after and len(before + after) == 1 << 20


def test_a_watch_sees_the_first_part_of_a_long_read(tmp_path):
    names = symbols(CPUS["x86-64"], long_calls())
    with Server(long_calls(), cwd=tmp_path) as server, Client(server.endpoint) as client:
        client.ask(f"Z2,{names['data'] + 1:x},1")
        assert "watch:" in client.ask("c")
        assert "getrandom" in client.monitor(f"writer {names['data'] + 1:x} 1")
        client.ask(f"z2,{names['data'] + 1:x},1")
        client.run_to(names["done"])
        assert "pread" in client.monitor("writer data 1")


def test_a_read_larger_than_the_cap_ends_history_there(tmp_path):
    with Server("--history", "12M", long_calls(), cwd=tmp_path) as server, Client(server.endpoint) as client:
        client.run_to(symbols(CPUS["x86-64"], long_calls())["done"])
        end = client.json("now")
        assert end["earliest"] > 0 and end["history_bytes"] <= 12 << 20
        assert "replaylog:begin" in client.ask("bc")
        assert client.ask("c") == "W00"


@pytest.mark.parametrize("system", ["x86-64", "win32"])
def test_a_large_host_file_is_copied_whole_for_writing(system, tmp_path):
    contents = random.Random(1).randbytes(SIZE + 5)
    (tmp_path / "large").write_bytes(contents)
    program = compile_guest(system, r"""
        #include <stdio.h>
        int main(void) {
            FILE* file = freopen("large", "r+b", stdin);
            fputc(7, file);
            for (int i = 0; i <= 20; i++) fseek(file, i << 20, SEEK_SET), printf("%d ", fgetc(file));
        }""")
    assert run_emustub(program, cwd=tmp_path).stdout.split() == ["7", *map(str, contents[1 << 20::1 << 20])]
    assert (tmp_path / "large").read_bytes() == contents


def test_many_vast_watches_do_not_hold_up_a_resume():
    with Server("example:callme") as server, Client(server.endpoint) as client:
        for index in range(20000):
            assert client.ask(f"Z2,{(1 << 32) + index:x},1000000") == "OK"
        assert client.ask("c") == "W00"


def test_conditions_that_loop_do_not_add_up():
    count_down = ";Xb,2327102201032820000327"  # from 10,000 to 0, which is false
    for copies, stop in (1, "W00"), (2, "T05"):
        with Server("example:callme") as server, Client(server.endpoint) as client:
            assert client.ask(f"Z0,{client.json('now')['pc'][2:]},1" + count_down * copies) == "OK"
            assert client.ask("c").startswith(stop)


GREEDY = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
int main(int argc, char** argv) {
    char* vast = mmap(0, 6UL << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argv[1][0] == 'b') memset(vast, 1, 6UL << 30);
    if (argv[1][0] == 's') return memchr(vast, 1, 6UL << 30) != 0;
    memset(vast, 'a', 30 << 20);
    memset(vast + (40 << 20), 'a', 10 << 20);
    vast[(50 << 20) - 1] = 'b';
    char* other = vast + (40 << 20);
    printf("%d %zu %zu %d %d ", strstr(vast, other) != 0, strcspn(vast, other + (10 << 20) - 1), strspn(other, vast),
           strcmp(vast, other) < 0, memcmp(other, vast, 20 << 20) > 0);
    memmove(other + 5, other, 10 << 20);
    printf("%ld ", (char*)memchr(other, 'b', 20 << 20) - other);
    memmove(other, other + 7, 11 << 20);
    printf("%ld\n", (char*)memchr(other, 'b', 20 << 20) - other);
}"""
HOOKED = "memset memchr memmove memcmp strstr strspn strcspn strcmp".split()


def run_hooked(scene):
    program = compile_guest("x86-64", GREEDY, "-fno-builtin")
    return run_emustub(*(f"--hook={name}=like:{name}" for name in HOOKED), program, scene), program


def test_served_functions_take_large_blocks():
    result, program = run_hooked("large")
    assert result.stdout == run_oracle("x86-64", program, "large").stdout != "", result.stderr


@pytest.mark.parametrize("scene, limit", [("block", "more than 1G"), ("search", "more than 256M")])
def test_served_functions_refuse_vast_ones(scene, limit):
    result, _ = run_hooked(scene)
    assert result.returncode == 134 and limit in result.stderr


COPY = r"""
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    enum { kSize = 24 << 20 };
    char* text = malloc(kSize);
    size_t size = fread(text, 1, kSize, stdin);
    FILE* file = fopen("copy", "w+b");
    fwrite(text, 1, size, file);
    rewind(file);
    text = calloc(kSize, 1);
    fwrite(text, 1, fread(text, 1, kSize, file), stdout);
}"""


def test_a_windows_program_moves_large_blocks_through_pipes_and_files(tmp_path):
    lines = [b"%d a\rb" % number for number in range(1_700_000)]
    result = run_emustub(compile_guest("win64", COPY), input=b"\r\n".join(lines), text=False, cwd=tmp_path)
    assert result.returncode == 0 and result.stdout == b"\n".join(lines)


def test_endless_input_does_not_fill_the_host():
    program = compile_guest("win32", "#include <stdio.h>\nint main(void) { char line[9]; return !gets(line); }", "-w")
    with open("/dev/zero") as zeros:
        result = run_emustub("--history", "0", program, stdin=zeros)
    assert result.returncode == 134 and "longer than 64M" in result.stderr


@pytest.mark.parametrize("windows", ["win32", "win64"])
def test_awkward_arguments_to_imports_neither_crash_nor_hang(windows, tmp_path):
    values = ["0", "1", "2", "4", "8", "-1", "0x1000", "0x7fffffff", "0x80000000", "0x400000", '"a"', '"r+"',
              '"%s%n%*d"', 'L"b"', "out(64)", "out(4096)", "ref(-1)"]
    listing = run([EMUSTUB, "imports"]).stdout
    program = compile_guest(windows, """
        #include <windows.h>
        int call(char* library, char* name, size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g) {
            return GetProcAddress(LoadLibraryA(library), name)(a, b, c, d, e, f, g, a);
        }
        int main(void) { return 0; }""", "-w")
    chance = random.Random(1)
    returned = 0
    with Server("--stdin", "/dev/null", program, cwd=tmp_path) as server, Client(server.endpoint) as client:
        for pipe in (server.process.stdout, server.process.stderr):
            threading.Thread(target=pipe.buffer.read, daemon=True).start()
        for library, name in 3 * [line.split("!") for line in listing.split() if not line.endswith("!Sleep")]:
            command = f'call call("{library}", "{name}", {", ".join(chance.choices(values, k=7))})'
            returned += client.ask("qRcmd," + command.encode().hex()) == "OK"
        assert returned > 500 and client.ask("c") == "W00"
    assert not list(tmp_path.iterdir())
