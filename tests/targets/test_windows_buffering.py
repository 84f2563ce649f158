"""When a Windows program's stdout is written."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from debuggers import debug
from guests import EMUSTUB, WINDOWS, compile_guest, run, run_emustub
from guests.wine import expected_of

PRINTFS = ["-D__USE_MINGW_ANSI_STDIO=0", "-D__USE_MINGW_ANSI_STDIO=1"]
HEAD = r"""#include <io.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <windows.h>
    #define RAW(text) _write(1, text, sizeof text - 1)
    """


@pytest.mark.parametrize("printf", PRINTFS)
def test_writes_pass_the_buffer_as_under_wine(printf):
    source = HEAD + r"""
        static void last(void) { printf("handler "), RAW("g "); }
        int main(void) {
            atexit(last);
            printf("%d ", 1), RAW("a "), fputs("two ", stdout), putchar('3'), fwrite(" four ", 2, 3, stdout);
            printf("%.1f ", 5.0), puts("six"), RAW("b "), fflush(stdout), RAW("c ");
            setvbuf(stdout, NULL, _IOLBF, 4096), puts("line"), RAW("d "), fflush(NULL);
            setvbuf(stdout, NULL, _IONBF, 0), printf("%s ", "now"), RAW("e "), putchar('x'), RAW("f ");
        }"""
    expected = expected_of(source, printf, "-fno-builtin")
    assert expected[1].startswith("a b 1 two")
    for system in WINDOWS:
        result = run_emustub(compile_guest(system, source, printf, "-fno-builtin"))
        assert (result.returncode, result.stdout) == expected


@pytest.mark.parametrize("printf", PRINTFS)
@pytest.mark.parametrize("system", WINDOWS)
def test_threads_lose_nothing_at_a_pipe_that_fills(system, printf):
    program = compile_guest(system, HEAD + r"""
        static DWORD WINAPI work(void* name) {
            for (int i = 0; i < 6000; ++i) printf("%s %d\n", (char*)name, i);
            return 0;
        }
        int main(void) {
            work("first");
            _lock_file(stdout);
            HANDLE other = CreateThread(NULL, 0, work, "other", 0, NULL);
            Sleep(1), puts("locked"), _unlock_file(stdout);
            work("own");
            WaitForSingleObject(other, INFINITE);
        }""", printf)
    lines = run(["sh", "-c", '"$@" | { sleep 0.3; cat; }', "sh", EMUSTUB, "run", program]).stdout.splitlines()
    for name in ("first", "other", "own"):
        assert [line for line in lines if line.startswith(name)] == [f"{name} {i}" for i in range(6000)]
    assert len(lines) == 18001 and (printf.endswith("0") or lines[6000] == "locked")


@pytest.mark.parametrize("command", ["run", "trace"])
@pytest.mark.parametrize("end", ["*(volatile int*)0 = 0", "abort()", "SwapMouseButton(0)", "for (;;)",
                                 "TerminateProcess(GetCurrentProcess(), 1)"])
def test_however_a_run_ends_its_output_is_shown_once(command, end):
    program = compile_guest("win64", HEAD + f'int main(void) {{ printf("%d\\n", 41), printf("%d\\n", 42); {end}; }}')
    assert run([EMUSTUB, command, "--limit", "200000", program]).stdout.splitlines().count("42") == 1


def test_a_prompt_comes_before_the_wait_for_its_answer():
    program = compile_guest("win32", HEAD + r"""
        int main(void) { puts("first"), MessageBoxA(0, "text", "box", 0), puts("name?"); return getchar(); }""")
    with subprocess.Popen([EMUSTUB, "run", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as guest:
        assert [guest.stdout.readline() for _ in range(3)] == ["first\n", "[box] text\n", "name?\n"]
        guest.communicate("A")
    assert guest.returncode == ord("A")


@pytest.mark.parametrize("printf", PRINTFS)
def test_a_console_is_not_buffered(printf):
    program = compile_guest("win64", HEAD + 'int main(void) { printf("%d", 1), RAW("2"), putchar(51), RAW("4"); }',
                            printf)
    screen, terminal = pty.openpty()
    run_emustub(program, capture_output=False, stdout=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert shown.read(100) == b"1234"


@pytest.mark.parametrize("end", ["return 0", "ExitProcess(0)", "*(volatile int*)0 = 0", "SwapMouseButton(0)",
                                 "for (;;)"])
@pytest.mark.parametrize("writable", [False, True], ids=["private", "rw"])
def test_however_a_run_ends_a_file_has_all_that_was_written(end, writable, tmp_path):
    program = compile_guest("win64", HEAD + f"""
        int main(void) {{
            FILE* log = fopen("log", "a");
            for (int i = 0; i < 3; ++i) fprintf(log, "%d\\n", i);
            {end};
        }}""")
    options = ["--mount", f"{tmp_path}:{tmp_path}:rw"] if writable else []
    run_emustub(*options, "--limit", "200000", "--keep", "kept", "--record", "run.rec", program, cwd=tmp_path)
    assert [path.read_bytes() for path in tmp_path.rglob("log")] == [b"0\r\n1\r\n2\r\n"]
    assert "diverged" not in run_emustub("--keep", "again", "run.rec", cwd=tmp_path).stderr
    assert [path.read_bytes() for path in tmp_path.rglob("log")] == [b"0\r\n1\r\n2\r\n"] * (1 if writable else 2)


@pytest.mark.parametrize("system", WINDOWS)
def test_what_a_file_has_been_given_can_be_seen_at_once(system):
    program = compile_guest(system, HEAD + r"""
        static DWORD WINAPI add(void* file) { return fputs("t", file); }
        int main(void) {
            char text[16] = "";
            FILE* out = fopen("file", "w");
            fputc('a', out), fputc('b', out), _write(_fileno(out), "c", 1), fputc('d', out), fputc('e', out);
            FILE* in = fopen("file", "r");
            fputc('f', out), fputc('g', out), fread(text, 1, 15, in), fclose(in), fputc('h', out), fputc('i', out);
            WaitForSingleObject(CreateThread(NULL, 0, add, out, 0, NULL), INFINITE), fputc('j', out), fputc('k', out);
            printf("%s %ld ", text, ftell(out)), puts(fgets(text, 16, fopen("file", "r")));
        }""", "-fno-builtin")
    assert run_emustub("--discard", program).stdout == "abcdefg 12 abcdefghitjk\n"


@pytest.mark.parametrize("system", WINDOWS)
def test_history_repeats_what_the_buffers_of_files_hold(system, tmp_path):
    program = compile_guest(system, Path("windows/buffers.c"), "-w", "-g", "-fno-builtin")
    session = debug(["--discard", "--stdin", "/dev/null", program], "break read_all", "continue",
                    "delete", "break read_some", "continue", "continue 999", "monitor mark here", "monitor digest",
                    "delete", "break exit", "continue", "delete", "monitor goto here", "monitor digest", cwd=tmp_path)
    first, again = re.findall(r"monitor digest\n(.*)", session.text)
    assert first == again and "read_some" in session.text
