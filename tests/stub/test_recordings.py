"""--record, and opening what it wrote. The run that was recorded is the oracle for its replay."""

import json
import os
import random
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from debuggers import HISTORY_START, TIMEOUT, Client, Server, debug, debug_lldb
from guests import ALL_CPUS, EMUSTUB, compile_guest, firmware, images, kernels, recordings, run, run_emustub

GREETER = r"""
    #include <stdio.h>
    #include <string.h>
    int count;
    int twice(int x) { return 2 * x; }
    void greet(const char *name) {
        char room[16]; strcpy(room, name); printf("hi %s", room); fflush(stdout); /* a comment in the source */
    }
    int main(int words, char **word) {
        char line[200];
        FILE *input = words > 1 ? fopen(word[1], "r") : stdin;
        while (fgets(line, sizeof line, input)) count++, greet(line);
        return count;
    }"""
SMASH = "A" * 60 + "\n"

# A thread takes a request, while the first one spins; then a child answers with the time and a random number.
SERVER = r"""
    #include <netinet/in.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/random.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>
    char request[64];
    volatile int client, spins;
    void *take(void *unused) {
        int listener = socket(AF_INET, SOCK_STREAM, 0), accepted;
        bind(listener, (void *)&(struct sockaddr_in){AF_INET, htons(80)}, sizeof(struct sockaddr_in));
        listen(listener, 1);
        read(accepted = accept(listener, 0, 0), request, sizeof request - 1);
        client = accepted;
        return 0;
    }
    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, take, 0);
        while (!client) if (++spins % 1000 == 0) usleep(1000);
        if (fork() == 0) {
            unsigned number;
            getrandom(&number, sizeof number, 0);
            return dprintf(client, "%s %u %ld %d", request, number, (long)time(0), spins), 0;
        }
        wait(0);
        return 7;
    }"""


class Places:
    """A folder in which to record, and another in which to open the recording once the first has gone."""

    def __init__(self, root):
        self.here, self.there, self.file = root / "here", root / "there", root / "there" / "run.rec"
        self.here.mkdir()
        self.there.mkdir()

    def put(self, program):
        return "./" + Path(shutil.copy(program, self.here)).name

    def greeter(self, cpu="x86-64"):
        (self.here / "greeter.c").write_text(GREETER)
        run([f"{ALL_CPUS[str(cpu)].triplet}-gcc", "-g", "-w", "-fno-stack-protector", "greeter.c", "-o", "greeter"],
            cwd=self.here, check=True)
        return "./greeter"

    def record(self, *operands, **options):
        result = run_emustub("--record", self.file, *operands, cwd=self.here, **options)
        result.stderr, said = re.subn(r"emustub: recorded \d+ ticks in .*\n", "", result.stderr)
        assert said == 1, result.stderr
        return result

    def leave(self):
        shutil.rmtree(self.here)

    def play(self, *options, **more):
        return run_emustub(*options, self.file.name, cwd=self.there, **more)

    def held(self):
        listing = json.loads(run([EMUSTUB, "inspect", "--json", self.file]).stdout)
        return {one["path"]: one["extent"] for one in listing["files"]}


@pytest.fixture
def places(tmp_path):
    return Places(tmp_path)


def outcome(result):
    return result.stdout, result.stderr, result.returncode


def digests(client, ticks):
    found = {}
    for tick in ticks:
        client.monitor(f"goto {tick}")
        found[tick] = client.json("digest")["digest"]
    return found


def check_digests(places, operands, engine="jit", while_running=None, most=8):
    """Records under a debugger, which then takes digests of its own history."""
    dice = random.Random(1)
    with Server("--record", places.file, *operands, cwd=places.here, stdin=subprocess.DEVNULL) as server:
        with Client(server.endpoint) as client:
            client.ask("qSupported:multiprocess+")
            assert client.ask("QPassSignals:14") == "OK"
            client.send("c")
            if while_running:
                while_running()
            client.receive()
            last = client.json("now")["latest"]
            recorded = digests(client, [dice.randrange(last) for _ in range(most)] + [last - 1, 0])
    assert len(set(recorded.values())) == len(recorded) > 2
    places.leave()
    with Server("--engine", engine, places.file.name, cwd=places.there, env={}) as server:
        with Client(server.endpoint) as client:
            client.ask("qSupported:multiprocess+")
            assert client.json("now")["latest"] == last
            assert digests(client, recorded) == recorded


