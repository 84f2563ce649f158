"""Reports on crashes. The lines that they must name are marked in the programs' source."""

import json
import re
import struct
from pathlib import Path

import pytest

from debuggers import debug, symbols
from guests import CPUS, EMUSTUB, GUESTS, ROOT, compile_guest, run, run_emustub, run_oracle

SOURCE = Path("stack/crashes.c")
LINES = {mark: number for number, line in enumerate((GUESTS / SOURCE).read_text().splitlines(), 1)
         for mark in re.findall(r"// at:(\S+)$", line)}
BUILDS = {"O0": ["-O0"], "O2": ["-O2"], "static": ["-O1", "-static"]}

# The verdict, and then for each heading a pattern in which @mark stands for a marked line.
REPORTS = {
    "null_result": ("null pointer dereference in value_of at @inlined",
                    {"calls": r"null_result <- main\nvalue_of \(inlined\) at @inlined: return node->value;.*"
                              r"\nnull_result at @find.*\nmain at @main",
                     "pointer": "0 was set in (find|null_result)", "then": "returned by find to null_result at @find"}),
    "failed_open": ("null pointer dereference in fgets, called by failed_open at @fgets",
                    {"pointer": r'0 was returned by fopen(64)?\("/no/such/settings.txt", "r"\)'
                                r'\nto failed_open at @fopen',
                     "failed": r'openat\(-100, "/no/such/settings.txt".* ENOENT'}),
    "failed_malloc": ("null pointer dereference in failed_malloc", {"pointer": r"returned by malloc\(.*@huge"}),
    "missing_variable": (r"null pointer dereference in \w*strlen",
                         {"pointer": r'returned by getenv\("NO_SUCH_VARIABLE"\).*@getenv'}),
    "unset_global": ("null pointer dereference", {"pointer": "0 is the initial value of head,"}),
    "null_callback": ("jump to a null pointer in null_callback at @callback", {"pointer": "value of callback,"}),
    "uninitialised": ("uninitialised value in read_unset", {"pointer": r"unset\[20\] of read_unset .* 0x11223344"}),
    "constant": ("write to read-only memory in constant", {"address": 'string constant: "hello"'}),
    "wild_index": ("index out of bounds in wild_index",
                   {"address": "offset 400000000, past the end of a block of 40 bytes", "allocated": "@table",
                    "index": r'100000000 was returned by (atoi|strtol)\("100000000"'}),
    "from_input": ("bad pointer in from_input", {"pointer": r'\("B+"\) came from the system call read\(0, .*@read'}),
    "divide": ("division by zero in divide", {"divisor": r'0 was returned by (atoi|strtol)\("none".*@atoi'}),
    "large_after_free": ("use after free in large_after_free",
                         {"address": "offset 5000 in a block of 1048576 bytes", "allocated": "@large",
                          "freed": "free <- large_after_free <- main\n.*@large-free"}),
    "list_after_free": ("use after free in list_after_free", {"allocated": "@node", "freed": "@node-free"}),
    "reused": ("use after free in reused", {"freed": "@reused-free", "reused": "strcpy.* <- reused"}),
    "unwritten": ("uninitialised value in unwritten", {"value": "block of 256 bytes", "allocated": "@unwritten"}),
    "double_free": ("double free in double_free at @second",
                    {"block": "24 bytes", "allocated": "@twice", "freed": "release at @release.*at @first"}),
    "free_inside": ("invalid free in release at @release", {"address": "offset 16 in a block of 64 bytes"}),
    "free_local": ("invalid free", {"address": r"\(buffer\[2\] of free_local\) lies on the stack"}),
    "overflow_by_call": (r"heap overflow in \w*strcpy\w*, called by overflow_by_call at @strcpy",
                         {"damage": "past the end of a block of 24 bytes", "allocated": "@small"}),
    "overflow_by_loop": ("heap overflow in overflow_by_loop at @loop", {"damage": "end of a block of 40 bytes"}),
    "write_after_free": ("write after free in write_after_free at @stale", {"freed": "@stale-free"}),
    "recursion": ("stack overflow in forever at @forever",
                  {"calls": r"that call \d{5,} times in all\nrecursion at @recursion.*\nmain at @main",
                   "stack": r"\d{5,} calls take 838\d{4} bytes"}),
    "large_frame": ("stack overflow in large_frame", {"stack": r"the frame of large_frame has 1677\d{4}"}),
    "failed_assertion": ("failed assertion in failed_assertion at @assert", {"failed": '"/no/such/data".* ENOENT'}),
    "handled": ("null pointer dereference", {"calls": "abort <- give_up", "pointer": "getenv"}),
    "freed_by_thread": ("use after free in freed_by_thread", {"freed": r"release <- free_it.*\nin thread \d+"}),
    "free_list": ("use after free in free_list", {"allocated": "@first-node", "freed": "@first-node-free"}),
    "past_last_row": ("read out of bounds in past_last_row", {"value": "past the end of", "allocated": "@rows"}),
    "after_return": ("use after return in after_return",
                     {"value": "a call of keep_local that had ended", "frame": "keep_local at", "reused": "scribble"}),
    "number_as_string": ("bad pointer in .*puts", {"pointer": r"4321\)? was computed in \w*sscanf.*@age"}),
    "computed": ("bad pointer in computed", {"pointer": r"300000\)? was computed in computed at @product"}),
    "difference": ("division by zero in difference", {"divisor": "^0 was computed in difference at @difference"}),
    "in_child": ("jump to a null pointer in in_child", {"pointer": "returned by getenv"}),
}


