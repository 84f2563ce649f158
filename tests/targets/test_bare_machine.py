"""The bare machine: memory, CP0, exceptions and devices."""

import os
import re
import shutil
import time

import pytest
from debuggers import Client, Server, gdb, symbols
from guests import CPUS, ROOT, debian, firmware, run_emustub

UART = '[[device]]\nkind = "uart16550"\nbase = 0xb80003f8\n'
ECHO = """
    li $s0, 0xb80003f8
1:  lbu $t0, 5($s0); andi $t0, 1; beqz $t0, 1b; nop
    lbu $t0, 0($s0); addiu $t1, $t0, -32; sb $t1, 0($s0)
    li $t1, 'q'; bne $t0, $t1, 1b; addiu $v0, 1
done: wait
"""
# Counts exceptions in s0, and keeps Cause and EPC in s1 and s2. It skips what faults, and sets the timer again.
HANDLER = """
    .org 0x180
vector:
    addiu $s0, 1; mfc0 $s1, $13; mfc0 $s2, $14
    andi $k0, $s1, 0x7c; bnez $k0, 1f; addiu $k0, $s2, 4
    mfc0 $k1, $11; addiu $k1, 1000; mtc0 $k1, $11; move $k0, $s2
1:  mtc0 $k0, $14
leave: eret
"""


def registers(result):
    assert result.returncode == 0, result.stderr
    return {name: int(value, 16) for name, value in re.findall(r"(\w+) (0x[0-9a-f]+)", result.stdout)}


def run_code(cpu, text, *options, base=None):
    return run_emustub("--bare", *options, firmware.assemble(cpu, text, base))


def target(folder, cpu, text, description, base=None):
    path = folder / "board.toml"
    path.write_text(f'file = "{firmware.assemble(cpu, text, base)}"\nbare = true\n{description}')
    return path


@pytest.mark.also_on("mips64el", "mipsn32")
def test_a_function_runs_with_only_arch(cpu, engine, tmp_path):
    image = firmware.convert(cpu, firmware.chain(cpu, "-fstack-protector-all" if not cpu.is_mips else "-O2",
                                                 "-Wl,--defsym=__stack_chk_fail=0"), tmp_path / "fw.bin")
    result = run_emustub("--engine", engine, *cpu.arch_options, image)
    assert registers(result)[{"i386": "eax", "x86-64": "rax"}.get(cpu.name, "v0")] == 48
    assert result.stderr == ""


def test_hlt_ends_the_run():
    assert registers(run_emustub("--arch", "x86", "hex:fa b8 07 00 00 00 f4 40"))["eax"] == 7


@pytest.mark.also_on("mips64", "mipsn32")
def test_raw_code_makes_linux_calls(cpu, tmp_path):
    code = {"x86-64": "mov $1,%eax; mov $1,%edi; mov $1f,%esi; mov $3,%edx; syscall; mov $60,%al; mov $9,%di; syscall",
            "i386": "mov $4,%eax; mov $1,%ebx; mov $1f,%ecx; mov $3,%edx; int $128; mov $1,%eax; mov $9,%bl; int $128"}
    write, leave = {"n64": (5001, 5058), "n32": (6001, 6058)}.get(cpu.convention, (4004, 4001))
    load = "dla" if cpu.bits == 64 else "la"
    mips = f".set at; li $v0,{write}; li $a0,1; {load} $a1,1f; li $a2,3; syscall; li $v0,{leave}; li $a0,9; syscall"
    elf = firmware.assemble(cpu, code.get(cpu.name, mips) + '\n1: .ascii "hi\\n"')
    result = run_emustub(*cpu.arch_options, firmware.convert(cpu, elf, tmp_path / "code"))
    assert (result.returncode, result.stdout, result.stderr) == (9, "hi\n", "")


