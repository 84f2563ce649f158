"""What the guest wrote outlives it, and keeping it harms nothing."""

import os
import re
import resource
import signal
import stat
from pathlib import Path

import pytest

from guests import EMUSTUB, compile_guest, run, run_emustub
from guests.file_tool import file_tool, tool


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The current folder, beside a temporary directory of the test's own."""
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    (tmp_path / "work" / "old").write_text("old")
    return tmp_path / "work"


def made_folders(work):
    return list((work.parent / "temporary").iterdir())


def files_in(folder):
    return {f"/{path.relative_to(folder)}": path.read_text() for path in folder.rglob("*") if not path.is_dir()}


def kept_folders(message):
    return [Path(path) for path in re.findall(r"^emustub: kept .* in (/.*)$", message, re.M)]


def test_files_are_kept_in_a_new_private_folder_that_one_line_names(work):
    paths = [f"{work}/old", f"{work}/odd\x1b[2J\n", "/tmp/a", "/dev/shm/b", "/home/user/c", "/etc/d"]
    _, message = tool(work, *(word for path in paths for word in ("write", path)), "mkdir", "/tmp/empty")
    [folder] = made_folders(work)
    assert kept_folders(message) == [folder] and message.count("\n") == 1 and "\x1b" not in message
    assert files_in(folder) == dict.fromkeys(paths, "new") and (folder / "tmp" / "empty").is_dir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert files_in(work) == {"/old": "old"}


@pytest.mark.parametrize("options", [[], ["--keep", "out/deep"]])
def test_a_run_that_leaves_nothing_says_and_makes_nothing(work, options):
    words = ["write", "/dev/null", "write", "gone", "remove", "gone", "read", "/etc/passwd", "move", "old", "there",
             "move", "there", "old"]
    assert tool(work, *words, options=options)[1] == ""
    assert made_folders(work) == [] and os.listdir(work) == ["old"]


def test_discard_keeps_nothing_and_overrides_the_key(work):
    assert tool(work, "write", "a", "remove", "old", options=["--discard"]) == (["done"] * 2, "")
    (work / "t.toml").write_text(f'file = "{file_tool()}"\nargs = ["write", "a"]\nkeep = "out"')
    assert run_emustub("--trust", "--discard", "t.toml", cwd=work).stderr == ""
    assert made_folders(work) == [] and not (work / "out").exists()
    assert run_emustub("--trust", "t.toml", cwd=work).returncode == 0
    assert files_in(work / "out") == {f"{work}/a": "new"}
    assert "either --keep or --discard" in tool(work, options=["--keep", "out", "--discard"])[1]


def test_only_plain_files_and_folders_are_kept_and_the_rest_is_named(work):
    for name in ("removed", "mode", "renamed"):
        (work / name).write_text(name)
    _, message = tool(work, "write", "/tmp/run", "chmod", "/tmp/run", "link", work / "old", "/tmp/link",
                      "remove", "removed", "chmod", "mode", "move", "renamed", "/tmp/renamed")
    [folder] = made_folders(work)
    assert files_in(folder) == {"/tmp/run": "new", "/tmp/renamed": "renamed"}
    assert (folder / "tmp" / "run").stat().st_mode & 0o7133 == 0
    for pattern in (f"removal of {work}/removed", f"chmod of {work}/mode", f"link /tmp/link -> {work}/old",
                    f"{work}/renamed to /tmp/renamed"):
        assert pattern in message
    assert sorted(os.listdir(work)) == ["mode", "old", "removed", "renamed"]


def test_holes_links_and_renaming_cost_no_space(work):
    (work / "tree").mkdir()
    (work / "tree" / "inner").write_text("inner")
    with open(work / "huge", "w") as huge:
        huge.truncate(1 << 36)
    tool(work, "write-far", "/tmp/far", "hard", "/tmp/far", "/tmp/twin", "move", "huge", "/tmp/huge",
         "move", "tree", "/tmp/tree", "write", "/tmp/tree/added", options=["--keep", "../out"])
    kept = work.parent / "out" / "tmp"
    assert sorted(os.listdir(kept)) == ["far", "tree", "twin"] and os.listdir(kept / "tree") == ["added"]
    status = (kept / "twin").stat()
    assert (status.st_size, status.st_nlink) == ((1 << 36) + 3, 2) and status.st_blocks < 1000
    with open(kept / "far", "rb") as far:
        far.seek(-5, os.SEEK_END)
        assert far.read() == b"\0\0new"


SCATTERER = r"""#include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        const int file = creat(argv[1], 0644);
        long count = 0, stride = atol(argv[3]), gap = atol(argv[4]);
        while (count < atol(argv[2]) && pwrite(file, "x", 1, count / 2 * stride + count % 2 * gap) == 1) ++count;
        printf("%ld", count);
    }"""


@pytest.mark.parametrize("second", ["0", "16383"])
def test_a_sparse_file_takes_no_more_disk_than_natively(work, second):
    program = compile_guest("x86-64", SCATTERER, "-static")
    run([program, work / "native", "1000", "16384", second])
    run_emustub("--keep", work / "out", program, "/ours", "1000", "16384", second)
    ours, native = work / "out" / "ours", work / "native"
    assert ours.read_bytes() == native.read_bytes() and ours.stat().st_blocks < 1.1 * native.stat().st_blocks


