"""A server that has had a thousand clients and a million packets is no larger than after its first hundred clients."""

import ctypes
import os
import re
from pathlib import Path

import pytest

from debuggers import Client, Server


def visit(endpoint, number):
    """Leaves files, breakpoints and memory behind, and at times half a packet."""
    with Client(endpoint) as client:
        pc, sp = (int.from_bytes(bytes.fromhex(client.ask(name)), "little") for name in ("p10", "p7"))
        assert client.ask("QStartNoAckMode") == "OK"
        once = ["s", "bs", "vFile:open:" + b"/proc/self/maps".hex() + ",0,0", "_M1000,rw", "qXfer:auxv:read::0,40",
                f"qMemoryRegionInfo:{pc:x}", f"Z0,{pc + 4096 + number:x},1", f"Z2,{number + 4096:x},4"]
        often = ["?", "p7", f"m{pc:x},8", f"x{sp:x},20", "m0,4", "qC", "vCont?", "unknown", "Mzz", "Hg0"]
        packets = once + often * 100
        client.socket.sendall("".join(f"${each}#{sum(each.encode()) % 256:02x}" for each in packets).encode())
        replies = 0
        while replies < len(packets):
            data = client.socket.recv(1 << 20)
            assert data
            replies += data.count(b"$")
        if number % 3 == 0:
            client.socket.sendall(b"$m40")


def footprint(server):
    with Client(server.endpoint) as client:
        client.ask("?")
        folder = Path(f"/proc/{server.process.pid}")
        kilobytes = int(re.search(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[1])
        return kilobytes, len(os.listdir(folder / "fd"))


def without_huge_pages():
    """With them, memory grows 2 MiB at a time."""
    PR_SET_THP_DISABLE = 41
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)


@pytest.mark.unsanitized
def test_memory_and_descriptors_stay_flat():
    no_quarantine = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
    with Server("example:callme", env=no_quarantine, preexec_fn=without_huge_pages) as server:
        for number in range(100):
            visit(server.endpoint, number)
        early_memory, early_descriptors = footprint(server)
        for number in range(100, 1000):
            visit(server.endpoint, number)
        memory, descriptors = footprint(server)
    assert descriptors == early_descriptors
    assert memory - early_memory < 1024
