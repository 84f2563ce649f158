"""A guest reaches what it was given and no more, and the user is told what that cost."""

import os

import pytest

from guests import run
from guests.file_tool import file_tool, tool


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
    assert lines[:5] == ["done"] * 5 and set(lines[5:]) <= {"ENOENT", "ENOTDIR"}
    assert (inside / "away" / "canary").stat().st_mode & 0o777 == 0o777


@pytest.mark.parametrize("options", [[], ["--mount", ".:/data"], ["--sysroot", "."]])
def test_a_descriptor_changes_no_mode_outside_a_writable_mount(tree, options):
    file = tree / "inside" / "file"
    before = file.stat().st_mode
    lines, _ = tool(tree / "inside", "hold", "/data/file" if "--mount" in options else "file", "chmod-held", "-",
                    options=options)
    assert lines == ["done"] * 2 and file.stat().st_mode == before


def test_a_guest_cannot_plant_what_a_disconnected_gdb_would_run(tree):
    """That is ./target:/PATH, where PATH is the program's."""
    inside = tree / "inside"
    (inside / "old" / "target:").mkdir(parents=True)
    lines, _ = tool(inside, "link", "/", "target:", "mkdir", "target:/", "write", "target:", "hard", "file", "target:",
                    "link", "/", "root", "move", "root", "target:", "link", "/tmp", "old/target:/tmp",
                    "mkdir", "/tmp/target:", options=["--mount", f"{inside}:{inside}:rw"])
    assert lines == ["EACCES"] * 4 + ["done", "EACCES", "EACCES", "done"]
    assert sorted(os.listdir(inside)) == ["file", "old", "root"] and os.listdir(inside / "old" / "target:") == []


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


@pytest.mark.parametrize("levels", [1, 2])
def test_a_folder_above_home_is_not_shared(tmp_path, levels):
    home = tmp_path.joinpath(*["down"] * levels)
    home.mkdir(parents=True)
    (home / "key").write_text("secret")
    (tmp_path / "neighbour").write_text("secret")
    assert tool(tmp_path, "read", home / "key", "read", "neighbour", env={"HOME": str(home)})[0] == ["ENOENT"] * 2


def test_no_advice_leads_to_what_may_be_private(tmp_path):
    home = tmp_path / "home"
    for name, mode in [("home/.ssh/key", 0o644), ("home/letter", 0o644), ("closed", 0o600), ("open", 0o644)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    as_writable = ["link", tmp_path / "work" / "b:rw", tmp_path / "open"]
    (tmp_path / "work").mkdir()
    for before, path in [([], home), ([], home / ".ssh/key"), ([], home / "letter"), ([], tmp_path / "closed"),
                         ([], "/var"), (as_writable, tmp_path / "open")]:
        _, message = tool(tmp_path / "work", *before, "read", path, options=["--discard"], env={"HOME": str(home)})
        assert f"denied {path}" in message and "--mount" not in message


def test_an_open_file_shows_what_is_written_to_it_afterwards(tree):
    words = ["hold", "file", "write", "file", "read-held", "-"]
    lines, _ = tool(tree / "inside", *words)
    assert (tree / "inside" / "file").read_text() == "inside"
    assert lines == run([file_tool(), *words], cwd=tree / "inside").stdout.splitlines()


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
