"""Runs AFL++'s tools on `emustub fuzz`, and builds a parser with a planted overflow for them."""

import os
from pathlib import Path
from typing import Any, Sequence

from guests import ALL_CPUS, EMUSTUB, Word, firmware, run

PARSER = Path("fuzzing/parser.c")
# So that it needs neither a terminal, a free core, nor changes to the host's settings.
ENVIRONMENT = {"AFL_NO_UI": "1", "AFL_NO_AFFINITY": "1", "AFL_SKIP_CPUFREQ": "1", "PATH": os.environ["PATH"],
               "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1", "AFL_FORKSRV_INIT_TMOUT": "60000"}


def magic(cpu: Any) -> bytes:
    return 0x8d5a17c3.to_bytes(4, ALL_CPUS[str(cpu)].byte_order)


def parser_image(cpu: Any, folder: Path) -> list[Word]:
    """The options and FILE that call the parser in a raw image, which has no symbols."""
    image = firmware.convert(cpu, firmware.link(cpu, PARSER, "-O2", "-Wl,-e,parse"), folder / "parser.bin")
    return [*ALL_CPUS[str(cpu)].arch_options, "--call", f"{firmware.default_base(cpu):x}(input, size)", image]


def write_cases(folder: Path, cases: Sequence[bytes]) -> Path:
    folder.mkdir()
    for number, case in enumerate(cases):
        (folder / f"{number:04}").write_bytes(case)
    return folder


def afl_fuzz(folder: Path, seeds: Sequence[bytes], options: Sequence[str], target: Sequence[Word],
             **variables: str) -> dict[str, str]:
    """Gives its statistics, and leaves its findings in out/default."""
    result = run(["afl-fuzz", "-i", write_cases(folder / "in", seeds), "-o", folder / "out", *options, "--",
                  EMUSTUB, "fuzz", *target], env=ENVIRONMENT | variables, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    lines = (folder / "out/default/fuzzer_stats").read_text().splitlines()
    return {name.strip(): value.strip() for name, value in (line.split(":", 1) for line in lines)}


def findings(folder: Path, kind: str) -> list[Path]:
    return sorted((folder / "out/default" / kind).glob("id:*"))
