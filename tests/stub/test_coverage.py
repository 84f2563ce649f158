"""--coverage: lcov against gcov, and drcov against qemu's log of each instruction."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from debuggers import debug
from guests import (ALL_CPUS, EMUSTUB, GUESTS, WINDOWS, compile_guest, firmware, pc, run, run_emustub,
                    run_oracle)

COVERED = Path("covered.c")


def lcov_of(folder, *operands, status=0, **options):
    result = run_emustub("--coverage", folder / "c.info", *operands, **options)
    assert result.returncode == status, result.stderr
    return read_lcov(folder / "c.info")


def read_lcov(path):
    """By the name of each source file, the counts of its lines and functions."""
    return {Path(re.search("SF:(.*)", record)[1]).name:
            {int(line): int(count) for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record)}
            | {name: int(count) for count, name in re.findall(r"FNDA:(\d+),(.*)", record)}
            for record in path.read_text().split("end_of_record\n")[:-1]}


def marked(source, counts):
    """The counts of the lines that end in a comment, by its word."""
    return {line.split("// ")[1]: counts[number] for number, line in enumerate(source.split("\n"), 1) if "// " in line}


def drcov_of(folder, *operands, **options):
    run_emustub("--coverage", folder / "c.drcov", *operands, **options)
    return read_drcov(folder / "c.drcov")


def read_drcov(path):
    """By the name of each module, the addresses and sizes of its blocks."""
    head, count, table = re.fullmatch(rb"(?s)(.*?)BB Table: (\d+) bbs\n(.*)", path.read_bytes()).groups()
    version, _, summary, columns, *rows = head.decode().splitlines()
    assert (version, summary) == ("DRCOV VERSION: 2", f"Module Table: version 2, count {len(rows)}")
    modules = [dict(zip(columns.removeprefix("Columns: ").split(", "), row.split(", "), strict=True)) for row in rows]
    assert len(table) == 8 * int(count) and [int(module["id"]) for module in modules] == list(range(len(rows)))
    return {Path(module["path"]).name: [(int(module["base"], 16) + start, size)
                                        for start, size, owner in struct.iter_unpack("<IHH", table) if owner == number]
            for number, module in enumerate(modules)}


def gcov_of(cpu, source, folder):
    cpu = ALL_CPUS[ALL_CPUS[str(cpu)].twin or str(cpu)]
    compiler = f"{cpu.triplet}-{'g++' if source.suffix == '.cpp' else 'gcc'}"
    run([compiler, *cpu.flags, "--coverage", source, "-o", "program"], cwd=folder, check=True)
    run_oracle(cpu, folder / "program", check=True)
    report = run([f"{cpu.triplet}-gcov", "--json-format", "--stdout", *folder.glob("*.gcda")], check=True)
    file = next(file for file in json.loads(report.stdout)["files"] if file["file"].endswith(source.name))
    counts = {function["name"]: function["execution_count"] for function in file["functions"]}
    for line in file["lines"]:
        counts[line["line_number"]] = counts.get(line["line_number"], 0) + line["count"]
    return counts


def assert_agrees(ours, theirs, source):
    """A label has no code, so only gcov lists it. It lists few closing braces, and misses setjmp's second return."""
    lines = dict(enumerate(source.read_text().splitlines(), 1))
    keys = [key for key in theirs if not re.search(r":$|setjmp\(", lines.get(key, ""))]
    assert {key: ours.get(key) for key in keys} == {key: theirs[key] for key in keys}
    assert {lines[key].strip() for key in ours.keys() - theirs.keys()} <= {"}", "do {"}


@pytest.mark.also_on("mips16el", "mips-micro", "mips64el", "mipsr6el")
def test_lines_agree_with_gcov(cpu, tmp_path):
    program = compile_guest(cpu, COVERED, "-g")
    ours = lcov_of(tmp_path, program)["covered.c"]
    assert_agrees(ours, gcov_of(cpu, GUESTS / COVERED, tmp_path), GUESTS / COVERED)
    assert lcov_of(tmp_path, "--engine", "interpreter", program)["covered.c"] == ours


