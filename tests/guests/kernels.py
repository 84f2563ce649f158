"""Debian's Linux kernels, with a busybox initramfs, for emustub's boards and for qemu-system."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Optional

from guests import CACHE, debian


@dataclass(frozen=True)
class Kernel:
    flavour: str
    board: str
    ram: str
    qemu: str
    qemu_cpu: str
    command_line: str  # what emustub gives when there is no --append


# By Debian's name of the architecture.
KERNELS = {
    "mipsel": Kernel("4kc-malta", "malta", "256M", "qemu-system-mipsel", "24Kf", "console=ttyS0 nokaslr"),
    "mips64el": Kernel("5kc-malta", "malta", "256M", "qemu-system-mips64el", "5KEf", "console=ttyS0 nokaslr"),
    "i386": Kernel("686", "pc", "128M", "qemu-system-i386", "n270", "console=ttyS0 nokaslr"),
}

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
{script}
reboot -f
"""


def package(name: str) -> Path:
    """The kernel, and the modules that an IDE disk needs."""
    return debian.unpack_dependency(f"linux-image-{KERNELS[name].flavour}", name, "./boot", "*/drivers/ata",
                                    *["*/drivers/scsi/s[cd]*", "*/kernel/block", "*/kernel/lib/crc*",
                                      "*/kernel/crypto/crc*"] * (name == "i386"))


def kernel(name: str) -> Path:
    return max(package(name).glob("boot/vmlinuz-*"))


def initramfs(name: str, script: str, files: Optional[Mapping[str, Path]] = None) -> Path:
    """An archive whose /init runs `script` and reboots. `files` maps the guest's paths to the host's files."""
    contents = {"/bin/busybox": (debian.unpack("busybox-static", name) / "bin/busybox").read_bytes(),
                "/init": INIT.format(script=script).encode(),
                **{path: file.read_bytes() for path, file in (files or {}).items()}}
    digest = hashlib.sha256()
    for path, data in contents.items():
        digest.update(f"{path} {len(data)} ".encode() + data)
    archive = CACHE / "guests" / f"initramfs-{digest.hexdigest()[:16]}.cpio"
    if archive.exists():
        return archive
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as work:
        root = Path(work, "root")
        for folder in ("dev", "proc", "sys", "tmp"):
            (root / folder).mkdir(parents=True)
        for path, data in contents.items():
            file = root / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            file.chmod(0o755)
        for file in root.rglob("*"):
            os.utime(file, (0, 0))
        names = "\n".join(sorted(str(file.relative_to(root)) for file in root.rglob("*")))
        subprocess.run(["cpio", "--create", "--quiet", "--format=newc", "--owner=0:0", "--reproducible", "-O",
                        "../archive"], input=names.encode(), cwd=root, check=True)
        shutil.move(Path(work, "archive"), archive)
    return archive


def options(name: str) -> list[str]:
    return ["--board", KERNELS[name].board]


def qemu_command(name: str, initrd: Path) -> list[str]:
    """The same machine, with its console on standard input and output."""
    row = KERNELS[name]
    return [row.qemu, "-M", row.board, "-cpu", row.qemu_cpu, "-m", row.ram, "-nic", "none", "-display", "none",
            "-vga", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot", "-kernel", str(kernel(name)),
            "-initrd", str(initrd), "-append", row.command_line]