def test_kseg1_is_another_name_for_kseg0(engine):
    code = "li $t0, 0xa0001000; li $t1, 0x80001000; li $t2, 77; sw $t2, ($t0); lw $v0, ($t1); wait"
    assert registers(run_code("mips", code, "--engine", engine, base=0xbfc00000))["v0"] == 77
    with Server(firmware.assemble("mips", code, 0xbfc00000)) as server:
        gdb((f"target remote {server.endpoint}", "0xbfc00000 in"), ("p/x $status", "0x400004"),
            ("info proc mappings", "0xbfc00000 +0xbfc01000 .*guest"), ("monitor map", "0xbfc00000-0xbfc01000"))


def test_sign_extended_addresses_are_the_same_ones():
    with Server(firmware.assemble("mips", "li $t0, 0x80001000; li $t1, 5; sw $t1, ($t0); nop; wait")) as server:
        with Client(server.endpoint) as client:
            assert client.ask("mffffffff80010000,4") == client.ask("m80010000,4") == "3c088000"
            assert client.ask("Z0,ffffffff80010008,4") == client.ask("Z2,ffffffff80001000,4") == "OK"
            assert "25:80010008" in client.ask("c")
            assert client.ask("z0,80010008,4") == "OK"
            assert "watch:80001000" in client.ask("c")


def test_memory_above_kseg1_maps_as_declared():
    code = "li $t0, 0xe0001000; li $t1, 0x1234; sw $t1, ($t0); wait"
    assert re.search(r"0xe0001000 .*TLB miss", run_code("mips", code).stderr)
    with Server("--map", "e0000000:512M", firmware.assemble("mips", code)) as server:
        gdb(f"target remote {server.endpoint}", "continue", ("x/wx 0xe0001000", "0x00001234"),
            ("info proc mappings", "0xe0000000 +0xfffff000"))


@pytest.mark.parametrize("name", ["mips", "mipsel"])
def test_cp0_is_that_of_a_24kc(name, engine):
    values = registers(run_code(name, """
        mfc0 $s0, $15; mfc0 $s1, $16; mfc0 $s2, $15, 1
        li $t0, 1000; mtc0 $t0, $9; nop; nop; mfc0 $s3, $9
        ei; di $s4; mfc0 $s5, $12; cache 0, 0($zero); tlbwi; tlbp
        la $t0, 1f; mtc0 $t0, $14; eret; li $s6, 1
    1:  wait""", "--engine", engine))
    assert values["s0"] == 0x19300 and values["s2"] == 0x80000000
    assert values["s1"] >> 15 & 1 == (name == "mips") and values["s1"] >> 7 & 7 == 0 and values["s1"] >> 10 & 7 == 1
    assert (values["s3"], values["s4"] & 1, values["s5"] & 1, values["s6"]) == (1003, 1, 0, 0)


def test_an_exception_stops_with_its_cause():
    elf = firmware.assemble("mipsel", "li $t0, 0x80001002; lw $v0, ($t0)")
    result = run_emustub(elf)
    assert result.returncode == 135 and "AdEL" in result.stderr and "--exceptions deliver" in result.stderr
    with Server(elf) as server:
        gdb(f"target remote {server.endpoint}", ("continue", "0x80001002 is not aligned", "SIGBUS"),
            ("p/x $badvaddr", "0x80001002"), ("p $cause >> 2 & 31", "= 4"), ("p/x $epc", "0x80010008"),
            ("p/x $prid", "0x19300"), "set $t0 = 0x80001000", ("signal 0", "SIG"))


@pytest.mark.parametrize("instruction, code", [
    ("syscall", 8), ("break", 9), ("lw $t0, 1($sp)", 4), ("sw $t0, 2($sp)", 5),
    ("teq $0, $0", 13), (".word 0xfc000000", 10), ("lw $t0, ($t1)", 7)])
def test_exceptions_are_delivered(instruction, code):
    values = registers(run_code("mips", f"lui $t1, 0xb000; {instruction}; wait" + HANDLER, "--exceptions", "deliver",
                                base=0x80000000))
    assert (values["s0"], values["s1"] >> 2 & 31, values["s2"]) == (1, code, 0x80000004)


