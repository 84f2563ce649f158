"""`emustub fuzz`, under Debian's AFL++ and by itself."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from debuggers import debug
from guests import ALL_CPUS, EMUSTUB, compile_guest, firmware, pc, run, run_emustub, run_oracle
from guests.fuzzing import ENVIRONMENT, PARSER, afl_fuzz, findings, magic, parser_image, write_cases

OVERFLOW = b"N\x60" + b"A" * 0x60
UNTIL_CRASH = ["-s", "1", "-c", "0", "-E", "200000"], {"AFL_BENCH_UNTIL_CRASH": "1"}


def fuzz(*operands, case=b""):
    result = run([EMUSTUB, "fuzz", *operands], input=case, text=False)
    return result.returncode, result.stderr.decode()


def read_map(path):
    return dict(line.partition(":")[::2] for line in path.read_text().split())


def edges(operands, *cases, option="-r", **variables):
    """afl-showmap's count of each edge for each case, in one fork server. Its order of cases is that of their names."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result = run(["afl-showmap", option, "-t", "5000", "-i", write_cases(folder / "in", cases), "-o", "maps",
                      "--", EMUSTUB, "fuzz", *operands], env=ENVIRONMENT | variables, cwd=folder, errors="replace")
        assert (folder / "maps/0000").exists(), result.stdout + result.stderr
        return [read_map(path) for path in sorted(folder.glob("maps/*"))]


def crashes(operands, *cases):
    """The cases that afl-cmin keeps when it is asked for crashes alone."""
    maps = edges(operands, *cases, option="-Z", AFL_CMIN_CRASHES_ONLY="1")
    return [case for case, found in zip(cases, maps) if found]


def test_afl_fuzz_finds_an_overflow_behind_a_magic_number_and_debug_explains_it(tmp_path):
    target = parser_image("mips", tmp_path)
    statistics = afl_fuzz(tmp_path, [b"some text to begin with, of any kind at all" * 2], UNTIL_CRASH[0], target,
                          **UNTIL_CRASH[1])
    assert statistics["stability"] == "100.00%" and "persistent" in statistics["target_mode"]
    assert "shmem_testcase" in statistics["target_mode"]
    crash = findings(tmp_path, "crashes")[0]
    assert crash.read_bytes().startswith(magic("mips"))
    smashed = "stack smashed: the return address of FUN_"
    status, report = fuzz(*target, case=crash.read_bytes())
    assert status == 139 and smashed in report and "writer" in report
    debug(["--stdin", crash, *target], "monitor checks stop", ("continue", smashed))


@pytest.mark.parametrize("cpu", ["x86-64", "i386", "mipsel"])
def test_comparison_logging_passes_strcmp_and_a_number(cpu, tmp_path):
    program = compile_guest(cpu, r"""
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(void) {
            static unsigned words[16];
            if (read(0, words, 60) < 20) return 1;
            if (words[0] == 0x51f3a9e2 && strncmp((char*)(words + 1), "open sesame", 11) == 0) abort();
        }""", "-fno-builtin", "-s")
    afl_fuzz(tmp_path, [b"abcdefghijklmnopqrstuvwxyz"], UNTIL_CRASH[0], [program], **UNTIL_CRASH[1])
    crash = findings(tmp_path, "crashes")[0]
    assert "sig:06" in crash.name and crash.read_bytes()[4:15] == b"open sesame"


@pytest.mark.also_on("mips16el", "mips-micro", "mips64el", "mipsr6el")
def test_edges_are_the_same_in_blocks_of_any_shape(cpu):
    program = compile_guest(cpu, PARSER, "-O2", "-static", *["-mbranch-likely"] * (str(cpu) == "mips"))
    cases = [b"junk", magic(cpu) + b"C\x09nine more", magic(cpu) + b"F\x01\x03F\x01\x09N\x04name" * 9] * 3
    cold = edges([program], *cases, AFL_INST_LIBS="1")
    assert cold[:3] == cold[3:6] == cold[6:] and cold[0] != cold[1] != cold[2]
    assert edges([program], *cases, EMUSTUB_BLOCKS="verify,hot=2") == cold
    assert edges(["--engine", "interpreter", program], *cases, EMUSTUB_BLOCKS="hot=3") == cold


def test_an_edge_is_counted_each_time_and_never_comes_back_to_zero(tmp_path):
    loop = firmware.assemble("mipsel", "1: addiu $a1, -1; bnez $a1, 1b; nop; jr $ra; nop")
    maps = edges(["--call", "start(input, size)", loop], b"x" * 8, b"x" * 257)
    assert [sorted(found.values()) for found in maps] == [["1", "7"], ["1", "1"]]


