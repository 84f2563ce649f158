"""Backtraces and stepping in code without symbols or unwind tables. The true names come from nm."""

import re
import shutil
from pathlib import Path

import pytest
from debuggers import HISTORY_START, Server, debug, gdb, lldb, symbols
from guests import CPUS, EMUSTUB, GUESTS, compile_guest, firmware, run

CHAIN = ["leaf", "level5", "level4", "level3", "level2", "level1", "start"]
RESULT = 48  # of start(): leaf gives 28, and its callers add 4, 4, 5, 3, 3 and 1


def functions_in(backtrace):
    return [int(address, 16) for address in re.findall(r"#\d+.*?FUN_([0-9a-f]+)", backtrace)]


def addresses(cpu, elf):
    return {name: address & (1 << cpu.bits) - 1 for name, address in symbols(cpu, elf).items()}


def library_addresses(cpu, elf):
    """As Ghidra shows them."""
    return {name: address + (0x100000 if cpu.bits == 64 else 0x10000) for name, address in symbols(cpu, elf).items()}


def raw_chain(cpu, folder, *flags, **options):
    elf = firmware.chain(cpu, *flags, **options)
    return firmware.convert(cpu, elf, folder / "fw.bin"), addresses(cpu, elf)


@pytest.mark.parametrize("pic", [False, True], ids=["fixed", "pic"])
def test_gdb_needs_no_file_for_a_raw_image(cpu, pic, tmp_path):
    image, at = raw_chain(cpu, tmp_path, pic=pic)
    base = at["start"]
    script = tmp_path / "steps.py"
    script.write_text("""
caller = gdb.newest_frame().older().pc()
while gdb.newest_frame().pc() != caller:
    print("in", gdb.newest_frame().name())
    gdb.execute("nexti", to_string=True)
print("back in", gdb.newest_frame().name())
""")
    with Server(*cpu.arch_options, image) as server:
        session = gdb(f"target remote {server.endpoint}",
                      ("info files", rf"/fw\.bin', file type.*0x[0f]*{base:x} - \w+ is \.text"),
                      ("info proc mappings", rf"0x0*{base:x} .*? rwxp +\S*/fw\.bin", r"\[stack\]"),
                      f"break *{at['leaf']:#x}", "continue", "bt", "delete",
                      ("finish", f"in FUN_{at['level5']:08x}"), ("finish", f"in FUN_{at['level4']:08x}"),
                      ("reverse-continue", HISTORY_START),
                      f"break *{at['level2']:#x}", "continue", "delete", f"source {script}")
    assert set(re.findall(r"(?m)^in (.*)", session.outputs[-1])) == {f"FUN_{at['level2']:08x}"}, session.text
    assert f"back in FUN_{at['level1']:08x}" in session.outputs[-1]
    assert functions_in(session.outputs[5]) == [at[name] for name in CHAIN], session.text
    assert "can't find the start" not in session.text


@pytest.mark.parametrize("flags", ["-O0", "-Os", "-O2"])
@pytest.mark.also_on("mips64el", "mipsn32", "mips16el", "mips-micro", "mipsr6el")
def test_the_backtrace_is_right_at_every_instruction(cpu, flags, tmp_path):
    """The reference is gdb's backtrace from the compiler's own tables, at the same instructions."""
    elf = firmware.chain(cpu, flags, "-g")
    script = tmp_path / "steps.py"
    script.write_text("""
for step in range(400):
    frame, places = gdb.newest_frame(), []
    while frame:
        places.append(hex(frame.pc() & 0xffffffff))
        frame = frame.older()
    print("at", *places)
    gdb.execute("stepi", to_string=True)
    if gdb.newest_frame().name() is None:
        break
""")
    traces = []
    for file in (["--bare", elf], [*cpu.arch_options, firmware.convert(cpu, elf, tmp_path / "fw.bin")]):
        with Server(*file) as server:
            traces.append(re.findall(r"(?m)^at (.*)", gdb(f"target remote {server.endpoint}", f"source {script}").text))
    assert max(len(places.split()) for places in traces[0]) == len(CHAIN)
    assert traces[1] == traces[0]


def test_lldb_is_handed_the_same_file(cpu, tmp_path):
    image, at = raw_chain(cpu, tmp_path)
    session = lldb(("image list", rf"0x0*{at['start']:x} \S*/fw\.bin"),
                   (f"memory region {at['start']:#x}", rf"\[0x0*{at['start']:x}-.*rwx"),
                   f"breakpoint set -n FUN_{at['leaf']:08x}", "continue", "bt", "breakpoint delete 1",
                   ("finish", f"FUN_{at['level5']:08x}"),
                   launcher=(EMUSTUB, "debug", "--lldb", "--batch"), option="-x", operands=(*cpu.arch_options, image))
    assert functions_in(session.outputs[4])[:len(CHAIN)] == [at[name] for name in CHAIN], session.text


