"""The tutorial's commands print what it says, and the examples do what they teach."""

import re

import pytest

from debuggers import debug
from guests import ROOT, run_emustub


def test_the_tutorial_is_true():
    blocks = re.findall(r"```gdb\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S)
    steps = []
    for command, *lines in map(str.splitlines, re.split(r"(?m)^\(gdb\) ", "".join(blocks))[1:]):
        patterns = [re.sub("7fffffff[0-9a-f]{4}", "7fffffff....", re.escape(line)) for line in lines]
        steps.append((command, ".*".join(patterns)))
    assert len(steps) > 15
    debug(["example:smash"], *steps)


@pytest.mark.parametrize("name, output", [("conventions32", ""), ("win64", ""), ("pushad", ""), ("signal", ""),
                                          ("syscall32", "hello\n"), ("argv", "argv\none\n")])
def test_examples_check_their_own_results(name, output):
    result = run_emustub(f"example:{name}", "one")
    assert (result.returncode, result.stdout, result.stderr) == (0, output, "")


@pytest.mark.parametrize("name, offset", [("smash", 24), ("mips-smash", 20)])
def test_the_smashing_examples_are_explained(name, offset):
    result = run_emustub(f"example:{name}")
    assert result.returncode == 139
    assert re.search(f"return address of greet.*copy <- greet <- main.*lies at offset {offset}\n", result.stderr, re.S)