def test_scattered_bytes_count_as_the_blocks_that_they_would_take_when_kept():
    program = compile_guest("x86-64", SCATTERER, "-static")
    result = run_emustub("--discard", "--history", "0", program, "/tmp/a", "300000", "32768", "16384")
    assert 0.9 < int(result.stdout) * 4096 / (1 << 30) <= 1 and "limit of 1 GiB" in result.stderr


def test_many_files_are_all_kept(work):
    tool(work, "write-many", "3000", options=["--keep", "../out"])
    assert files_in(work.parent / "out") == {f"/tmp/{n}": f"/tmp/{n}" for n in range(3000)}


def test_a_file_that_is_moved_off_a_writable_mount_is_not_lost(work):
    assert run_emustub("--mount", f"{work}:{work}:rw", "/bin/mv", "old", "/tmp/old", cwd=work).returncode == 0
    assert files_in(work) == {} and files_in(*made_folders(work)) == {"/tmp/old": "old"}


@pytest.mark.parametrize("obstacle", ["file", "hard link", "link", "dangling link", "link to a folder",
                                      "file for a folder"])
def test_nothing_in_the_folder_is_replaced_or_followed(work, obstacle):
    out = work.parent / "out"
    out.mkdir()
    if "folder" not in obstacle:
        (out / "tmp").mkdir()
    {"file": lambda: (out / "tmp" / "old").write_text("earlier"),
     "hard link": lambda: os.link(work / "old", out / "tmp" / "old"),
     "link": lambda: (out / "tmp" / "old").symlink_to(work / "old"),
     "dangling link": lambda: (out / "tmp" / "old").symlink_to(work / "absent"),
     "link to a folder": lambda: (out / "tmp").symlink_to(work), "file for a folder": (out / "tmp").touch}[obstacle]()
    _, message = tool(work, "write", "/tmp/old", options=["--keep", out])
    assert kept_folders(message) == [out / "run-2"] and files_in(out / "run-2") == {"/tmp/old": "new"}
    assert files_in(work) == {"/old": "old"}
    assert obstacle != "file" or (out / "tmp" / "old").read_text() == "earlier"


def test_a_folder_may_hold_other_files_but_a_home_gets_no_dot_files(work):
    tool("/", "write", "/.profile", options=["--keep", work], env={"HOME": str(work)})
    tool("/", "write", "/plain", options=["--keep", work])
    assert files_in(work) == {"/old": "old", "/run-2/.profile": "new", "/plain": "new"}


@pytest.mark.parametrize("folder", ["old", "old/below", "/proc/absent", ""])
def test_a_bad_folder_is_refused_before_the_run(work, folder):
    result = run_emustub("--keep", folder, file_tool(), "write", "a", cwd=work)
    assert (result.returncode, result.stdout) == (125, "") and "--keep" in result.stderr


@pytest.mark.parametrize("command", [["run"], ["trace"], ["debug", "--batch", "-x", "continue"]])
def test_a_folder_that_goes_bad_fails_the_command_and_loses_nothing(work, command):
    (work / "decoy").mkdir()
    result = run([EMUSTUB, *command, "--keep", "out", "--mount", ".:/here:rw", file_tool(), "link", "decoy",
                  "/here/out", "write", "/tmp/a"], cwd=work)
    assert result.returncode == 125 and "cannot keep /tmp/a" in result.stderr
    assert files_in(*kept_folders(result.stderr)) == {"/tmp/a": "new"} and os.listdir(work / "decoy") == []


def test_a_file_that_fits_nowhere_is_named_and_the_others_are_kept(work):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 35, resource.RLIM_INFINITY))

    result = run_emustub(file_tool(), "write-far", "/tmp/far", "write", "/tmp/near", cwd=work, preexec_fn=limit_files)
    assert result.returncode == 125 and re.search("cannot keep /tmp/far .*too large", result.stderr)
    assert files_in(*made_folders(work)) == {"/tmp/near": "new"}


WRITER = '#include <stdio.h>\nint main(void) { FILE* f = fopen("/tmp/a", "w"); fputs("new", f); return fclose(f); }'
# creat("/tmp/a", 0644); write(eax, "new", 3); hlt, with the strings pushed
SHELLCODE = ("hex:682f610000 682f746d70 89e3 b9a4010000 b808000000 cd80"
             "89c3 686e657700 89e1 ba03000000 b804000000 cd80 f4")


@pytest.mark.parametrize("command", ["run", "trace"])
@pytest.mark.parametrize("guest", ["mips", "win32", "bare"])
def test_each_kind_of_guest_is_served(work, command, guest):
    program = ["--arch", "i386", SHELLCODE] if guest == "bare" else [compile_guest(guest, WRITER)]
    result = run([EMUSTUB, command, *program], cwd=work)
    assert files_in(*kept_folders(result.stderr)) == {"/tmp/a": "new"}, result.stderr


def test_a_replay_keeps_nothing_again_and_a_second_run_spares_the_first(work):
    steps = ["break exit", "continue", "delete", "continue", "run write /tmp/b write /tmp/a"]
    commands = [word for step in steps for word in ("-x", step)]
    result = run([EMUSTUB, "debug", "--batch", "--keep", "../out", *commands, file_tool(), "write", "/tmp/a"], cwd=work)
    assert files_in(work.parent / "out") == dict.fromkeys(["/tmp/a", "/run-2/tmp/a", "/run-2/tmp/b"], "new")
    assert len(kept_folders(result.stderr)) == 2
