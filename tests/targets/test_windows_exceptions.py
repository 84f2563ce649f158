"""Exceptions in Windows programs, against Wine, and what emustub says of the stack meanwhile."""

import re
from pathlib import Path

import pytest

from debuggers import debug
from guests import WINDOWS, both_engines, compile_as_msvc, compile_guest, run, run_emustub
from guests.wine import expected_of, run_wine

FAULTS, THROWING = Path("windows/faults.c"), Path("windows/throwing.cpp")
both = pytest.mark.parametrize("system", WINDOWS)


@both
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("source, status", [(FAULTS, 3), (THROWING, 4)], ids=["try", "throw"])
def test_microsofts_exceptions_end_as_under_wine(system, source, status, level):
    expected = run_wine(compile_as_msvc("win64", source, level))
    assert expected.returncode == status
    for engine in both_engines():
        result = run_emustub("--engine", engine, compile_as_msvc(system, source, level))
        assert (result.returncode, result.stdout, result.stderr) == (status, expected.stdout, "")


@both
def test_a_stack_overflow_leaves_room_for_its_handler(system):
    """Wine 8 has none, so the code is that of Microsoft's EXCEPTION_STACK_OVERFLOW."""
    assert "overflow: c00000fd\ncaught\nlast" in run_emustub(compile_as_msvc(system, FAULTS, "-DOVERFLOW")).stdout


@both
def test_gccs_exceptions_end_as_under_wine(system):
    result = run_emustub(compile_guest(system, THROWING, "-O1", "-static", "-w"))
    assert (result.returncode, result.stdout) == expected_of(THROWING, "-O1", "-static", "-w")


@both
def test_a_fault_becomes_a_signal_of_c(system):
    source = """#include <signal.h>
        #include <stdlib.h>
        void leave(int number) { exit(number); }
        int main(void) { signal(SIGSEGV, leave); return *(volatile int*) 8; }"""
    assert run_emustub(compile_guest(system, source)).returncode == expected_of(source)[0] == 11


@both
def test_frames_lead_through_the_dispatcher_and_history_repeats_it(system):
    text = debug([compile_as_msvc(system, FAULTS, "-O0")], "break show", ("continue", "SIGSEGV"), "continue",
                 ("monitor frames", r"in show .*KiUserExceptionDispatcher .*in store .*in try_one .*in start "),
                 "monitor mark here", "monitor digest", "delete", "break load", "continue",
                 ("monitor frames", r"#0 [^\n]* in load [^\n]*\n#1 [^\n]* in try_one [^\n]*\n#2 [^\n]* in start "),
                 "monitor goto start", "monitor goto here", "monitor digest").text
    first, again = re.findall(r"monitor digest\n(.*)", text)
    assert first == again


SMASHED = r"""#include <stdio.h>
    #include <string.h>
    int handle(void) { return 1; }
    int main(int count, char** words) {
        struct { char name[16]; void* next; void* handler; char margin[64]; } frame;
        __asm__ volatile("mov %%fs:0, %0; mov %1, %%fs:0" : "=&r"(frame.next) : "r"(&frame.next));
        frame.handler = handle;
        strcpy(frame.name, words[1]);
        return *(volatile int*) 0;
    }"""


def test_a_registration_record_is_labelled_and_an_overwritten_handler_is_named():
    program = compile_guest("win32", SMASHED, "-g", "-w")
    debug([program, "A"], "continue", ("monitor stack", r"exception handler +-> handle\n[^\n]*next exception record"))
    text = run_emustub(program, "A" * 20 + "BBBB").stderr
    assert re.search(r"exception handler at \w+ was overwritten.*BBBB.*guest.c:8", text, re.S), text
    text = run_emustub(program, "A" * 160).stderr
    assert "next exception record at offset 16, exception handler at offset 20" in text.replace(",\n" + " " * 12, ", ")


@both
def test_the_cookie_is_labelled_and_its_damage_is_reported(system):
    program = compile_as_msvc(system, """
        __declspec(dllimport) void* memset(void*, int, __SIZE_TYPE__);
        __declspec(dllimport) void abort(void);
        __UINTPTR_TYPE__ __security_cookie = 0xbb40e64e;
        void __fastcall __security_check_cookie(__UINTPTR_TYPE__ found) { if (found != __security_cookie) abort(); }
        volatile int size = 40;
        __declspec(noinline) void victim(void) { char buffer[16]; memset(buffer, 'A', size); }
        int start(void) { victim(); return 0; }""", "-O1", "-fno-builtin", "-fstack-protector")
    assert "stack smashed: the canary of victim was overwritten" in run_emustub(program).stderr
    shown = debug([program], "break memset", "continue", ("monitor stack 1", r"canary \(the /GS cookie\)")).text
    assert "OVERWRITTEN" not in shown


def test_compressed_tables_are_read_as_wine_reads_them(tmp_path):
    (tmp_path / "names.def").write_text("LIBRARY vcruntime140_1.dll\nEXPORTS\n__CxxFrameHandler4\n")
    run(["lld-link", "-machine:x64", "-def:names.def", "-out:names.lib"], cwd=tmp_path, check=True)
    program = compile_as_msvc("win64", Path("windows/compressed.cpp"), str(tmp_path / "names.lib"))
    expected, result = run_wine(program), run_emustub(program)
    assert expected.returncode == 4 and "-inner -outer outside" in expected.stdout
    assert (result.returncode, result.stdout, result.stderr) == (4, expected.stdout, "")


@both
def test_a_fast_failure_is_named(system):
    result = run_emustub(compile_guest(system, 'int main(void) { __asm__("int $0x29" : : "c"(2)); }'))
    assert result.returncode == 134 and "__fastfail(2): the /GS cookie" in result.stderr
