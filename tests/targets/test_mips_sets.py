"""What MIPS I, compressed code, the DSP and Release 6 need beyond the instructions that qemu can judge."""

import re
from pathlib import Path

import pytest
from debuggers import Server, debug, gdb, lldb, symbols
from guests import ALL_CPUS, EMUSTUB, compile_guest, firmware, run, run_emustub, run_oracle

COMPRESSED = ["mips16el", "mips-micro"]


def registers_after(text, *options, base=None):
    """Runs big-endian firmware up to its label `done`."""
    result = run_emustub("--bare", "--until", "done", *options, firmware.assemble("mips", f"{text}\ndone: nop", base))
    assert result.returncode == 0, result.stderr
    return {name: int(value, 16) for name, value in re.findall(r"(\w+) (0x[0-9a-f]+)", result.stdout)}


# The R3000's manual: the instruction after a load sees the old value, but for an lwl or lwr of the same register.
LOAD_DELAYS = """
    la $a0, words; li $s7, 40
1:  li $t0, 1; lw $t0, 0($a0); move $s0, $t0; move $s1, $t0
    li $t1, 2; b 2f; lw $t1, 4($a0); nop
2:  move $s2, $t1
    li $t2, 0; lw $t2, 0($a0); beqz $t2, 3f; move $s3, $t2; li $s3, 0
3:  lwl $s4, 1($a0); lwr $s4, 4($a0); nop
    lw $s5, 0($a0); li $s5, 7; nop
    addiu $s7, -1; bnez $s7, 1b; nop
    b done; nop
words: .word 0x11223344, 0x55667788
"""


@pytest.mark.parametrize("options, expected", [
    (["--cpu", "mips1"], [1, 0x11223344, 2, 0x11223344, 0x22334455, 7]),
    ([], [0x11223344, 0x11223344, 0x55667788, 0, 0x22334455, 7])], ids=["mips1", "default"])
def test_only_mips1_has_a_load_delay(options, expected, engine):
    found = registers_after(LOAD_DELAYS, "--engine", engine, *options)
    assert [found[f"s{n}"] for n in range(6)] == expected


def test_mips1_has_the_old_cp0():
    found = registers_after("""
        b main; nop
        .org 0x80
        mfc0 $s0, $12; mfc0 $s1, $13; mfc0 $k0, $14; nop; addiu $k0, 4; jr $k0; .word 0x42000010  /* rfe */
    main:
        li $t0, 0x0d; mtc0 $t0, $12; nop; break
        mfc0 $s2, $12; mfc0 $s3, $15; mfc0 $s4, $9
        li $t1, 5; sw $t1, -4($sp); lui $t0, 1; mtc0 $t0, $12; sw $zero, -4($sp); mtc0 $zero, $12; lw $s5, -4($sp); nop
    """, "--cpu", "mips1", "--exceptions", "deliver", base=0x80000000)
    # The stack of modes moves up by two bits and back. A store to an isolated cache does not reach memory.
    assert [found[f"s{n}"] for n in range(6)] == [0x34, 9 << 2, 0x3d, 2, 0, 5]


@pytest.mark.parametrize("cpu, identity, config1, config3", [
    ("24Kc", 0x193, 4, 0), ("74Kc", 0x197, 4, 0xc00), ("M14K", 0x19b, 0, 0x8000), ("microAptiv", 0x19e, 0, 0x8c00)])
def test_cp0_tells_the_core_and_its_extensions(cpu, identity, config1, config3):
    found = registers_after("mfc0 $s0, $15; mfc0 $s1, $16, 1; mfc0 $s2, $16, 3", "--cpu", cpu)
    assert [found["s0"] >> 8, found["s1"] & 4, found["s2"] & 0xcc00] == [identity, config1, config3]


def test_an_exception_in_micromips_returns_there():
    found = registers_after("""
        mfc0 $t0, $16, 3; lui $t1, 1; or $t0, $t1; mtc0 $t0, $16, 3; jalx main; nop
        .set micromips
        .org 0x180
        mfc0 $s0, $14; addiu $k0, $s0, 2; mtc0 $k0, $14; eret
        .align 2
    main:
        break16; li $s1, 9
    """, "--cpu", "M14K", "--exceptions", "deliver", base=0x80000000)
    assert (found["s0"] % 2, found["s1"]) == (1, 9)


