"""Includes run one way, between the layers and between the folders of each."""

import re

import pytest

from guests import ROOT

# From the top down. A file may include those of its own folder, and of any later line. A name that does not end in /
# stands for the files beside the folders whose names begin so.
ORDER = """
    stub/main
    stub/commands/
    stub/debugger/ stub/fuzz/
    stub/monitor/
    stub/explain/crash/
    stub/explain/trace/
    stub/explain/smash/ stub/explain/calls/
    stub/explain/frames/
    stub/explain/code/
    stub/
    stub/host/ stub/coverage/
    stub/report/
    stub/debugger/registers/
    targets/launch/ targets/recording/ gdbproto/conform/
    targets/bare/boards/identify
    targets/bare/boards/loader targets/bare/boards/rest targets/bare/boards/faults
    targets/bare/boards/computer
    targets/bare/boards/boot/
    targets/bare/boards/bios/
    targets/bare/boards/
    targets/bare/boards/devices/
    targets/bare/ targets/windows/ targets/spim/ gdbproto/
    targets/assembly/
    targets/bare/learning/
    targets/bare/devices/
    targets/bare/chip targets/bare/advice
    targets/linux/ gdbproto/transport/
    targets/hooks/ gdbproto/text
    targets/analysis/
    targets/abi/ gdbproto/types
    targets/image/
    targets/files/ targets/history/
    targets/container/
    targets/
    targets/config/
    cpu/core
    cpu/space
    cpu/dispatcher cpu/catalogue
    cpu/jit/
    cpu/mips/ cpu/x86/
    cpu/interpreter/
    cpu/effects
    cpu/paged_block_store cpu/shared_block_store
    cpu/translator cpu/block_store cpu/instruction cpu/code_views
    cpu/block_former cpu/region_graph
    cpu/block_rules
    cpu/engine.
    cpu/profile
    cpu/block_log
    cpu/architecture cpu/supervisor cpu/instrument
    cpu/ir/ cpu/memory/ cpu/float/
    cpu/
"""
RANKS = {name: rank for rank, line in enumerate(ORDER.split("\n")) for name in line.split()}


def unit_of(path):
    return max((name for name in RANKS if path.startswith(name)), key=len)


@pytest.mark.parametrize("layer", ["cpu", "gdbproto", "targets", "stub"])
def test_includes_run_downward(layer):
    sources = sorted((ROOT / layer).rglob("*.[ch]pp"))
    assert sources
    upward = []
    for source in sources:
        path = str(source.relative_to(ROOT))
        for included in re.findall(r'#include "(\w+/.*)"', source.read_text()):
            is_apart = layer != "stub" and (layer == "gdbproto") != included.startswith("gdbproto/")
            is_above = unit_of(included) != unit_of(path) and RANKS[unit_of(included)] <= RANKS[unit_of(path)]
            if is_apart or is_above:
                upward.append(f"{path} includes {included}")
    assert upward == []


def test_only_a_switch_without_a_default_tells_cpus_apart():
    """So that the compiler names every such place when the model gains a value."""
    value = r"(?:cpu::)?(?:Abi|Family|Revision)::(?:I386|X86_64|O32|X86|Mips|N32|N64|Ia32|Amd64|Mips1|MipsR2|MipsR6)\b"
    seams, others = [], []
    for source in (path for layer in ("cpu", "targets", "stub") for path in (ROOT / layer).rglob("*.[ch]pp")):
        text = source.read_text()
        switches = [found[0] for found in re.finditer(r"^( +)switch .*?^\1}", text, re.M | re.S)]
        seams += [switch for switch in switches if re.search(f"case {value}", switch)]
        others += [source] if re.search(rf"[=!]= {value}|{value} [=!]=|\bwidth [=!]= (32|64)", text) else []
    assert seams and others == [] and [seam for seam in seams if "default:" in seam] == []
