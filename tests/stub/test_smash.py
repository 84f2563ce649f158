"""Reports on a damaged stack, and their absence where there is none."""

import re
from pathlib import Path

import pytest

from debuggers import debug, symbols
from guests import compile_guest, firmware, run, run_emustub, run_oracle
from guests.debian import unpack

LINKING = {"static": ["-static"], "dynamic": []}


def overflows(cpu, *flags):
    return compile_guest(cpu, Path("stack/overflows.c"), "-g", "-w", "-U_FORTIFY_SOURCE", *flags)


@pytest.mark.parametrize("level, linking", [("-O0", "dynamic"), ("-O2", "static")])
@pytest.mark.parametrize("protector", ["-fno-stack-protector", "-fstack-protector-strong"])
@pytest.mark.parametrize("way", ["loop", "strcpy", "read"])
def test_an_overflow_is_traced_to_its_writer(cpu, way, protector, level, linking):
    program = overflows(cpu, level, protector, *LINKING[linking])
    result = run_emustub(program, way, input="D" * 80)
    assert result.returncode == run_oracle(cpu, program, way, input="D" * 80).returncode
    victim = "return address" if protector == "-fno-stack-protector" else "canary"
    writer, calls = {"loop": (r"`[^`]+` at by_loop\+", ""),
                     "strcpy": ("`[^`]+` at ", r"((memcpy|stpcpy) <- )?(\w+ \(called as )?\S*strcpy\S* <- "),
                     "read": (r"the system call read\(0, 0x\w+, 80\)", r"(\S+ <- ){0,4}\S*read <- ")}[way]
    for pattern in (f"stack smashed: the {victim} of by_{way} was overwritten", f"writer +{writer}",
                    f"calls +{calls}by_{way} <- main\n", rf"overflow +80 bytes from 0x\w+ \(buffer of by_{way}\)"):
        assert re.search(pattern, result.stderr), result.stderr
    slot, start, offset = re.search(r"slot +(\w+).* from (\w+) .*lies at offset (\d+)", result.stderr, re.S).groups()
    assert int(slot, 16) - int(start, 16) == int(offset) >= 16


@pytest.mark.also_on("mips16el", "mips-micro", "mipsr6el")
def test_the_console_gets_the_report_and_its_tick_leads_to_the_write(cpu):
    program = overflows(cpu, "-O0", "-fno-stack-protector", "-static")
    report = debug([program, "loop"], ("continue", "stack smashed.*received signal SIGSEGV"),
                   ("continue", "terminated with signal SIGSEGV")).text
    tick, offset = (re.search(pattern, report)[1] for pattern in (r"monitor goto (\d+)", r"slot lies at offset (\d+)"))
    debug([program, "loop"], "continue", (f"monitor goto {tick}", "by_loop"), ("print at", f"= {offset}\n"))
    assert "smashed" not in debug([program, "loop"], "monitor checks off", ("continue", "SIGSEGV")).text


@pytest.mark.also_on("mips64el")
def test_without_history_the_slot_is_still_named(cpu):
    result = run_emustub("--history", "0", overflows(cpu, "-O0", "-fno-stack-protector", "-static"), "loop")
    assert re.search("return address of by_loop was overwritten.*--history is 0", result.stderr, re.S)


def test_a_saved_frame_pointer_that_is_hit_alone_is_found(cpu):
    program = compile_guest(cpu, """
        int *cursor, *callers;
        void victim(void) {
            cursor = __builtin_frame_address(0);
            while ((unsigned) *cursor != (unsigned) (long) callers) cursor++;
            *cursor = 0x44444444;
        }
        int caller(void) {
            volatile int local = 1;
            callers = __builtin_frame_address(0);
            victim();
            return local;
        }
        int main(void) { return caller(); }""", "-O0", "-static")
    result = run_emustub(program)
    assert re.search(r"the saved frame pointer of victim.*at victim\+", result.stderr, re.S), result.stderr


DELIBERATE = """
    #include <unistd.h>
    void win(void) { _exit(42); }
    void nothing(void) {}
    void victim(void) {
        void** word = __builtin_frame_address(0);
        nothing();
        while (*word != __builtin_return_address(0)) word++;
        *word = win;
    }
    int main(void) { victim(); return 0; }"""


def test_a_deliberate_return_works_unless_checks_stop_it(cpu, engine):
    program = compile_guest(cpu, DELIBERATE, "-g", "-O0", "-static", "-fno-pic", *["-mno-abicalls"] * cpu.is_mips, "-w")
    result = run_emustub("--engine", engine, program)
    assert (result.returncode, result.stderr) == (42, "")
    stop = r"return address of victim was overwritten.*\(win\).*SIGTRAP.*victim"
    debug(["--engine", engine, program], "monitor checks stop", ("continue", stop), ("x/i $pc", r"ret|jr\tra"),
          "monitor restart", ("continue", stop), ("continue", "exited with code 052"))