TIMER = "li $t0, 1000; mtc0 $t0, $11; li $t0, 0x8001; mtc0 $t0, $12; li $t1, 50\n"


def test_timer_interrupts_come_at_exact_ticks(engine):
    code = TIMER + "1: bne $s0, $t1, 1b; addiu $v0, 1; di; mfc0 $v1, $9; mtc0 $0, $12; wait" + HANDLER
    values = registers(run_code("mips", code, "--exceptions", "deliver", "--engine", engine, base=0x80000000))
    assert values["s1"] == 0x40008000
    # Count is 50,000 at the last interrupt. Entering takes a tick, the handler 11, the loop one more round, and di one.
    assert values["v1"] == 50_000 + 14
    assert values["v0"] == 50_013 - 5 - 50 * 12


def test_interrupts_replay_at_the_same_ticks():
    code = TIMER + "1: wait; 2: addiu $v0, 1; andi $t2, $v0, 0x3ff; bnez $t2, 2b; nop; sltu $t2, $s0, $t1; " \
        "bnez $t2, 1b; nop; done: wait" + HANDLER
    show = "info registers v0 s0 s2 count compare cause"
    with Server("--exceptions", "deliver", firmware.assemble("mips", code, 0x80000000)) as server:
        session = gdb(f"target remote {server.endpoint}", "break *done", "continue", show, "tbreak *vector",
                      ("reverse-continue", "in vector"), ("reverse-stepi", "in start"), "reverse-continue", "continue",
                      show)
    assert "compare" in session.outputs[3] and session.outputs[-1] == session.outputs[3], session.text


def test_a_watch_sees_a_store_through_the_other_segment():
    with Server(firmware.assemble("mips", "li $t0, 0xa0001000; li $t1, 5; sw $t1, ($t0); nop; wait")) as server:
        gdb(f"target remote {server.endpoint}", "watch *(int*)0x80001000", ("continue", "New value = 5"))


def test_wait_sleeps_until_the_timer():
    code = TIMER + "1: wait; bne $s0, $t1, 1b; nop; mfc0 $v1, $9; mtc0 $0, $12; wait" + HANDLER
    values = registers(run_code("mips", code, "--exceptions", "deliver", "--limit", "1000", base=0x80000000))
    assert values["s0"] == 50 and 50_000 < values["v1"] < 50_020


def test_stepi_is_one_step_over_exceptions_and_eret():
    elf = firmware.assemble("mips", "nop; syscall; nop; wait" + HANDLER, 0x80000000)
    with Server("--exceptions", "deliver", elf) as server:
        gdb(f"target remote {server.endpoint}", "stepi", ("stepi", "0x80000180 in"), "tbreak *leave", "continue",
            ("stepi", "0x80000008 in"), ("reverse-stepi", "in leave"))


def test_an_unmapped_access_teaches_a_fix_that_works(cpu, tmp_path):
    code = "lui $t0, 0x5000; sw $t0, 0x20($t0); wait" if cpu.is_mips else "mov %eax, 0x50000020; hlt"
    result = run_code(cpu, code)
    assert result.returncode == 139
    assert re.search(r"write to unmapped address 0x50000020 by `(sw|mov) ", result.stderr)
    assert run_code(cpu, code, *re.search(r"(--map) ([\w:]+)", result.stderr).groups()).returncode == 0
    lines = re.search(r"\[\[device\]\].*size = \S+", result.stderr, re.S)[0]
    assert run_emustub(target(tmp_path, cpu, code, lines)).returncode == 0


