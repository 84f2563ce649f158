"""Whatever a guest of the pc board does, emustub goes on, both engines agree, and history repeats it."""

import os
import random
import struct
import subprocess

import pytest

from debuggers import Client, Server
from guests import EMUSTUB, both_engines, compile_guest, pc, run_emustub

SEEDS = range(int(os.environ.get("EMUSTUB_SEEDS", 3)))
TICKS = {"code": 600_000, "devices": 600_000, "real": 50_000}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", TICKS)
def test_a_random_guest_is_repeatable(kind, seed, tmp_path):
    disk, keys = tmp_path / "disk.img", tmp_path / "keys"
    disk.write_bytes(pc.boot_code("chaos.S")[:504] + struct.pack("<IHH", seed, 0, 0xaa55))
    keys.write_bytes(random.Random(seed).randbytes(200))
    guest = [disk] if kind == "real" else ["--disk", disk, "--append", f"{kind} {seed}", pc.kernel("chaos.c")]
    digests = []
    for engine in both_engines():
        with Server("--engine", engine, "--clock", "ticks", "--ram", "4M", "--discard", "--stdin", keys, "--limit",
                    str(TICKS[kind]), *guest, stdout=subprocess.DEVNULL) as server, Client(server.endpoint) as client:
            client.ask("c")
            end, seen = client.json("now")["tick"], [client.json("digest")]
            assert end > 100
            for tick in end // 2, end // 5, end:
                client.monitor(f"goto {tick}")
                seen.append(client.json("digest"))
            assert seen[-1] == seen[0] or end < TICKS[kind]  # where a fault has ended it, that is in the digest
            digests.append(seen)
    assert digests[0] == digests[1]


def multiboot(flags=1 << 16, header=0x100000, start=0x100000, end=0, bss_end=0, entry=0x100020, checksum=0):
    words = [0x1badb002, flags, checksum - 0x1badb002 - flags, header, start, end, bss_end, entry]
    return struct.pack("<8I", *(word % 2**32 for word in words)) + bytes.fromhex("b010e6f4")


def linux_image(**changes):
    """The header of the boot protocol 2.12, and setup code that ends the run."""
    fields = {"setup": (0x1f1, "B", 1), "paragraphs": (0x1f4, "I", 64), "signature": (0x1fe, "H", 0xaa55),
              "jump": (0x200, "H", 0x7eeb), "magic": (0x202, "4s", b"HdrS"), "version": (0x206, "H", 0x20c),
              "flags": (0x211, "B", 1), "extra_flags": (0x236, "H", 0), "line": (0x238, "I", 255),
              "init_size": (0x260, "I", 4096), "code": (0x280, "I", 0xf4e610b0)}
    image = bytearray(2048)
    for name, (offset, kind, value) in fields.items():
        struct.pack_into("<" + kind, image, offset, changes.get(name, value))
    return bytes(image)


def elf_with(text):
    source = f'.globl _start; _start: mov $0x10, %al; out %al, $0xf4; .balign 8; {text}\n'
    return compile_guest("i386", source, *pc.BARE, "-Wl,-Ttext=0x100000", suffix=".s").read_bytes()


def start(image, folder):
    (folder / "file").write_bytes(image)
    return run_emustub("--board", "pc", "--clock", "ticks", "--limit", "10000", folder / "file",
                       errors="replace")


DAMAGED = [
    (lambda: multiboot(flags=0), "without addresses"),
    (lambda: multiboot(flags=0x10010), "asks for what no loader knows"),
    (lambda: multiboot(start=0x100004), "addresses do not fit the file"),
    (lambda: multiboot(end=0x200000), "addresses do not fit the file"),
    (lambda: multiboot(entry=0), "entry lies outside"),
    (lambda: multiboot(bss_end=0xffffffff), "needs RAM up to physical 0xffffffff"),
    (lambda: multiboot(header=0x9000, start=0x9000, entry=0x9020), "over the multiboot information"),
    (lambda: multiboot(checksum=1), "is no kernel"),
    (lambda: elf_with(".long 0x1badb002, 0, 0"), "checksum is wrong"),
    (lambda: elf_with(".skip 8192; .long 0x1badb002, 0, -0x1badb002"), "past the first 8K"),
    (lambda: elf_with(".long 0xe85250d6, 0, 24, -0xe85250d6 - 24, 0, 8"), "Multiboot 2"),
    (lambda: elf_with(".lcomm vast, 1 << 30"), "see --ram"),
    (lambda: linux_image()[:1500], "is cut short"),
    (lambda: linux_image(setup=255), "damaged header"),
    (lambda: linux_image(flags=0), "is a zImage"),
    (lambda: linux_image(extra_flags=1), "64-bit kernel"),
    (lambda: linux_image(init_size=0xffffffff), "see --ram"),
    (lambda: linux_image(line=3), "at most 3 characters"),
    (lambda: bytes(1024), "does not end in 55 aa"),
]


@pytest.mark.parametrize("make, message", DAMAGED)
def test_a_damaged_file_is_refused_with_the_cause(make, message, tmp_path):
    result = start(make(), tmp_path)
    assert result.returncode == 125 and message in result.stderr


def test_a_disk_must_be_a_raw_image(tmp_path):
    (tmp_path / "qcow").write_bytes(b"QFI\xfb" + bytes(1024))
    with open(tmp_path / "vast", "wb") as file:
        file.truncate(9 << 30)
    os.mkfifo(tmp_path / "pipe")
    for name, message in ("qcow", "qemu-img convert"), ("vast", "too large"), ("pipe", "not a regular file"):
        result = run_emustub("--disk", tmp_path / name, pc.boot_sector("hlt"))
        assert result.returncode == 125 and message in result.stderr


@pytest.mark.parametrize("make, first, end", [(multiboot, 4, 32), (linux_image, 0x1f1, 0x264),
                                              (lambda: elf_with(".long 0x1badb002, 0, -0x1badb002"), 4, 0x74)])
def test_a_header_may_have_any_bytes(make, first, end, tmp_path):
    assert start(make(), tmp_path).returncode == 0x21
    generator = random.Random(len(SEEDS))
    for _ in range(5 * len(SEEDS)):
        image = bytearray(make())
        for _ in range(3):
            image[generator.randrange(first, end)] = generator.choice([0, 0x80, 0xff, generator.randrange(256)])
        (tmp_path / "file").write_bytes(image)
        # A signal of emustub's own would give a negative status.
        result = subprocess.run([EMUSTUB, "run", "--board", "pc", "--clock", "ticks", "--limit", "10000", "--initrd",
                                 __file__, tmp_path / "file"], stdin=subprocess.DEVNULL, capture_output=True)
        assert result.returncode >= 0, image.hex()
