"""What one turn of a few typical loops costs in host instructions.

Each limit is counted by hand from the guest's loop: its own work, plus what docs/jit.md says that the rest costs. A
comparison and its branch count as two.
"""

import os
import re
import subprocess

import pytest

from guests import EMUSTUB, compile_guest

pytestmark = pytest.mark.unsanitized  # ASan's heap lies where the linear window would

SOURCE = """
#define APART __attribute__((noipa))
struct node { struct node* next; int value; } nodes[100];
int numbers[1000];
double reals[1000];

APART int sum(int* first, int* end) { int total = 0; while (first != end) total += *first++; return total; }
APART int walk(struct node* node) { int total = 0; for (; node; node = node->next) total ^= node->value; return total; }
APART double dot(double* a, double* end) { double total = 0; for (; a != end; a++) total += *a * *a; return total; }
static __attribute__((noinline)) int triple(int x) { return 3 * x + 1; }
APART int calls(int count) { int total = 0; while (count--) total = triple(total); return total; }

int main(void) {
    for (int i = 0; i < 99; i++) nodes[i].next = &nodes[i + 1];
    int total = 0;
    for (int i = 0; i < 100; i++) total += WORK;
    return total == 1;
}
"""
WORK = {"sum": "sum(numbers, numbers + 1000)", "walk": "walk(nodes)", "dot": "dot(reals, reals + 1000)",
        "calls": "calls(1000)"}

# The host instructions for a turn, and how many of them may touch State.
LIMITS = {
    ("x86-64", "sum"): (7, 0),  # load, add, step, compare and branch; the budget and the flags, shared by three turns
    ("i386", "sum"): (7, 0),
    ("mipsel", "sum"): (6, 0),
    ("x86-64", "walk"): (9, 0),  # two loads, xor, test and branch, and the check of the new pointer
    ("i386", "walk"): (7, 0),
    ("mipsel", "walk"): (6, 0),
    ("x86-64", "dot"): (8, 0),
    ("i386", "dot"): (11, 1),  # the x87 also notes its last instruction and operand, and must be on the host
    ("x86-64", "calls"): (17, 0),  # the return address is stored, loaded and compared, and no shadow frame is pushed
    ("i386", "calls"): (19, 0),
    ("mipsel", "calls"): (11, 1),
}


def loops(printed):
    """For each region that is one block and jumps to itself: its turns, and the host code from its head to the jump."""
    for region in re.split(r"(?m)^(?=region$|counted block)", printed):
        guest, _, host = region.partition("host code at")
        first = re.match(r"region\nblock 0 of \d+ ticks\n(0x\w+):.*?Jump (\w+), block 0\n", guest, re.S)
        if not first or "block 1 of" in first[0]:
            continue
        lines = re.findall(r"(?m)^    (\w{4})  (.*)", host)
        places = [place for place, _ in lines]
        for end, (_, text) in enumerate(lines):
            if re.fullmatch(r"j\w+ 0x\w+", text) and text[-4:] in places[:end] and same_page(host, text):
                yield first[0], first[0].count(first[1] + ":"), [t for _, t in lines[places.index(text[-4:]):end + 1]]
                break


def same_page(host, jump):
    return abs(int(host.split()[0], 16) - int(jump.split()[1], 16)) < 4096


@pytest.mark.parametrize("guest_cpu, name", LIMITS)
def test_a_loop_is_compiled_tightly(guest_cpu, name):
    program = compile_guest(guest_cpu, SOURCE.replace("WORK", WORK[name]), "-O2", "-fno-tree-vectorize",
                            *(["-static", "-fno-pic"] if guest_cpu != "x86-64" else ["-static-pie"]))
    run = subprocess.run([EMUSTUB, "run", program], text=True, capture_output=True,
                         env={**os.environ, "EMUSTUB_BLOCKS": "verify,print"})
    assert run.returncode == 0
    found = list(loops(run.stderr))
    assert found
    most, most_in_state = LIMITS[guest_cpu, name]
    for guest, turns, code in found:
        assert len(code) <= most * turns, "\n".join([guest, *code])
        assert sum("[rbp" in line for line in code) <= most_in_state * turns, "\n".join([guest, *code])


def test_regions_of_long_straight_code_end_where_counted_blocks_do():
    """One that ended elsewhere would have the rest of the code counted and compiled again, from another start."""
    rounds = "x += x >> 7 ^ y; y += x << 3;" * 300
    program = compile_guest("mipsel", f"""
        int main(int count, char** words) {{
            unsigned x = count, y = (unsigned)words;
            for (int i = 0; i < 100000; i++) {{ {rounds} }}
            return x == y;
        }}""", "-O2", "-static")
    printed = subprocess.run([EMUSTUB, "run", program], text=True, capture_output=True, check=True,
                             env={**os.environ, "EMUSTUB_BLOCKS": "verify,print"}).stderr
    before, _, after = printed.partition("\nregion\nblock 0 of 1")
    counted = r"(?m)^counted block.*\n(0x\w+):"
    regions = re.findall(r"(?m)^region\n.*\n(0x\w+):", after)
    assert len(regions) >= 4
    assert set(regions) <= set(re.findall(counted, before))
