"""The x86 instructions that the random tests leave out, because they depend on the machine around the CPU."""

from pathlib import Path

import pytest

from guests import compile_guest, run_emustub, run_oracle

pytestmark = pytest.mark.parametrize("x86", ["i386", "x86-64"])

# What the random tests run, by CPUID leaf, register and bit. The timers and syscall are run below.
EXECUTED = {
    (1, "ecx"): {0: "sse3", 9: "ssse3", 13: "cx16", 19: "sse4.1", 20: "sse4.2", 22: "movbe", 23: "popcnt"},
    (1, "edx"): {0: "fpu", 4: "tsc", 8: "cx8", 15: "cmov", 19: "clflush", 23: "mmx", 24: "fxsr", 25: "sse", 26: "sse2"},
    (0x80000001, "ecx"): {0: "lahf", 5: "lzcnt"},
    (0x80000001, "edx"): {11: "syscall", 20: "nx", 27: "rdtscp", 29: "long mode"},
}

FEATURES = r"""
#include <cpuid.h>
#include <stdio.h>
#include <x86intrin.h>
int main(void) {
    unsigned a, b, c, d;
    unsigned long long before = __rdtsc();
    __cpuid(1, a, b, c, d);
    printf("%u %u ", c, d);
    __cpuid(0x80000001, a, b, c, d);
    printf("%u %u", c, d);
    return __rdtscp(&a) <= before || __get_cpuid_count(7, 0, &a, &b, &c, &d);
}
"""


def test_selectors_far_transfers_and_interrupts_end_as_on_the_host(x86, engine):
    program = compile_guest(x86, Path("x86_selectors.c"), "-O1", "-static", "-no-pie")
    expected = run_oracle(x86, program)
    assert expected.returncode == 0 and "signal" in expected.stdout
    assert run_emustub("--engine", engine, program).stdout.splitlines() == expected.stdout.splitlines()


def test_cpuid_advertises_just_what_the_tests_execute(x86):
    result = run_emustub(compile_guest(x86, FEATURES, "-O1", "-static"))
    assert result.returncode == 0, result.stderr
    expected = [sum(1 << bit for bit in bits) for bits in EXECUTED.values()]
    assert [int(word) for word in result.stdout.split()] == expected


@pytest.mark.parametrize("code, cause", [
    ("0f20c0", "bare x86 code has no ports, control registers"),  # mov from cr0
    ("0f28442401", "not a multiple of 16"),  # movaps from sp+1
    ("6aff0fae1424", "reserved bit of mxcsr"),  # push -1; ldmxcsr
    ("66" * 15 + "90", "longer than 15 bytes"),
])
def test_a_general_protection_fault_names_its_cause(x86, code, cause, tmp_path):
    (tmp_path / "code").write_bytes(bytes.fromhex(code))
    said = run_emustub("--arch", x86, "--base", "0x400000", tmp_path / "code").stderr
    assert "general protection fault" in said and cause in said
    assert ("--hook" in said) == ("ports" in cause)
