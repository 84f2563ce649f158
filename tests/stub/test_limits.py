"""Input past a stated limit is refused quickly, and with little memory."""

import os
import resource
import struct
import subprocess
import zlib

import pytest

from guests import EMUSTUB, compile_guest

MIB = 1 << 20


def run_capped(*arguments, resident):
    """The exit status and all output, of a run that gets 20 s of CPU time and stays within `resident` bytes."""
    child = subprocess.Popen([EMUSTUB, "run", *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, text=True,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20)))
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert usage.ru_maxrss << 10 < resident, output
    return child.returncode, output


@pytest.mark.parametrize("start, limit", [(b"\x7fELF", "1 GiB"), (b"\0", "256 MiB")])
def test_a_huge_file_is_not_read(tmp_path, start, limit):
    with open(tmp_path / "huge", "wb") as file:
        file.write(start)
        file.truncate(64 << 30)
    status, output = run_capped("--arch", "mips", tmp_path / "huge", resident=256 * MIB)
    assert status == 125 and limit in output


def test_an_image_that_inflates_to_gigabytes_is_cut_off(tmp_path):
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(bytes(16 * MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    data = first + again * 1000

    def header(crc):
        return struct.pack(">7I4B32s", 0x27051956, crc, 0, len(data), 0x80010000, 0x80010000, zlib.crc32(data), 5, 5, 2,
                           1, b"zeros")

    (tmp_path / "bomb").write_bytes(header(zlib.crc32(header(0))) + data)
    status, output = run_capped("--arch", "mips", tmp_path / "bomb", resident=1536 * MIB)
    assert status == 125 and "256 MiB" in output


GREEDY = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
    int memory = mmap(0, 1UL << 40, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
    printf("memory %d\n", memory && errno == ENOMEM);
    printf("space %d\n", mmap(0, 1UL << 47, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    int file = open("/tmp/big", O_CREAT | O_WRONLY, 0600);
    int count = 0;
    while (dup(file) >= 0) count++;
    printf("descriptors %d\n", count < 1024 && errno == EMFILE);
}"""


def test_a_greedy_guest_gets_errors():
    status, output = run_capped("--discard", compile_guest("x86-64", GREEDY), resident=256 * MIB)
    assert status == 0 and output.endswith("memory 1\nspace 1\ndescriptors 1\n")