def test_swm_stores_whole_words_in_order(engine):
    found = registers_after("""
        .set micromips
        .type start, @function
        li $s0, 0x10101; li $s1, 0x20202; li $s2, 0x30303; li $ra, 0x40404; addiu $sp, -64
        swm16 $s0-$s1, $ra, 4($sp); swm32 $s0-$s2, 16($sp)
        lw $t0, 4($sp); lw $t1, 8($sp); lw $t2, 12($sp); lw $t3, 16($sp); lw $t4, 20($sp); lw $t5, 24($sp)
    """, "--engine", engine)
    assert [found[f"t{n}"] // 0x10101 for n in range(6)] == [1, 2, 4, 1, 2, 3]
    assert all(found[f"t{n}"] % 0x10101 == 0 for n in range(6))


@pytest.mark.parametrize("options, code, named", [
    (["--cpu", "24Kc"], "7c85100a", "DSP extension"),  # lwx
    ([], "dc820000", "MIPS64"),  # ld
    (["--cpu", "mips1"], "7c041420", "after MIPS I"),  # seb
    (["--cpu", "mips32r6"], "88820000", "Release 6 has dropped it"),  # lwl
    (["--cpu", "mips32r6"], "f8800004 10000004", "forbidden slot"),  # bnezc; b
    ([], "00851098", "belongs to Release 6"),  # mul
    ([], "7802080e", "MSA"),  # addv.b
    ([], "46c20800", "paired singles"),
    (["--cpu", "mips1"], "4a180001", "GTE")])
def test_a_stop_names_what_the_cpu_lacks(options, code, named):
    result = run_emustub("--arch", "mips", *options, f"hex:{code}")
    assert result.returncode == 132 and named in result.stderr, result.stderr


@pytest.mark.parametrize("name, cause", [("z80", "choose among x86-64-v2"), ("x86-64-v3", "cannot run 32-bit MIPS")])
def test_a_wrong_cpu_is_refused(name, cause):
    result = run_emustub("--arch", "mips", "--cpu", name, "hex:00000000")
    assert result.returncode == 125 and cause in result.stderr, result.stderr


def test_a_signal_keeps_the_dsps_registers(engine):
    program = compile_guest("mips-dsp", Path("linux/dsp_signal.c"), "-O1")
    expected = run_oracle("mips-dsp", program)
    assert expected.returncode == 0 and len(set(expected.stdout.splitlines())) == 2
    assert run_emustub("--engine", engine, program).stdout == expected.stdout


DSP_CODE = ".set dsp\nli $t0, 5; mthi $t0, $ac1; wrdsp $t0, 1\nmiddle: mflo $v0, $ac3\ndone: nop"


def test_debuggers_show_and_set_the_dsps_registers():
    program = firmware.assemble("mips", DSP_CODE)
    debug(["--bare", program], "stepi 3", ("print $hi1", "= 5"), ("print $dspctl", "= 5"), "set $lo3 = 77", "stepi",
          ("print $v0", "= 77"), "reverse-stepi 3", ("print $hi1", "= 0"))
    lldb("thread step-inst -c 3", ("register read hi1", "0x0*5"),
         launcher=(EMUSTUB, "debug", "--lldb", "--batch"), option="-x", operands=("--bare", program))


@pytest.mark.parametrize("name", COMPRESSED)
def test_an_address_needs_no_isa_bit(name, tmp_path):
    cpu = ALL_CPUS[name]
    elf = firmware.chain(cpu)
    at = {name: address & 0xfffffffe for name, address in symbols(cpu, elf).items()}
    for file in (["--bare", elf], [*cpu.arch_options, firmware.convert(cpu, elf, tmp_path / "fw.bin")]):
        assert "= 42 " in run_emustub("--call", f"{at['leaf']:#x}(6)", *file).stdout
        hooked = run_emustub("--call", f"{at['level5']:#x}(6)", "--hook", f"{at['leaf']:#x}=100", *file)
        assert "= 106 " in hooked.stdout, hooked.stderr
        with Server("--entry", f"{at['start']:#x}", *file) as server:
            gdb(f"target remote {server.endpoint}", f"break *{at['leaf']:#x}", ("continue", "SIGTRAP"),
                ("print/x $pc", f"{at['leaf'] + 1:#x}"),
                (f"monitor disas {at['leaf']:#x} 1", f"=> {at['leaf'] + 1:#x}"),
                ("continue", "returned"), ("reverse-continue", "SIGTRAP"), ("print/x $pc", f"{at['leaf'] + 1:#x}"))


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_compressed_image_is_recognised(name, tmp_path):
    cpu = ALL_CPUS[name]
    result = run_emustub(firmware.convert(cpu, firmware.chain(cpu), tmp_path / "fw.bin"))
    assert f"try --arch {cpu.arch[0]}\n" in result.stderr


@pytest.mark.parametrize("name", COMPRESSED)
def test_asm_writes_compressed_code(name):
    program = compile_guest(name, "int one(void) { return 1; } int two(void) { return 2; }"
                                  "int main(void) { return one(); }", "-O0", "-static", "-fno-pic")
    debug([program], ("asm one li v0, 41; jrc ra", r"li\s+v0,41"), ("continue", "exited with code 051"))
    debug([program], ("asm one b two; nop", "<two>"), ("continue", "exited with code 02"))


@pytest.mark.parametrize("name", COMPRESSED)
def test_lldb_stops_and_steps_in_compressed_code(name):
    program = compile_guest(name, Path("debuggee.c"), "-g", "-static")
    lldb("breakpoint set -n add", ("continue", "stop reason = breakpoint 1"), ("stepi", "instruction step into"),
         ("bt", "add.*seven.*tour.*main"), launcher=(EMUSTUB, "debug", "--lldb", "--batch"), option="-x",
         operands=(program,))


def test_a_watchpoint_stops_save_before_its_first_store():
    program = firmware.assemble("mips", "li $s0, 1; li $s1, 2; jalx saver; nop\n.set mips16\n.align 2\n"
                                        "saver: save 16, $s0, $s1, $ra\nnop")
    with Server("--bare", program) as server:
        gdb(f"target remote {server.endpoint}", "set $top = (int *) $sp",
            ("eval \"maint packet Z2,%x,4\", $top - 1", "OK"), ("maint packet c", "watch:"),
            ("x/3dw $top - 3", r":\s+0\s+0\s+0\n"))


def test_mips16e_stubs_for_floats_leave_no_frames_behind():
    source = """#include <math.h>
        __attribute__((noipa)) double half(double x) { return sqrt(x) / 2; }
        __attribute__((noipa)) void done(void) {}
        int main(void) { double x = 9; for (int i = 0; i < 5; ++i) x += half(x); done(); return x; }"""
    program = compile_guest("mips16el", source, "-O1", "-g", "-lm")
    session = debug([program], "break done", "continue", ("monitor frames", r"#0 .*done.*#1 .*main"))
    assert "half" not in session.outputs[-1] and "stub" not in session.outputs[-1]
    assert run([EMUSTUB, "run", program]).returncode == run_oracle("mips16el", program).returncode


def test_a_jalx_that_only_changes_the_encoding_is_no_call():
    """As GCC writes it for an mfc0 in MIPS16e code."""
    result = run_emustub("--bare", firmware.assemble("mips16el", """
        .set nomips16; li $s0, 50; jalx 1f; nop
        .set mips16; .align 2
    1:  addiu $s0, -1; jalx 2f; nop
        .set nomips16; .align 2
    2:  mfc0 $v0, $9; jalx 3f; nop
        .set mips16; .align 2
    3:  bnez $s0, 1b
    4:  b 4b"""))
    assert result.stdout.startswith("halted") and "  in " not in result.stdout, result


def test_mips16e_in_the_slot_of_jal_counts_from_its_first_half():
    # move $s0, $ra; jal 1f; la $v0, 0x10010; 1: jr $s0; nop. That is objdump's reading; qemu gives 0x10014.
    result = run_emustub("--arch", "mips", "--base", "0x10000", "--call", "0x10001()", "hex:671f180040020a04e8006500")
    assert result.stdout == "= 65552 (0x10010)\n"
