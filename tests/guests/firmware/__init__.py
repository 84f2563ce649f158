"""Builds firmware: code that has no library and no operating system."""

import struct
from pathlib import Path
from typing import Any, Optional, Union

from guests import ALL_CPUS, Cpu, Word, compile_guest, run

BARE = ("-nostdlib", "-static", "-ffreestanding", "-fno-asynchronous-unwind-tables", "-Wl,--build-id=none",
        f"-Wl,-T,{Path(__file__).with_name('image.ld')},--no-warn-rwx-segments")


def default_base(cpu: Union[Cpu, str]) -> int:
    cpu = ALL_CPUS[str(cpu)]
    return 0xffffffff80010000 % (1 << cpu.bits) if cpu.is_mips else 0x400000


def link(cpu: Union[Cpu, str], source: Word, *flags: str, base: Optional[int] = None, suffix: str = ".c",
         pic: bool = False) -> Path:
    """An ELF file whose code begins at `base`."""
    is_mips = ALL_CPUS[str(cpu)].is_mips
    model = ["-fPIC"] if pic else ["-fno-pic", *(["-mno-abicalls", "-G0"] if is_mips else [])]
    start = f"-Wl,--defsym=BASE={default_base(cpu) if base is None else base:#x}"
    return compile_guest(cpu, source, start, *BARE, *model, *flags, suffix=suffix)


def assemble(cpu: Union[Cpu, str], text: str, base: Optional[int] = None) -> Path:
    """The same from assembly, in which MIPS delay slots are written out."""
    heading = ".set noreorder\n.set noat\n" if ALL_CPUS[str(cpu)].is_mips else ""
    return link(cpu, f".globl start\n{heading}start:\n{text}\n", base=base, suffix=".S")


def convert(cpu: Union[Cpu, str], elf: Path, path: Path, form: str = "binary") -> Path:
    """Has objcopy write the file in another form."""
    run([f"{ALL_CPUS[str(cpu)].triplet}-objcopy", "-O", form, elf, path], check=True)
    return path


def chain(cpu: Union[Cpu, str], *flags: str, **options: Any) -> Path:
    return link(cpu, Path("firmware/chain.c"), "-O2", *flags, **options)


def without_sections(elf: Path, path: Path) -> Path:
    """A copy whose header names no section table."""
    data = bytearray(elf.read_bytes())
    offset, size, counts = (40, 8, 60) if data[4] == 2 else (32, 4, 48)
    data[offset:offset + size] = bytes(size)
    data[counts:counts + 4] = bytes(4)
    path.write_bytes(data)
    return path


def playstation_program(code: bytes, base: int = 0x80010000, gp: int = 0, stack: int = 0) -> bytes:
    header = b"PS-X EXE" + struct.pack("<8x4I16x2I", base, gp, base, -(-len(code) // 0x800) * 0x800, stack, 0)
    return header.ljust(0x800, b"\0") + code
