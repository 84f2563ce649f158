"""Builds guest programs for each CPU, and runs them on something other than emustub."""

import fcntl
import functools
import hashlib
import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Sequence, Union

GUESTS = Path(__file__).resolve().parent
ROOT = GUESTS.parent.parent
EMUSTUB = Path(os.environ.get("EMUSTUB", ROOT / "build" / "emustub")).resolve()
BUILD = EMUSTUB.parent
CACHE = ROOT / "build"  # of guests and downloads, which are the same for every build of emustub
STRACE = ["strace", "-E", "ASAN_OPTIONS=detect_leaks=0"]  # a sanitized build's search for leaks needs ptrace for itself

Word = Union[str, Path]


@dataclass(frozen=True)
class Cpu:
    name: str  # as --arch spells it, but for n32 and the extensions
    triplet: str
    qemu: str
    bits: int  # of a pointer
    flags: tuple[str, ...] = ()  # for the compiler, where this is not its usual target
    arch: tuple[str, ...] = ()  # the options for a raw image, where the name is not --arch's
    qemu_cpu: str = ""
    twin: str = ""  # whose build of a program the oracle runs, if it cannot run this one's

    @property
    def is_mips(self) -> bool:
        return self.name.startswith("mips")

    @property
    def byte_order(self) -> Literal["big", "little"]:
        return "big" if self.is_mips and not self.name.endswith("el") else "little"

    @property
    def convention(self) -> str:
        if not self.is_mips:
            return "sysv64" if self.bits == 64 else "cdecl"
        return "n64" if self.bits == 64 else "n32" if "n32" in self.name else "o32"

    @property
    def arch_options(self) -> list[str]:
        """For a raw image."""
        if self.arch:
            return ["--arch", *self.arch]
        return ["--arch", self.name.replace("n32", "64"), *(["--abi", "n32"] if "n32" in self.name else [])]

    def __str__(self) -> str:
        return self.name


def by_name(*cpus: Cpu) -> dict[str, Cpu]:
    return {cpu.name: cpu for cpu in cpus}


# Every test that takes a `cpu` runs on these, and on others if it is marked `also_on` them.
CPUS = by_name(
    Cpu("x86-64", "x86_64-linux-gnu", "qemu-x86_64", 64),
    Cpu("i386", "i686-linux-gnu", "qemu-i386", 32),
    Cpu("mips", "mips-linux-gnu", "qemu-mips", 32),
    Cpu("mipsel", "mipsel-linux-gnu", "qemu-mipsel", 32),
)
ALL_CPUS = CPUS | by_name(
    Cpu("mips64el", "mips64el-linux-gnuabi64", "qemu-mips64el", 64),
    Cpu("mips64", "mips-linux-gnu", "qemu-mips64", 64, ("-mabi=64", "-march=mips64r2")),
    Cpu("mipsn32", "mips-linux-gnu", "qemu-mipsn32", 32, ("-mabi=n32", "-march=mips64r2")),
    Cpu("mips16el", "mipsel-linux-gnu", "qemu-mipsel", 32, ("-mips16",), ("mipsel",)),
    Cpu("mips-micro", "mips-linux-gnu", "qemu-mips", 32, ("-mmicromips", "-minterlink-compressed"), ("mips",),
        twin="mips"),
    Cpu("mips-dsp", "mips-linux-gnu", "qemu-mips", 32, ("-mdspr2",), ("mips",), qemu_cpu="74Kf"),
    Cpu("mipsr6el", "mipsisa32r6el-linux-gnu", "qemu-mipsel", 32, (), ("mipsel",)),
    Cpu("x86-64-v3", "x86_64-linux-gnu", "qemu-x86_64", 64, ("-march=x86-64-v3",), ("x86-64",)),
)
WINDOWS = by_name(Cpu("win32", "i686-w64-mingw32", "", 32), Cpu("win64", "x86_64-w64-mingw32", "", 64))
# Many guests are careless on purpose, which gcc 14 and clang 16 take for errors.
OLD_C = [f"-Wno-error={name}" for name in ("implicit-function-declaration", "implicit-int", "int-conversion",
                                           "incompatible-pointer-types")]
