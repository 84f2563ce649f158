"""Each privileged mechanism of the x86, and each device of the pc board, does as on qemu-system or by the manual.

"Volume" is one of Intel's Software Developer's Manual.
"""

import itertools
import os
import re

import pytest

from guests import both_engines, pc, run, run_emustub

# With -icount its time does not depend on how busy the host is.
QEMU = ["qemu-system-i386", "-cpu", "n270", "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
        "-chardev", "stdio,id=out,mux=on", "-serial", "chardev:out", "-device", "isa-debugcon,chardev=out",
        "-icount", "shift=6,sleep=off", "-rtc", "clock=vm", "-device", "isa-debug-exit,iobase=0xf4,iosize=4"]
FINISHED = 0x21
SECTORS = 16 * 63 * 8


def start_options(name, folder):
    """For qemu, and for emustub."""
    disk, sectors = folder / "disk.img", b"".join(bytes([number % 256]) * 512 for number in range(SECTORS))
    code = pc.boot_code(name) if name.endswith(".S") else b""
    disk.write_bytes(code + sectors[len(code):])
    drive = ["-drive", f"file={disk},format=raw,snapshot=on"]
    if code:
        return drive, [disk]
    kernel = pc.kernel(name)
    return ([*drive, "-kernel", kernel, "-initrd", disk, "-append", "two words"],
            ["--disk", disk, "--initrd", disk, "--append", "two words", kernel])


@pytest.mark.parametrize("name", ["real.S", "segments.c", "rings.c", "tasks.c", "paging.c", "debug.c", "interrupts.c",
                                  "devices.c"])
def test_a_guest_prints_what_it_does_on_qemu(name, tmp_path):
    for_qemu, options = start_options(name, tmp_path)
    oracle = run([*QEMU, *for_qemu])
    assert oracle.returncode == FINISHED, oracle.stdout[-500:] + oracle.stderr
    for engine in both_engines():
        result = run_emustub("--engine", engine, "--clock", "ticks", "--console", "serial", "--discard", *options,
                             env={**os.environ, "EMUSTUB_BLOCKS": "verify,hot=2"})
        assert departures(result.stdout, oracle.stdout) == [], engine
        assert result.returncode == FINISHED, result.stderr


def departures(ours, qemus):
    """A line that begins with [PLACE|TEXT] must have that text instead, as the manual says in that place."""
    wrong = []
    for line, theirs in itertools.zip_longest(ours.splitlines(), qemus.splitlines(), fillvalue=""):
        by_manual = re.match(r"\[.*?\|(.*?)\] (.*)", line)
        if by_manual[1] not in by_manual[2] if by_manual else line != theirs:
            wrong.append((line, theirs))
    return wrong