def test_a_run_finds_nothing_of_the_one_before(cpu):
    program = compile_guest(cpu, r"""
        #include <fcntl.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <sys/random.h>
        #include <sys/wait.h>
        #include <time.h>
        #include <unistd.h>
        static char big[3 << 20], *early, *shared;
        static const char fixed[8192] = "fixed";
        static void* work(void* unused) { return memset(big, 1, 70000); }
        static void spin(unsigned count) { for (volatile unsigned i = 0; i < count % 199; ++i) {} }
        __attribute__((constructor)) static void start(void) {
            early = memset(mmap(0, 200000, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 7, 200000);
            shared = mmap(0, 4096, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        }
        int main(void) {
            char* fresh = malloc(300000);
            volatile char* constant = (char*)fixed + 4096;
            if (big[0] || big[2 << 20] || fresh[299999] || early[100000] != 7 || *shared || *constant) abort();
            if (open("/tmp/made", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0) abort();
            struct timespec now;
            unsigned dice;
            clock_gettime(CLOCK_REALTIME, &now), getrandom(&dice, 4, 0), spin(now.tv_sec), spin(dice);
            pthread_t thread;
            for (int c; (c = getchar()) != EOF;) switch (c) {
                case 'b': memset(big, 1, sizeof big), fresh[299999] = early[100000] = *shared = 1; break;
                case 'u': munmap(early, 200000); break;
                case 'p': mprotect((void*)((long)constant & -4096), 4096, 7), *constant = 1; break;
                case 'f': if (fork() == 0) big[0] = *shared = 1, exit(0); wait(0); break;
                case 'e': execl("/proc/self/exe", "again", NULL);
                case 't': pthread_create(&thread, 0, work, 0), pthread_join(thread, 0); break;
                case 's': sleep(1000); break;
                case 'x': return *(volatile int*)8;
            }
        }""", "-w")
    cases = [case for other in b"bupftsxbe" for case in (b".", bytes([other]), b"b" + bytes([other]))] + [b"."]
    assert crashes([program], *cases) == [b"x", b"bx", b"e", b"be"]  # the second start finds /tmp/made
    maps = edges([program], *cases)
    assert all(found == maps[0] for found in maps[::3])


@pytest.mark.parametrize("cpu", ["x86-64", "i386", "mips"])
def test_a_damaged_return_address_is_a_crash_even_where_the_program_survives(cpu):
    program = compile_guest(cpu, r"""
        #include <setjmp.h>
        #include <stdio.h>
        #include <ucontext.h>
        #include <unistd.h>
        static jmp_buf back;
        static void harmless(void) { _exit(0); }
        static void victim(void) {
            void* volatile mark = 0;
            for (int i = 0; i < 16; ++i)
                if ((&mark)[i] == __builtin_return_address(0)) (&mark)[i] = harmless, getpid();
        }
        static void leap(void) { longjmp(back, 1); }
        int main(void) {
            static ucontext_t context;
            volatile int c = getchar(), again = 0;
            if (c == 'r') victim();
            if (c == 'j' && !setjmp(back)) leap();
            if (c == 'c' && !getcontext(&context) && !again++) setcontext(&context);
        }""", "-w", "-static", "-fno-pic")
    assert run_oracle(cpu, program, input="r").returncode == 0
    assert crashes([program], b"j", b"r", b"c", b"-", b"r") == [b"r", b"r"]
    status, report = fuzz(program, case=b"r")
    assert status == 139 and "the return address of victim was overwritten" in report
    assert [fuzz(program, case=case)[0] for case in (b"j", b"c")] == [0, 0]


def test_hangs_are_ended_by_the_time_limit_and_fuzzing_goes_on(tmp_path):
    program = compile_guest("mipsel", "int f(char* p) { if (*p & 0x80) for (;;) ++*(volatile char*)p; return 0; }"
                            "int main() {}")
    statistics = afl_fuzz(tmp_path, [b"a"], ["-s", "1", "-E", "40", "-t", "20"], ["--call", "f(input)", program],
                          AFL_HANG_TMOUT="30")
    assert int(statistics["execs_done"]) >= 40 and not findings(tmp_path, "crashes")
    assert findings(tmp_path, "hangs")[0].read_bytes()[0] & 0x80
    assert fuzz("--limit", "9999", "--call", "f(input)", program, case=b"\x80") == (
        0, "emustub: no crash in 9999 ticks: the run has reached its --limit\n")


@pytest.mark.parametrize("system", ["x86-64", "win32", "win64"])
def test_input_comes_by_stdin_or_by_a_file(system):
    program = compile_guest(system, PARSER)
    cases = [magic("i386") + b"C\x01x" * 9, magic("i386") + OVERFLOW, b"no", magic("i386")]
    for arguments in [], ["@@"]:
        assert crashes([program, *arguments], *cases) == [cases[1]]