def crashes(cpu, build="O0", *flags, **options):
    return compile_guest(cpu, SOURCE, "-g", "-w", "-fno-stack-protector", "-U_FORTIFY_SOURCE", *BUILDS[build], *flags,
                         **options)


def last_report(text):
    verdict, *lines = text.rsplit("emustub: ", 1)[1].splitlines()
    findings = {}
    for line in lines:
        heading = line[:12].strip() or heading  # noqa: F821
        findings[heading] = "\n".join(filter(None, [findings.get(heading), line[12:]]))
    return verdict, findings


def check(text, way):
    def with_lines(pattern):
        return re.sub(r"@([\w-]+)", lambda mark: rf"crashes\.c:{LINES[mark[1]]}\b", pattern)

    verdict, findings = last_report(text)
    assert re.match(with_lines(REPORTS[way][0]), verdict), text
    for heading, pattern in REPORTS[way][1].items():
        assert re.search(with_lines(pattern), findings.get(heading, ""), re.S), text


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("way", REPORTS)
def test_a_crash_is_traced_to_its_cause(cpu, way, build):
    check(run_emustub(crashes(cpu, build), way, input="AAAAAAAABBBBBBBB").stderr, way)


@pytest.mark.parametrize("cpu_name", ["mips64el", "mipsn32", "mips16el", "mips-micro", "mipsr6el"])
@pytest.mark.parametrize("way", ["failed_open", "double_free", "overflow_by_call", "list_after_free"])
def test_crashes_are_explained_on_every_kind_of_mips(cpu_name, way):
    check(run_emustub(crashes(cpu_name, "static"), way).stderr, way)


@pytest.mark.parametrize("way", ["null_result", "failed_open", "large_after_free", "double_free", "overflow_by_loop"])
def test_clang_and_the_interpreter_make_no_difference(way):
    check(run_emustub("--engine", "interpreter", crashes("x86-64", "O2", clang=True), way).stderr, way)