def test_templates_and_exceptions_agree_with_gcov_and_genhtml_takes_the_file(tmp_path):
    source = tmp_path / "shapes.cpp"
    source.write_text("""template <class T> T larger(T a, T b) {
            if (a > b)
                return a;
            return b;
        }
        struct Shape { virtual int sides() const { return 0; } };
        struct Square : Shape { int sides() const override { return 4; } };
        int check(int n) {
            if (n % 10 == 0)
                throw n;
            return n;
        }
        int main() {
            Square square;
            const Shape& shape = square;
            int sum = 0;
            for (int i = 0; i < 50; ++i) {
                try {
                    sum += check(larger(i, 20) + shape.sides());
                } catch (int) {
                    sum += larger(1.0, 2.0);
                }
            }
        }
        """)
    ours = lcov_of(tmp_path, compile_guest("x86-64", source, "-g"))["shapes.cpp"]
    assert_agrees(ours, gcov_of("x86-64", source, tmp_path), source)
    page = run(["genhtml", "-o", tmp_path / "html", tmp_path / "c.info"], check=True)
    assert re.search(r"lines\.+: 100.0%", page.stdout)
    assert re.fullmatch(r"(.*WARNING: \(unsupported\) Function begin/end.*\n.*\n)?", page.stderr)  # see the manual


@pytest.mark.parametrize("system", WINDOWS)
def test_a_windows_program_agrees_with_gcov_on_linux(system, tmp_path):
    ours = lcov_of(tmp_path, compile_guest(system, COVERED, "-g"))["covered.c"]
    assert_agrees(ours, gcov_of("i386", GUESTS / COVERED, tmp_path), GUESTS / COVERED)
    assert drcov_of(tmp_path, compile_guest(system, COVERED))["covered.exe"]


BARE = r"""
    __attribute__((noinline)) int pick(int n) {
        switch (n % 9) { case 0: return 4; case 1: return n / 3; case 2: return n * n; case 3: return n ^ 77;
                         case 5: return n < 0 ? -n : n + 9; case 12: return 1; default: return n >> 2; }
    }
    char from[64], to[64];
    void ENTRY(void) {
        int sum = 0;
        for (int i = 0; i < 60; ++i) sum += pick(i) > 1000000 ? pick(sum) : pick(i + 1) & 1 ? i : from[i];
        LEAVE;
    }"""


@pytest.mark.parametrize("cpu, flags", [("i386", ""), ("x86-64", ""), ("mips", "-mbranch-likely"), ("mipsr6el", "")])
def test_blocks_hold_just_the_instructions_that_qemu_runs(cpu, flags, tmp_path):
    cpu = ALL_CPUS[cpu]
    leave = ('asm volatile("move $4, %0; li $2, 4001; syscall; nop" :: "r"(sum))' if cpu.is_mips else
             'asm volatile("int $0x80; nop" :: "a"(1), "b"(sum))' if cpu.bits == 32 else
             'asm volatile("syscall; nop" :: "a"(60), "D"(sum))')
    program = compile_guest(cpu, BARE.replace("LEAVE", leave), "-O2", "-static", "-nostdlib", "-fno-pic", "-DENTRY=go",
                            "-Wl,-e,go", *["-mno-abicalls", "-G0"] * cpu.is_mips, *flags.split())
    single_steps = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}  # its old name and its new
    run([cpu.qemu, "-d", "exec,nochain", "-D", tmp_path / "log", program], env={**os.environ, **single_steps})
    ran = {int(pc, 16) for pc in re.findall(r"\[\w+/(\w+)/", (tmp_path / "log").read_text())}
    listing = run([f"{cpu.triplet}-objdump", "-dz", "--no-show-raw-insn", program]).stdout
    instructions = {int(address, 16) for address in re.findall(r"(?m)^ +(\w+):\t", listing)}
    blocks = drcov_of(tmp_path, program)["guest"]
    assert {address for start, size in blocks for address in range(start, start + size)} & instructions == ran
    assert len(blocks) > 10 and ran < instructions
    for options in ["--engine", "interpreter"], []:
        assert drcov_of(tmp_path, *options, program, env={"EMUSTUB_BLOCKS": "verify,hot=2"})["guest"] == blocks