@pytest.mark.parametrize("name", ["mips", "mipsel"])
def test_devices(name, engine, tmp_path):
    board = target(tmp_path, name, """
        lui $t0, 0xb400
        lw $s0, 8($t0); li $t1, 0x55; sw $t1, 8($t0); lw $s1, 8($t0)
        sw $t1, 0x10($t0); lw $s2, 0x10($t0); lbu $s3, 0x10($t0)
        lw $a0, 0x20($t0); lw $a1, 0x20($t0); lw $a2, 0x20($t0)
        lw $v0, 0x30($t0); lw $v1, 0x30($t0); wait""", """device = [
        {kind = "latch", base = 0xb400_0000, size = "64K", value = 9},
        {kind = "constant", base = 0xb400_0010, value = 0x11223344},
        {kind = "sequence", base = 0xb400_0020, values = [4, -1]},
        {kind = "counter", base = 0xb400_0030, value = 100, step = 10}]""")
    values = registers(run_emustub("--engine", engine, board))
    assert [values[name] for name in ("s0", "s1", "s2", "s3", "a0", "a1", "a2", "v0", "v1")] == \
        [9, 0x55, 0x11223344, 0x11 if name == "mips" else 0x44, 4, 0xffffffff, 0xffffffff, 100, 110]
    with Server(board) as server:
        peek = ("x/wd 0xb4000030", r"\s100\n")
        gdb(f"target remote {server.endpoint}", peek, peek, "continue", ("x/wd 0xb4000030", r"\s120\n"),
            "reverse-continue", peek, ("x/wd 0xb4000008", r"\s9\n"), "continue", ("p $v1", "= 110"))


