"""System calls and signals do what they do on the host's kernel, or under qemu for MIPS."""

import os
import pty
import re
import subprocess
import termios
from pathlib import Path

import pytest

from guests import CPUS, EMUSTUB, compile_guest, run, run_emustub, run_oracle

X86 = [CPUS["x86-64"], CPUS["i386"]]
MIPS = [CPUS["mips"], CPUS["mipsel"]]


def guest(cpu, name, *flags):
    common = ["-O1", "-w", "-static", "-D_FILE_OFFSET_BITS=64", "-funwind-tables", "-lm"]
    return compile_guest(cpu, Path(f"linux/{name}.c"), *common, *flags)


def small(cpu, body, *flags):
    return compile_guest(cpu, f'#include "{Path(__file__).parent}/../guests/linux/show.h"\n{body}', "-w", "-static",
                         *flags)


def make_folder(folder):
    (folder / "tree").mkdir(parents=True)
    (folder / "old.txt").write_text("old text")
    (folder / "tree" / "leaf.txt").write_text("leaf")
    return folder


def contents(folder):
    def describe(path):
        return os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {path.relative_to(folder): (path.lstat().st_mode, describe(path)) for path in folder.rglob("*")}


def assert_same(ours, theirs):
    assert theirs.stdout
    assert ours.stdout.splitlines() == theirs.stdout.splitlines(), ours.stderr
    assert ours.returncode == theirs.returncode


@pytest.mark.parametrize("name", ["pipes", "memory", "signals"])
@pytest.mark.also_on("mips64el", "mips64", "mipsn32")
def test_family_matches_the_oracle(cpu, name, tmp_path):
    program = guest(cpu, name)
    ours = run_emustub(program, cwd=tmp_path, input="a line\n")
    assert_same(ours, run_oracle(cpu, program, cwd=tmp_path, input="a line\n"))


@pytest.mark.parametrize("writable", [False, True], ids=["private", "rw"])
@pytest.mark.also_on("mips64")
def test_files_match_the_oracle(cpu, writable, tmp_path):
    program = guest(cpu, "files")
    ours, theirs, untouched = (make_folder(tmp_path / name) for name in ("ours", "theirs", "untouched"))
    options = ["--mount", f"{ours}:{ours}:rw"] if writable else []
    assert_same(run_emustub(*options, program, cwd=ours), run_oracle(cpu, program, cwd=theirs))
    assert contents(ours) == contents(theirs if writable else untouched)


@pytest.mark.parametrize("cpu", X86, ids=str)
def test_x86_faults_and_forged_frames_match_the_host(cpu, engine):
    program = guest(cpu, "x86_frames", "-fno-pie", "-mno-red-zone")
    assert_same(run_emustub("--engine", engine, program), run_oracle(cpu, program))


def test_raw_stat_layouts_match_the_oracle(cpu, tmp_path):
    program = compile_guest(cpu, """
        #include <asm/stat.h>
        #include <asm/unistd.h>
        int printf(const char*, ...);
        long syscall(long, ...);
        #define TRY(name) { struct name s; syscall(__NR_##name, "file", &s); \\
            printf("%o %d %d %d %d %d %d\\n", s.st_mode, (int)s.st_nlink, (int)s.st_uid, (int)s.st_size, \\
                   (int)s.st_blocks, (int)s.st_mtime, (int)s.st_mtime_nsec); }
        int main(void) {
            TRY(stat)
        #ifdef __NR_stat64
            TRY(stat64)
        #endif
        }""", "-static")
    (tmp_path / "file").write_text("x" * 5000)
    assert_same(run_emustub(program, cwd=tmp_path), run_oracle(cpu, program, cwd=tmp_path))


@pytest.mark.parametrize("cpu", MIPS, ids=str)
def test_mips_unaligned_integers_are_fixed_up(cpu):
    program = small(cpu, """
        unsigned char bytes[12] __attribute__((aligned(4))) = {1, 2, 3, 4, 5, 6, 7, 8};
        int main(void) {
            unsigned word, expected;
            memcpy(&expected, bytes + 1, 4);
            __asm__ volatile("lw %0, 1(%1); sw %0, 7(%1)" : "=&r"(word) : "r"(bytes) : "memory");
            return word == expected && memcmp(bytes + 1, bytes + 7, 4) == 0 ? 7 : 1;
        }""")
    assert run_emustub(program).returncode == 7


@pytest.mark.parametrize("body, signal, cause", [
    ('return 7 / atoi("0");', 8, "division by zero"),
    ('*(char*)"text" = 0;', 11, "write to read-only address"),
    ("((void (*)(void))BAD_POINTER)();", 11, "jump to unmapped address 0x10"),
    ("return main() + 1;", 11, "stack overflow"),
    ("signal(SIGSEGV, exit); return main() + 1;", 11, "frame could not be built"),
])
def test_a_fatal_fault_names_its_cause(cpu, body, signal, cause):
    result = run_emustub(small(cpu, f"int main(void) {{ {body} }}"))
    assert result.returncode == 128 + signal
    assert cause in result.stderr


@pytest.mark.parametrize("cpu", MIPS, ids=str)
def test_a_mips_handler_leaves_the_rounding_mode_as_it_was(cpu):
    program = small(cpu, """
        #include <fenv.h>
        static void round_up(int signal) { fesetround(FE_UPWARD); }
        int main(void) {
            signal(SIGUSR1, round_up);
            fesetround(FE_DOWNWARD);
            raise(SIGUSR1);
            return fegetround() == FE_DOWNWARD ? 7 : 1;
        }""", "-lm")
    assert run_emustub(program).returncode == 7


