"""`emustub conform` passes a sound stub, and each of its checks catches a fault."""

import json
import os
import select
import shlex
import signal
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from debuggers import Server, debuggee, gdb
from faults import FAULTS
from guests import EMUSTUB, compile_guest, run

PROXY = Path(__file__).with_name("faulty_stub.py")
HANGS = {"framing/split-payload", "framing/split-checksum", "framing/joined-acknowledgement", "breakpoint/hardware",
         "step/vcont-leftmost-action", "interrupt/stops", "no-ack/joined-packets"}


def spinner(cpu="x86-64"):
    return compile_guest(cpu, Path("spinner.c"), "-static", "-nostdlib")


def sound(cpu="x86-64", *options):
    return shlex.join(map(str, [EMUSTUB, "serve", *options, "--listen", "unix:{socket}", spinner(cpu)]))


def faulty(name):
    return shlex.join(map(str, [sys.executable, "-S", PROXY, name, "{socket}", EMUSTUB, "serve", "--stdio", spinner()]))


def minimal(*flaw, socket="{socket}"):
    return shlex.join(map(str, [sys.executable, "-S", PROXY.with_name("minimal_stub.py"), socket, *flaw]))


def conform(*words):
    return run([EMUSTUB, "conform", "--timeout", "20000", *words])


def results(*words):
    finished = conform("--json", *words)
    checks = json.loads(finished.stdout)["checks"]
    assert finished.returncode == any(check["result"] == "fail" for check in checks)
    return {check["name"]: check for check in checks}


def other_than(result, checks):
    return {name: (check["reason"], check["exchange"][-8:]) for name, check in checks.items()
            if check["result"] != result}


def test_emustub_passes_every_check(cpu):
    assert other_than("pass", results("--program", spinner(cpu), "--spawn", sound(cpu))) == {}


def test_the_proxy_is_sound_without_a_fault():
    assert other_than("pass", results("--program", spinner(), "--spawn", faulty("none"))) == {}


def test_every_check_has_a_fault():
    assert sorted(line.split()[0] for line in conform("--list").stdout.splitlines()) == sorted(FAULTS)


@pytest.mark.parametrize("name", FAULTS)
def test_a_check_catches_its_fault(name):
    patience = ["--timeout", "1000"] * (name in HANGS)
    check = results("--program", spinner(), "--spawn", faulty(name), "--only", name, *patience)[name]
    assert check["result"] == "fail", check
    assert name in HANGS or not check["reason"].startswith("no answer"), check
    assert any(line.startswith("<- $") for line in check["exchange"])


def test_the_run_goes_on_after_a_crash_and_shows_the_packets():
    finished = conform("--spawn", faulty("memory/read-huge"), "--only", "memory/read-huge,memory/write")
    assert finished.returncode == 1
    assert "the stub hung up" in finished.stdout and ",ffffff#" in finished.stdout
    assert "1 passed, 1 failed, 0 skipped" in finished.stdout


def test_the_least_stub_that_the_manual_allows_fails_no_required_check():
    checks = results("--arch", "i386", "--only", "required", "--spawn", minimal())
    assert {name: check["reason"] for name, check in checks.items() if check["result"] == "fail"} == {}
    assert all(checks[name]["result"] == "pass" for name in ("memory/write", "registers/write-all", "step/plain"))


def test_a_crash_shows_what_the_stub_printed():
    finished = conform("--arch", "i386", "--only", "memory/read-without-length", "--spawn", minimal("crashes"))
    assert "the stub hung up" in finished.stdout and "it printed: ValueError" in finished.stdout


@pytest.fixture
def start(tmp_path):
    """Starts the minimal stub with a flaw, and gives its endpoint."""
    stubs = []

    def start_stub(*flaw):
        stubs.append(subprocess.Popen(shlex.split(minimal(*flaw, socket=tmp_path / "stub")), stderr=subprocess.DEVNULL))
        while not (tmp_path / "stub").exists() and stubs[-1].poll() is None:
            select.select([], [], [], 0.01)
        return f"unix:{tmp_path / 'stub'}"
    yield start_stub
    for stub in stubs:
        stub.kill()
        stub.wait()


@pytest.mark.parametrize("flaw, shown", [
    ("silent", "no answer within 1000 ms"),
    ("garbage", r"<- Welcome\x1b[2J"),
    ("unfinished", "lacks its '#' or checksum"),
    ("sums", "wrong checksum: it should be 00"),
])
def test_a_stub_that_never_opens_is_explained_once(start, flaw, shown):
    finished = conform("--timeout", "1000", start(flaw))
    assert finished.returncode == 125 and shown in finished.stderr and "-> $qSupported" in finished.stderr