def test_a_stuck_loop_gets_one_notice(tmp_path):
    board = target(tmp_path, "mips", "lui $t0, 0xb400; 1: lw $t1, 4($t0); beqz $t1, 1b; nop",
                   '[[device]]\nkind = "latch"\nbase = 0xb4000000\nsize = 16')
    result = run_emustub("--limit", "100000", board)
    assert result.returncode == 124 and result.stderr.count("keeps reading 0x0 from 0xb4000004") == 1


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as status:
        return sum(map(int, status.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def test_a_uart_whose_reader_is_behind_can_be_interrupted_and_loses_nothing(tmp_path):
    flood = "li $t0, 0xb80003f8; li $t1, 100000; li $t2, 'x'; 1: addiu $t1, -1; bnez $t1, 1b; sb $t2, 0($t0); break"
    with Server(target(tmp_path, "mips", flood, UART)) as server, Client(server.endpoint) as client:
        client.send("c")
        time.sleep(1)  # the pipe holds 64 KiB
        assert client.interrupt().startswith("T02")
        client.send("c")
        assert server.process.stdout.read(100000) == "x" * 100000
        assert client.receive().startswith("T05")


def test_a_uart_idles_and_its_input_replays(tmp_path):
    board = target(tmp_path, "mips", ECHO, UART)
    done = symbols(CPUS["mips"], firmware.assemble("mips", ECHO))["done"] & 0xffffffff
    with Server(board) as server, Client(server.endpoint) as client:
        assert client.ask("mb8000000,1000")[2 * 0x3fd:][:2] == "60"
        client.ask(f"Z0,{done:x},4")
        client.send("c")
        before = cpu_seconds(server.process.pid)
        time.sleep(1)
        assert cpu_seconds(server.process.pid) - before < 0.3
        assert client.interrupt().startswith("T02")
        server.process.stdin.write("abq")
        server.process.stdin.flush()
        assert f"25:{done:x}" in client.ask("c")
        first = client.ask("g")
        assert "replaylog:begin" in client.ask("bc")
        client.ask("c")
        assert client.ask("g") == first
        client.send("k")
        client.socket.close()
        assert server.finish() == "ABQ"


def test_ended_input_ends_a_wait_but_not_work_between_polls(tmp_path):
    waiting = run_emustub(target(tmp_path, "mips", ECHO, UART), input="ab")
    assert waiting.returncode == 0 and "the input has ended" in waiting.stdout + waiting.stderr
    busy = """
        li $s0, 0xb80003f8; li $s1, 600000
    1:  lbu $t0, 5($s0); li $t1, 2100
    2:  bnez $t1, 2b; addiu $t1, -1
        bnez $s1, 1b; addiu $s1, -1
        li $t0, '!'; sb $t0, 0($s0); wait
    """
    assert run_emustub(target(tmp_path, "mips", busy, UART)).stdout.startswith("!")


def test_u_boot_reaches_its_prompt(tmp_path):
    shutil.copy(debian.unpack("u-boot-qemu") / "usr/lib/u-boot/maltael/u-boot.bin", tmp_path)
    shutil.copy(ROOT / "examples" / "malta.toml", tmp_path)
    result = run_emustub(tmp_path / "malta.toml", input="mw.b 80100000 5a 100; md.b 80100000 4\n")
    assert re.search(r"U-Boot 20.*Malta.*256 MiB.*maltael # .*80100000: 5a 5a 5a 5a", result.stdout, re.S), result
    assert result.returncode == 0


@pytest.mark.parametrize("cpu, text", [
    ("mips", "jal inner; nop; inner: b inner; nop"), ("mips", "jal inner; li $t0, 1; inner: bnez $t0, inner; nop"),
    ("mips", "jal inner; nop; inner: nop; b inner; nop"), ("i386", "call inner; inner: jmp inner"),
    ("x86-64", "pushf; popf; call inner; nop; inner: nop; jmp inner"),
    ("x86-64", "cli; pushf; popf; call inner; inner: jnz inner")])
def test_a_loop_that_nothing_can_end_is_a_halt_with_its_calls(cpu, text):
    result = run_code(cpu, text.replace("inner:", "nop; inner:"))
    assert re.match(r"halted in a loop that nothing can end at .*\n  in .* <- ", result.stdout), result
    assert result.returncode == 0


def test_a_loop_that_the_timer_can_end_is_no_halt():
    result = run_code("mips", "li $t0, 0x7fffffff; mtc0 $t0, $11; li $t0, 0x8001; mtc0 $t0, $12; 1: b 1b; nop")
    assert result.returncode == 134 and "an interrupt is due" in result.stderr


def test_count_stands_still_while_cause_says_so():
    found = registers(run_code("mips", """
        lui $t0, 0x0800; mtc0 $t0, $13; mfc0 $s0, $9; nop; nop; mfc0 $s1, $9
        mtc0 $zero, $13; nop; nop; mfc0 $s2, $9; wait"""))
    assert (found["s1"] - found["s0"], found["s2"] - found["s1"]) == (0, 3)


def test_a_uart_identifies_its_interrupts_and_has_a_fifo(tmp_path):
    """In loopback, with the values of the PC16550D's data sheet."""
    found = registers(run_emustub(target(tmp_path, "mips", """
        li $k0, 0xb80003f8; li $t0, 0x10; sb $t0, 4($k0); lbu $t0, 6($k0); lbu $s0, 2($k0)
        li $t0, 0x41; sb $t0, 2($k0); li $t0, 7; sb $t0, 1($k0); lbu $s1, 2($k0); lbu $s2, 2($k0)
        li $t1, 1; sb $t1, 0($k0); lbu $s3, 2($k0)
    1:  addiu $t1, 1; sb $t1, 0($k0); sltiu $t0, $t1, 17; bnez $t0, 1b; nop
        lbu $s4, 2($k0); lbu $s5, 5($k0); lbu $s6, 2($k0); lbu $a0, 0($k0); lbu $a1, 0($k0)
        li $t0, 0x43; sb $t0, 2($k0); lbu $s7, 5($k0)
        li $t0, 0x12; sb $t0, 4($k0); lbu $a2, 6($k0); lbu $a3, 6($k0); wait""", UART)))
    assert [found[f"s{i}"] for i in range(8)] == [0x01, 0xc2, 0xc1, 0xcc, 0xc6, 0x63, 0xc4, 0x60]
    assert [found[f"a{i}"] for i in range(4)] == [1, 2, 0x11, 0x10]
