"""What a guest asks to have on the disk, the host is asked to put there."""

import re

import pytest

from guests import EMUSTUB, GUESTS, STRACE, compile_guest, run, run_emustub, run_oracle

SHOW = f'#include "{GUESTS}/linux/show.h"'
LINUX = SHOW + r"""
    int main(void) {
        const int file = open("file", O_RDWR | O_CREAT, 0644);
        int ends[2];
        stdout = stderr;
        SHOW(write(file, "a", 1));
        SHOW(fsync(file));
        SHOW(fdatasync(file));
        SHOW(fsync(open(".", O_RDONLY)));
        SHOW(fsync(1));
        char *page = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        *page = 'b';
        SHOW(msync(page, 1, MS_ASYNC));
        SHOW(msync(page, 1, MS_SYNC));
        SHOW(write(open("each", O_WRONLY | O_CREAT | O_SYNC, 0644), "a", 1));
        SHOW(write(open("data", O_WRONLY | O_CREAT | O_DSYNC, 0644), "a", 1));
        SHOW(pipe(ends) || fsync(ends[1]) ? -1 : 0);
        SHOW(fsync(open("/dev/null", O_WRONLY)));
        SHOW(fsync(open("file", O_PATH)));
        SHOW(fsync(99));
    }"""
WINDOWS = """#include <windows.h>
    int main(void) {
        CreateFileA("each", GENERIC_WRITE, 0, 0, CREATE_NEW, FILE_FLAG_WRITE_THROUGH, 0);
        return !FlushFileBuffers(CreateFileA("file", GENERIC_WRITE, 0, 0, CREATE_NEW, 0, 0));
    }"""


def host_calls(program, folder):
    """The calls that sync, each with the name of its file."""
    log = folder / "log"
    result = run([*STRACE, "-y", "-o", log, "-e", "fsync,fdatasync,syncfs,openat2", "-e", "inject=syncfs:retval=0",
                  EMUSTUB, "run", "--mount", f"{folder}:{folder}:rw", program], cwd=folder)
    assert result.returncode == 0, result.stderr
    calls = re.findall(r"^(\w*sync\w*)\(\d+<.*/(.*)>\) += 0", log.read_text(), re.M)
    return calls + [(flag, name) for name, flag in re.findall(r'/(\w+)", .*(O_D?SYNC)', log.read_text())]


def test_the_host_syncs_a_writable_mount(cpu, tmp_path):
    assert host_calls(compile_guest(cpu, LINUX, "-static"), tmp_path) == [
        ("fsync", "file"), ("fdatasync", "file"), ("fsync", tmp_path.name), ("fdatasync", "file"), ("O_SYNC", "each"),
        ("O_DSYNC", "data")]


def test_the_host_syncs_a_mounts_file_system(tmp_path):
    source = SHOW + '\nint main(void) { sync(); syncfs(open(".", O_RDONLY)); }'
    assert host_calls(compile_guest("x86-64", source), tmp_path) == [("syncfs", tmp_path.name)] * 2


def test_the_host_syncs_for_windows(tmp_path):
    assert host_calls(compile_guest("win32", WINDOWS), tmp_path) == [("fsync", "file"), ("O_SYNC", "each")]


@pytest.mark.parametrize("writable", [False, True], ids=["private", "rw"])
def test_results_are_the_kernels(writable, tmp_path):
    program = compile_guest("x86-64", LINUX, "-static")
    options = ["--mount", f"{tmp_path}:{tmp_path}:rw"] if writable else []
    ours = run_emustub("--discard", *options, program, cwd=tmp_path)
    assert ours.stderr == run_oracle("x86-64", program, cwd=tmp_path).stderr
