"""Runs inside gdb for emustub.sh: starts emustub as Ghidra's dialog says, and connects gdb to it and to Ghidra."""

import importlib
import os
import runpy
import shlex
from typing import Any

import gdb

FOLDER = os.path.dirname(os.path.abspath(__file__))
# By the first three fields of Ghidra's language.
CPUS = {"MIPS:BE:32": "mips", "MIPS:LE:32": "mipsel", "MIPS:BE:64": "mips64", "MIPS:LE:64": "mips64el",
        "x86:LE:32": "i386", "x86:LE:64": "x86-64"}
# By a word in the fourth, as in MIPS:BE:64:64-32R6addr.
VARIANTS = {"32addr": ["--abi", "n32"], "32R6addr": ["--abi", "n32"], "R6": ["--cpu", "mips64r6"],
            "micro": ["--cpu", "microAptiv"]}
OPTIONS = {"OPT_BASE": "--base", "OPT_ENTRY": "--entry", "OPT_CALL": "--call", "OPT_SYMBOLS": "--symbols"}


def field(name: str) -> str:
    return os.environ.get(name, "").strip()


def is_elf(path: str) -> bool:
    """Such a file names its own CPU, and Ghidra takes many a 32-bit one for MIPS64 release 6."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def serve_command(language: str) -> str:
    words = [field("OPT_EMUSTUB_PATH") or "emustub", "serve", "--stdio"]
    if language:
        cpu = CPUS.get(":".join(language.split(":")[:3]))
        if not cpu:
            raise ValueError(f"the program's language is {language}; emustub runs x86 and MIPS")
        if not is_elf(field("EMUSTUB_IMAGE")):
            words += ["--arch", cpu]
            words += [option for word, options in VARIANTS.items() if word in language for option in options]
    for name, option in OPTIONS.items():
        if field(name):
            words += [option, field(name)]
    words += [*shlex.split(field("OPT_OPTIONS")), field("EMUSTUB_IMAGE"), *shlex.split(field("OPT_ARGUMENTS"))]
    if any("\n" in word for word in words):  # gdb would take the rest for another command
        raise ValueError("a field holds a line break")
    return shlex.join(words)


def trim_mips_addresses(language: str) -> None:
    """gdb extends the sign of kernel addresses, and Ghidra then has no place for a breakpoint there."""
    arch: Any = importlib.import_module("ghidragdb.arch")
    mapper = arch.DefaultMemoryMapper("ram")
    untrimmed = mapper.map
    mapper.map = lambda inferior, offset: untrimmed(inferior, offset & 0xffffffff)
    arch.memory_mappers[language] = mapper


def report_stop() -> None:
    gdb.execute("ghidra trace sync-synth-stopped")


def follow_moves() -> None:
    """Ghidra reads the machine anew only at a stop, and `monitor goto` makes none."""
    runpy.run_path(os.path.join(FOLDER, os.pardir, "gdb", "emustub.py"))  # `source` would keep this file's __file__
    importlib.import_module("emustub_gdb.moves").listeners.append(report_stop)


def attach() -> None:
    language = field("GHIDRA_LANGUAGE_ID")
    command = serve_command(language)
    # The last gives the agent reverse buttons.
    for setting in ("auto-connect-native-target off", "pagination off", "confirm off", "$use_trace=1"):
        gdb.execute(f"set {setting}")
    importlib.import_module("ghidragdb")
    if language.startswith("MIPS:"):
        if language.split(":")[2] == "32" or "addr" in language:
            trim_mips_addresses(language)
        gdb.execute(f"set ghidra-language {language}")  # before 12.2 the agent does not know mips:isa32r2
    follow_moves()

    folder = os.path.dirname(field("EMUSTUB_IMAGE"))
    if os.path.isabs(folder):  # Ghidra starts a launcher in the launcher's own folder
        os.chdir(folder)
    # gdb 16 would drop what a stub says just before it ends.
    gdb.execute(f"target remote | {command} 2>>/proc/{os.getpid()}/fd/2")
    if ".pe_headers" in gdb.execute("maintenance info sections -all-objects", to_string=True):
        gdb.execute("set ghidra-compiler windows")  # the agent goes by gdb's OS ABI, which is always Linux here
    for step in (f"connect {field('GHIDRA_TRACE_RMI_ADDR')}", "start", "sync-enable"):
        gdb.execute(f"ghidra trace {step}")
    report_stop()


try:
    attach()
except (ValueError, OSError, ImportError, gdb.error) as error:
    gdb.write(f"emustub: cannot start: {error}\n", gdb.STDERR)
    gdb.execute("quit 1")