def test_threads_a_fork_and_the_network_give_the_same_digests(cpu, engine, places, port):
    def visit():
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as visitor:
            visitor.sendall(b"hello")
            assert visitor.recv(99).startswith(b"hello ")

    program = places.put(compile_guest(cpu, SERVER, "-w", "-pthread"))
    check_digests(places, ["--publish", f"{port}:80", program], engine, visit)
    with socket.create_server(("127.0.0.1", port)):  # which a replay that bound the port would run into
        assert outcome(places.play()) == ("", "", 7)
    assert "the network" in places.held()


def learning_firmware(places):
    elf = firmware.link("mips", Path("firmware/board.c"), "-DDEVICES=0xb8000000ul", "-O2", "-DPANIC_SPEAKS")
    firmware.convert("mips", elf, places.here / "dump.bin")
    return ["--arch", "mips", "--base", "80010000", "--devices", "auto", "dump.bin"]


def windows_program(system):
    def stage(places):
        (places.here / "names.txt").write_text("ann\nbob\n")
        return [places.put(compile_guest(system, GREETER, "-w")), "names.txt"]
    return stage


def booted_kernel(places):
    initrd = places.put(kernels.initramfs("mipsel", "date; head -c 8 /dev/urandom | od"))
    return [*kernels.options("mipsel"), "--initrd", initrd, places.put(kernels.kernel("mipsel"))]


def boot_disk(places):
    """Its first sector reads the third, and prints a letter from there."""
    code = "b80102 b90300 b600 bb0080 cd13 a00080 b40e cd10 fa f4"
    sector = bytes.fromhex(code).ljust(510, b"\0") + b"\x55\xaa"
    (places.here / "disk.img").write_bytes((sector + bytes(512) + b"Q").ljust(17 << 20, b"\0"))
    return ["disk.img"]


def source_file(name, text):
    def stage(places):
        (places.here / name).write_text(text)
        return [name]
    return stage


def sysroot_image(places):
    root = places.here / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(compile_guest("mips", GREETER, "-w", "-static"), root / "bin/greeter")
    (root / "names").write_text("ann\n")
    (places.here / "root.bin").write_bytes(images.pack(root, "squashfs"))
    return ["--sysroot", "root.bin", "/bin/greeter", "/names"]


def target_file(places):
    (places.here / "run.toml").write_text(f"""file = "{places.greeter()}"\ncall = 'greet("ann")'
        [[hook]]\nat = "printf"\nlog = "str"\n""")
    return ["run.toml"]


def followed_call(places):
    return ["--follow", "greeter", "--call", "twice(21)", "/bin/sh", "-c", f"echo first; {places.greeter()}"]


KINDS = {
    "firmware": learning_firmware,
    "win32": windows_program("win32"),
    "win64": windows_program("win64"),
    "kernel": booted_kernel,
    "disk": boot_disk,
    "spim": source_file("a.asm", ".text\nmain: li $v0, 1\nli $a0, 42\nsyscall\nli $v0, 10\nsyscall\n"),
    "gnu": source_file("a.s", ".globl _start\n_start: mov $60, %eax\nmov $5, %edi\nxor %rbx, %rbx\nnop\nsyscall\n"),
    "sysroot": sysroot_image,
    "target": target_file,
    "follow": followed_call,
    "shell": lambda places: ["/bin/sh", "-c", "echo text > made; cat made | wc -c; date +%N; sleep 0.01; ls; exit 3"],
    "example": lambda places: ["example:smash"],
}


@pytest.mark.parametrize("kind", ["firmware", "win32", "win64", "kernel", "sysroot", "shell"])
def test_each_kind_of_guest_gives_the_same_digests(kind, places):
    is_long = kind == "kernel"
    check_digests(places, KINDS[kind](places), "jit" if is_long else "interpreter", most=2 if is_long else 8)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "kernel"])
def test_each_kind_of_guest_ends_as_it_did(kind, places):
    recorded = places.record("--discard", *KINDS[kind](places))
    assert recorded.returncode != 125 and (recorded.stdout or recorded.returncode), recorded
    places.leave()
    played = places.play(env={"PATH": "/nowhere"})
    assert (played.stdout, played.returncode) == (recorded.stdout, recorded.returncode), played.stderr
    assert set(played.stderr.splitlines()) <= set(recorded.stderr.splitlines())


def test_a_crash_is_explained_as_it_was_with_its_source(cpu, places):
    recorded = places.record(places.greeter(cpu), input="ann\n" + SMASH)
    assert "stack smashed" in recorded.stderr and "char room[16]" in recorded.stderr
    places.leave()
    assert outcome(places.play()) == outcome(recorded)


