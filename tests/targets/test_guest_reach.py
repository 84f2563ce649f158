"""A guest reaches what it was given and no more, and the user is told what that cost."""

import os

import pytest

from guests import compile_guest, run_emustub

# Runs commands from its arguments, and prints a line for each.
TOOL = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/stat.h>
    #include <unistd.h>
    int main(int argc, char** argv, char** envp) {
        int failed = 0, held = -1;
        for (char** word = argv + 1; *word; ++word) {
            char text[4096] = "done";
            const char* verb = *word++;
            int fd, result = 0;
            if (!strcmp(verb, "read")) {
                result = (fd = open(*word, O_RDONLY)) < 0 ? -1 : read(fd, memset(text, 0, 9), sizeof text - 1);
            } else if (!strcmp(verb, "write")) {
                result = (fd = open(*word, O_WRONLY | O_CREAT | O_TRUNC, 0644)) < 0 ? -1 : write(fd, "new", 3);
            } else if (!strcmp(verb, "link")) {
                result = symlink(word[0], word[1]), ++word;
            } else if (!strcmp(verb, "hard")) {
                result = link(word[0], word[1]), ++word;
            } else if (!strcmp(verb, "move")) {
                result = rename(word[0], word[1]), ++word;
            } else if (!strcmp(verb, "hold")) {
                result = held = open(*word, O_RDONLY);
            } else if (!strcmp(verb, "chmod-held")) {
                result = fchmod(held, 0777);
            } else if (!strcmp(verb, "env")) {
                while (*envp) puts(*envp++);
            }
            puts(result < 0 ? strerrorname_np(errno) : text);
            failed |= result < 0;
        }
        return failed;
    }
"""


@pytest.fixture
def tree(tmp_path):
    """A folder `inside` for the guest, beside a canary that must be neither read nor changed."""
    (tmp_path / "inside").mkdir()
    (tmp_path / "inside" / "file").write_text("inside")
    canary = tmp_path / "canary"
    canary.write_text("secret")
    before = canary.stat()
    yield tmp_path
    assert canary.read_text() == "secret"
    assert (canary.stat().st_mode, canary.stat().st_nlink) == (before.st_mode, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["canary", "inside"]


def tool(folder, *words, options=(), **settings):
    result = run_emustub(*options, compile_guest("x86-64", TOOL, "-static"), *words, cwd=folder, **settings)
    assert "secret" not in result.stdout
    return result.stdout.splitlines(), result.stderr


@pytest.mark.parametrize("view", ["current folder", "sysroot", "rw"])
def test_dots_and_links_stay_inside(tree, view):
    inside = tree / "inside"
    (inside / "absolute").symlink_to(tree / "canary")
    (inside / "relative").symlink_to("../canary")
    (inside / "up").symlink_to(tree)
    options = {"current folder": [], "sysroot": ["--sysroot", inside], "rw": ["--mount", f"{inside}:{inside}:rw"]}[view]
    paths = ["../canary", tree / "canary", "absolute", "relative", "up/canary", "/../relative", "/absolute",
             f"/proc/self/root{tree}/canary", "/proc/self/cwd/../canary", f"/proc/{os.getpid()}/environ"]
    lines, _ = tool(inside, *(word for path in paths for word in ("read", path)), "read", "file", options=options)
    assert lines == ["ENOENT"] * len(paths) + ["inside"]
    tool(inside, *(word for path in paths for word in ("write", path)), options=options)


def test_links_made_in_a_writable_mount_lead_nowhere_else(tree):
    inside = tree / "inside"
    (inside / "folder").mkdir()
    (inside / "folder" / "canary").write_text("decoy")
    options = ["--mount", f"{inside}:/data:rw", "--mount", f"{inside}:/alias:rw"]
    # The guest meets `folder` by two other paths before it becomes a link.
    lines, _ = tool(inside, "write", "folder/private", "hold", "/alias/folder/canary", "move", "/data/folder",
                    "/data/away", "link", tree, "/data/folder", "chmod-held", "-", "read", "folder/canary",
                    "read", "/data/folder/canary", "hard", "/data/folder/canary", "/data/stolen", options=options)
    assert lines[:4] == ["done"] * 4 and set(lines[4:]) <= {"ENOENT", "ENOTDIR"}


def test_a_read_only_file_cannot_be_linked_into_a_writable_mount(tree):
    options = ["--mount", f"{tree}/inside:/data:rw", "--mount", f"{tree}/canary:/canary"]
    lines, _ = tool("/", "hard", "/canary", "/data/alias", "move", "/canary", "/data/alias", "write", "/canary",
                    options=options)
    assert lines == ["EXDEV", "EBUSY", "done"]


def test_the_hosts_pipes_are_not_opened(tree):
    os.mkfifo(tree / "inside" / "pipe")
    assert tool(tree / "inside", "read", "pipe", "write", "pipe")[0] == ["EACCES", "EACCES"]


def test_home_is_not_shared_and_the_denial_teaches_the_option(tree):
    inside = tree / "inside"
    environment = {"HOME": str(inside)}
    lines, message = tool(inside, "read", "file", "read", "absent", env=environment)
    assert lines == ["ENOENT", "ENOENT"]
    assert f"--mount {inside}/file:{inside}/file" in message and "absent" not in message
    assert tool(inside, "read", "file", options=message.split()[-2:], env=environment) == (["inside"], "")


def test_the_root_folder_is_not_shared(tree):
    assert tool("/", "read", f".{tree}/canary")[0] == ["ENOENT"]


def test_discarded_files_are_named_with_the_option_that_keeps_them(tree):
    inside = tree / "inside"
    assert tool(inside, "write", "/tmp/scratch", "write", "/dev/null") == (["done", "done"], "")
    lines, message = tool(inside, "write", "file", "write", "odd\x1b[2J", "read", "file")
    assert lines == ["done", "done", "new"]
    assert (inside / "file").read_text() == "inside"
    assert f"{inside}/file" in message and "\x1b" not in message and message.count("\n") == 1
    assert tool(inside, "write", "file", options=message.split()[-2:]) == (["done"], "")
    assert (inside / "file").read_text() == "new"


def test_only_term_and_lang_come_from_the_hosts_environment(tree):
    environment = {"TERM": "vt100", "LANG": "C", "TOKEN": "secret", "HOME": "/secret", "PATH": "/secret"}
    lines, _ = tool(tree / "inside", "env", "-", options=["--env", "LANG=de"], env=environment)
    variables = dict(line.split("=") for line in lines[:-1])
    assert sorted(variables) == ["HOME", "LANG", "PATH", "TERM"]
    assert (variables["TERM"], variables["LANG"]) == ("vt100", "de")


def test_accounts_are_synthetic_unless_the_sysroot_has_them(tree):
    inside = tree / "inside"
    lines, _ = tool(inside, "read", "/etc/passwd")
    assert {int(line.split(":")[2]) for line in lines if line} == {0, os.getuid()}
    (inside / "etc").mkdir()
    (inside / "etc" / "passwd").write_text("admin")
    assert tool(inside, "read", "/etc/passwd", options=["--sysroot", inside])[0] == ["admin"]
