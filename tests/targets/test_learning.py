"""--devices auto: hardware that is learned as firmware runs, and the target file that repeats the run."""

import re
import shutil
from pathlib import Path

import pytest
from debuggers import Client, Server, debug
from guests import ALL_CPUS, both_engines, debian, firmware, run_emustub

BANNER = "Test board, ready\n"
ENDING = r"halted in a loop that nothing can end at \S+ <start\+"


def board(cpu, *flags):
    devices = 0xffffffffb8000000 % 2 ** ALL_CPUS[cpu].bits if ALL_CPUS[cpu].is_mips else 0x60000000
    return firmware.link(cpu, Path("firmware/board.c"), f"-DDEVICES={devices:#x}ul", *flags)


def auto(program, *options, **more):
    return run_emustub("--devices", "auto", *options, program, **more)


@pytest.mark.parametrize("panic", ["-DPANIC_SPEAKS", "-DSILENT"])
@pytest.mark.parametrize("cpu, level", [("mips", "-O2"), ("mipsel", "-O0"), ("mips16el", "-Os"), ("mips64el", "-O2"),
                                        ("i386", "-O0"), ("x86-64", "-O2")])
def test_firmware_gets_past_its_checks_and_the_saved_file_repeats_that(cpu, level, panic, tmp_path):
    program = shutil.copy(board(cpu, level, panic), tmp_path / "boot.elf")
    learned = auto(program, "--bare", "--save-target", tmp_path / "board.toml")
    assert re.match(BANNER + ENDING, learned.stdout) and learned.returncode == 0, learned
    assert re.search(r"assumed: 0x\w+060090 reads with bits 31-8 as 0x9331a5", learned.stderr), learned.stderr
    assert re.search(r"assumed: 0x\w+020000 is the console", learned.stderr)
    repeated = run_emustub(tmp_path / "board.toml")
    assert (repeated.stdout, repeated.stderr) == (learned.stdout, "")


def test_both_engines_learn_the_same(tmp_path):
    program = board("mips", "-O2", "-DPANIC_SPEAKS")
    jit, interpreter = (auto(program, "--engine", engine) for engine in both_engines())
    assert BANNER in jit.stdout and (jit.stdout, jit.stderr) == (interpreter.stdout, interpreter.stderr)


def test_a_wait_for_input_is_left_alone():
    result = auto(board("mips", "-O2", "-DECHO"), "--limit", "30000000")
    assert (result.stdout, result.returncode) == (BANNER, 124)
    assert re.search(r"wait for input: at \S+ it polls 0xb8020008 for bit 0 set", result.stderr), result.stderr


def test_a_proper_end_gets_no_assumption():
    result = auto(firmware.assemble("mips", """
        lui $t0, 0xb800; lw $t1, 0($t0); andi $t1, 1; beqz $t1, 1f; li $v0, 1
        break
    1:  b 1b; nop"""))
    assert result.returncode == 0 and "reads with" not in result.stderr, result


def small(body, level="-O2"):
    """Firmware whose main returns into a loop. It prints through a register that is always ready."""
    return firmware.link("mipsel", """
        #define REG(offset) (*(volatile unsigned*)(0xb8020000 + offset))
        #define FUNCTION static __attribute__((noipa, unused))
        FUNCTION void say(const char* text) { while (*text) REG(0) = *text++; }
        FUNCTION void die(const char* text) { say(text); for (;;) {} }
        FUNCTION unsigned now(void) { return REG(0x20000); }
        FUNCTION void boot(void) { say("boot rom v1\\n"); %s }
        __attribute__((section(".text.start"))) void start(void) { boot(); for (;;) {} }""" % body, level)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("body, last_line", [
    ('if (now() & 0x800) die("the board is too hot\\n"); say("PASS\\n");', "PASS"),
    ('if (!(now() & 0x800)) die("the board is too hot\\n"); say("PASS\\n");', "PASS"),
    ('if (now() & 0x800) say("erasing\\n"); else say("done, 0 errors\\n");', "done, 0 errors"),
    ('for (const char* key = "A key for the cipher"; *key;) REG(0x30000) = *key++; say("PASS\\n");', "PASS")])
def test_the_run_that_is_chosen_is_the_one_that_was_meant(body, last_line, level):
    result = auto(small(body, level), "--bare")
    assert result.stdout.startswith(f"boot rom v1\n{last_line}\nhalted"), result