def test_a_trace_and_coverage_are_those_of_the_run(places):
    program = places.greeter()
    commands = [[EMUSTUB, "trace", "--coverage", places.there / f"{name}.info"] for name in ("live", "played")]
    live = run([*commands[0], "--record", places.file, program], input="ann\nbob\n", cwd=places.here)
    places.leave()
    played = run([*commands[1], places.file], cwd=places.there)
    assert (played.stdout, played.returncode) == (live.stdout, 2) and 'greet(name="bob' in live.stdout
    assert (places.there / "played.info").read_text() == (places.there / "live.info").read_text() != ""


def test_gdb_has_sources_libraries_and_both_directions(places):
    places.record(places.greeter("mipsel"), input="ann\nbob\n")
    (places.here / "greeter").unlink()
    (places.here / "greeter.c").write_text("another text\n" * 20)
    debug([places.file], "break greet", ("continue", "a comment in the source"), ("continue", r'hi ann.*"bob'),
          ("monitor calls greet", "ann.*bob"), "break fflush", ("reverse-continue", "fflush.* from .*libc"),
          ("bt", "greet.*main"), "delete", ("continue", "hi bob.*exited with code 02"), "break main",
          ("run other", "with its own arguments.*main .words=1,"), cwd=places.there)


def test_tracepoints_collect_from_before_the_libraries_are_loaded(places):
    places.record(places.greeter(), input="ann\nbob\n")
    debug([places.file], "set breakpoint pending on", "trace greet", "break exit", "tstart", "continue",
          ("tstatus", "Collected 2 trace frames"), "tstop", "tfind 1", ("print name", "bob"),
          ("monitor writes count", "0x0 to 0x1.*0x1 to 0x2"))


def test_lldb_has_sources_and_libraries(places):
    places.record(places.greeter(), input="ann\n")
    places.leave()
    debug_lldb([places.file], "breakpoint set -n greet", ("continue", "a comment in the source"),
               ("frame variable name", "ann"), ("bt", "main.*libc"), cwd=places.there)


def test_what_a_debugger_did_is_part_of_it(places):
    (places.here / "in").write_text("ann\nbob\n")
    live = debug(["--record", places.file, "--stdin", "in", places.greeter()], "break greet", "continue",
                 "monitor mark first", ("print twice(4)", "= 8"), "continue", "monitor mark gone", "reverse-continue",
                 ("set var count = 40", "a new future"), "continue", "monitor mark second", "monitor digest", "delete",
                 ("continue", "exited with code 051"), cwd=places.here)
    places.leave()
    played = debug([places.file], ("monitor mark", "first.*second"), "monitor goto second", "monitor digest",
                   "break twice", ("reverse-continue", HISTORY_START), cwd=places.there)
    assert "gone" not in played.outputs[0] and played.outputs[2] == live.outputs[10]
    assert outcome(places.play()) == ("hi ann\nhi bob\n", "", 41)


def test_code_that_lldb_injected_is_replayed(places):
    debug_lldb(["--record", places.file, places.greeter()], "breakpoint set -n main", "continue",
               ("expression for (int i = 0; i < 3; i++) count += twice(i)", ""), ("continue", "status = 6"),
               cwd=places.here, stdin=subprocess.DEVNULL)
    places.leave()
    assert outcome(places.play()) == ("", "", 6)


def test_an_earlier_run_of_a_debugger_is_kept_beside_the_last(places):
    (places.here / "one").write_text("ann\n")
    (places.here / "two").write_text("bob\n")
    debug(["--record", places.file, places.greeter()], "run one", "run two", cwd=places.here)
    assert sorted(path.name for path in places.there.iterdir()) == ["run.rec", "run.rec.1"]
    assert (places.play().stdout, run_emustub(f"{places.file}.1").stdout) == ("hi bob\n", "hi ann\n")


def test_a_mapped_page_can_be_seen_before_the_guest_reads_it(places):
    (places.here / "data").write_text("mapped text\0")
    source = """#include <fcntl.h>\n#include <sys/mman.h>\nint look(char *page) { return *page; }
        int main(void) { return look(mmap(0, 12, PROT_READ, MAP_PRIVATE, open("data", O_RDONLY), 0)); }"""
    places.record(compile_guest("x86-64", source, "-g"))
    places.leave()
    debug([places.file], "break look", ("continue", '"mapped text"'))


