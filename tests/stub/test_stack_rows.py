"""`monitor stack` has a row for each variable, where gdb and objdump say that it lies."""

import json
import re
from pathlib import Path

import pytest

from debuggers import debug
from guests import EMUSTUB, compile_guest, run

VARIABLES = Path("stack/variables.c")
# Prints the address and size of each variable that gdb finds in memory.
PLACES = ("python import json; frame = gdb.selected_frame(); "
          "values = {symbol.name: symbol.value(frame) for symbol in frame.block() if symbol.needs_frame}; "
          "print(json.dumps({name: (int(value.address), value.type.sizeof) for name, value in values.items() "
          "if value.address is not None and not value.is_optimized_out}))")
BUILDS = [pytest.param(level, clang, id=f"{'clang' if clang else 'gcc'}{level}")
          for level in ("-O0", "-O2") for clang in (False, True)]


def rows_of(output):
    return [row | {"address": int(row["address"], 16)} for row in json.loads(output)["slots"]]


def by_part(rows):
    return {row["part"]: row for row in rows}


@pytest.mark.parametrize("level, clang", BUILDS)
def test_rows_agree_with_gdb(cpu, level, clang):
    program = compile_guest(cpu, VARIABLES, "-g", level, "-static", "-fasynchronous-unwind-tables", clang=clang)
    look = ["continue", "up", PLACES, "monitor stack 1 --json"]
    session = debug([program], "break look", *look, *look, "break *add8", "continue", "reverse-stepi",
                    "monitor stack --json", "stepi", "monitor stack --json")
    # Before clang 17, offsets leave out the eight words that are pushed for the call, and gdb takes them as they are.
    is_old = int(run(["clang", "-dumpversion"]).stdout.split(".")[0]) < 17
    pushed = 32 if (cpu.name, level, clang, is_old) == ("i386", "-O2", True, True) else 0
    for at in 3, 7:
        places, rows = json.loads(session.outputs[at]), rows_of(session.outputs[at + 1])
        for name, (address, size) in places.items():
            own = [row for row in rows if row["variable"] == name]
            assert (own[-1]["address"], sum(row["size"] for row in own)) == (address + pushed, size), session.text
        assert all(low["address"] + low["size"] == high["address"] for high, low in zip(rows, rows[1:]))
    shown = {part: row["meaning"] for part, row in by_part(rows).items()}
    expected = {"letter": "65 'A'", "small": "-3", "real": "2.5", "colour": "GREEN", "record.tag": "114 'r'",
                "record.count": "300", "record.numbers[1]": "42", "record.text": '-> "text"'}
    expected = {part: text for part, text in expected.items() if part.split(".")[0] in places}
    assert expected.items() <= shown.items() and len(expected) >= 4

    first = {"cdecl": 1, "o32": 5, "sysv64": 7}.get(cpu.convention, 9)
    outgoing = [row for row in rows_of(session.outputs[-3]) if row["role"] == "outgoing-argument"]
    # On MIPS the last may be stored in the call's delay slot.
    after = {row["address"]: int(row["value"], 16) for row in rows_of(session.outputs[-1])}
    assert [(row["label"], after[row["address"]]) for row in outgoing if "add8" in row["label"]] == [
        (f"argument {number} for add8", number) for number in range(8, first - 1, -1)], session.text


@pytest.mark.parametrize("level, clang", BUILDS)
def test_arguments_are_marked_in_their_registers(cpu, level, clang):
    program = compile_guest(cpu, VARIABLES, "-g", level, "-static", "-fasynchronous-unwind-tables", clang=clang)
    report = json.loads(debug([program], "break *multiply", "continue", "monitor stack --json").outputs[-1])
    held = [(one["register"], one["variable"], one["meaning"]) for one in report["registers"]
            if one["role"] == "argument"]
    registers = {"cdecl": [], "sysv64": ["rdi", "rsi"]}.get(cpu.convention, ["a0", "a1"])
    assert sorted(held) == list(zip(registers, "xy", "67"))


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
def test_without_dwarf_rows_follow_the_accesses_that_objdump_shows(cpu, clang):
    program = compile_guest(cpu, VARIABLES, "-O0", "-static", clang=clang)
    listing = run([f"{cpu.triplet}-objdump", "--disassemble=multiply", program]).stdout
    if cpu.is_mips:
        used = {f"{int(offset):#x}(s8)" for offset in re.findall(r"sw\s+(?:a|v|at)\w*,(\d+)\(s8\)", listing)}
    else:
        used = {f"[{base}{offset}]" for offset, base in re.findall(r"mov +%e\w+,(-0x\w+)\(%(.bp)\)", listing)}
    rows = rows_of(debug([program], "break *look", "continue", "monitor stack 1 --json").outputs[-1])
    ints = {row["offset"]: row for row in rows if row["size"] == 4 and row["value"] in ("0x6", "0x7")}
    assert len(used & ints.keys()) >= (2 if cpu.name == "i386" else 4) and used <= {row["offset"] for row in rows}
    copies = {row["register"]: row["value"] for row in rows if row["register"]}
    assert [copies[name] for name in sorted(copies)] == ([] if cpu.name == "i386" else ["0x6", "0x7"])


