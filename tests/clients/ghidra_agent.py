"""Sourced in gdb: asks what Ghidra's agent asks, in its order, and prints what Ghidra would be told."""

import json
import re

import gdb

PAGE = 4096


def execute(command):
    return gdb.execute(command, to_string=True)


def mask():
    return (1 << 8 * int(gdb.parse_and_eval("sizeof(void*)"))) - 1


def read_pages(address, size):
    start = address & mask() & -PAGE
    return len(gdb.selected_inferior().read_memory(start, ((address & mask()) + size - start + PAGE - 1) & -PAGE))


def regions():
    rows = re.findall(r"(?m)^\s*(0x\w+)\s+(0x\w+)\s+0x\w+\s+0x\w+\s+([rwxsp-]{4})\s*(.*)$",
                      execute("info proc mappings"))
    return [(int(start, 16) & mask(), int(end, 16) & mask(), name) for start, end, _, name in rows]


def modules():
    found = {}
    for text in re.split(r"(?:Exec|Object) file:", execute("maintenance info sections -all-objects"))[1:]:
        lowest = min(int(start, 16) & mask() for start in re.findall(r"(0x\w+)->0x\w+ at .*ALLOC", text))
        name = re.search(r"`(.*)', file type", text)[1]
        found[name] = next((start for start, end, _ in regions() if start <= lowest < end), lowest)
    return found


def stop():
    inferior = gdb.selected_inferior()
    assert not any(thread.is_running() for thread in inferior.threads())
    threads = [(thread.name, execute(f"info thread {thread.num}").splitlines()[1]) for thread in inferior.threads()]
    lines = execute("bt").splitlines()
    frame, frames = gdb.newest_frame(), []
    while frame:
        frames.append(frame.pc() & mask())
        frame.function()
        frame = frame.older()
    assert len(lines) >= len(frames)
    frame, registers = gdb.newest_frame(), {}
    for register in frame.architecture().registers("general"):
        value = frame.read_register(register.name)
        data = value.cast(gdb.lookup_type("unsigned char").array(value.type.sizeof - 1))
        registers[register.name] = bytes(int(data[i]) for i in range(value.type.sizeof)).hex()
    read_pages(int(gdb.parse_and_eval("$pc")), 1)
    read_pages(int(gdb.parse_and_eval("$sp")) - 1, 2)
    print(json.dumps({
        "architecture": inferior.architecture().name(),
        "endian": "little" if "little" in execute("show endian") else "big",
        "osabi": re.findall(r'"(.*?)"', execute("show osabi").splitlines()[0])[-1],
        "threads": sorted(name for name, line in threads if f'"{name}"' in line),
        "frames": frames, "registers": registers, "regions": regions(), "modules": modules(),
        "breakpoints": [place.address & mask() for point in gdb.breakpoints() for place in point.locations]}))
