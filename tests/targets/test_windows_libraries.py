"""The DLLs that are guest code, and the loading and unloading of a program's own."""

import re
import shutil
from pathlib import Path

import pytest

from debuggers import debug
from guests import BUILD, EMUSTUB, ROOT, WINDOWS, compile_as_msvc, compile_guest, run, run_emustub
from guests.wine import expected_of, run_wine

pytestmark = pytest.mark.parametrize("system", WINDOWS)


def test_the_c_library_gives_what_wines_does(system, tmp_path):
    build = (Path("windows/library.c"), "-O1", "-w", "-fno-builtin", "-loleaut32")
    (tmp_path / "wine").mkdir()
    status, expected = expected_of(*build, cwd=tmp_path / "wine")
    result = run_emustub("--discard", compile_guest(system, *build), cwd=tmp_path)
    assert len(expected.splitlines()) > 40
    assert (result.stdout, result.stderr, result.returncode) == (expected, "", status)


TYPED = "12 -0.5 rest\nshort\nmuch longer\tword\n"


def streams(system):
    names = BUILD / "targets/windows/dlls" / WINDOWS[system].triplet.split("-")[0] / "msvcp140.lib"
    return compile_as_msvc(system, Path("windows/streams.cpp"), "-std=c++17", "-fno-sized-deallocation", "-O0",
                           f"-I{ROOT}", str(names))


def test_streams_do_what_wines_do(system):
    expected = run_wine(streams("win64"), input=TYPED)
    assert expected.returncode == 5 and "too far" in expected.stdout
    result = run_emustub(streams(system), input=TYPED)
    assert (result.stdout, result.stderr, result.returncode) == (expected.stdout, "-   42", 5)


def test_microsofts_names_are_made_readable(system):
    shown = run([EMUSTUB, "trace", streams(system)], input=TYPED).stdout
    for name in ("std::ios_base::width", "basic_ostream::operator<<", "basic_iostream::basic_iostream", "std::setw"):
        assert f" {name}(" in shown


def test_an_msvcp140_beside_the_program_is_preferred(system, tmp_path):
    shutil.copy(compile_guest(system, "__declspec(dllexport) int own(void) { return 7; }", "-shared"),
                tmp_path / "msvcp140.dll")
    shutil.copy(compile_guest(system, """#include <windows.h>
        int main(void) { return GetProcAddress(LoadLibraryA("msvcp140"), "own")(); }"""), tmp_path / "main.exe")
    assert run_emustub(tmp_path / "main.exe").returncode == 7


SORT = """#include <stdlib.h>
    int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
    int main(void) { int items[] = {3, 1, 2}; qsort(items, 3, sizeof *items, compare); return items[0]; }"""


def test_a_comparator_is_called_by_qsort(system):
    program = compile_guest(system, SORT, "-g")
    debug([program], "break compare", "continue", ("backtrace", r"#0 +compare .*#1 [^\n]* qsort .*#2 [^\n]* main "),
          ("monitor frames", r"#0 [^\n]* compare [^\n]*\n#1 [^\n]* qsort [^\n]*\n#2 [^\n]* main "),
          "delete", "break qsort", ("reverse-continue", "in qsort"), ("continue", "exited with code 01"))
    assert re.search(r"\n( +)qsort\(.*\n\1  compare\(", run([EMUSTUB, "trace", program]).stdout)


def test_an_exception_passes_through_qsort(system):
    source = """__declspec(dllimport) void qsort(void*, __SIZE_TYPE__, __SIZE_TYPE__, int (*)(int*, int*));
        __declspec(dllimport) void exit(int);
        int* volatile nowhere;
        int compare(int* a, int* b) { return *nowhere; }
        void start(void) { int items[20]; __try { qsort(items, 20, 4, compare); } __except (1) { exit(6); } }"""
    assert run_emustub(compile_as_msvc(system, source, "-O1")).returncode == 6


def test_a_second_free_is_stopped(system):
    source = "#include <stdlib.h>\nint main(void) { char* block = malloc(9); free(block); free(block); }"
    result = run_emustub(compile_guest(system, source, "-w"))
    assert result.returncode == 134 and "it is free already" in result.stderr


def test_threads_share_the_heap(system):
    source = """#include <stdlib.h>
        #include <windows.h>
        DWORD WINAPI work(void* own) {
            for (int i = 0; i < 20000; ++i) {
                void* volatile* block = malloc(24);
                *block = own;
                free(malloc(24));
                if (*block != own) exit(1);
                free((void*)block);
            }
        }
        int main(void) {
            HANDLE threads[3];
            for (int i = 0; i < 3; ++i) threads[i] = CreateThread(0, 0, work, threads + i, 0, 0);
            return WaitForMultipleObjects(3, threads, TRUE, INFINITE);
        }"""
    assert run_emustub("--schedule", "chaos", "--seed", "1", compile_guest(system, source, "-w")).returncode == 0


def test_winsock_does_not_start(system):
    source = """#include <winsock2.h>
        int main(void) {
            WSADATA data;
            if (WSAStartup(0x202, &data) != WSASYSNOTREADY || inet_addr("1.2.3.4") != 0x04030201) return 1;
            return socket(AF_INET, SOCK_STREAM, 0) != INVALID_SOCKET || WSAGetLastError() != WSANOTINITIALISED;
        }"""
    result = run_emustub(compile_guest(system, source, "-lws2_32"))
    assert result.returncode == 0 and "has no network" in result.stderr


PLUGIN = r"""#include <stdio.h>
    #include <windows.h>
    __declspec(dllexport) int count;
    BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void* is_implied) {
        return printf("reason %lu %d %d\n", reason, is_implied != NULL, ++count), fflush(stdout), TRUE;
    }"""
HOST = r"""#include <stdio.h>
    #include <windows.h>
    int main(void) {
        for (int turn = 0; turn < 2; ++turn) {
            HMODULE plugin = (LoadLibraryA("plugin"), LoadLibraryA("plugin"));
            for (int i = 0; i < 3; ++i) {
                const int is_freed = FreeLibrary(plugin);
                printf("%d %d %d\n", is_freed, GetModuleHandleA("plugin") != NULL, IsBadReadPtr(plugin, 1));
            }
        }
        return LoadLibraryA("plugin") == NULL;
    }"""


def test_a_dll_is_told_when_it_is_freed_and_at_the_exit(system, tmp_path):
    def install(twin):
        shutil.copy(compile_guest(twin, PLUGIN, "-shared"), tmp_path / "plugin.dll")
        return shutil.copy(compile_guest(twin, HOST), tmp_path / "host.exe")

    expected = run_wine(install("win64")).stdout
    assert expected.count("reason 0") == 3
    result = run_emustub(install(system))
    assert (result.stdout, result.returncode) == (expected, 0)


def test_an_unpacker_finds_every_import(system):
    source = """#include <windows.h>
        __attribute__((section(".unpack,\\"wx\\"#"))) int start(void) {
            FARPROC found = GetProcAddress(LoadLibraryA("absent.dll"), "Missing");
            return found ? found() : 3;
        }"""
    flags = ["-nostdlib", "-lkernel32", "-Wl,-e," + "_start"[WINDOWS[system].bits == 64:]]
    assert "absent.dll!Missing is not emulated" in run_emustub(compile_guest(system, source, *flags)).stderr
    assert run_emustub(compile_guest(system, source.replace("wx", "x"), *flags)).returncode == 3