def test_a_prompt_is_given_no_input():
    result = auto(small('for (;;) { say("> "); while (!(REG(4) & 1)) {} say(REG(8) == 104 ? "help\\n" : "?\\n"); }'),
                  "--bare", "--limit", "3000000")
    assert result.stdout == "boot rom v1\n> " and "wait for input" in result.stderr, result


def test_a_timer_is_said_to_count():
    delays = "for (int n = 400; n < 5000000; n *= 100) { unsigned t = now(); while (now() - t < n) {} }"
    result = auto(small(delays), "--bare")
    assert re.search("0xb8040000 counts", result.stderr) and "flips" not in result.stderr, result


def test_a_crash_on_a_made_up_value_is_avoided():
    result = auto(firmware.assemble("i386", """
        mov 0x60000000, %ecx; shr $4, %ecx; and $7, %ecx; mov $40, %eax; xor %edx, %edx; div %ecx; hlt"""))
    assert re.search(r"0x60000000 reads with bit 4 set, to avoid the crash", result.stderr), result
    assert re.search(r"eax 0x00000028", result.stdout)


def test_what_is_used_as_memory_becomes_ram(tmp_path):
    """A stack, a buffer, and code that is copied there."""
    program = shutil.copy(firmware.assemble("mips", """
        li $sp, 0xbd007000; sw $zero, -4($sp)
        lui $t0, 0xbc00; ori $t1, $t0, 0x8000
    1:  sw $t0, 0($t0); addiu $t0, 4; bne $t0, $t1, 1b; nop
        lui $t0, 0xbb00; li $t1, 0x03e00008; sw $t1, 0($t0); li $t1, 0x2402002a; sw $t1, 4($t0); jalr $t0; nop
        lui $t0, 0xbc00; lw $v1, 16($t0); wait"""), tmp_path / "boot.elf")
    learned = auto(program, "--save-target", tmp_path / "board.toml")
    assert "v0 0x0000002a" in learned.stdout and "v1 0xbc000010" in learned.stdout, learned
    assert re.findall(r"RAM at (\w+)", learned.stderr) == ["0x9d000000", "0x9c000000", "0x9b000000"]
    assert run_emustub(tmp_path / "board.toml").stdout == learned.stdout


def test_a_null_pointer_still_faults():
    assert auto(firmware.assemble("mips", "lw $t0, 8($zero); wait")).returncode == 139


def test_history_holds_what_was_learned():
    with Server("--devices", "auto", board("mips", "-O2")) as server, Client(server.endpoint) as client:
        client.ask("c")
        end, digest = client.json("now")["tick"], client.monitor("digest")
        client.monitor("goto 0")
        assert client.ask("mb8060090,4").startswith("E")
        client.monitor(f"goto {end}")
        assert client.monitor("digest") == digest and client.ask("mb8060090,4") == "9331a500"


def test_a_debugger_sees_one_run_and_goes_back_in_it():
    debug(["--devices", "auto", board("mipsel", "-O0", "-g")], "break check_chip",
          ("continue", "Breakpoint 1, check_chip"), ("print/x saved_id", "0x9331a500"),
          ("continue", r"\A[^B]*halted in a loop"), ("reverse-continue", "Breakpoint 1, check_chip"))


def test_u_boot_prints_its_banner_with_nothing_but_its_cpu(tmp_path):
    image = debian.unpack("u-boot-qemu") / "usr/lib/u-boot/maltael/u-boot.bin"
    shutil.copy(image, tmp_path)
    learned = auto("u-boot.bin", "--arch", "mipsel", "--save-target", "malta.toml", cwd=tmp_path)
    assert re.search(r"U-Boot 20.*Board: MIPS Malta.*DRAM: +256 MiB", learned.stdout, re.S), learned
    assert "loaded at 0xbe000000" in learned.stderr and "is a 16550 UART" in learned.stderr
    repeated = run_emustub(tmp_path / "malta.toml")
    assert (repeated.stdout, repeated.stderr) == (learned.stdout, "")