@pytest.mark.parametrize("way", ["failed_open", "unset_global", "double_free", "overflow_by_call"])
def test_the_debugger_gets_the_report_and_stays_at_the_crash(cpu, way):
    """The cause lies millions of instructions back, and so several checkpoints."""
    session = debug([crashes(cpu, "O2"), way, "3000000"], ("continue", "received signal SIG"), "monitor now",
                    "monitor crash --json", "monitor now", ("continue", "terminated with signal"))
    report = json.loads(re.search(r'^{"reports".*', session.text, re.M)[0])["reports"][0]
    check(f"emustub: {report['verdict']}\n" + "".join(
        f"  {item['heading']:10}" + item["text"].replace("\n", "\n" + " " * 12) + "\n" for item in report["findings"]),
        way)
    before, after = re.findall(r"tick \d+ at \S+", session.text)
    assert before == after


def test_the_tick_of_a_report_leads_to_the_first_free(cpu):
    program = crashes(cpu)
    tick = re.search(r"monitor goto (\d+)", run_emustub(program, "double_free").stderr)[1]
    debug([program, "double_free"], ("continue", f"double free.*monitor goto {tick}`"), f"monitor goto {tick}",
          ("backtrace", rf"free.*release .*double_free \(\) at \S+:{LINES['first']}"))


def test_any_value_can_be_followed_back(cpu):
    argument = "$a0" if cpu.is_mips else "$rdi" if cpu.bits == 64 else "$esp+4"
    debug([crashes(cpu), "double_free"], ("monitor crash", "not stopped at a crash"), "break work", "continue",
          ("monitor origin turns", r"0x2710 .*was set in main"), "break *release", "reverse-continue",
          ("monitor origin kept", rf"returned by malloc\(24\).*:{LINES['twice']}:.*stored in kept by use"),
          (f"monitor origin {argument}", "returned by malloc"), ("monitor origin block", "returned by malloc"),
          ("monitor origin $nothing", "not a general register"),
          ("monitor origin 8", "nothing is mapped"))


def test_without_history_or_symbols_the_calls_are_still_there(cpu):
    verdict, findings = last_report(run_emustub("--history", "0", crashes(cpu), "failed_open").stderr)
    assert f"crashes.c:{LINES['fgets']}" in verdict and list(findings) == ["calls"]
    verdict, findings = last_report(run_emustub(crashes(cpu, "O0", "-s"), "double_free").stderr)
    assert re.match(r"double free in FUN_\w+\+0x", verdict) and re.match(r"free <- \w+ <- FUN_", findings["freed"])


def test_the_manual_is_true(tmp_path):
    examples = re.findall(r"```c\n(// (\S+).*?)```\n\n```\n(.*?)```", (ROOT / "docs/crashes.md").read_text(), re.S)
    assert len(examples) == 2
    for source, name, report in examples:
        (tmp_path / name).write_text(source)
        run(["gcc", "-g", name], cwd=tmp_path, check=True)
        varying = r"0x[0-9a-f]{5,}|\b\d{5,}|`v?mov[^`]*`"
        assert re.sub(varying, "", report) in re.sub(varying, "", run_emustub("a.out", cwd=tmp_path).stderr)


def test_a_missing_argument_is_named(cpu):
    program = compile_guest(cpu, "#include <stdlib.h>\nint main(int argc, char** argv) { return atoi(argv[1]); }", "-g")
    assert "0 is the initial value of end of argv" in last_report(run_emustub(program).stderr)[1]["pointer"]


def test_cpp_blocks_and_exceptions(cpu):
    program = compile_guest(cpu, """#include <vector>
        struct Shape { virtual int sides() { return 4; } };
        int main(int argc, char**) {
            Shape* shape = new Shape;
            delete shape;
            return argc > 1 ? std::vector<int>(3).at(7) : shape->sides();
        }""", "-g", "-w", suffix=".cpp")
    verdict, findings = last_report(run_emustub(program).stderr)
    assert verdict == "use after free in main at guest.cpp:6"
    assert "guest.cpp:4" in findings["allocated"] and "guest.cpp:5" in findings["freed"]
    verdict, findings = last_report(run_emustub(program, "throw").stderr)
    assert verdict == "uncaught exception in main at guest.cpp:6" and "main at guest.cpp:6" in findings["calls"]


