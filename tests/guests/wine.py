"""Wine, as the oracle for Windows programs. Only its 64-bit half is needed, so a 32-bit build is held to the output of
its 64-bit twin."""

import fcntl
import os
import subprocess
from pathlib import Path
from typing import Any

from guests import CACHE, Word, compile_guest, run

PREFIX = CACHE / "wine"
ENVIRONMENT = {"WINEPREFIX": str(PREFIX), "WINEDEBUG": "-all", "LANG": "C.UTF-8", "PATH": os.environ["PATH"],
               "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="}
LOADER = ["env", "--unset=TMPDIR", "/usr/lib/wine/wine64"]  # Debian 13's aborts if that is set


def quietly(*command: Word) -> None:
    run(list(command), env=ENVIRONMENT, capture_output=False, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        timeout=300, check=True)


def run_wine(program: Path, *arguments: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
    """Wine's servers outlive the program by some seconds, and would hold its pipes. So they are started first."""
    with open(CACHE / "wine.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / "needs-no-display").exists():
            quietly(*LOADER, "reg", "add", r"HKCU\Software\Wine\Drivers", "/v", "Graphics", "/d", "null", "/f")
            quietly("env", "--unset=TMPDIR", "/usr/lib/wine/wineserver", "--wait")  # the next one reads that
            (PREFIX / "needs-no-display").touch()
        quietly(*LOADER, "cmd", "/c", "exit")
    return run([*LOADER, program, *arguments], **{**options, "env": {**ENVIRONMENT, **options.get("env", {})}})


def expected_of(source: Word, *flags: str, suffix: str = ".c", **options: Any) -> tuple[int, str]:
    """The status and the output of a program's 64-bit build."""
    result = run_wine(compile_guest("win64", source, *flags, suffix=suffix), **options)
    return result.returncode, result.stdout
