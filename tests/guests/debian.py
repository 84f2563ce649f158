"""Fetches Debian packages into the build folder, without installing them."""

import fcntl
import shutil
import subprocess
import zlib
from pathlib import Path

from guests import CACHE, ROOT


def unpack(package: str, architecture: str = "") -> Path:
    """The folder that holds a package's files. Another architecture's comes through package lists of its own."""
    return fetch(f"{package}-{architecture or 'native'}", architecture, ["download", package])


def unpack_part(package: str, *patterns: str) -> Path:
    """A folder with those files of a large package that match tar's patterns."""
    return fetch(f"{package}-part-{zlib.crc32(' '.join(patterns).encode()):08x}", "", ["download", package], patterns)


def unpack_dependency(metapackage: str, architecture: str, *patterns: str) -> Path:
    """Some files of the package that a metapackage stands for, whose own name changes with each version."""
    name = f"{metapackage}-part-{zlib.crc32(' '.join(patterns).encode()):08x}-{architecture}"
    return fetch(name, architecture, ["download"], patterns, metapackage)


def unpack_with_dependencies(packages: list[str], architecture: str) -> Path:
    """A folder that can serve as the packages' sysroot."""
    name = f"root-{zlib.crc32(' '.join(packages).encode()):08x}-{architecture}"
    return fetch(name, architecture, ["install", "--yes", "--download-only", "--no-install-recommends", *packages])


def fetch(name: str, architecture: str, request: list[str], patterns: tuple[str, ...] = ("*",),
          metapackage: str = "") -> Path:
    downloads = CACHE / "downloads"
    files = downloads / name
    downloads.mkdir(parents=True, exist_ok=True)
    with open(downloads / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if files.exists():
            return files
        work = downloads / "work"
        shutil.rmtree(work, ignore_errors=True)
        for folder in ("lists/partial", "archives/partial", "files"):
            (work / folder).mkdir(parents=True)
        settings = ["APT::Sandbox::User=root"]
        if architecture:
            # Debian 12 is the last with mipsel, and with kernels for i386.
            mirror = subprocess.check_output([ROOT / "scripts" / "debian-mirror"], text=True).strip()
            (work / "sources.list").write_text(f"deb {mirror} bookworm main\n")
            settings += [f"Dir::Etc::SourceList={work}/sources.list", "Dir::Etc::SourceParts=-"]
            settings += [f"Dir::State={work}", f"Dir::Cache={work}", "Dir::State::status=/dev/null",
                         f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
                         "Acquire::Languages=none", "Debug::NoLocking=1"]
        apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        if architecture:
            subprocess.run([*apt, "update"], check=True)
        if metapackage:
            listing = subprocess.check_output(["apt-cache", *apt[2:], "depends", metapackage], text=True).split()
            request = [*request, listing[listing.index("Depends:") + 1]]
        subprocess.run([*apt, *request], cwd=work, check=True)
        for archive in sorted(work.rglob("*.deb")):
            with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as contents:
                subprocess.run(["tar", "-x", "-C", work / "files", "--wildcards", *patterns], stdin=contents.stdout,
                               check=True)
        (work / "files").rename(files)
        shutil.rmtree(work)
    return files


def unpack_source_package(package: str) -> Path:
    """The tree of a source package, with Debian's patches. It comes from where the system's packages do."""
    source = CACHE / "downloads" / f"{package}-source"
    if source.exists():
        return source
    work = source.with_name(f"{package}-work")
    shutil.rmtree(work, ignore_errors=True)
    (work / "lists" / "partial").mkdir(parents=True)
    targets = subprocess.run(["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main",
                              "Origin: Debian"], capture_output=True, text=True, check=True).stdout
    (work / "sources.list").write_text("\n".join(sorted(set(targets.splitlines()))))
    settings = ["APT::Sandbox::User=root", f"Dir::State={work}", f"Dir::Cache={work}", "Dir::State::status=/dev/null",
                f"Dir::Etc::SourceList={work}/sources.list", "Dir::Etc::SourceParts=-", "Debug::NoLocking=1"]
    for request in (["update"], ["source", package]):
        subprocess.run(["apt-get", "-qq", *(f"-o{setting}" for setting in settings), *request], cwd=work, check=True)
    next(work.glob(f"{package}-*/")).rename(source)
    shutil.rmtree(work)
    return source


def unpack_source(package: str, folder: str, *more: str) -> Path:
    """One folder from the tarball in a package like gdb-source, with any other paths that it needs."""
    source = CACHE / "downloads" / package
    if not source.exists():
        tarball = max(unpack(package).glob("usr/src/**/*.tar.xz"), key=lambda path: path.stat().st_size)
        partial = source.with_name(package + ".partial")
        partial.mkdir(exist_ok=True)
        members = [f"*/{path}" for path in (folder, *more)]
        subprocess.run(["tar", "-xf", tarball, "-C", partial, "--strip-components=1", "--wildcards", *members],
                       check=True)
        partial.rename(source)
    return source / folder