def test_afl_fuzz_gives_a_file_outside_the_guests_view(tmp_path):
    seeds = [magic("mipsel") + b"N\x04name" + b"." * 200]
    afl_fuzz(tmp_path, seeds, UNTIL_CRASH[0], [compile_guest("mipsel", PARSER), "@@"], **UNTIL_CRASH[1])
    assert findings(tmp_path, "crashes")


def test_one_run_for_each_process_gives_the_same_edges(tmp_path):
    target, case = parser_image("mipsel", tmp_path), magic("mipsel") + b"C\x02ab"
    command = ["afl-showmap", "-r", "-o", tmp_path / "map", "--", EMUSTUB, "fuzz", *target]
    assert run(command, input=case, text=False).returncode == 0
    assert read_map(tmp_path / "map") == edges(target, case)[0]
    assert b"killed by signal 11" in run(command, input=magic("mipsel") + OVERFLOW, text=False).stdout


def test_runs_begin_after_the_calls_that_prepare(cpu):
    program = compile_guest(cpu, r"""
        #include <stdlib.h>
        int size = 77;
        void prepare(int* state) { for (*state = 0; *state < 100; ++*state) {} }
        long take(int* state, char* text, long* length) { return (*state)++ != 100 ? abort(), 0 : *length + *text; }
        int finish(long sum, int* symbol, long count) { return sum == 'z' + 2 ? abort(), 0 : sum + *symbol + count; }
        int main() {}""")
    target = ["--call", "prepare(state=out(4))", "--call", "take(state, input, ref(size))",
              "--call", "finish($2, &size, size)", program]
    assert crashes(target, b"z", b"zz", b"zzz", b"ab") == [b"zz"]
    assert max(map(int, edges(target, b"a")[0].values())) < 9
    assert f"= {ord('a') + 3 + 77 + 3} " in run_emustub(*target, input="abc").stdout


def test_firmware_takes_its_input_from_the_uart(tmp_path):
    elf = firmware.link("mipsel", r"""
        #define UART ((volatile char*)0xb80003f8)
        static char get(void) { while (!(UART[5] & 1)) {} return UART[0]; }
        __attribute__((noinline)) void panic(void) { UART[0] = '!'; }
        __attribute__((noinline)) void shell(void) { for (;;) if (get() == 'g' && get() == 'o') panic(); }
        __attribute__((section(".text.start"))) void start(void) {
            for (volatile int i = 0; i < 50; ++i) {}
            shell();
        }""", "-O1")
    (tmp_path / "firmware").write_bytes(elf.read_bytes())
    (tmp_path / "board.toml").write_text('file = "firmware"\n[[device]]\nkind = "uart16550"\nbase = 0xb80003f8\n')
    target = ["--hook", "panic=stop", tmp_path / "board.toml"]
    assert crashes(target, b"g", b"..go", b"og", b"go") == [b"..go", b"go"]
    assert "49" in edges(target, b"g")[0].values()
    assert "49" not in edges(target, b"g", AFL_ENTRYPOINT="shell")[0].values()
    assert fuzz(*target, case=b"go")[0] == 134


def test_a_board_takes_its_input_from_the_keyboard():
    sector = pc.boot_sector("1: xor ax, ax; int 0x16; cmp al, 0x21; je 2f; cmp al, 0x2e; jne 1b; cli; hlt; 2: jmp 2b")
    target = ["--hook", "7c0e=stop", sector]
    assert crashes(target, b"ab.", b"a!", b".!", b"!") == [b"a!", b"!"]


@pytest.mark.parametrize("options, cause", [
    (["--publish", "8080:80"], "network"), (["--mount", ".:/data:rw"], ":rw"),
    (["--devices", "auto"], "--save-target")])
def test_what_would_reach_the_host_or_vary_is_refused(options, cause):
    status, message = fuzz(*options, "example:callme")
    assert status == 125 and cause in message


def test_input_from_a_terminal_is_refused():
    master, terminal = os.openpty()
    result = run_emustub(*ALL_CPUS["i386"].arch_options, "--call", "400000(input)", "hex:c3", stdin=terminal)
    os.close(master), os.close(terminal)
    assert result.returncode == 125 and re.search("terminal; add --stdin", result.stderr)


def test_a_target_file_cannot_choose_the_file_that_inputs_are_written_to(tmp_path):
    (tmp_path / "run.toml").write_text(f'file = "example:argv"\nargs = ["{tmp_path}/.afl-link"]')
    result = run([EMUSTUB, "fuzz", tmp_path / "run.toml"])
    assert "put @@ on the command line" in result.stderr and result.returncode == 125
