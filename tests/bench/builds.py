"""Programs built from Debian's sources for the other kinds of MIPS, against qemu-user."""

from bench.measure import WORK, Table, geometric_mean, timed
from bench.workloads import WORKLOADS
from guests import EMUSTUB, WINDOWS, compile_guest, oracle_command
from guests.debian import unpack_source_package

# Each has a CPU, and flags for its compiler.
BUILDS = {"mips": ["mips"], "MIPS16e": ["mips16el"], "mips64el": ["mips64el"], "mips64el, static": ["mips64el", "-static"]}
# By workload: the package, its main file, and patterns for the rest.
SOURCES = {"lua": ("lua5.4", "src/lua.c", "src/l[!u]*.c", "src/lundump.c", "src/lutf8lib.c"),
           "bzip2": ("bzip2", "bzip2.c", "b[lz][ol]*.c", "*compress.c", "*table.c", "huffman.c")}


def build(name, cpu, *flags):
    package, main, *patterns = SOURCES[name]
    tree = unpack_source_package(package)
    rest = [str(path) for pattern in patterns for path in sorted(tree.glob(pattern))]
    (WORK / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH ""\n')  # which Debian's rules make
    posix = [] if cpu in WINDOWS else ["-DLUA_USE_POSIX"]
    return compile_guest(cpu, tree / main, *rest, f"-I{WORK}", "-O2", "-w", *posix, "-lm", *flags)


def builds(options):
    scale = max(options.scales)
    workloads = [workload for workload in WORKLOADS if workload.name in SOURCES]
    table = Table("Other kinds of MIPS; speed is qemu's time over ours", "build",
                  *(workload.name for workload in workloads), "geometric mean")
    for title, (cpu, *flags) in BUILDS.items():
        speeds = []
        for workload in workloads:
            command = [build(workload.name, cpu, *flags), *map(str, workload.arguments(scale))]
            qemu, ours = (timed([*runner, *command], options.repeats)
                          for runner in (oracle_command(cpu), [EMUSTUB, "run"]))
            assert ours.output == qemu.output, f"{workload.name} gives other output on {title}"
            speeds.append(qemu.cpu / ours.cpu)
        table.row(title, *speeds, geometric_mean(speeds))