@pytest.mark.parametrize("sections", [True, False], ids=["stripped", "sectionless"])
@pytest.mark.parametrize("linking", ["-static", "-no-pie"])
@pytest.mark.also_on("mips64el")
def test_a_stripped_linux_program(cpu, linking, sections, tmp_path):
    elf = compile_guest(cpu, Path("firmware/chain.c"), "-O2", "-fno-asynchronous-unwind-tables", linking)
    at = addresses(cpu, elf)
    program = tmp_path / "program"
    run([f"{cpu.triplet}-strip", elf, "-o", program], check=True)
    if not sections:
        firmware.without_sections(program, program)
    with Server(program) as server:
        session = gdb(f"target remote {server.endpoint}", f"break *{at['leaf']:#x}", "continue", "bt",
                      ("continue", f"exited with code 0{RESULT:o}"))
    assert functions_in(session.outputs[3])[:len(CHAIN)] == [at[name] for name in CHAIN], session.text


@pytest.mark.parametrize("sections", [True, False], ids=["stripped", "sectionless"])
def test_a_stripped_library(cpu, sections, tmp_path):
    source = '#define main enter\n#include "' + str(GUESTS / "firmware" / "chain.c") + '"'
    elf = compile_guest(cpu, source, "-O2", "-fno-asynchronous-unwind-tables", "-fPIC", "-shared",
                        "-Wl,-soname,libchain.so")
    program = compile_guest(cpu, "int enter(void); int main(void) { return enter(); }", str(elf))
    at = library_addresses(cpu, elf)
    library = tmp_path / "libchain.so"
    run([f"{cpu.triplet}-strip", elf, "-o", library], check=True)
    if not sections:
        firmware.without_sections(library, library)
    with Server("--mount", f"{tmp_path}:/vendor", "--env", "LD_LIBRARY_PATH=/vendor", program) as server:
        session = gdb(f"target remote {server.endpoint}", "set breakpoint pending on", f"break FUN_{at['leaf']:08x}",
                      "continue", ("bt", "in main"))
    assert functions_in(session.outputs[-1])[:len(CHAIN)] == [at[name] for name in CHAIN], session.text


@pytest.mark.parametrize("name", ["mipsel", "mips64el", "mips64"])
def test_a_backtrace_crosses_the_mips_c_library(name):
    program = compile_guest(name, """#include <assert.h>
        #include <stdlib.h>
        int compare(const void *a, const void *b) { assert(a == b); return 0; }
        int main(void) { int v[3] = {1, 2, 3}; qsort(v, 3, sizeof *v, compare); }""", "-O0")
    steps = ("continue", "SIGABRT"), ("bt", "in abort .*in compare .*in qsort(_r)? .*in main ")
    assert "warning" not in debug([program], *steps).text
    with Server(program) as server:
        gdb(f"target remote {server.endpoint}", *steps)


def test_calls_that_pop_their_arguments(tmp_path):
    cpu = CPUS["i386"]
    image, at = raw_chain(cpu, tmp_path, "-mrtd")
    with Server("--arch", "i386", image) as server:
        session = gdb(f"target remote {server.endpoint}", f"break *{at['leaf']:#x}", "continue", "delete",
                      "finish", "finish", "finish", "bt")
    assert functions_in(session.outputs[-1]) == [at[name] for name in CHAIN[3:]], session.text


@pytest.mark.parametrize("form", ["elf", "nm", "csv"])
def test_names_from_a_symbol_list(form, tmp_path):
    cpu = CPUS["mips"]
    image, at = raw_chain(cpu, tmp_path)
    names = firmware.chain(cpu)
    if form != "elf":
        rows = "".join(f'"{name}","{at[name]:08x}","Function","Global"\n' for name in CHAIN)
        heading = '"Name","Location","Type","Namespace"\n"puts","External[00000010]","External Function","libc"\n'
        text = heading + rows if form == "csv" else run(["mips-linux-gnu-nm", "-S", names]).stdout + "   U puts\n"
        names = tmp_path / "names"
        names.write_bytes(("\ufeff" + text.replace("\n", " \r\n\r\n")).encode())
    with Server("--arch", "mips", "--symbols", names, "--entry", "level1", image) as server:
        gdb((f"target remote {server.endpoint}", "in level1"), "set $a0 = 3", "break leaf", "continue",
            ("bt", ".*".join(rf"in {name} \(" for name in CHAIN[:-1])))


def test_a_backtrace_crosses_any_mips_library(tmp_path):
    source = '#define main enter\n#include "' + str(GUESTS / "firmware" / "chain.c") + '"'
    elf = compile_guest("mipsel", source, "-O2", "-fPIC", "-shared", "-Wl,-soname,libchain.so")
    program = compile_guest("mipsel", "int enter(void); int main(void) { return enter(); }", str(elf),
                            "-Wl,-rpath,$ORIGIN")
    at = library_addresses(CPUS["mipsel"], elf)
    run(["mipsel-linux-gnu-strip", elf, "-o", tmp_path / "libchain.so"], check=True)
    session = debug([shutil.copy(program, tmp_path)], "set breakpoint pending on", f"break FUN_{at['leaf']:08x}",
                    "continue", ("bt", "in main"), cwd=tmp_path)
    assert functions_in(session.outputs[-1])[:len(CHAIN)] == [at[name] for name in CHAIN], session.text


def test_gdb_looks_for_no_mips_function_where_a_call_returns():
    program = compile_guest("mips", "int one(void) { return 1; } int main(void) { return 0; }", "-g")
    session = debug(["--call", "one()", program], "bt", ("continue", "returned 1"), "bt")
    assert "can't find the start" not in session.text and "Exception" not in session.text
