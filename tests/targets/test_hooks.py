"""--hook, [[hook]], `monitor hook` and --patch."""

import shutil
from pathlib import Path

import pytest
from debuggers import HISTORY_START, Client, Server, debug, debug_lldb, symbols
from guests import CPUS, GUESTS, compile_guest, debian, run, run_emustub

ROUTER = Path("calls/router.c")
LOG = "log|  -42|ff  |1099511627776|2.50|z|%\n"
TARGET = """
file = "router"

[[hook]]
at = "nvram_get"
lookup = "nvram.txt"

[[hook]]
at = "nvram_read"
lookup = { model = "R7000" }
key = 2
into = 3
log = "int, str"

[[hook]]
at = "board_log"
like = "printf"
"""


def static_router(cpu):
    return compile_guest(cpu, ROUTER, "-g", "-static", str(GUESTS / "calls/nvram.c"))


def place_router(cpu, folder, linking):
    if linking == "static":
        return shutil.copy(static_router(cpu), folder / "router")
    nvram = compile_guest(cpu, Path("calls/nvram.c"), "-shared", "-fPIC", "-Wl,-soname,libnvram.so")
    if linking == "dynamic":
        shutil.copy(nvram, folder / "libnvram.so")
    return shutil.copy(compile_guest(cpu, ROUTER, str(nvram), "-Wl,-rpath,$ORIGIN,-z,now"), folder / "router")