def test_a_live_stub_that_dies_is_not_waited_for_in_every_check(start):
    checks = results("--allow-changes", "--arch", "i386", start("crashes"))
    assert sum(check["reason"].startswith("before the check") for check in checks.values()) == 3
    assert checks["no-ack/starts"]["result"] == "fail" and checks["no-ack/starts"]["reason"].startswith("not run")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_spawn_leaves_no_process(tmp_path, ending):
    """All that the command starts inherits one end of a pipe. The orphan leaves its session, as debuggees do."""
    reader, writer = os.pipe()
    orphan = f"(setsid sh -c 'echo >/dev/fd/{writer}; exec sleep 100' &) ; "
    stub = minimal("silent") if ending else f"lldb-server gdbserver 127.0.0.1:{{port}} -- {shlex.quote(str(spinner()))}"
    words = [EMUSTUB, "conform", "--timeout", "20000", "--only", "process/detach", "--spawn", orphan + stub]
    with subprocess.Popen(words, pass_fds=[writer], start_new_session=True, env={**os.environ, "TMPDIR": str(tmp_path)},
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as checker:
        os.close(writer)
        assert os.read(reader, 1) == b"\n"
        if ending:
            os.killpg(checker.pid, ending)
    assert checker.returncode == -(ending or 0)
    assert select.select([reader], [], [], 20)[0] and os.read(reader, 1) == b""
    os.close(reader)


def test_the_summary_is_a_list_of_expected_failures(tmp_path):
    words = ["--only", "threads/alive", "--spawn", faulty("threads/alive")]
    (tmp_path / "known.txt").write_text(conform(*words).stdout.split("skipped\n")[1])
    assert conform("--expect-failures", tmp_path / "known.txt", *words).returncode == 0


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbf# Known\r\nthreads/alive  # why\r\n", b"# Known\rthreads/alive#why"])
def test_expected_failures_must_fail(tmp_path, saved):
    listed = tmp_path / "known.txt"
    listed.write_bytes(saved)
    words = ["--only", "threads/alive", "--expect-failures", listed, "--spawn"]
    assert conform(*words, faulty("threads/alive")).returncode == 0
    assert conform(*words, sound()).returncode == 1


def test_junit_keeps_a_stub_s_bytes_as_text():
    finished = conform("--junit", "--only", "description", "--spawn", faulty("description/sizes"))
    suite = ElementTree.fromstring(finished.stdout)
    assert (suite.get("tests"), suite.get("failures")) == ("5", "1")
    assert "<reg name=" in suite.find("testcase[@name='description/sizes']/failure").text


def test_a_live_stub_is_left_as_it_was():
    with Server(spinner()) as server:
        checks = results(server.endpoint)
        assert {check["result"] for check in checks.values()} == {"pass", "skip"}
        sent = [line[4:] for check in checks.values() for line in check["exchange"] if line.startswith("-> $")]
        assert sent and not [each for each in sent if each.startswith((*"cCsSGPMXZkDb_", "vCont;", "vKill", "qRcmd"))]
        assert results("--allow-changes", "--only", "memory/write", server.endpoint)["memory/write"]["result"] == "pass"
        assert run([EMUSTUB, "conform", server.endpoint, "--only", "threads/list"]).returncode == 0


def test_a_stub_with_no_description_is_checked_once_its_cpu_is_named():
    words = ["--only", "breakpoint/hit", "--spawn", f"qemu-mips -g {{socket}} {shlex.quote(str(spinner('mips')))}"]
    assert results("--program", spinner("mips"), *words)["breakpoint/hit"]["result"] == "pass"
    assert results("--arch", "MIPSBE", *words)["breakpoint/hit"]["result"] == "pass"


@pytest.mark.parametrize("words, cause", [
    ([], "name one stub"),
    (["--spawn", "true"], "{port} or {socket}"),
    (["--spawn", "echo no luck on {port}"], "no luck on"),
    (["--only", "nonsense", "--list"], "names no check"),
    (["unix:absent"], "cannot connect"),
])
def test_mistakes_are_named(words, cause):
    finished = conform(*words)
    assert finished.returncode == 125 and cause in finished.stderr


def test_quirks_are_legal():
    assert other_than("pass", results("--spawn", sound("mips", "--quirks", "split,short-reads,run-lengths"),
                                      "--only", "framing,registers,memory,qxfer,vfile")) == {}


def test_each_quirk_shows():
    def heard(quirk, check):
        return "\n".join(results("--spawn", sound("mips", "--quirks", quirk), "--only", check)[check]["exchange"])

    plain = heard("seed=1", "memory/run-lengths")
    assert "<- -" not in plain and "<- -" in heard("retransmit", "memory/run-lengths")
    assert heard("short-reads", "memory/run-lengths").count("$m") > plain.count("$m")
    odd = heard("run-lengths", "memory/run-lengths")
    assert odd.count("*") > plain.count("*")
    assert odd == heard("run-lengths", "memory/run-lengths") != heard("run-lengths,seed=2", "memory/run-lengths")


def test_gdb_works_through_every_quirk():
    with Server("--quirks", "all", debuggee("mipsel", static=True)) as server:
        gdb(f"target remote {server.endpoint}", "break main", ("continue", "Breakpoint 1, main"), ("bt", "#0 +main"))
