"""Microsoft's C runtimes, and what they and other code expect of the system."""

import os
from pathlib import Path

import pytest

from guests import EMUSTUB, WINDOWS, compile_guest, debian, run, run_emustub
from guests.wine import expected_of

UCRT = ["-D_UCRT", "-nodefaultlibs", "-lmingw32", "-lgcc", "-lmingwex", "-lucrt", "-lkernel32"]
pytestmark = pytest.mark.parametrize("system", WINDOWS)


@pytest.mark.parametrize("source, libraries", [("runtime.c", []), ("runtime.c", UCRT), ("system.c", [])],
                         ids=["msvcrt", "ucrt", "kernel32"])
def test_corners_are_as_under_wine(system, source, libraries, tmp_path):
    build, options = (Path("windows") / source, "-w", "-fno-builtin", *libraries), {"input": "typed\n", "cwd": tmp_path}
    status, expected = expected_of(*build, **options)
    result = run_emustub("--discard", compile_guest(system, *build), **options)
    assert len(expected.splitlines()) > 30
    assert (result.stdout, result.stderr, result.returncode) == (expected, "", status)


def test_launchers_from_microsofts_compiler_reach_their_own_message(system):
    folder, bits = debian.unpack("python3-distlib"), WINDOWS[system].bits
    result = run_emustub(next(folder.rglob(f"w{bits}.exe")))
    assert result.returncode == 1 and "Unable to find an appended archive" in result.stdout
    # Its runtime buffers a stderr that is no console, and it exits without a flush.
    screen, terminal = os.openpty()
    result = run([EMUSTUB, "run", next(folder.rglob(f"t{bits}.exe"))], capture_output=False, stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert result.returncode == 1 and shown.read(999).startswith(b"Fatal error in launcher: Unable to find")


def test_data_that_is_not_served_stops_with_its_name(system, tmp_path):
    (tmp_path / "absent.def").write_text("LIBRARY Absent.dll\nEXPORTS\nfirst DATA\nsecond DATA\nthird DATA\n")
    run([f"{WINDOWS[system].triplet}-dlltool", "-d", "absent.def", "-l", "absent.a"], cwd=tmp_path, check=True)
    source = """__declspec(dllimport) extern int first[], second[], third[];
        int main(int count) { return count == 1 ? first[5] : second[0] + third[0]; }"""
    result = run_emustub(compile_guest(system, source, str(tmp_path / "absent.a")))
    assert result.returncode == 132 and "absent.dll!first is not emulated; it is used as data" in result.stderr


def test_the_ucrt_ends_a_program_whose_buffer_is_too_small(system):
    source = """#include <stdlib.h>
        #include <string.h>
        int main(void) { char text[2]; _set_invalid_parameter_handler(NULL); strcpy_s(text, 2, "long"); }"""
    result = run_emustub(compile_guest(system, source, *UCRT))
    assert result.returncode == 134 and "a buffer that is too small" in result.stderr


@pytest.mark.parametrize("source", ["texts.c", "buffers.c"])
@pytest.mark.parametrize("library, flags", [("msvcrt", []), ("ucrtbase", UCRT)], ids=["msvcrt", "ucrt"])
def test_seeded_calls_are_as_under_wine(system, source, library, flags, tmp_path):
    build = (Path("windows") / source, "-w", "-fno-builtin", "-msse2", "-mfpmath=sse", f'-DLIBRARY="{library}"', *flags)
    options = {"input": "".join(f"{i * i - 999},{i / 4}\r\n" for i in range(5000)) + "x", "cwd": tmp_path}
    status, expected = expected_of(*build, **options)
    result = run_emustub("--discard", compile_guest(system, *build), **options)
    assert len(expected.splitlines()) > 40
    assert (result.stdout.splitlines(), result.stderr, result.returncode) == (expected.splitlines(), "", status)


def test_math_is_correctly_rounded_in_any_mode(system):
    build = (Path("windows/rounding.c"), "-w", "-O1", "-msse2", "-mfpmath=sse")
    expected = run([compile_guest("x86-64", *build, "-lquadmath"), "10000"], check=True).stdout.splitlines()
    lines = run_emustub(compile_guest(system, *build), "10000").stdout.splitlines()
    assert len(lines) == 180000 and [pair for pair in zip(lines, expected) if pair[0] != pair[1]][:5] == []


def test_math_that_takes_its_arguments_in_registers(system):
    source = r"""#include <stdio.h>
        #include <windows.h>
        #define FIND(name) GetProcAddress(LoadLibraryA("msvcrt.dll"), name)
        #define SCRATCH "ecx", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "memory"
        int main(void) {
            if (!FIND("_CIpow") || !FIND("_ftol") || !FIND("_libm_sse2_pow_precise")) return puts("none"), 0;
        #ifndef _WIN64
            void* function = FIND("_CIpow");
            double power, root;
            long long whole;
            asm("call *%1" : "=t"(power), "+a"(function) : "0"(3.0), "u"(2.0) : "st(1)", "edx", SCRATCH);
            asm("call *%2" : "=A"(whole) : "t"(-5e10 - 0.9), "b"(FIND("_ftol")) : "st", SCRATCH);
            function = FIND("_libm_sse2_pow_precise");
            asm("movsd %3, %%xmm1; call *%1" : "=Yz"(root), "+a"(function) : "0"(49.0), "m"((double){0.5})
                : "edx", SCRATCH);
            printf("%g %lld %g\n", power, whole, root);
        #endif
        }"""
    result = run_emustub(compile_guest(system, source, "-O1", "-msse2"))
    assert result.stdout == ("8 -50000000000 7\n" if system == "win32" else "none\n")