def test_the_heap_is_seen_behind_tail_calls_and_a_handler_that_returns(cpu):
    program = compile_guest(cpu, """#include <signal.h>
        #include <stdlib.h>
        __attribute__((noipa)) char* get(int kilobytes) { return malloc(kilobytes << 10); }
        __attribute__((noipa)) void put(char** place) { free(*place); }
        void once(int number) { signal(number, SIG_DFL); }
        int main(void) {
            char* block = get(1024);
            signal(SIGSEGV, once);
            put(&block);
            return *block;
        }""", "-g", "-O2", "-w")
    verdict, findings = last_report(run_emustub(program).stderr)
    assert verdict.startswith("use after free in main") and "block of 1048576 bytes" in findings["address"]


@pytest.mark.parametrize("system", ["win32", "win64"])
def test_a_windows_program_gets_the_same_report(system):
    program = compile_guest(system, '#include <stdlib.h>\nint main(void) { return *getenv("NO_SUCH_VARIABLE"); }', "-g")
    verdict, findings = last_report(run_emustub(program).stderr)
    assert verdict.startswith("null pointer dereference in main") and "getenv" in findings["pointer"]


def test_source_that_the_guest_may_not_read_is_not_shown(tmp_path):
    (tmp_path / "secret").write_text("the secret\n")
    program = compile_guest("x86-64", f'#line 1 "{tmp_path}/secret"\nint main(void) {{ return *(int*) 0; }}', "-g")
    assert "main at secret:1: the secret" in run_emustub(program, cwd=tmp_path).stderr
    assert "main at secret:1\n" in run_emustub(program, cwd=program.parent).stderr


HANDLED = """#include <setjmp.h>
    #include <signal.h>
    #include <string.h>
    #include <unistd.h>
    sigjmp_buf back;
    void ouch(int number) { write(1, "Ouch!", 5); %s; }
    void victim(int n) { char b[16]; memset(b, 'A', n); }
    int main(int argc, char** argv) {
        volatile char margin[64];
        signal(SIGSEGV, ouch), signal(SIGBUS, ouch), signal(SIGABRT, ouch);
        for (volatile int i = 0; argc > 1 && i < 100; ++i) if (!sigsetjmp(back, 1)) *(volatile int*) 8 = 1;
        if (argc == 1) victim(56);
        return 0;
    }"""


@pytest.mark.parametrize("command", ["run", "trace"])
@pytest.mark.parametrize("protector", ["-fno-stack-protector", "-fstack-protector-all"])
@pytest.mark.parametrize("ending", ["_exit(1)", "signal(number, SIG_DFL), raise(number)"])
def test_a_smash_is_reported_once_although_the_guest_handles_the_signal(cpu, ending, protector, command):
    program = compile_guest(cpu, HANDLED % ending, "-g", "-w", protector)
    result, expected = run([EMUSTUB, command, program]), run_oracle(cpu, program)
    assert result.returncode == expected.returncode and result.stdout.startswith("Ouch!")
    assert len(re.findall("stack smashed: the (?:return address|canary) of victim", result.stderr)) == 1, result.stderr


def test_faults_that_a_correct_program_handles_get_no_report(cpu):
    result = run_emustub(compile_guest(cpu, HANDLED % "siglongjmp(back, 1)", "-g", "-w"), "probe")
    assert (result.returncode, result.stdout, result.stderr) == (0, "Ouch!" * 100, "")