def test_it_is_private_and_inspect_lists_what_it_holds(places):
    places.file.touch(0o666)
    for name in "read", "unread":
        (places.here / name).write_text(f"the text of {name}\n")
    places.record(places.greeter(), "read", preexec_fn=lambda: os.umask(0))
    assert stat.S_IMODE(places.file.stat().st_mode) == 0o600 and os.listdir(places.there) == ["run.rec"]
    own = {Path(path).name: extent for path, extent in places.held().items() if path.startswith(str(places.here))}
    assert own == {"greeter": "whole", "greeter.c": "whole", "read": "as read"}
    records = recordings.unpack(places.file.read_bytes())
    assert b"the text of read" in records and b"the text of unread" not in records
    assert re.search(r"as read +\S+/read\n", run([EMUSTUB, "inspect", places.file]).stdout)


def test_opening_one_changes_nothing_and_keep_gives_the_guests_files(places):
    places.record("--discard", "--mount", f"{places.here}:/out:rw", "/bin/sh", "-c", "echo a > /out/x; echo b > /tmp/y")
    (places.here / "x").unlink()
    assert outcome(places.play()) == ("", "", 0) and not os.listdir(places.here)
    assert os.listdir(places.there) == ["run.rec"]
    places.play("--keep", "kept")
    assert (places.there / "kept/tmp/y").read_text() == "b\n" and not os.listdir(places.here)


@pytest.mark.parametrize("trust", [[], ["--trust"]])
def test_a_new_future_reaches_the_host_only_with_trust(trust, places, port):
    source = r"""#include <arpa/inet.h>
        #include <fcntl.h>
        #include <stdlib.h>
        int main(int words, char **word) {
            struct sockaddr_in to = {AF_INET, htons(atoi(word[1])), {htonl(0x7f000001)}};
            return (open("/out/secret", O_RDONLY) >= 0) | (creat("/out/new", 0644) >= 0) << 1 |
                   (connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to) == 0) << 2;
        }"""
    (places.here / "secret").touch()
    options = ["--limit", "100", "--mount", f"{places.here}:/out:rw", "--reach", f"127.0.0.1:{port}"]
    assert places.record(*options, compile_guest("mips", source, "-w", "-static"), str(port)).returncode == 124
    assert re.search("by the end of the recording, after 100 ticks", places.play().stderr)
    with socket.create_server(("127.0.0.1", port)):
        debug([*trust, places.file], ("continue", "the recording ends here"),
              ("continue", "leaves its recording.*exited " + ("with code 07" if trust else "normally")))
    assert (places.here / "new").exists() == bool(trust)


def test_a_debugger_hears_of_a_childs_crash_once(places):
    places.record(compile_guest("x86-64", "int main(void) { if (!fork()) *(int *)0 = 1; wait(0); sync(); }", "-w"))
    session = debug([places.file], "set breakpoint pending on", "break sync", "continue", "monitor goto 0", "continue")
    assert session.text.count("was killed by SIGSEGV") == 1


def test_a_deadlock_is_one_again(places):
    source = "#include <pthread.h>\npthread_mutex_t m; int main(void) { for (;;) pthread_mutex_lock(&m); }"
    recorded = places.record(compile_guest("i386", source, "-static"))
    assert "deadlock" in recorded.stderr and outcome(places.play()) == outcome(recorded)


def test_a_killed_run_opens_up_to_where_it_waited(places):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([EMUSTUB, "run", "--record", places.file, places.greeter()], cwd=places.here, text=True,
                          **pipes) as process:
        try:
            print("ann", file=process.stdin, flush=True)
            assert process.stdout.readline() == "hi ann\n"
            assert any(places.play().stdout == "hi ann\n" for _ in range(500))
        finally:
            process.send_signal(signal.SIGKILL)
    played = places.play()
    assert (played.stdout, played.returncode) == ("hi ann\n", 124) and "is cut short" in played.stderr


def test_a_full_disk_ends_the_recording_and_not_the_guest(places):
    (places.here / "noise").write_bytes(random.Random(1).randbytes(30 << 20))
    source = """#include <fcntl.h>\nchar part[1 << 16];
        int main(void) { for (int f = open("noise", 0); read(f, part, sizeof part) > 0;); return puts("done"), 0; }"""
    result = places.record(compile_guest("x86-64", source, "-w", "-static"),
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20 << 20,) * 2))
    assert outcome(result) == ("done\n", f"emustub: cannot write any more of {places.file}: File too large\n", 125)
    played = places.play()
    assert played.returncode == 124 and int(re.search(r"opens up to tick (\d+)", played.stderr)[1]) > 0


def test_its_size_follows_the_input_and_not_the_instructions(places):
    source = "long atol(); int main(int n, char **w) { for (volatile long i = atol(w[1]); i; i--); return 0; }"
    sizes = []
    for count in "1", "100000000":
        places.record(compile_guest("mipsel", source, "-w", "-static"), count)
        sizes.append(places.file.stat().st_size)
    assert sizes[1] - sizes[0] < 5000