@pytest.mark.parametrize("linking", ["static", "dynamic", "missing"])
@pytest.mark.also_on("mips64el")
def test_a_target_file_hooks_a_library_wherever_it_is(cpu, linking, tmp_path):
    place_router(cpu, tmp_path, linking)
    (tmp_path / "nvram.txt").write_bytes(b"\xef\xbb\xbf# saved on Windows\r\n\r\nlan_ipaddr=192.168.0.1 \r\n")
    (tmp_path / "router.toml").write_text(TARGET)
    result = run_emustub("router.toml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "192.168.0.1 null R7000 0\n" + LOG)
    assert result.stderr == 'emustub: nvram_read(1, "model")\nemustub: no value was given for nvram_get("wan_proto")\n'


def test_a_router_with_musl(tmp_path):
    root = tmp_path / "root"
    musl = shutil.copytree(debian.unpack("musl", "mipsel"), root, symlinks=True) / "lib/mipsel-linux-musl"
    files = debian.unpack("musl-dev", "mipsel") / "usr"
    gcc = ["mipsel-linux-gnu-gcc", "-nostdlib", "-nostdinc", "-fPIC", "-Wl,--hash-style=sysv",  # as musl needs
           f"-I{files}/include/mipsel-linux-musl", f"-L{musl}"]
    run([*gcc, "-shared", GUESTS / "calls/nvram.c", "-o", tmp_path / "libnvram.so"], check=True)
    run([*gcc, "-shared", GUESTS / "calls/library.c", "-lc", "-o", root / "lib/library.so"], check=True)
    run([*gcc, "-pie", files / "lib/mipsel-linux-musl/Scrt1.o", GUESTS / "calls/router.c", f"-L{tmp_path}", "-lnvram",
         "-lc", "-Wl,-dynamic-linker,/lib/ld-musl-mipsel.so.1", "-o", root / "router"], check=True)
    (root / "etc/ld-musl-mipsel.path").unlink()  # Debian's own; a router's musl looks in /lib and /usr/lib
    (tmp_path / "nvram.txt").write_bytes(b"lan_ipaddr=10.0.0.1\0wan_proto=dhcp\0\0")
    result = run_emustub("--sysroot", root, "--hook", f"nvram_get=lookup:{tmp_path}/nvram.txt",
                         "--hook", "nvram_read=4", "--hook", "board_log=0", root / "router")
    assert (result.returncode, result.stdout, result.stderr) == (0, "10.0.0.1 dhcp unset 4\n", "")
    assert run_emustub("--sysroot", root, "--call", "seeded(1)", root / "lib/library.so").stdout == "= 1008 (0x3f0)\n"


def test_an_unhooked_function_of_a_missing_library_names_its_hook(cpu, tmp_path):
    result = run_emustub("--hook", "nvram_get=0", place_router(cpu, tmp_path, "missing"))
    assert result.returncode == 132
    assert "nvram_read was called, but libnvram.so is missing" in result.stderr
    assert "--hook 'nvram_read=0'" in result.stderr


def test_values_by_name_and_address(cpu, engine):
    program = static_router(cpu)
    result = run_emustub("--engine", engine, "--hook", 'nvram_get="x"', "--hook", "nvram_read=-1",
                         "--hook", f"{symbols(cpu, program)['nvram_commit']:x}=77", program, "commit")
    assert (result.returncode, result.stdout, result.stderr) == (77, "x x unset -1\n", "")


def test_a_logged_function_still_runs(cpu):
    result = run_emustub("--hook", "nvram_get=log:str", static_router(cpu))
    assert result.stdout == "real real unset 9\n"
    assert result.stderr == 'emustub: nvram_get("lan_ipaddr")\nemustub: nvram_get("wan_proto")\n'


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_a_function_that_glibc_chooses_at_load_time(linking):
    source = "#include <string.h>\nint main(int argc, char **argv) { return strspn(argv[0], argv[0]); }"
    assert run_emustub("--hook", "strspn=55", compile_guest("x86-64", source, linking)).returncode == 55


def test_a_library_from_dlopen(cpu):
    source = """#include <dlfcn.h>
        int main(void) { return ((double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt"))(8); }"""
    assert run_emustub("--hook", "cbrt=41.5", compile_guest(cpu, source)).returncode == 41


def test_a_stdcall_function_pops_its_arguments():
    source = """__attribute__((stdcall, noipa)) int get(int a, int b) { return a; }
        int main(void) { int sum = 0; for (int i = 0; i < 9; ++i) sum += get(i, 2); return sum; }"""
    assert run_emustub("--hook", "get=5", compile_guest("i386", source, "-O2")).returncode == 45


@pytest.mark.also_on("mips64", "mipsn32")
def test_functions_like_those_of_libc(cpu):
    source = """#include <stdarg.h>
        #define STUB(name) __attribute__((noipa)) char *name() { return 0; }
        STUB(get) STUB(grow) STUB(drop) STUB(copy) STUB(vformat) STUB(say)
        void format(char *out, const char *pattern, ...) {
            va_list list; va_start(list, pattern); vformat(out, 64, pattern, list); va_end(list);
        }
        int main(void) {
            char *text = get(4); copy(text, "abc", 4); text = grow(text, 4000); say(text);
            format(text, "%d %lld %.1f %s %d %d %d", 1, 2LL, 3.0, "four", 5, 6, 7); say(text);
            drop(text); drop(text);
        }"""
    likes = dict(get="malloc", grow="realloc", drop="free", copy="memcpy", vformat="vsnprintf", say="puts")
    options = [word for name, like in likes.items() for word in ("--hook", f"{name}=like:{like}")]
    result = run_emustub(*options, compile_guest(cpu, source, "-static"))
    assert result.stdout == "abc\n1 2 3.0 four 5 6 7\n"
    assert result.returncode == 134 and "it is free already" in result.stderr


def test_a_bad_pointer_is_the_guests_fault(cpu):
    result = run_emustub("--hook", "nvram_read=like:strlen", static_router(cpu))
    assert result.returncode == 139 and "unmapped address 0x1" in result.stderr


@pytest.mark.parametrize("hook, cause", [
    ("nvram_get", "is not FUNC=VALUE"),
    ("nvram_got=0", "neither a function's name nor a hexadecimal address"),
    ("nvram_get=like:fork", "choose from atof"),
    ("nvram_get=log:string", "not a type to log"),
    ("nvram_get=goto:nowhere", "cannot go to 'nowhere'"),
    ("nvram_get=goto:nvram_get", "cannot go to itself"),
    ("nvram_get=write:hex:00", "is not ARGUMENT=VALUE"),
    ("nvram_get=write:0=1", "from 1 to 32"),
    ("nvram_get=write:1=file:/etc/passwd", "cannot be written"),
    ("nvram_get=lan", "put a string in double quotes"),
])
def test_a_bad_hook_is_explained(hook, cause):
    result = run_emustub("--hook", hook, static_router(CPUS["mips"]))
    assert result.returncode == 125 and cause in result.stderr


def test_a_hook_that_matched_nothing_is_reported(tmp_path):
    result = run_emustub("--hook", "nvram_got=0", place_router("i386", tmp_path, "dynamic"), cwd=tmp_path)
    assert result.returncode == 0 and "nvram_got had no effect" in result.stderr


def test_a_hook_is_one_tick_and_replays_without_printing_again(cpu):
    program = static_router(cpu)
    with Server("--hook", "board_log=like:printf", program) as server:
        with Client(server.endpoint) as client:
            client.run_to(symbols(cpu, program)["board_log"])
            tick, frames, before = client.json("now")["tick"], client.json("frames")["frames"], client.ask("g")
            client.ask("s")
            after = client.ask("g")
            assert (client.json("now")["tick"], client.json("frames")["frames"]) == (tick + 1, frames[1:])
            client.ask("bs")
            assert client.ask("g") == before
            client.monitor("goto start")
            client.monitor(f"goto {tick + 1}")
            assert client.ask("g") == after
            assert client.ask("c").startswith("W00")
        assert server.finish() == "real real unset 9\n" + LOG


def test_gdb_changes_hooks_as_it_goes(cpu):
    debug(["--hook", "nvram_read=stop", static_router(cpu), "commit"],
          ("continue", "stopped by a hook.*nvram_read"),
          ("monitor hook nvram_commit=7", r"nvram_read \(0x\w+\) stops\nnvram_commit \(0x\w+\) returns 7"),
          "monitor hook delete nvram_read", "break *nvram_commit", ("continue", "real real unset 9"),
          ("stepi", " main "), ("reverse-continue", "nvram_commit"), "delete",
          ("reverse-continue", HISTORY_START), ("continue", "stopped by a hook"),
          ("continue", "exited with code 07"))


def test_stepi_over_a_hook_in_firmware():
    # jal 80010010; nop; move s0,v0; nop; and at 80010010 a function that begins with a branch
    image = "hex:0c004004 00000000 00408025 00000000 10000001 00000000 0000000d"
    debug(["--arch", "mips", "--hook", "80010010=5", image], "stepi", ("print/x $pc", "80010010"), "stepi",
          ("print/x $pc", "80010008"), ("print $v0", "= 5"), "reverse-stepi", ("print $v0", "= 0"))


FILLED = """#include <stdio.h>
    __attribute__((noipa)) int ask(int a, char *text, int b, int c, unsigned char *mac, int *count) { return 9; }
    int main(void) {
        char text[] = "xxxxxx";
        unsigned char mac[3] = {1, 1, 1};
        int counts[2] = {1, 1}, status = ask(0, text, 0, 0, mac, counts);
        printf("%d %s %s %x %x %x %d %d", status, text, text + 4, mac[0], mac[1], mac[2], counts[0], counts[1]);
    }"""


@pytest.mark.also_on("mips64")
def test_a_hook_fills_buffers_and_returns(cpu, tmp_path):
    program = shutil.copy(compile_guest(cpu, FILLED, "-static"), tmp_path / "filled")
    (tmp_path / "t.toml").write_text("""file = "filled"
        [[hook]]
        at = "ask"
        write = { 2 = "a,b", 5 = "hex:0a0b", 6 = -7 }
        return = 4""")
    for operands in (["--hook", 'ask=write:2="a,b", 5=hex:0a0b, 6=-7, return=4', program], [tmp_path / "t.toml"]):
        assert run_emustub(*operands).stdout == "4 a,b xx a b 1 -7 1"
    assert run_emustub("--hook", "ask=write:1=5", program).returncode == 139


@pytest.mark.also_on("mips16el", "mips64el")
def test_a_hook_goes_on_in_another_module(cpu, engine):
    source = """#include <stdlib.h>
        __attribute__((noipa)) int weigh(const char *text) { return 1; }
        int main(void) { return weigh("40") + 2; }"""
    assert run_emustub("--engine", engine, "--hook", "weigh=goto:atoi", compile_guest(cpu, source)).returncode == 42


def test_gdb_adds_a_hook_that_goes_elsewhere_and_undoes_it():
    debug([static_router(CPUS["mips"]), "commit"], ("monitor hook nvram_commit=goto:nvram_read", "goes to nvram_read"),
          ('monitor hook nvram_get=write:1=hex:00', "writes hex:00 to argument 1"), "monitor hook delete nvram_get",
          "break *nvram_commit", "continue", "stepi", ("info symbol $pc", "nvram_read in"), "reverse-stepi",
          ("info symbol $pc", "nvram_commit in"), ("continue", "exited with code 011"))


@pytest.mark.also_on("mips64el")
def test_a_missing_library_with_symbol_versions(cpu, tmp_path):
    script = tmp_path / "versions"
    script.write_text("V1 { nvram_get; nvram_commit; }; V2 { nvram_read; board_log; } V1;")
    gcc = [f"{cpu.triplet}-gcc", *cpu.flags]
    run([*gcc, "-shared", "-fPIC", GUESTS / "calls/nvram.c", f"-Wl,-soname,libgone.so.2,--version-script={script}",
         "-o", tmp_path / "built.so"], check=True)
    run([*gcc, GUESTS / ROUTER, tmp_path / "built.so", "-o", tmp_path / "router"], check=True)
    result = run_emustub("--hook", 'nvram_get="x"', "--hook", "nvram_read=4", tmp_path / "router")
    assert (result.returncode, result.stdout) == (132, "x x unset 4\n")
    assert result.stderr.startswith("emustub: board_log was called, but libgone.so.2 is missing")


def returning(cpu, value):
    """The machine code of a function that returns a small number."""
    if not cpu.is_mips:
        return f"hex:b8{value:02x}000000c3"  # mov eax,VALUE; ret
    return "hex:" + b"".join(word.to_bytes(4, cpu.byte_order) for word in (0x03e00008, 0x24020000 | value)).hex()


def test_patches_by_name_and_by_file_address(cpu, engine, tmp_path):
    router, library = place_router(cpu, tmp_path, "dynamic"), tmp_path / "libnvram.so"
    files = router.read_bytes(), library.read_bytes()

    def status(place, *operands):
        result = run_emustub("--engine", engine, "--patch", f"{place}={returning(cpu, 33)}", *operands, cwd=tmp_path)
        assert result.stderr == ""
        return result.returncode, result.stdout[:4]

    in_library = f"{symbols(cpu, library)['nvram_commit']:x}"
    assert status("nvram_commit", router, "commit") == status(f"libnvram.so!{in_library}", router, "x") == (33, "real")
    assert status(f"{symbols(cpu, router)['main']:#x}", router) == (33, "")
    assert status(in_library, "--call", "nvram_commit()", library) == (0, "= 33")
    assert (router.read_bytes(), library.read_bytes()) == files


def test_a_patch_of_a_variable_holds_after_an_exec(tmp_path):
    source = """#include <unistd.h>
        char table[4] = {1, 2, 3, 4};
        int main(int argc, char **argv) { return argc > 1 ? table[2] : execl(argv[0], argv[0], "again", (char *)0); }"""
    for program in (compile_guest("mips", source, "-static"), compile_guest("x86-64", source)):
        assert run_emustub("--patch", "table+2=hex:2a", program).returncode == 42


def test_patches_of_firmware_and_of_a_windows_program(tmp_path):
    (tmp_path / "t.toml").write_text("""arch = "mips"
        file = "hex:03e00008 24020001"
        patch = ["80010007=hex:2a"]
        call = "80010000()"
        """)
    assert run_emustub(tmp_path / "t.toml").stdout == "= 42 (0x2a)\n"
    program = compile_guest("win64", "int main(void) { return 1; }")
    assert run_emustub("--patch", f"main={returning(CPUS['x86-64'], 7)}", program).returncode == 7


def test_debuggers_disassemble_the_patched_bytes():
    operands = ["--patch", "nvram_commit=hex:b82a000000c3", static_router(CPUS["x86-64"]), "commit"]
    debug(operands, ("x/2i nvram_commit", "0x2a.*ret"), ("disassemble nvram_commit", "0x2a"))
    debug_lldb(operands, ("disassemble -n nvram_commit -c 2", "0x2a.*ret"))


@pytest.mark.parametrize("patch, cause", [
    ("main", "is not ADDR=hex:BYTES"), ("main=9090", "needs bytes"), ("main=hex:909", "two digits for each"),
    ("mian=hex:90", "neither a symbol nor"), ("10=hex:90", "there is no memory for 1 bytes at 10"),
    ("main+x=hex:90", "'x'")])
def test_a_bad_patch_is_explained(patch, cause):
    result = run_emustub("--patch", patch, static_router(CPUS["mips"]))
    assert result.returncode == 125 and cause in result.stderr


def test_a_patch_that_found_no_place_is_reported(tmp_path):
    result = run_emustub("--patch", "mian=hex:90", place_router("i386", tmp_path, "dynamic"), cwd=tmp_path)
    assert result.returncode == 0 and "the patch at mian had no effect" in result.stderr
