"""Boards in target files, what a board refuses, `inspect`, and random guests."""

import json
import random
import re
import struct
from pathlib import Path

import pytest
from guests import EMUSTUB, ROOT, both_engines, firmware, kernels, run, run_emustub

ROUTER = re.search(r"```toml\n(# router.toml\n.*?)```", (ROOT / "docs/boards.md").read_text(), re.S)[1]
BOOT_SECTOR = bytes.fromhex("b041 e6e9 fa f4").ljust(510, b"\0") + b"\x55\xaa"  # prints A on port 0xe9, and halts


def router(folder, text=ROUTER, cpu="mips", rom=None):
    rom = rom or firmware.link(cpu, Path("boards/mips/router.S"), base=0xbfc00000)
    firmware.convert(cpu, rom, folder / "flash.bin")
    (folder / "router.toml").write_text(text.replace('"mips"', f'"{cpu}"'))
    return folder / "router.toml"


@pytest.mark.parametrize("cpu", ["mips", "mipsel"])
def test_a_router_is_driven_by_interrupts(cpu, engine, tmp_path):
    result = run_emustub("--engine", engine, router(tmp_path, cpu=cpu), input="abc.")
    assert (result.returncode, result.stdout) == (0, "...ABC")
    assert result.stderr == "emustub: the guest has reset the machine\n"


def test_a_shared_line_stays_raised_while_any_device_raises_it(tmp_path):
    rom = firmware.assemble("mips", """
        lui $16, 0xb802; lui $17, 0xb806
        li $8, 2; sw $8, 4($16)
        1: lw $8, ($17); beqz $8, 1b; nop
        sw $0, ($17); mfc0 $2, $13
        sw $0, 4($16); mfc0 $3, $13
        wait""", base=0xbfc00000)
    result = run_emustub(router(tmp_path, ROUTER.replace("hz = 100", "hz = 10000"), rom=rom))
    assert "v0 0x00004000" in result.stdout and "v1 0x00000000" in result.stdout


def test_a_halt_is_final_if_only_a_masked_line_can_rise(tmp_path):
    """The 8254 goes on pulsing through the 8259, whose line is 2."""
    program = firmware.assemble("mips", """
        lui $8, 0xb800
        li $9, 0x11; sb $9, 0x20($8); sb $0, 0x21($8); sb $0, 0x21($8); sb $9, 0x21($8); sb $0, 0x21($8)
        li $9, 0x34; sb $9, 0x43($8); sb $0, 0x40($8); sb $0, 0x40($8)
        li $9, 0x801; mtc0 $9, $12
        wait""")
    assert "halted, and no interrupt can end that" in run_emustub("--board", "malta", program, timeout=30).stdout


def test_flash_that_misses_the_reset_vector_starts_at_its_base(tmp_path):
    rom = firmware.assemble("mips", "bal 1f; nop; 1: wait; li $2, 7; wait", base=0x9f000000)
    board = router(tmp_path, ROUTER.replace("0x1fc0_0000", "0x9f00_0000"), rom=rom)
    assert "ra 0x9f000008" in run_emustub(board).stdout
    assert "v0 0x00000007" in run_emustub("--entry", "9f00000c", board).stdout


def test_a_vector_without_memory_stops_with_the_first_fault(tmp_path):
    rom = firmware.assemble("mips", "lui $8, 0x9000; mtc0 $8, $15, 1; mtc0 $0, $12; ehb; break", base=0xbfc00000)
    result = run_emustub(router(tmp_path, rom=rom))
    assert result.returncode == 139 and "first instruction raises IBE" in result.stderr
    assert "at 0xbfc00010: Bp, which went to 0x90000180" in result.stderr


def test_an_x86_board_starts_from_reset(tmp_path):
    (tmp_path / "rom").write_bytes(bytes.fromhex("b005 e680").ljust(16, b"\0").rjust(4096, b"\0"))
    (tmp_path / "board.toml").write_text("""
        board = "custom"
        arch = "i386"
        memory = [{base = 0xffff_f000, file = "rom", access = "rx"}]
        device = [{kind = "exit", port = 0x80}]""")
    assert run_emustub(tmp_path / "board.toml").returncode == 11


def test_a_boot_sector_stays_flat_code_with_bare(tmp_path):
    (tmp_path / "image").write_bytes(bytes.fromhex("b844332211 f4").ljust(510, b"\0") + b"\x55\xaa")
    assert "eax 0x11223344" in run_emustub("--arch", "i386", "--bare", tmp_path / "image").stdout


def test_each_access_is_logged_once():
    result = run_emustub("--board", "malta", "--arch", "mips", "--log-devices", "hex:3c08b800 910903fd 8d09fffc")
    assert result.stderr.splitlines() == ["emustub: 0x80010004: read 0x60 from port 0x3fd (tty0)",
                                          "emustub: 0x80010008: read 0x00000000 from 0x17fffffc (nothing)"]