def test_a_nullified_delay_slot_and_what_follows_a_fault_have_not_run(engine, tmp_path):
    elf = firmware.assemble("mipsel", "beql $sp, $0, start; nop; nop; nop; lw $2, 1($0); nop; nop")
    image = firmware.convert("mipsel", elf, tmp_path / "raw.bin")
    blocks = drcov_of(tmp_path, "--engine", engine, "--arch", "mipsel", image)
    assert blocks == {"raw.bin": [(0x80010000, 4), (0x80010008, 8)]}


@pytest.mark.parametrize("cpu", ["x86-64", "mips"])
def test_faults_signals_threads_and_processes_are_counted_exactly(cpu, engine, tmp_path):
    source = r"""#include <pthread.h>
        #include <signal.h>
        #include <sys/mman.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static char* page;
        static volatile int a, b;
        static void mend(int number) {
            mprotect(page, 4096, 3);  // handler
        }
        static void* work(void* unused) {
            for (int i = 0; i < 200000; ++i)
                ++b;  // thread
        }
        int main(int argc, char** argv) {
            if (argc > 1) return 0;  // start
            page = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            signal(SIGSEGV, mend);
            for (int i = 0; i < 9000; ++i) {
                if (i % 100 == 0) mprotect(page, 4096, 0);
                ++a;  // before
                *page = 1;  // fault
                ++a;  // after
            }
            pthread_t threads[3];
            for (int i = 0; i < 3; ++i) pthread_create(threads + i, 0, work, 0);
            for (int i = 0; i < 3; ++i) pthread_join(threads[i], 0);
            int child = fork();
            ++a;  // both
            if (child == 0) execl(argv[0], "again", "now", NULL);
            wait(0);
            ++a;  // last
            signal(SIGSEGV, SIG_DFL), *(char*)8 = 0;
            ++a;  // never
        }"""
    counts = lcov_of(tmp_path, "--engine", engine, compile_guest(cpu, source, "-g", "-w"), status=139)["guest.c"]
    assert marked(source, counts) == {"handler": 90, "thread": 600000, "start": 2, "before": 9000, "fault": 9000,
                                      "after": 9000, "both": 2, "last": 1, "never": 0}


