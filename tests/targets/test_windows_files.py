"""Files, as kernel32 and the C runtime serve them."""

import os
import re
from pathlib import Path

import pytest
from guests import EMUSTUB, GUESTS, STRACE, WINDOWS, compile_guest, run, run_emustub
from guests.wine import expected_of


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("writable", [False, True], ids=["private", "rw"])
def test_files_do_what_they_do_under_wine(windows, writable, tmp_path):
    options = ["--mount", f"{tmp_path}:{tmp_path}:rw"] if writable else []
    result = run_emustub(*options, compile_guest(windows, Path("windows/files.c")), cwd=tmp_path)
    assert result.stdout.splitlines() == (GUESTS / "windows/files.txt").read_text().splitlines(), result.stderr
    names = {"offsets", "two", "OLD", "locked", "lines", "mixed", "binary"}
    assert {path.name for path in tmp_path.iterdir()} == (names if writable else set())


@pytest.mark.parametrize("windows", WINDOWS)
def test_a_long_transfer_keeps_its_offset_across_pauses(windows):
    program = compile_guest(windows, """#include <windows.h>
        enum { kCount = 5 << 20 };
        static DWORD out[kCount], in[kCount], size;
        int main(void) {
            for (int i = 0; i < kCount; ++i) out[i] = i;
            HANDLE file = CreateFileA("C:/tmp/long", GENERIC_ALL, 0, 0, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE, 0);
            WriteFile(file, out, sizeof out, &size, &(OVERLAPPED){.Offset = 3});
            ReadFile(file, in, sizeof in, &size, &(OVERLAPPED){.Offset = 3});
            return GetFileSize(file, 0) == sizeof out + 3 && memcmp(in, out, sizeof in) == 0 ? 7 : 1;
        }""", "-O1")
    assert run_emustub(program).returncode == 7


def test_redirected_input_has_a_size_and_can_seek(tmp_path):
    program = compile_guest("win64", """#include <stdio.h>
        #include <windows.h>
        int main(void) {
            HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
            getchar();
            fseek(stdin, -2, SEEK_END);
            printf("%c %lu %d", getchar(), GetFileSize(input, 0), GetFileType(input) == FILE_TYPE_DISK);
        }""")
    (tmp_path / "input").write_text("abcdef")
    assert run_emustub("--stdin", tmp_path / "input", program).stdout == "e 6 1"


@pytest.mark.parametrize("writable", [False, True], ids=["private", "rw"])
def test_a_fault_deletes_what_is_to_be_deleted_on_close(writable, tmp_path):
    program = compile_guest("win64", """#include <windows.h>
        int main(void) {
            CreateFileA("goes", GENERIC_ALL, 0, 0, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE, 0);
            CreateFileA("stays", GENERIC_ALL, 0, 0, CREATE_NEW, 0, 0);
            return *(volatile int *)0;
        }""")
    options = ["--mount", f"{tmp_path}:{tmp_path}:rw"] if writable else []
    assert run_emustub(*options, "--keep", "kept", program, cwd=tmp_path).returncode == 139
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["stays"]


MANY_NAMES = r"""#include <direct.h>
    #include <stdio.h>
    #include <stdlib.h>
    static int opens(const char *format, int number, const char *mode) {
        char name[32];
        sprintf(name, format, number);
        FILE *file = fopen(name, mode);
        return file && !fclose(file);
    }
    int main(int argc, char **argv) {
        int count = atoi(argv[1]), right = _mkdir("One") == 0;
        for (int i = 0; i < count; ++i) right &= opens("One/File%d", i, "w") && opens("ONE/fILE%d", i, "r");
        right &= !rename("one/file0", "one/FILE0") && opens("one/file%d", 0, "r");
        right &= !rename("one/file1", "one/Other1") && opens("one/OTHER%d", 1, "r") && !opens("one/file%d", 1, "r");
        right &= !remove("one/file2") && !opens("one/file%d", 2, "r");
        right &= opens("one/fiLE%d", 2, "w") && opens("one/FIle%d", 2, "r");
        right &= !_mkdir("Two") && !opens("two/file%d", 3, "r") && !_rmdir("two");
        right &= !rename("one", "Two") && opens("two/file%d", 3, "r");
        return right ? 7 : 1;
    }"""


@pytest.mark.parametrize("count", [10, 1000])
def test_names_match_in_either_case_as_a_folder_changes(count):
    assert run_emustub("--discard", compile_guest("win64", MANY_NAMES), str(count)).returncode == 7


def test_a_folder_is_not_listed_for_each_new_file(tmp_path):
    result = run([*STRACE, "-e", "getdents64", EMUSTUB, "run", "--mount", f"{tmp_path}:{tmp_path}:rw",
                  compile_guest("win64", MANY_NAMES), "3000"], cwd=tmp_path)
    assert result.returncode == 7 and len(list((tmp_path / "Two").iterdir())) == 3000
    assert 3000 < sum(map(int, re.findall(r"(\d+) entries", result.stderr))) < 3000 * 100


@pytest.mark.parametrize("windows", WINDOWS)
def test_the_status_of_files_is_as_under_wine(windows, tmp_path):
    source = r"""#include <errno.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/stat.h>
        #define SHOW(Type, function, file) { \
            struct Type s = {0}; \
            const int result = function(file, &s); \
            printf("%d %d %o %d %lld %lld\n", result, result ? errno : 0, s.st_mode, s.st_nlink, (long long)s.st_size, \
                   (long long)s.st_mtime); }
        int main(void) {
            SHOW(_stat, _stat, "Plain") SHOW(_stati64, _stati64, "tool.EXE") SHOW(_stat64, _stat64, "folder")
            SHOW(_stat64, _wstat64, L"locked") SHOW(_stat64, _stat64, "absent")
            SHOW(_stati64, _fstati64, open("plain", O_RDONLY)) SHOW(_stat, _fstat, 0)
        }"""
    (tmp_path / "folder").mkdir()
    for size, name in enumerate(["plain", "tool.exe", "locked"]):
        (tmp_path / name).write_text("12345"[size:])
    (tmp_path / "locked").chmod(0o444)
    for path in tmp_path.iterdir():
        os.utime(path, (1_700_000_000, 1_600_000_000))
    expected = expected_of(source, "-w", cwd=tmp_path, input="")
    assert expected[1].startswith("0 0 100666 1 5 1600000000\n")
    result = run_emustub(compile_guest(windows, source, "-w"), cwd=tmp_path, input="")
    assert (result.returncode, result.stdout) == expected
