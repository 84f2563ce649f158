"""scripts/setup, against stand-ins for Debian's package tools."""

import os

import pytest

from guests import ROOT, run


def set_up(folder, missing, *lists):
    """Every package is installed but those that match `missing`. Gives the result, and what apt-get was asked."""
    tools = {"dpkg-query": f'case "$3" in {missing}) exit 1;; *) echo installed;; esac',
             "apt-get": f'echo "$@" >>"{folder}/asked"', "sudo": 'exec "$@"'}
    for name, script in tools.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "asked").touch()
    result = run([ROOT / "scripts" / "setup", *lists], env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"})
    return result, (folder / "asked").read_text()


@pytest.mark.parametrize("compiler", ["gcc-mips-linux-gnu", "gcc-i686-linux-gnu", "g++-mipsel-linux-gnu"])
def test_a_cross_compiler_is_not_installed_over_gcc_multilib(compiler, tmp_path):
    result, asked = set_up(tmp_path, compiler, "test")
    assert (result.returncode, asked) == (1, "")
    assert compiler in result.stderr and "sudo apt-get remove gcc-multilib" in result.stderr


@pytest.mark.parametrize("missing, package, lists", [("gcc-multilib|gcc-mips-linux-gnu", "gcc-mips-linux-gnu", "test"),
                                                     ("*-mips-linux-gnu", "binutils-mips-linux-gnu", "build")])
def test_otherwise_what_is_missing_is_installed_and_nothing_removed(missing, package, lists, tmp_path):
    result, asked = set_up(tmp_path, missing, lists)
    assert result.returncode == 0, result.stderr
    assert asked.splitlines()[-1] == f"install -qq --no-remove --no-install-recommends {package}"
