"""Fetches Debian packages into the build folder, without installing them."""

import fcntl
import shutil
import subprocess
from pathlib import Path

from guests import BUILD


def unpack(package: str, architecture: str = "") -> Path:
    """The folder that holds a package's files. Another architecture's comes through package lists of its own."""
    downloads = BUILD / "downloads"
    files = downloads / f"{package}-{architecture or 'native'}"
    downloads.mkdir(parents=True, exist_ok=True)
    with open(downloads / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if files.exists():
            return files
        work = downloads / "work"
        shutil.rmtree(work, ignore_errors=True)
        (work / "lists" / "partial").mkdir(parents=True)
        settings = ["APT::Sandbox::User=root"]
        if architecture:
            settings += [f"Dir::State={work}", f"Dir::Cache={work}", "Dir::State::status=/dev/null",
                         f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
                         "Acquire::Languages=none"]
        apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        if architecture:  # some source may lack the architecture; only the download has to succeed
            subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "download", package], cwd=work, check=True)
        subprocess.run(["dpkg-deb", "-x", *work.glob("*.deb"), work / "files"], check=True)
        (work / "files").rename(files)
        shutil.rmtree(work)
    return files


def unpack_source(package: str, folder: str, *more: str) -> Path:
    """One folder from the tarball in a package like gdb-source, with any other paths that it needs."""
    source = BUILD / "downloads" / package
    if not source.exists():
        tarball = max(unpack(package).glob("usr/src/**/*.tar.xz"), key=lambda path: path.stat().st_size)
        partial = source.with_name(package + ".partial")
        partial.mkdir(exist_ok=True)
        members = [f"*/{path}" for path in (folder, *more)]
        subprocess.run(["tar", "-xf", tarball, "-C", partial, "--strip-components=1", "--wildcards", *members],
                       check=True)
        partial.rename(source)
    return source / folder