def test_an_int_is_never_a_pointer():
    program = compile_guest("i386", """void done(void) {}
        int main(void) { int number = (int) "text"; const char* pointer = "text"; done(); }""", "-g", "-static")
    rows = by_part(rows_of(debug([program], "break done", "continue", "monitor stack 1 --json").outputs[-1]))
    assert (rows["number"]["meaning"], rows["pointer"]["meaning"]) == (str(int(rows["pointer"]["value"], 16)),
                                                                       '-> "text"')


def test_only_a_pointer_to_bytes_leads_to_text():
    program = compile_guest("x86-64", """void done(void) {}
        int main(void) { int number = 0x636261; int* pointer = &number; void* any = &number; done(); }""", "-g")
    rows = by_part(rows_of(debug([program], "break done", "continue", "monitor stack 1 --json").outputs[-1]))
    assert (rows["pointer"]["meaning"], rows["any"]["meaning"]) == ("-> number of main", '-> "abc"')


@pytest.mark.also_on("mips64el", "mipsn32")
def test_wide_and_nested_types_have_their_values(cpu):
    program = compile_guest(cpu, """void done(void) {}
        int main(void) { long double real = -0.25; long long big = -5000000000; short grid[2][3] = {{1}, {4, 5, 6}};
            _Bool sure = 1; done(); }""", "-g", "-static")
    rows = by_part(rows_of(debug([program], "break done", "continue", "monitor stack 1 --json").outputs[-1]))
    assert [rows[part]["meaning"] for part in ("real", "big", "grid[1][2]", "sure")] == [
        "-0.25", "-5000000000", "6", "true"]


def test_a_prologue_that_is_not_over_is_shown_so():
    program = compile_guest("mips", VARIABLES, "-g", "-static", "-fno-pic", "-mno-abicalls")
    debug([program], "break *multiply", "continue", "stepi",
          ("monitor stack", r"argument: x, from a0 +\(not copied yet\)", "room for the return address",
           "room for saved s8", "a0 holds argument x = 6"))


def test_a_caller_that_keeps_no_home_slots_keeps_its_words():
    program = compile_guest("mips", """.globl __start
        __start: jal outer
        outer: addiu $sp, $sp, -8; sw $ra, 4($sp); sw $a0, 0($sp); jal inner; lw $a0, 0($sp); lw $ra, 4($sp); jr $ra
        inner: jr $ra""", "-nostdlib", "-static", "-fno-pic", "-mno-abicalls", suffix=".s")
    session = debug([program], "break *inner", "continue", "monitor stack 0 --json", "monitor stack 1 --json")
    assert [[row["label"] for row in rows_of(output)] for output in session.outputs[-2:]] == [
        [], ["return address", "argument, from a0"]]


def test_a_chain_is_drawn_link_by_link():
    program = compile_guest("x86-64", """.intel_syntax noprefix
        .globl _start
        _start: sub rsp, 64; call victim; hlt
        victim: mov qword ptr [rsp], offset farm + 1; mov qword ptr [rsp + 8], 0x1234
                mov qword ptr [rsp + 16], offset done
        leaving: ret
        farm: nop; pop rax; ret
        done: mov eax, 60; syscall; hlt
        .type farm, @function; .size farm, 3""", "-nostdlib", "-static", suffix=".s")
    session = debug([program], "break *leaving", "continue",
                    ("monitor stack", r"OVERWRITTEN.*link 1 +-> farm\+0x1: pop rax; ret\n[^\n]*1234 +data, popped "
                                      r"into rax[^\n]*\n[^\n]*link 2 +-> done: mov eax, 0x3c; syscall\n"),
                    "stepi", "monitor stack --json")
    report = json.loads(session.outputs[-1])
    assert [(row["offset"], row["role"]) for row in report["chain"]] == [("[rsp]", "chain-data"), ("[rsp+0x8]", "link")]
    assert report["slots"] == report["chain"][::-1] and "shadow" not in session.text


def test_an_import_is_given_no_more_arguments_than_it_takes():
    program = compile_guest("win64", """#include <windows.h>
        int main(void) {
            asm volatile("movq $1, 32(%rsp); movq $1, 40(%rsp); movq $1, 48(%rsp)");
            MessageBoxA(0, 0, 0, 0), CreateFileA(0, 0, 0, 0, 0, 0, 0);
        }""")
    result = run([EMUSTUB, "debug", "--batch", "-x", "break MessageBoxA", "-x", "break CreateFileA",
                  *["-x", "continue", "-x", "monitor stack 1"] * 2, program])
    shown = result.stdout + result.stderr
    assert "argument 7 for CreateFileA" in shown and "for MessageBoxA" not in shown
