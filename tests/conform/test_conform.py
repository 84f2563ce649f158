"""`emustub conform` passes a sound stub, and each of its checks catches a fault."""

import json
import shlex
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
    assert other_than("pass", results("--spawn", sound(cpu))) == {}


def test_the_proxy_is_sound_without_a_fault():
    assert other_than("pass", results("--spawn", faulty("none"))) == {}


def test_every_check_has_a_fault():
    assert sorted(line.split()[0] for line in conform("--list").stdout.splitlines()) == sorted(FAULTS)


@pytest.mark.parametrize("name", FAULTS)
def test_a_check_catches_its_fault(name):
    check = results("--spawn", faulty(name), "--only", name, *["--timeout", "1000"] * (name in HANGS))[name]
    assert check["result"] == "fail", check
    assert name in HANGS or not check["reason"].startswith(("before the check", "no answer")), check
    assert any(line.startswith("<- $") for line in check["exchange"])


def test_the_run_goes_on_after_a_crash_and_shows_the_packets():
    finished = conform("--spawn", faulty("memory/read-huge"), "--only", "memory/read-huge,memory/write")
    assert finished.returncode == 1
    assert "the stub hung up" in finished.stdout and ",ffffff#" in finished.stdout
    assert "1 passed, 1 failed, 0 skipped" in finished.stdout


def test_expected_failures_must_fail(tmp_path):
    listed = tmp_path / "known.txt"
    listed.write_bytes(b"\xef\xbb\xbf# Known\r\nthreads/alive  # why\r\n")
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