def test_checks_stop_before_any_bad_address(cpu):
    debug([overflows(cpu, "-O0", "-fno-stack-protector", "-static"), "loop"], "monitor checks stop",
          ("continue", "return address of by_loop.*stopped before this return.*SIGTRAP.*by_loop"),
          ("continue", "received signal SIGSEGV"))


def test_a_damaged_stack_pointer_in_an_aligning_main_is_found():
    program = compile_guest("i386", "#include <string.h>\nint main(int n, char** v) { char b[8]; strcpy(b, v[1]); }",
                            "-g", "-fno-stack-protector")
    result = run_emustub(program, "D" * 12)
    assert re.search(r"saved stack pointer of main.*13 bytes from \w+ \(b of main\)", result.stderr, re.S)


@pytest.mark.parametrize("architecture", ["amd64", "i386", "mipsel"])
def test_busybox_gets_no_report(architecture):
    busybox = next(unpack("busybox-static", architecture).glob("**/bin/busybox"))
    script = "trap 'echo caught' USR1; kill -USR1 $$; command eval 'if'; f() { return 3; }; f; echo $?; kill -ABRT $$"
    session = debug([busybox, "sh", "-c", script], "handle SIGUSR1 nostop", "monitor checks stop",
                    ("continue", "caught.*syntax error.*3.*received signal SIGABRT"))
    assert "smashed" not in session.text


def test_checks_stop_a_mips_function_that_forgets_to_save_ra():
    # bal f; break; f: bal g; jr ra; g: jr ra
    code = "04110002 00000000 0000000d 04110003 00000000 03e00008 00000000 03e00008 00000000"
    debug(["--arch", "mips", "hex:" + code], "monitor checks stop", ("continue", "changed ra without saving it"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_unwinding_gets_no_report(cpu, level):
    program = compile_guest(cpu, Path("stack/unwinding.cpp"), level, "-static")
    session = debug([program, "abort"], "handle SIGUSR1 nostop", "monitor checks stop",
                    ("continue", "received signal SIGABRT"))
    assert "smashed" not in session.text


@pytest.mark.parametrize("cpu_name", ["x86-64", "i386"])
def test_retpolines_get_no_report(cpu_name):
    source = "void abort(); int one() { return 1; } int (*volatile f)() = one; int main() { f(); abort(); }"
    program = compile_guest(cpu_name, source, "-O2", "-mindirect-branch=thunk", "-mfunction-return=thunk")
    assert "smashed" not in debug([program], "monitor checks stop", ("continue", "received signal SIGABRT")).text


def test_an_ordinary_crash_gets_no_report(cpu):
    program = compile_guest(cpu, '#include <stdio.h>\nint main(void) { printf("%f %s", 1.5, (char*) 8); }', "-O2",
                            "-fstack-protector-all")
    result = run_emustub(program)
    assert result.returncode == 139 and "smashed" not in result.stderr


@pytest.mark.also_on("mips64el", "mipsn32", "mips16el", "mips-micro", "mipsr6el")
def test_stripped_firmware_is_explained(cpu, tmp_path):
    source = """
        __attribute__((noipa)) void fill(volatile char* to, int size) { while (size--) *to++ = 'D'; }
        __attribute__((noipa)) int victim(void) { char buffer[16]; fill(buffer, 64); return buffer[0]; }
        __attribute__((section(".text.startup")))
        int start(void) { volatile char margin[99]; return victim() + *margin; }
    """
    base = f"{firmware.default_base(cpu):x}"
    program = compile_guest(cpu, source, "-O2", "-static", "-nostdlib", "-fno-pic", "-fno-stack-protector", "-w",
                            *["-mno-abicalls"] * cpu.is_mips, f"-Wl,-e,start,-Ttext={base},--build-id=none")
    run([f"{cpu.triplet}-objcopy", "-Obinary", "-j.text", program, tmp_path / "image.bin"], check=True)
    names = symbols(cpu, program)
    result = run_emustub(*cpu.arch_options, "--base", base, tmp_path / "image.bin")
    victim, writer = (f"FUN_{names[name] % 2 ** cpu.bits:08x}" for name in ("victim", "fill"))
    assert re.search(f"return address of {victim} .*at {writer}.*64 bytes from", result.stderr, re.S), result.stderr


@pytest.mark.parametrize("system, call, size", [("win32", "strcpy(b, v[1])", 43), ("win64", "strcpy(b, v[1])", 43),
                                                ("win32", "fread(b, 8, 5, stdin)", 40)])
def test_all_that_a_hook_wrote_is_counted(system, call, size):
    program = compile_guest(system, f"""#include <stdio.h>
        #include <string.h>
        void victim(char** v) {{ char b[8]; {call}; }}
        int main(int n, char** v) {{ volatile char margin[99] = ""; victim(v); return *margin; }}""", "-w")
    assert f"overflow  {size} bytes from" in run_emustub(program, "D" * 42, input="D" * 50).stderr