def test_a_target_file_changes_a_built_in_board(tmp_path):
    (tmp_path / "pc.toml").write_text('''
        board = "pc"
        arch = "i8086"
        file = "hex:e4e9"
        [[device]]
        kind = "constant"
        port = 0xe9
        size = 1
        value = 0x5a''')
    assert re.search(r"eax 0x\w+5a", run_emustub(tmp_path / "pc.toml").stdout)


@pytest.mark.parametrize("old, new, cause", [
    ('kind = "timer"', 'kind = "watchdog"', "unknown kind 'watchdog'; the kinds on a board are"),
    ('kind = "timer"', 'kind = "apic"', "only x86 has"),
    ('kind = "timer"\nbase = 0x1806_0000\nhz = 100', 'kind = "pit8254"', "a CPU would miss an 8254's pulses"),
    ("hz = 100", "hz = 0", "hz must not be 0"),
    ("hz = 100", "rate = 100", "unknown key 'rate'"),
    ("hz = 100", "irq = 3", "choose either irq or cpu-irq"),
    ("hz = 100\ncpu-irq = 6", "cpu-irq = 7", "a device may have the lines 2 to 6"),
    ("base = 0x1806_0000", "", "this device needs a base or a port"),
    ("base = 0x1806_0000", "base = 0x1802_001e", "this device overlaps that of line"),
    ("base = 0x1806_0000", "base = 0x1000", "a device that lies inside ram must take whole pages of it"),
    ("base = 0x1fc0_0000", "base = 0x1ff_f000", "this memory overlaps that of line"),
    ("base = 0x1fc0_0000", "base = 0x1fc0_0010", "must begin at a page of 4K"),
    ("stride = 4", "stride = 3", "stride must be a power of two"),
    ('board = "custom"', 'board = "custom"\ndisk = "/etc/passwd"', "if you trust the target file, add --trust"),
    ('board = "custom"', 'board = "octeon"', "'octeon' is not a board"),
])
def test_a_bad_table_is_refused_with_its_line(old, new, cause, tmp_path):
    assert old in ROUTER
    result = run_emustub(router(tmp_path, ROUTER.replace(old, new)))
    assert result.returncode == 125 and re.search(rf"router\.toml:\d+: .*{re.escape(cause)}", result.stderr)


@pytest.mark.parametrize("options, cause", [
    ("--board pc", "is not for the CPU of --board pc"),
    ("--board custom", "a custom board has no memory"),
    ("--board malta --ram 512M", "--ram may be at most 256M"),
    ("--board malta --ram 1M", "see --ram"),
    ("--board malta --arch mipsel", "is for mips; leave --arch out"),
    ("--board malta --base 80000000", "leave --base out"),
    ("--board malta --cpu R3000", "MIPS I's TLB is not emulated"),
    ("--board malta --console screen", "this board has no screen"),
    ("--board malta --env A=B", "--env does not work with a whole board"),
    ("--board malta --entry 1234", "--entry: 0x1234 is not mapped"),
    ("--board malta --disk /", "is not a regular file"),
    ("--ram 64M", "add --board"),
])
def test_a_bad_option_is_refused(options, cause):
    result = run_emustub(*options.split(), firmware.assemble("mips", "wait", base=0x80200000))
    assert result.returncode == 125 and cause in result.stderr


@pytest.mark.parametrize("size, options, cause", [
    (0, "--board pc", "image is empty"),
    (5 << 20, "--board malta --arch mips", "too large for a boot ROM; to load it into RAM, give --base"),
    (16, "--board malta --arch mips --base 400000", "starts at 0x400000, but a board starts code only at an unmapped"),
    (16, "--board malta --arch mips --append quiet", "are for a kernel that emustub loads itself"),
])
def test_an_image_that_cannot_start_is_refused(size, options, cause, tmp_path):
    (tmp_path / "image").write_bytes(bytes(size))
    result = run_emustub(*options.split(), tmp_path / "image")
    assert result.returncode == 125 and cause in result.stderr


def inspect(path):
    """The first part's kind, the text, and the first command."""
    text = run([EMUSTUB, "inspect", path], check=True).stdout
    facts = json.loads(run([EMUSTUB, "inspect", "--json", path], check=True).stdout)
    return facts["parts"][0]["kind"], text, re.search(r"(?m)^ +emustub run (.*)", text)[1].split()


@pytest.mark.parametrize("size, kind", [(512, "boot"), (1 << 20, "disk"), (1 << 30, "disk")])
def test_inspect_names_what_a_pc_boots(size, kind, tmp_path):
    partition = struct.pack("<B3xB3xII", 0x80, 0x83, 64, 100)
    with open(tmp_path / "image", "wb") as image:
        image.write(BOOT_SECTOR[:446] + partition + BOOT_SECTOR[462:])
        image.truncate(size)
    found, text, arguments = inspect(tmp_path / "image")
    assert found == kind and ("partition 1 of type 0x83 at 0x8000" in text) == (kind == "disk")
    assert run_emustub(*arguments).stdout.startswith("A")


