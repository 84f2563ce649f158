"""PE32 and PE32+ programs and DLLs."""

import json
import random
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from debuggers import Client, Server, debug, gdb, lldb
from guests import EMUSTUB, GUESTS, ROOT, WINDOWS, compile_guest, debian, run, run_emustub


@pytest.fixture(params=WINDOWS.values(), ids=str)
def windows(request):
    return request.param


def shapes(windows, *flags):
    return compile_guest(windows, Path("windows/shapes.cpp"), "-g", "-O0", "-static", *flags)


def address_of(windows, program, name):
    table = run([f"{windows.triplet}-nm", program]).stdout
    return int(re.search(rf"^(\w+) T [_@]?{name}(@\d+)?$", table, re.M)[1], 16)


def stripped(windows, program, folder):
    run([f"{windows.triplet}-strip", "-o", folder / "stripped.exe", program], check=True)
    return folder / "stripped.exe"


@pytest.mark.parametrize("printf", ["-D__USE_MINGW_ANSI_STDIO=0", "-D__USE_MINGW_ANSI_STDIO=1"])
def test_a_console_program_does_what_it_does_on_the_host(windows, printf, engine, tmp_path):
    source, arguments = Path("windows/console.c"), ["plain", "two words", 'a"b\\']
    options = {"input": "12 apple ff,0.5\n", "cwd": tmp_path}
    expected = run([compile_guest("x86-64", source, "-lm"), *arguments], env={"COLOUR": "red"}, **options)
    actual = run_emustub("--engine", engine, "--env", "COLOUR=red", compile_guest(windows, source, printf), *arguments,
                         **options)
    assert (actual.returncode, actual.stdout, actual.stderr) == (42, expected.stdout, expected.stderr)


