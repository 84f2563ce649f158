"""Runs clang-tidy over the build's C++ files, skipping those that passed before with the same content."""
import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "emustub" / "tidy"


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def content_key(entry: dict[str, str], tool: bytes) -> str:
    """Covers the tool, its settings, the flags and every file that the compiler reads, wherever the clone lies."""
    command = shlex.split(entry["command"])
    flags = command[:command.index("-o")]
    rule = subprocess.run([*flags, "-M", entry["file"]], cwd=entry["directory"], check=True, capture_output=True)
    key = hashlib.sha256(tool + " ".join(flags).replace(entry["directory"], "").replace(str(ROOT), "").encode())
    for path in shlex.split(rule.stdout.decode().replace("\\\n", " "))[1:]:
        key.update(digest(os.path.join(entry["directory"], path)))
    return key.hexdigest()


def check(entry: dict[str, str], build: Path, tool: bytes) -> bool:
    stamp = CACHE / content_key(entry, tool)
    if stamp.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", "-p", build, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="files or folders to check")
    options = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], check=True, capture_output=True).stdout
    tool = version + digest(str(ROOT / ".clang-tidy"))
    entries = [
        entry for entry in json.loads((options.build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(path.resolve()) for path in options.paths)
        and not Path(entry["file"]).is_relative_to(options.build.resolve())
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(lambda entry: check(entry, options.build, tool), entries)).count(False)
    print(f"clang-tidy: {len(entries)} files, {failed} with findings")
    return 1 if failed or not entries else 0


if __name__ == "__main__":
    sys.exit(main())