# Guests pass libc's structures to raw system calls, and Debian 13 widens them by default for 32-bit MIPS.
NARROW_TYPES = ["-U_TIME_BITS", "-U_FILE_OFFSET_BITS"]


def compile_guest(cpu: Union[Cpu, str], source: Word, *flags: str, suffix: str = ".c", clang: bool = False) -> Path:
    """Compiles a file (a Path, relative to tests/guests) or a program's text (a str, in the language of `suffix`).

    The result is cached in the build folder by the source, the headers beside it and the flags.
    """
    cpu = {**ALL_CPUS, **WINDOWS}[str(cpu)]
    if isinstance(source, Path):
        path = GUESTS / source
        inputs = [file.read_bytes() for file in (path, *sorted(path.parent.glob("*.h")))] + [bytes(path)]
    else:
        inputs = [source.encode(), suffix.encode()]
    digest = hashlib.sha256(repr((inputs, flags, *["clang"] * clang)).encode()).hexdigest()[:16]
    folder = CACHE / "guests" / f"{cpu}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    if not isinstance(source, Path):
        path = folder / f"guest{suffix}"
    extension = ".exe" if cpu.name in WINDOWS else ""
    program = folder / (path.stem + extension)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest-xdist's workers share the cache
        if not program.exists():
            if not isinstance(source, Path):
                path.write_text(source)
            compiler = [f"{cpu.triplet}-{'g++' if path.suffix == '.cpp' else 'gcc'}"]
            if clang:
                compiler = ["clang", f"--target={cpu.triplet}"]
            if path.suffix == ".c":
                compiler += OLD_C
            partial = folder / f"partial{extension}"
            subprocess.run([*compiler, *NARROW_TYPES, *cpu.flags, path, "-o", partial, *flags], check=True)
            partial.rename(program)
    return program


def compile_as_msvc(system: Union[Cpu, str], source: Word, *flags: str, suffix: str = ".c") -> Path:
    """With clang, as Microsoft's compiler would. There are no headers and no start-up code: it begins at `start`."""
    triplet = WINDOWS[str(system)].triplet
    libraries = (f"/usr/{triplet}/lib/lib{name}.a" for name in ("msvcr120", "kernel32"))
    return compile_guest(system, source, f"--target={triplet.split('-')[0]}-pc-windows-msvc", "-w", "-fms-extensions",
                         "-nostdlib", "-fuse-ld=lld", "-Wl,-entry:start,-subsystem:console,-safeseh:no,-debug:symtab",
                         *libraries, *flags, suffix=suffix, clang=True)


def oracle_command(cpu: Union[Cpu, str]) -> list[str]:
    """What goes before a program to run it on the host's CPU where that can, and on qemu-user otherwise."""
    cpu = ALL_CPUS[str(cpu)]
    if not cpu.is_mips and platform.machine() == "x86_64":
        return []
    return [cpu.qemu, *(["-cpu", cpu.qemu_cpu] if cpu.qemu_cpu else []), "-L", f"/usr/{cpu.triplet}"]


def run(command: Sequence[Word], **options: Any) -> "subprocess.CompletedProcess[Any]":
    """subprocess.run with the output captured as text, no input, a timeout, and a shell's 128 + N for signal N."""
    defaults: dict[str, Any] = {"capture_output": True, "text": True, "timeout": 120}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    if "env" in options and "TMPDIR" in os.environ:
        options["env"] = {"TMPDIR": os.environ["TMPDIR"], **options["env"]}
    result = subprocess.run(command, **{**defaults, **options})
    if result.returncode < 0:
        result.returncode = 128 - result.returncode
    return result


def run_oracle(cpu: Union[Cpu, str], *command: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
    return run([*oracle_command(cpu), *command], **options)


def run_emustub(*arguments: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
    """`emustub run ARGUMENTS`."""
    return run([EMUSTUB, "run", *arguments], **options)


@functools.cache
def engines() -> list[str]:
    """Those that the program under test has. A host that is not x86-64 has no JIT."""
    refusal = run_emustub("--engine", "jit", "example:callme").stderr
    return ["interpreter"] if "needs an x86-64 host" in refusal else ["jit", "interpreter"]


def both_engines() -> tuple[str, str]:
    return engines()[0], "interpreter"