def test_inspect_names_a_target_files_board(tmp_path):
    kind, text, arguments = inspect(router(tmp_path))
    assert (kind, arguments) == ("target", [str(tmp_path / "router.toml")]) and "the board custom" in text


def test_inspect_names_a_multiboot_kernel():
    kernel = firmware.assemble("i386", """
        jmp 1f; .align 4; .long 0x1badb002, 0, -0x1badb002
        1: mov $3, %al; out %al, $0xf4""")
    _, text, arguments = inspect(kernel)
    assert "a multiboot kernel" in text and run_emustub(*arguments).returncode == 7


@pytest.mark.parametrize("name, kind, options", [("mipsel", "elf", ["--board", "malta"]), ("i386", "bzimage", [])])
def test_inspect_names_linux_and_its_board(name, kind, options):
    kernel = kernels.kernel(name)
    found, text, arguments = inspect(kernel)
    assert (found, arguments) == (kind, [*options, str(kernel)])
    assert kernel.name.replace("vmlinuz-", "Linux ") in text


DEVICES = [0xb8000020, 0xb80000a0, 0xb8000040, 0xb8000070, 0xb80001f0, 0xb80003f4, 0xb80003f8, 0xb80004d0, 0xb800fffc,
           0xbbe00c30, 0xbbe00cf8, 0xbbe00ffc, 0xbf0004f8, 0x80001000, 0x00002000, 0xc0004000]


def random_rom(seed):
    """A loop of moves to CP0, TLB operations, accesses to devices and any words. A handler skips what faults."""
    choose = random.Random(seed)

    def constant(register, value):
        return [0x3c000000 | register << 16 | value >> 16, 0x34000000 | register * 0x210000 | value & 0xffff]

    def piece():
        value = constant(8, choose.getrandbits(32) & choose.choice([0xff, 0xffff, 0x7fff, 0xffffffff]))
        return choose.choice([
            value + [0x40880000 | choose.choice([0, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13, 14, 20, 30]) << 11],
            constant(8, choose.getrandbits(32) & ~0x1e) + [0x40886000],
            [0x40020000 | choose.randrange(32) << 11 | choose.randrange(4), 0x00621821],
            [0x42000000 | choose.choice([1, 2, 6, 8])],
            *[value + constant(9, choose.choice(DEVICES)) + [
                choose.choice([32, 33, 34, 35, 40, 40, 41, 42, 43, 55, 63]) << 26 | 0x01280000 | choose.randrange(8),
                0x00681821]] * 4,
            [choose.getrandbits(26) | choose.choice([*range(8, 16), 18, 19, 28, *range(30, 64)]) << 26],
        ])

    # mfc0 k0, EPC; addiu k0, 4; mtc0 k0, EPC; li k0, BEV | EXL; mtc0 k0, Status; eret
    handler = [0x401a7000, 0x275a0004, 0x409a7000, *constant(26, 0x400002), 0x409a6000, 0x42000018]
    # It sets EBase to its second page, and counts 40 rounds at 0x80800000.
    words = [0x0bf00800, 0]
    for vector in (0x200, 0x280, 0x380, 0x400, 0x1000, 0x1080, 0x1180, 0x1200):
        words += [0] * (vector // 4 - len(words)) + handler
    words += [0] * (0x800 - len(words)) + constant(8, 0xbfc01000) + [0x40887801]
    words += [word for _ in range(300) for word in piece()] + [0] * 4
    # lui k1, BEV; mtc0 k1, Status; lui k1, 0x8080; lw k0, (k1); addiu k0, 1; sw k0, (k1); sltiu k0, 40; beqz k0, +3
    words += [0x3c1b0040, 0x409b6000] * 2 + [0x3c1b8080, 0x8f7a0000, 0x275a0001, 0xaf7a0000, 0x2f5a0028, 0x13400003, 0]
    words += [0x0bf00800, 0, 0x42000020]  # j; wait
    return struct.pack(f">{len(words)}I", *words)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_guest_ends_alike_on_both_engines(seed, tmp_path):
    (tmp_path / "rom").write_bytes(random_rom(seed))
    (tmp_path / "disk").write_bytes(bytes(range(256)) * 64)
    jit, interpreter = (run_emustub("--board", "malta", "--arch", ["mips", "mips64"][seed % 2], "--engine", engine,
                                    "--disk", tmp_path / "disk", "--discard", "--clock", "ticks", "--limit", "1M",
                                    tmp_path / "rom", text=False) for engine in both_engines())
    assert jit.returncode in (0, 124)  # most halt, which prints the registers
    assert (jit.returncode, jit.stdout, jit.stderr) == (interpreter.returncode, interpreter.stdout, interpreter.stderr)