@pytest.mark.parametrize("name", ["main", "jumped_to_main"])
def test_a_main_that_aligns_its_stack_is_blamed_for_the_word_that_ret_depends_on(name, tmp_path):
    source = "#include <unistd.h>\nint main(void) { char buf[16]; read(0, buf, 200); }"
    thunk = f'asm(".globl {name}; .type {name}, @function; {name}: jmp main; .size {name}, . - {name}");'
    way = [] if name == "main" else [f"-Wl,--wrap=main,--defsym=__wrap_main={name}"]
    program = compile_guest("i386", source + thunk * bool(way), "-g", "-w", "-no-pie", "-fno-stack-protector", *way)
    text = run_emustub(program, input="A" * 60).stderr
    assert "saved stack pointer of main was overwritten" in text and "the slot lies at offset 16" in text
    # The real CPU: 16 bytes do no harm, and the next four do.
    assert [run_oracle("i386", program, input="A" * count).returncode for count in (16, 20)] == [0, 139]
    (tmp_path / "input").write_text("A" * 60)
    debug(["--stdin", tmp_path / "input", program], "continue",
          ("monitor stack", r"return address.*saved ebp.*saved ebx.*\[ebp-0x8\] [^\n]*OVERWRITTEN.*buf"))


def test_all_that_an_overflow_hits_is_listed():
    program = compile_guest("i386", """#include <string.h>
        int vuln(const char* s) { int admin = 0; char buf[16]; strcpy(buf, s); return admin; }
        int main(int count, char** words) { volatile char margin[64]; return vuln(words[1]); }""", "-g", "-w",
                            "-fno-stack-protector")
    hit = last_report(run_emustub(program, "A" * 35).stderr)[1]["also hit"]
    gaps = debug([program, "A"], "break vuln", "continue", "print (char*) &admin - buf", "print (char*) $ebp - buf")
    admin, ebp = map(int, re.findall(r"^\$\d = (\d+)", gaps.text, re.M))
    assert hit == f"admin at offset {admin}, saved ebx at offset {ebp - 4}, saved ebp at offset {ebp}"


@pytest.mark.parametrize("entry, cause", [
    ("((void**) __builtin_frame_address(0))[1] = win", "when a return led to win"),
    ('__asm__("push %rax; call win")', "at the call of win by victim at guest.c:4")])
def test_a_misaligned_stack_is_traced_to_the_call(entry, cause):
    program = compile_guest("x86-64", f"""#include <stdio.h>
        #include <stdlib.h>
        void win(void) {{ printf("%f\\n", 1.5); exit(0); }}
        void victim(void) {{ {entry}; }}
        int main(void) {{ victim(); }}""", "-g", "-no-pie", "-w")
    result = run_emustub(program)
    assert result.returncode == run_oracle("x86-64", program).returncode == 139
    assert re.search(f"misaligned stack in printf, called by win.*misaligned by 8 bytes {cause}", result.stderr, re.S)


@pytest.mark.parametrize("cpu_name", ["i386", "mips", "mipsel"])
def test_frames_after_a_return_to_nowhere_are_as_one_step_before(cpu_name):
    program = compile_guest(cpu_name, Path("stack/overflows.c"), "-w", "-O0", "-fno-stack-protector", "-s")
    text = debug([program, "loop"], "continue", "monitor frames", "reverse-stepi", "monitor frames").text
    after, before = re.findall(r"^#0 .*OVERWRITTEN with 0x44444444\n(?:#.*\n)+", text, re.M)
    assert after == before


def test_a_gadget_returns_to_the_next_link_and_not_to_its_data(tmp_path):
    program = compile_guest("x86-64", """#include <unistd.h>
        __asm__("farm: .byte 0x8d, 0x87, 0x51, 0x73, 0x58, 0x90, 0xc3; .type farm, @function; .size farm, 7");
        void done(void) { _exit(0); }
        void victim(void) { char buffer[16]; read(0, buffer, 64); }
        int main(void) { volatile char margin[64]; victim(); return *margin; }""", "-no-pie", "-w",
                            "-fno-stack-protector")
    names = symbols(CPUS["x86-64"], program)
    (tmp_path / "input").write_bytes(b"A" * 24 + struct.pack("<3Q", names["farm"] + 4, 0x1234, names["done"]))
    debug(["--stdin", tmp_path / "input", program], "break *farm+4", "continue",
          ("monitor frames", "#0 [^\n]* in farm +REACHED BY A RETURN, returns to done,"))