def test_libraries_with_the_same_code_at_the_same_address_are_told_apart(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.c").write_text("int f(int n) {\nreturn n + 1;\n}\n")
        run(["gcc", "-g", "-shared", f"{name}.c", "-o", f"{name}.so"], cwd=tmp_path, check=True)
    program = compile_guest("x86-64", r"""#include <dlfcn.h>
        void call(char* name, int count) {
            void* library = dlopen(name, RTLD_NOW);
            for (int (*f)(int) = dlsym(library, "f"); count--;) f(1);
            dlclose(library);
        }
        int main() { call("./a.so", 5000), call("./b.so", 70), call("./a.so", 1); }""")
    counts = lcov_of(tmp_path, program, cwd=tmp_path)
    assert (counts["a.c"]["f"], counts["b.c"]["f"]) == (5001, 70)
    assert {"guest", "a.so", "b.so", "libc.so.6"} <= drcov_of(tmp_path, program, cwd=tmp_path).keys()


def test_code_that_the_guest_writes_is_listed_by_its_memory(tmp_path):
    program = compile_guest("x86-64", r"""#include <string.h>
        #include <sys/mman.h>
        int main() {
            char* code = mmap((void*)0x50000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            for (int i = 0; i < 12; ++i) memset(code, 0x90, 64), code[i] = 0xc3, ((void (*)(void))code)();
        }""")
    assert drcov_of(tmp_path, program)["[memory at 0x50000000]"] == [(0x50000000 + i, 1) for i in range(12)]


def test_a_call_counts_alone_and_a_raw_image_takes_its_lines_from_symbols(tmp_path):
    elf = firmware.link("mips", "int start(int n) {\nif (n > 1)\nreturn start(n - 1);\nreturn 1;\n}\n", "-g")
    image = firmware.convert("mips", elf, tmp_path / "raw.bin")
    counts = lcov_of(tmp_path, "--arch", "mips", "--symbols", elf, "--call", "start(6)", image)["guest.c"]
    assert counts == {1: 6, 2: 6, 3: 5, 4: 1, 5: 6, "start": 6}
    counts = lcov_of(tmp_path, "--call", "fibonacci(5)", compile_guest("mips", COVERED, "-g"))["covered.c"]
    assert (counts["fibonacci"], counts["main"]) == (15, 0)


def test_a_boot_sector(engine, tmp_path):
    sector = pc.boot_sector("mov cx, 9000; 1: loop 1b; jmp 2f; nop; 2: cli; hlt")
    assert drcov_of(tmp_path, "--engine", engine, sector)["guest"] == [(0x7c00, 5), (0x7c05, 2), (0x7c08, 2)]


def test_a_debugger_and_trace_count_each_tick_once(tmp_path):
    program = compile_guest("mipsel", COVERED, "-g")
    expected = lcov_of(tmp_path, program)["covered.c"]
    debug(["--coverage", tmp_path / "debug.info", program], "break compare", "continue", "continue 9",
          "reverse-continue", "reverse-stepi", "delete", "watch sum", "continue", "continue", "delete", "break leap",
          "continue", "monitor goto 0", "delete", ("continue", "exited normally"))
    assert read_lcov(tmp_path / "debug.info")["covered.c"] == expected
    run([EMUSTUB, "trace", "--coverage", tmp_path / "trace.info", "--call", "fibonacci(5)", program], check=True)
    assert read_lcov(tmp_path / "trace.info")["covered.c"]["fibonacci"] == 15


def test_a_new_future_and_a_second_start_add_to_the_counts(tmp_path):
    debug(["--coverage", tmp_path / "c.info", compile_guest("x86-64", COVERED, "-g")], "break loops", "continue",
          "finish", "reverse-continue", "set var count = 0", "finish", "run", "kill")
    counts = read_lcov(tmp_path / "c.info")["covered.c"]
    assert (counts["main"], counts["loops"], counts["never"]) == (2, 2, 1)


def test_it_changes_no_digest(tmp_path):
    program = firmware.link("i386", "int sum; void start(void) { for (;;) sum += sum % 3 ? 1 : 7; }", "-g")
    texts = [debug(["--bare", "--limit", "99999", *options, program], "continue", "monitor digest").text
             for options in ([], ["--coverage", tmp_path / "c.info"])]
    without, with_it = (re.search("0x[0-9a-f]{12,}", text)[0] for text in texts)
    assert without == with_it


def test_the_file_is_written_at_a_limit_and_at_ctrl_c(tmp_path):
    program = compile_guest("x86-64", '#include <unistd.h>\nint main() { write(1, "x", 1); for (;;) {} }', "-g")
    assert lcov_of(tmp_path, "--limit", "1M", program, status=124)["guest.c"]["main"] == 1
    command = [EMUSTUB, "run", "--coverage", tmp_path / "int.info", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.read(1)
        child.send_signal(signal.SIGINT)
    assert read_lcov(tmp_path / "int.info")["guest.c"]["main"] == 1


def test_bad_places_and_missing_dwarf_are_named(tmp_path):
    program = shutil.copy(compile_guest("x86-64", '#include <stdio.h>\nint main() { puts("ran"); }'), tmp_path)
    for path, cause in (tmp_path / "no/c", "No such file"), (tmp_path, "Is a directory"), (program, "would overwrite"):
        result = run_emustub("--coverage", path, program)
        assert (result.returncode, result.stdout) == (125, "") and cause in result.stderr
    result = run_emustub("--coverage", "/dev/full", program)
    assert result.returncode == 125 and "No space left" in result.stderr
    assert "build it with -g" in run_emustub("--coverage", tmp_path / "c.info", program).stderr


def test_a_target_file_writes_outside_its_folder_only_with_trust(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/t.toml").write_text('file = "example:callme"\ncoverage = "../c.drcov"\n')
    assert "--trust" in run_emustub(tmp_path / "in/t.toml").stderr and not (tmp_path / "c.drcov").exists()
    assert run_emustub("--trust", tmp_path / "in/t.toml").returncode == 0 and read_drcov(tmp_path / "c.drcov")