def test_a_terminal_is_seen_set_and_put_back(cpu):
    program = small(cpu, """
        #include <sys/ioctl.h>
        #include <termios.h>
        int main(void) {
            struct termios mode;
            struct winsize size;
            SHOW(tcgetattr(0, &mode));
            printf("%x %x %x %d %d\\n", mode.c_iflag, mode.c_oflag, mode.c_lflag, mode.c_cc[VEOF], mode.c_cc[VMIN]);
            mode.c_lflag &= ~(ICANON | IEXTEN);
            mode.c_cc[VMIN] = 3;
            SHOW(tcsetattr(0, TCSAFLUSH, &mode));
            SHOW(tcgetattr(0, &mode));
            printf("%x %d\\n", mode.c_lflag, mode.c_cc[VMIN]);
            SHOW(ioctl(0, TIOCGWINSZ, &size) + size.ws_row * 1000 + size.ws_col);
            SHOW(isatty(1));
        }""")
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 99))
    before = termios.tcgetattr(terminal)
    ours = run_emustub(program, stdin=terminal)
    assert termios.tcgetattr(terminal) == before
    assert_same(ours, run_oracle(cpu, program, stdin=terminal))
    os.close(master)
    os.close(terminal)


def test_much_data_passes_through_pipes_unchanged(cpu):
    program = small(cpu, """
        static char data[3000000];
        int main(void) {
            size_t size = 0;
            for (ssize_t got; (got = read(0, data + size, sizeof data - size)) > 0;) size += got;
            return write(1, data, size) != size;
        }""")
    data = os.urandom(2_500_000)
    result = run_emustub(program, input=data, text=False)
    assert (result.returncode, result.stdout == data) == (0, True)


def test_a_closed_output_pipe_kills_the_guest_quietly():
    program = small("x86-64", 'int main(void) { for (;;) puts("y"); }')
    with subprocess.Popen([EMUSTUB, "run", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_unserved_calls_are_named_once_and_probes_are_silent(cpu):
    program = small(cpu, """
        #include <pwd.h>
        int main(void) {
            puts(getpwuid(0)->pw_name);
            for (int i = 0; i < 2; ++i) SHOW(syscall(SYS_mount, "a", "b", "c", 0, 0));
            SHOW(syscall(SYS_io_uring_setup, 1, 0));
            SHOW(syscall(4999, 1, 2, 3, 4, 5, 6));
        }""")
    result = run_emustub(program)
    assert result.stdout.split()[0] == "root"
    assert result.stdout.count("ENOSYS") == 4
    lines = result.stderr.splitlines()
    assert len(lines) == 3, result.stderr
    for line, call in zip(lines, ['mount("a", "b", "c", 0, 0)', "io_uring_setup(", "syscall_4999(1, 2, 3, 4, 5, 6)"]):
        assert call in line and "ENOSYS" in line


def test_the_tables_have_the_numbers_of_the_kernels_headers():
    sources = Path(__file__).parents[2] / "targets" / "linux"
    tables = dict(re.findall(r'k(\w+)Calls = R"\((.*?)\)"', (sources / "syscalls" / "numbers.cpp").read_text(), re.S))
    known = set()
    for abi, base, compiler in [("I386", 0, "i686-linux-gnu-gcc"), ("X86_64", 0, "x86_64-linux-gnu-gcc"),
                                ("O32", 4000, "mips-linux-gnu-gcc"), ("N64", 5000, "mips-linux-gnu-gcc -mabi=64"),
                                ("N32", 6000, "mips-linux-gnu-gcc -mabi=n32")]:
        macros = run([*compiler.split(), "-E", "-dM", "-"], input="#include <asm/unistd.h>").stdout
        theirs = re.findall(r"__NR_(?!unused|reserved)([a-z0-9_]+) (?:\(__NR_Linux \+ )?(\d+)", macros)
        ours, number = {}, -1
        for given, name in re.findall(r"(?:(\d+) )?(\w+)", tables[abi]):
            number = ours[name] = int(given) if given else number + 1
        # Newer headers go on past the last call of Linux 6.1.
        assert ours == {name: base + int(offset) for name, offset in theirs if int(offset) <= 450
                        and name != "uretprobe"}, abi
        known |= set(ours)
    rows = {name for path in sources.rglob("*.cpp") for name in re.findall(r'\brow<.*?>\("(\w+)"', path.read_text())}
    assert len(rows) > 300 and rows <= known


def test_the_log_shows_arguments_and_results(cpu):
    program = small(cpu, 'int main(void) { syscall(SYS_openat, AT_FDCWD, "/no\\nfile", 0, 0); return 3; }')
    log = run_emustub("--log-syscalls", program).stderr
    assert 'openat(-100, "/no\\nfile", 0x0, 0x0) = -1 ENOENT' in log
    assert "exit_group(3) = ?" in log


def test_awkward_arguments_neither_crash_nor_hang(cpu, tmp_path):
    result = run_emustub(guest(cpu, "wild_calls"), "1", "10000", cwd=tmp_path, errors="replace")
    assert result.returncode == 77, result.stderr[-2000:]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("call", ["read(0, data, 1) == -1 && errno == EINTR", "write(1, data, sizeof data) > 0"])
def test_a_timer_interrupts_a_wait_for_the_host(call):
    program = small("x86-64", f"""
        static char data[1 << 24];
        static void ring(int signal) {{}}
        int main(void) {{
            sigaction(SIGALRM, &(struct sigaction){{.sa_handler = ring}}, NULL);
            ualarm(50000, 50000);
            return {call} ? 7 : 1;
        }}""")
    with subprocess.Popen([EMUSTUB, "run", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.wait(60) == 7
