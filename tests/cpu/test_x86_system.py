"""The x86 instructions that the random tests leave out, because they depend on the machine around the CPU."""

import re
from pathlib import Path

import pytest

from debuggers import Client, Server
from guests import compile_guest, run_emustub, run_oracle

pytestmark = pytest.mark.parametrize("x86", ["i386", "x86-64"])

# What the random tests run, by CPUID leaf, register and bit. The timers and syscall are run below.
EXECUTED = {
    (1, "ecx"): {0: "sse3", 9: "ssse3", 13: "cx16", 19: "sse4.1", 20: "sse4.2", 22: "movbe", 23: "popcnt"},
    (1, "edx"): {0: "fpu", 4: "tsc", 8: "cx8", 15: "cmov", 19: "clflush", 23: "mmx", 24: "fxsr", 25: "sse", 26: "sse2"},
    (0x80000001, "ecx"): {0: "lahf", 5: "lzcnt"},
    (0x80000001, "edx"): {11: "syscall", 20: "nx", 27: "rdtscp", 29: "long mode"},
    (7, "ebx"): {},
    (7, "ecx"): {},
}
LEVEL_3 = {
    (1, "ecx"): {1: "pclmul", 12: "fma", 25: "aes", 26: "xsave", 27: "osxsave", 28: "avx", 29: "f16c", 30: "rdrand"},
    (7, "ebx"): {0: "fsgsbase", 3: "bmi1", 5: "avx2", 8: "bmi2", 18: "rdseed", 19: "adx", 23: "clflushopt", 24: "clwb",
                 29: "sha"},
    (7, "ecx"): {22: "rdpid"},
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
    printf("%u %u ", c, d);
    __cpuid_count(7, 0, a, b, c, d);
    printf("%u %u", b, c);
    return __rdtscp(&a) <= before || d != 0;
}
"""


def test_selectors_far_transfers_and_interrupts_end_as_on_the_host(x86, engine):
    program = compile_guest(x86, Path("x86_selectors.c"), "-O1", "-static", "-no-pie")
    expected = run_oracle(x86, program)
    assert expected.returncode == 0 and "signal" in expected.stdout
    assert run_emustub("--engine", engine, program).stdout.splitlines() == expected.stdout.splitlines()


@pytest.mark.parametrize("options, more", [(["--cpu", "x86-64-v2"], {}), ([], LEVEL_3)])
def test_cpuid_advertises_just_what_the_tests_execute(x86, options, more):
    result = run_emustub(*options, compile_guest(x86, FEATURES, "-O1", "-static"))
    assert result.returncode == 0, result.stderr
    expected = [sum(1 << bit for bit in {**bits, **more.get(word, {})}) for word, bits in EXECUTED.items()]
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


def raw_code(folder, code):
    (folder / "code").write_bytes(bytes.fromhex(code))
    return "--base", "0x400000", folder / "code"


@pytest.mark.parametrize("name", ["x86_bmi", "x86_modes", "x86_xsave"])
def test_bmi_xsave_and_code_of_the_other_width_work_as_on_the_host(x86, engine, name):
    program = compile_guest(x86, Path(f"{name}.c"), "-O1", "-static", "-no-pie", "-mgeneral-regs-only",
                            "-mno-red-zone")
    expected = run_oracle(x86, program)
    assert expected.returncode == 0 and expected.stdout
    assert run_emustub("--engine", engine, program).stdout.splitlines() == expected.stdout.splitlines()


# The values are those of arch/x86/kernel/umip.c. A host without UMIP would show its own tables.
def test_system_registers_read_as_linux_makes_them_up(x86):
    program = compile_guest(x86, r"""
        #include <stdio.h>
        int main(void) {
            struct __attribute__((packed)) { short limit; long base; char after; } gdt = {1, 1, 1}, idt = gdt;
            int ldt = -1, task = -1, word = -1, stored = -1;
            long processor = -1;
            __asm__("sgdt %0; sidt %1; sldt %2; str %w3; smsw %4; smsw %5"
                    : "+m"(gdt), "+m"(idt), "+r"(ldt), "+r"(task), "+r"(word), "+m"(stored));
            __asm__("rdpid %0" : "+r"(processor));
            printf("%d %ld %d %ld %x %x %x %x %ld", gdt.limit, gdt.base, gdt.after, idt.base, ldt, task, word, stored,
                   processor);
        }""", "-O1", "-static")
    assert run_emustub(program).stdout == "0 -131072 1 -65536 0 ffff0040 80050033 ffff0033 0"


# As in arch/x86/entry: Linux returns through `pop ebp; pop edx; pop ecx; ret`. AMD's CPUs cannot run this.
def test_sysenter_makes_a_32_bit_call(x86):
    program = compile_guest(x86, r"""
        .globl _start
        _start: mov $top, %esp
                mov $4, %eax; mov $1, %ebx; mov $text, %ecx; mov $5, %edx; mov %esp, %ebp
                sysenter
        back:   lea (%eax, %ebp), %ebx; add %ecx, %ebx; sub %edx, %ebx; mov $1, %eax; int $0x80
        .data
        text:   .ascii "hello"
        top:    .long 10, 20, 70, back
        """, "-nostdlib", "-static", suffix=".s")
    result = run_emustub(program)
    assert (result.stdout, result.returncode) == ("hello", 65 if x86 == "i386" else 139)


# From the stack pointer: struct sigcontext_32, or the start of a 64-bit ucontext. Each sets cs, and eax to 41.
SIGRETURNS = {
    "x86-64": """mov $119, %eax; int $0x80
                 .data; frame: .long 0, 0, 0x2b, 0x2b, 0, 0, 0, frame, 0, 0, 0, 41, 0, 0, done, 0x33, 0, 0, 0x2b""",
    "i386": """ljmp $0x33, $1f; 1: .code64; mov $15, %eax; syscall; .code32
               .data; frame: .fill 18, 8; .long 41, 0, 0, 0, frame, 0, done, 0, 0, 0, 0x23, 0x2b0000""",
}


def test_sigreturn_reads_the_frame_of_the_abi_that_calls_it(x86):
    program = compile_guest(x86, f"""
        .globl _start
        done:   mov %cs, %ebx; add %eax, %ebx; mov $1, %eax; int $0x80
        .data; .fill 64; .text
        _start: mov $frame, %esp; {SIGRETURNS[x86]}; .fill 1024
        """, "-nostdlib", "-static", suffix=".s")
    assert run_emustub(program).returncode == run_oracle(x86, program).returncode < 128


@pytest.mark.parametrize("level, size", [("x86-64-v2", 1440), ("x86-64-v3", 1776)])
def test_a_handler_fits_the_stack_that_the_kernel_asks_for(x86, level, size):
    program = compile_guest(x86, r"""
        #include <signal.h>
        #include <stdio.h>
        #include <sys/auxv.h>
        static char stack[8192];
        static long used, flags;
        static void handle(int number, siginfo_t* info, void* context) {
            used = stack + sizeof stack - (char*)context;
            flags = ((ucontext_t*)context)->uc_flags & 1;
        }
        int main(void) {
            sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
            sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
            raise(SIGUSR1);
            printf("%lu %d %ld %lu", getauxval(AT_MINSIGSTKSZ), used < getauxval(AT_MINSIGSTKSZ), flags,
                   getauxval(AT_HWCAP2));
        }""", "-O1", "-static")
    assert run_emustub("--cpu", level, program).stdout == f"{size} 1 " + ("1 2" if level == "x86-64-v3" else "0 0")


def test_cpuinfo_lists_the_flags_of_the_level_as_linux_spells_them(x86):
    program = compile_guest(x86, r"""
        #include <stdio.h>
        int main(void) {
            FILE* file = fopen("/proc/cpuinfo", "r");
            for (int c; (c = getc(file)) != EOF;) putchar(c);
        }""", "-static")

    def flags(result):
        return set(re.search(r"^flags\t\t: (.*)", result.stdout, re.M)[1].split())

    older, newer = (flags(run_emustub("--cpu", level, program)) for level in ("x86-64-v2", "x86-64-v3"))
    assert {"sse4_2", "popcnt", "lm"} < older < newer
    assert newer - {"rdseed"} <= flags(run_oracle(x86, program))  # Linux hides that one where it is faulty
    assert {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "xsave"} < newer - older


RANDOM = r"""
#include <stdio.h>
#include <x86intrin.h>
int main(void) {
    unsigned short small;
    unsigned a, b, sum = 0;
    int carries = _rdrand32_step(&a) + _rdseed32_step(&b) + _rdrand16_step(&small);
    for (int i = 0; i < 999; ++i) carries += _rdrand16_step(&small), sum |= small;
    printf("%d %x %d %x %x", carries, sum, a == b, a, b);
}
"""


@pytest.mark.parametrize("windows", [False, True])
def test_rdrand_follows_the_seed(x86, windows):
    system = {"i386": "win32", "x86-64": "win64"}[x86] if windows else x86
    program = compile_guest(system, RANDOM, "-mrdrnd", "-mrdseed")
    options = [[], [], ["--seed", "1"], ["--seed", "2"], ["--seed", "1", "--engine", "interpreter"]]
    outputs = [run_emustub(*each, program).stdout for each in options]
    assert all(output.startswith("1002 ffff 0 ") for output in outputs), outputs
    assert len(set(outputs)) == 4 and outputs[2] == outputs[4]


def test_rdrand_takes_one_tick_and_replays(x86, tmp_path):
    code = raw_code(tmp_path, "0fc7f0" "0fc7fb" "f4")  # rdrand eax; rdseed ebx; hlt
    with Server("--arch", x86, *code) as server, Client(server.endpoint) as client:
        def after(*packets):
            assert all(client.ask(packet).startswith("T05") for packet in packets)
            return client.json("now")["tick"], client.ask("p0"), client.json("digest")

        start, end = after(), after("s", "s")
        assert end[0] == start[0] + 2 and end[1] != start[1]
        assert after("bs", "bs") == start and after("s", "s") == end


AS_OF_ZYDIS_4_1 = "aadd (RAO_INT)"


@pytest.mark.parametrize("code, name", [
    ("0f0fc19e", "pfadd (3DNow!)"),
    ("660f79c1", "extrq (SSE4a)"),
    ("c7f800000000", "xbegin (TSX)"),
    ("0f01ee", "rdpkru (protection keys)"),
    ("660f38cfc1", "gf2p8mulb (GFNI)"),
    ("0f01e8", "serialize (SERIALIZE)"),
    ("0f38fc0424", "RAO-INT"),
    ("c4e278f2c1", "andn (BMI1) under --cpu x86-64-v2"),
    ("660f38f6c1", "adcx (ADX) under --cpu x86-64-v2"),
    ("0f01d0", "xgetbv (XSAVE) under --cpu x86-64-v2"),
    ("0fc7f0", "rdrand (RDRAND) under --cpu x86-64-v2"),
])
def test_a_missing_instruction_is_named_with_its_extension(x86, code, name, tmp_path):
    result = run_emustub("--arch", x86, "--cpu", "x86-64-v2", *raw_code(tmp_path, code))
    assert result.returncode == 132 and f"not emulated: {name}" in result.stderr.replace(AS_OF_ZYDIS_4_1, "RAO-INT")


@pytest.mark.parametrize("instruction", ["fxsave", "fxrstor"])
def test_an_image_whose_unused_end_is_unmapped_faults(x86, engine, instruction):
    program = compile_guest(x86, """#include <stdlib.h>
        #include <sys/mman.h>
        int main(int count, char** words) {
            char* page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            munmap(page + 4096, 4096);
            __asm__ volatile("%s (%%0)" : : "r"(page + 4096 - atoi(words[1])) : "memory");
        }""" % instruction, "-static")
    theirs = [run_oracle(x86, program, room).returncode for room in ("512", "496")]
    assert [run_emustub("--engine", engine, program, room).returncode for room in ("512", "496")] == theirs == [0, 139]