def test_iostreams_and_containers(windows):
    source = """#include <iostream>
        #include <map>
        int main() {
            std::map<std::string, int> counts;
            for (std::string word; std::cin >> word;) ++counts[word];
            for (auto &entry : counts) std::cout << entry.first << '=' << entry.second / 2.0 << std::endl;
        }"""
    result = run_emustub(compile_guest(windows, source, "-static", "-s", suffix=".cpp"), input="b a\r\nb\r\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "a=0.5\nb=1\n", "")


def test_i686_exceptions_unwind_inside_the_program():
    source = "int main() { try { throw 41; } catch (int caught) { return caught + 1; } }"
    assert run_emustub(compile_guest("win32", source, "-static", "-s", suffix=".cpp")).returncode == 42


def test_kernel32_and_dlls_beside_the_program(windows, tmp_path):
    helper = compile_guest(windows, Path("windows/helper.c"), "-shared", str(GUESTS / "windows/helper.def"))
    for name in ("Helper.DLL", "later.dll"):  # both want the same base
        shutil.copy(helper, tmp_path / name)
    run([f"{windows.triplet}-dlltool", "-d", GUESTS / "windows/helper.def", "-l", "helper.a"], cwd=tmp_path, check=True)
    run([f"{windows.triplet}-gcc", GUESTS / "windows/win32.c", "helper.a", "-o", "win32.exe"], cwd=tmp_path, check=True)
    result = run_emustub("--discard", tmp_path / "win32.exe", "a b", 'c"')
    assert (result.returncode, result.stdout, result.stderr) == (0, '[Title] café\n "a b" "c\\""', "")


def test_base_moves_a_program(windows):
    debug(["--base", "12340000", shapes(windows)], "break add3", ("continue", r"add3(@12)? \(a=2, b=4, c=1\)"),
          ("print $pc", r"0x1234\w{4} "), ("continue", "area 42.*code 052"))
    result = run_emustub("--base", "12340000", shapes(windows, "-Wl,--disable-reloc-section,--disable-dynamicbase"))
    assert result.returncode == 125 and "has no relocations" in result.stderr


def test_gdb_with_no_file(windows):
    with Server(shapes(windows)) as server:
        gdb(f"target remote {server.endpoint}", ("x/i $pc", "mainCRTStartup"), "break Box::area",
            ("continue", r"Box::area \(this=0x\w+, height=7\)"), ("print *this", "width = 6"),
            ("backtrace", r"#1 .*scale(@12)? \(a=6, b=2, c=4\).*#2 .* main "), ("finish", r"is \$2 = 42"),
            "delete", "break add3", ("reverse-continue", r"add3(@12)? \(a=2"),
            ("info proc mappings", r"r-xp +\S+shapes.exe"),
            "delete", "break *exit", ("continue", "in exit .*imports"), ("backtrace 2", "#1 .* __tmainCRTStartup"),
            ("continue", "exited with code 052"))
        assert server.finish() == "area 42\n"


def test_lldb(windows):
    lldb("breakpoint set -n area", ("continue", r"Box::area\(this=0x\w+, height=7\)"),
         ("bt", r"frame #1: .*scale(@12)?\(a=6, b=2, c=4\).*frame #2: .*main"), ("expression width", "= 6"),
         "breakpoint set -n exit -s imports", ("continue", r"imports`\S*exit"), ("continue", "exited with status = 42"),
         launcher=(EMUSTUB, "debug", "--lldb", "--batch"), option="-x", operands=[shapes(windows)])


def test_a_stripped_program_has_its_imports_named_and_unwinds(windows, tmp_path):
    program = compile_guest(windows, """#include <stdio.h>
        __attribute__((noipa)) int inner(int x) { char text[300] = "hi"; return puts(text) + x; }
        __attribute__((noipa)) int outer(int x) { return inner(x + 1) * x; }
        int main(void) { return outer(2) + 1; }""", "-O2")
    names = [*(f"FUN_{address_of(windows, program, name):08x}" for name in ("inner", "outer")), "main"]
    debug([stripped(windows, program, tmp_path)], "break puts", "continue",
          ("backtrace", r"#0 .* puts .*#1 .* {} .*#2 .* {} .*#3 .* {} ".format(*names)),
          (f"disassemble {names[0]}", "call .*<puts@plt>"))


@pytest.mark.parametrize("function, on_i386", [("add3", "stdcall"), ("scale", "fastcall"),
                                               ("_ZN3Box4areaEi", "thiscall")])
def test_the_stack_is_explained(windows, function, on_i386):
    program = shapes(windows)
    with Server(program) as server, Client(server.endpoint) as client:
        client.run_to(address_of(windows, program, "add3"))
        assert [frame["function"] for frame in client.json("frames")["frames"][:3]] == ["add3", "scale", "main"]
        assert "return-address" in [slot["role"] for slot in client.json("stack 1")["slots"]]
        client.run_to(address_of(windows, program, "__mingw_vfprintf"))
        assert client.json(f"convention {function}")["convention"] == (on_i386 if windows.bits == 32 else "win64")
        assert client.json("call add3(1, 2, 3)")["result"] == 6


def test_a_smashed_return_address_is_traced_to_its_import(windows):
    source = """#include <string.h>
        void copy(const char *text) { char name[8]; strcpy(name, text); }
        int main(int argc, char **argv) { copy(argv[1]); }"""
    result = run_emustub(compile_guest(windows, source, "-g", "-O0"), "A" * 40)
    assert result.returncode == 139
    assert re.search(r"return address of copy.*strcpy", result.stderr, re.S), result.stderr


def test_trace(windows):
    result = run([EMUSTUB, "trace", shapes(windows)])
    assert re.search(r"main.*scale.*add3.*area", result.stdout, re.S), result.stderr


@pytest.mark.parametrize("folder", ["i686-w64-mingw32", "x86_64-w64-mingw32"])
def test_zlib(folder):
    dll = debian.unpack("libz-mingw-w64") / "usr" / folder / "lib/zlib1.dll"
    assert run_emustub("--call", 'crc32(0, "abc", 3)', dll).stdout == "= 891568578 (0x352441c2)\n"
    text = "a rose is a rose is a rose"
    answer = json.loads(run_emustub("--json", "--call", f'compress2(out(99), ref(99), "{text}", {len(text)}, 9)',
                                    dll).stdout.splitlines()[-1])
    data, size = map(bytes.fromhex, answer["buffers"])
    assert answer["result"] == 0 and zlib.decompress(data[:int.from_bytes(size, "little")]) == text.encode()


def test_winemine_can_be_stepped_and_runs_to_its_window():
    program = next(debian.unpack_part("libwine", "*/winemine.exe", "*/comctl32.dll").rglob("winemine.exe"))
    objdump = ["x86_64-w64-mingw32-objdump", program]
    entry = int(re.search(r"start address 0x(\w+)", run([*objdump, "-f"]).stdout)[1], 16)
    code = run([*objdump, "-d", f"--start-address={entry}", f"--stop-address={entry + 64}"])
    third, fourth = re.findall(r"^ +(\w+):\t.*\t", code.stdout, re.M)[2:4]
    debug([program], f"break *0x{third}", ("continue", "Breakpoint 1"), "nexti", ("print/x $pc", fourth),
          ("continue", r"\[WineMine\].*exited normally"))


def test_an_unserved_import_stops_until_it_is_hooked(windows):
    program = compile_guest(windows, """#include <windows.h>
        int main(void) {
            int sum = 0;
            for (int i = 0; i < 3; ++i) sum += SwapMouseButton(i) + GetCaretBlinkTime();
            return sum;
        }""", "-Os")
    result = run_emustub(program)
    assert result.returncode == 132
    assert re.search(r"user32.dll!SwapMouseButton is not emulated.*\(main\+.*'SwapMouseButton=0'", result.stderr)
    hooks = ["--hook", "USER32.dll!SwapMouseButton=10", "--hook", "GetCaretBlinkTime@0=1"]
    assert run_emustub(*hooks, program).returncode == 33
    debug(["--hook", "GetCaretBlinkTime@0=1", program], ("continue", "not emulated"),
          "monitor hook SwapMouseButton=2", ("continue", "exited with code 011"))


def test_a_fault_is_reported(windows):
    source = "#include <string.h>\nint main(int n) { return strlen((char *)(size_t)n); }"
    result = run_emustub(compile_guest(windows, source))
    assert result.returncode == 139 and re.search(r"<strlen\S*>: read from unmapped address 0x1\b", result.stderr)


def test_stdcall_imports_pop_what_mingws_import_libraries_say(tmp_path):
    libraries = ["kernel32", "user32", "gdi32", "advapi32", "comctl32", "shell32", "ole32", "oleaut32", "ws2_32"]
    table = run(["i686-w64-mingw32-nm", *(f"/usr/i686-w64-mingw32/lib/lib{name}.a" for name in libraries)]).stdout
    sizes = dict(re.findall(r" T _(\w+)@(\d+)", table))
    served = {name for library, names in imports().items() if library != "msvcrt.dll" for name in names}
    counts = (ROOT / "targets/windows/imports/argument_counts.cpp").read_text()
    listed = " ".join(re.findall('"(.*) "', counts)).split()
    served = {name for name in served if not name.startswith("Interlocked")}  # these are inline in mingw-w64
    not_in_them = r"wsprintf|lstr[a-z]+$|#|.*WndProc|.etWindowLongPtr|Rtl"
    served = {name for name in served if not re.match(not_in_them, name)}
    names = sorted(served | {name + form for name in listed for form in ("", "A", "W") if name + form in sizes})
    assert len(names) > 300
    source = ".globl _start\n_start:\n" + "".join(f'.long "__imp__{name}@{sizes[name]}"\n' for name in names)
    flags = ["-nostdlib", "-Wl,-e,_start", *(f"-l{name}" for name in libraries)]
    program = compile_guest("win32", source, *flags, suffix=".s")
    with Server(program) as server, Client(server.endpoint) as client:
        pointer = lambda address: int.from_bytes(bytes.fromhex(client.read(address, 4)), "little")  # noqa: E731
        start = address_of(WINDOWS["win32"], program, "start")
        for index, name in enumerate(names):
            expected = "c3" if sizes[name] == "0" else f"c2{int(sizes[name]):02x}00"
            code = client.read(pointer(pointer(start + 4 * index)), 2048)
            if not code.startswith(("c2", "c3")):  # guest code, whose first return counts
                (tmp_path / "code").write_bytes(bytes.fromhex(code))
                listing = run(["i686-w64-mingw32-objdump", "-D", "-bbinary", "-mi386", tmp_path / "code"]).stdout
                code = re.search(r"\t(c[23][ \w]*)\tret", listing)[1].replace(" ", "")
            assert code.startswith(expected), name


def imports():
    lines = run([EMUSTUB, "imports"]).stdout.splitlines()
    return {library: [line.split("!")[1] for line in lines if line.startswith(library)]
            for library in dict.fromkeys(line.split("!")[0] for line in lines)}


def test_the_manual_lists_the_imports():
    section = (ROOT / "docs/windows.md").read_text().split("## Imports that are served")[1]
    listed = {part.split()[0]: re.findall(r"`(\S+)`", part) for part in section.split("### ")[1:]}
    assert listed == imports(), "run scripts/list-imports"


@pytest.mark.parametrize("offset, value, cause", [
    (None, 100, "cut short"),
    (None, 5000, "cut short"),
    (0, b"XX", "has no PE signature"),
    (4, struct.pack("<H", 0xaa64), "is for ARM64"),
    (24, struct.pack("<H", 0x107), "optional header"),
    (24 + 16, struct.pack("<I", 0x7000_0000), "entry point lies outside"),
    (24 + 56, struct.pack("<I", 0xf000_0000), "too large"),
])
def test_a_damaged_header_is_explained(windows, offset, value, cause, tmp_path):
    data = bytearray(shapes(windows).read_bytes())
    if offset is None:
        del data[value:]
    else:
        start = struct.unpack_from("<I", data, 60)[0] + offset
        data[start:start + len(value)] = value
    (tmp_path / "bad.exe").write_bytes(data)
    result = run_emustub(tmp_path / "bad.exe")
    assert result.returncode == 125 and cause in result.stderr and "bad.exe" in result.stderr


def test_random_damage_ends_in_a_message(windows, tmp_path):
    original, chance = stripped(windows, shapes(windows), tmp_path).read_bytes(), random.Random(6)
    for _ in range(40):
        data = bytearray(original)
        for _ in range(4):
            data[chance.randrange(128, 800)] = chance.choice([0, 0x7f, 0xff, chance.randrange(256)])
        (tmp_path / "bad.exe").write_bytes(data)
        result = run_emustub("--limit", "100000", tmp_path / "bad.exe")
        assert result.stdout == "area 42\n" or result.stderr.startswith("emustub: "), result.returncode