LINUX = recordings.KEPT / "linux-1.rec"


@pytest.mark.parametrize("name, output, status", [("linux-1", "from stdin\nfrom a file\n", 42), ("boot-1", "Hello", 0),
                                                  ("windows-1", "6 times 7 is 42", 3)])
def test_recordings_of_each_version_still_open(name, output, status, engine):
    result = run_emustub("--engine", engine, recordings.KEPT / f"{name}.rec")
    assert result.stdout.startswith(output) and (result.stderr, result.returncode) == ("", status)


def test_a_kept_recording_has_its_marks():
    with Server(LINUX) as server, Client(server.endpoint) as client:
        client.monitor("goto doubling")
        assert client.json("frames")["frames"][0]["function"] == "twice"


def test_each_cut_opens_as_far_as_its_last_whole_part(places):
    data = LINUX.read_bytes()
    ends = recordings.part_ends(data)
    reached = []
    for size in sorted({end + more for end in ends[1:-1] for more in (0, 5, 17)}):
        places.file.write_bytes(data[:size])
        played = places.play()
        assert "from stdin\nfrom a file\n".startswith(played.stdout) and played.returncode in (42, 124), played
        reached += map(int, re.findall(r"is cut short, and opens up to tick (\d+)", played.stderr))
    assert len(set(reached)) > 2
    places.file.write_bytes(data[:ends[1] - 1])
    assert outcome(places.play()) == ("", "emustub: run.rec is cut short before the run begins\n", 125)


def test_damage_anywhere_is_refused(places):
    data = LINUX.read_bytes()
    dice = random.Random(1)
    for place in [end + more for end in recordings.part_ends(data)[:-1:3] for more in (0, 7, 9, 13)] + dice.sample(
            range(16, len(data)), 15):
        places.file.write_bytes(data[:place] + bytes([data[place] ^ 1 << dice.randrange(8)]) + data[place + 1:])
        played = places.play()
        assert "run.rec is damaged in the part at byte" in played.stderr and played.returncode == 125, place


@pytest.mark.parametrize("change, cause", [
    (lambda data: data.replace(b"\r\n", b"\n"), "its line ends were changed"),
    (lambda data: data[:12] + b"\2" + data[13:], "is a recording of version 2"),
    (lambda data: recordings.pack(recordings.unpack(data) + b"\x63"), "a record that emustub cannot have written")])
def test_other_faults_are_named(change, cause, places):
    places.file.write_bytes(change(LINUX.read_bytes()))
    played = places.play()
    assert cause in played.stderr and (played.stdout, played.returncode) == ("", 125)


def test_a_replay_that_diverges_shows_nothing_false(places):
    program = places.greeter()
    places.record(program, input="ann\n")
    records = recordings.unpack(places.file.read_bytes())
    assert records.count(b"\4ann\n") == 1
    places.file.write_bytes(recordings.pack(records.replace(b"\4ann\n", b"\4bob\n")))
    played = places.play()
    assert "the replay has diverged" in played.stderr and (played.stdout, played.returncode) == ("", 125)
    transcript = debug([places.file], "break greet", ("continue", "has diverged.*good up to tick"), "bt")
    assert "bob" not in transcript.text and "#0  greet" not in transcript.text


def test_a_changed_program_is_noticed_at_once(places):
    places.record("example:smash")
    records = recordings.unpack(places.file.read_bytes())
    places.file.write_bytes(recordings.pack(records.replace(b"CCCC", b"CCCD")))
    assert re.search("has diverged .* by tick 0", places.play().stderr)


@pytest.mark.parametrize("operands, cause", [
    (["--env", "A=b", LINUX], "leave --env out"), ([LINUX, "word"], "leave the arguments after it out"),
    (["--record", "other", LINUX], "leave --record out"), (["--record", "no/folder", "example:addme"], "No such file"),
    (["--record", "precious", "example:addme"], "it exists, and is no recording"),
    (["--record", "old.rec", "missing"], "cannot read missing"), (["run.toml"], "would be written to")])
def test_a_mistake_is_refused_and_loses_nothing(operands, cause, tmp_path):
    files = {"precious": b"text", "old.rec": LINUX.read_bytes(), "run.toml": b'file = "example:addme"\nrecord = "x"'}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    result = run_emustub(*operands, cwd=tmp_path)
    assert cause in result.stderr and result.returncode == 125
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