def test_learning_goes_on_from_a_target_file_and_keeps_what_that_says(tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(board("mips", "-O2"), tmp_path / "in" / 'bo"ot.elf')
    (tmp_path / "in" / "first.toml").write_text("""file = 'bo"ot.elf'
        [registers]
        k1 = 7
        [[device]]
        kind = "constant"
        base = 0xb806_0090
        value = 0x9331a5ff
        [[hook]]
        at = "delay"
        return = 0""")
    learned = run_emustub("--save-target", tmp_path / "second.toml", tmp_path / "in" / "first.toml")
    assert BANNER in learned.stdout and "k1 0x00000007" in learned.stdout, learned
    assert "0xb8060090 reads" not in learned.stderr and "0xb8070000" not in learned.stderr
    assert run_emustub(tmp_path / "second.toml").stdout == learned.stdout


@pytest.mark.parametrize("name, more, cause", [
    ("board.txt", [], "ends in .toml"), ("none/board.toml", [], "No such file"), ("own.toml", [], "would overwrite"),
    ("board.toml", ["--devices", "declared"], "learns nothing")])
def test_a_target_that_cannot_be_saved_is_refused_before_the_run(name, more, cause, tmp_path):
    text = 'file = "hex:f4"\narch = "i386"\n'
    (tmp_path / "own.toml").write_text(text)
    result = run_emustub("--save-target", name, *more, "own.toml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (125, "") and cause in result.stderr
    assert (tmp_path / "own.toml").read_text() == text


def test_only_a_file_that_is_as_it_was_saved_is_overwritten(tmp_path):
    def save(name, *words):
        return run_emustub("--save-target", name, *words, cwd=tmp_path)

    shutil.copy(board("mips", "-O2"), tmp_path / "boot.elf")
    assert [save("board.toml", "boot.elf").returncode for _ in range(2)] == [0, 0]
    assert BANNER in save("other.toml", "board.toml").stdout
    edited = (tmp_path / "board.toml").read_text() + "# a note\n"
    (tmp_path / "board.toml").write_text(edited)
    assert "has been edited" in save("board.toml", "boot.elf").stderr
    assert (tmp_path / "board.toml").read_text() == edited


def test_a_target_file_needs_trust_to_save_another(tmp_path):
    (tmp_path / "own.toml").write_text('file = "hex:f4"\narch = "i386"\nsave-target = "other.toml"\n')
    assert "--trust" in run_emustub(tmp_path / "own.toml").stderr and not (tmp_path / "other.toml").exists()


@pytest.mark.parametrize("cpu, code, bits", [
    ("mips", "lui $t0, 0xb400; 1: lw $t2, 0($t0); lw $t1, 4($t0); ext $t1, $t1, 4, 3; xori $t1, 5; bnez $t1, 1b;"
     "nop; wait", "0xb4000004.*waits for bits 6-4 as 0x5"),
    ("i386", "1: testb $0x20, 0xb4000005; jz 1b; hlt", "0xb4000005.*waits for bit 5 set")])
def test_the_notice_for_a_polling_loop_names_the_bits_and_its_advice_works(cpu, code, bits, tmp_path):
    path = tmp_path / "board.toml"
    shutil.copy(firmware.assemble(cpu, code), tmp_path / "boot.elf")
    path.write_text('file = "boot.elf"\n[[device]]\nkind = "latch"\nbase = 0xb4000000\nsize = 16\n')
    stuck = run_emustub("--limit", "200000", path)
    assert stuck.returncode == 124 and re.search(bits, stuck.stderr, re.S), stuck
    path.write_text(path.read_text() + re.search(r"\[\[assume]](\n  .*)+", stuck.stderr)[0])
    assert run_emustub("--limit", "200000", path).returncode == 0


def test_each_access_is_logged_once():
    result = auto(firmware.assemble("mips", "lui $t0, 0xb800; li $t1, 0x1234; sw $t1, 8($t0); lhu $t2, 10($t0); wait"),
                  "--log-devices")
    assert re.findall(r"(?m)^emustub: (0x.*)", result.stderr) == [
        "0x80010008: write 0x00001234 to 0xb8000008 (latch)", "0x8001000c: read 0x1234 from 0xb800000a (latch)"]


@pytest.mark.parametrize("table, cause", [
    ("address = 0xb4000000", "changes nothing"), ("address = 0xb4000000\nset = 3\nclear = 1", "a bit in common"),
    ("address = 0xb5000000\nset = 1", "no device lies"), ("address = 0xb4000000\nwidth = 1\nset = 0x100", "set")])
def test_a_bad_assumption_is_refused(table, cause, tmp_path):
    (tmp_path / "board.toml").write_text(
        f'file = "hex:00000000"\narch = "mips"\n[[device]]\nkind = "latch"\nbase = 0xb4000000\n[[assume]]\n{table}\n')
    result = run_emustub(tmp_path / "board.toml")
    assert result.returncode == 125 and re.search(rf"board.toml:\d+: .*{cause}", result.stderr), result
