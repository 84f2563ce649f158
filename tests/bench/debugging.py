"""Speed under a debugger, against gdbserver on the real CPU."""

from bench.measure import WORK, Table, timed, timed_in_turn
from bench.sessions import TO_THE_END, Clocked, emustub, gdbserver, in_loop, program, session
from bench.workloads import PROGRAMS
from guests import CPUS, EMUSTUB, compile_guest

GUESTS = ["x86-64", "mips"]
MANY = 100_000_000


def traced(tracepoint):
    """The buffer is circular, so that the trace goes on when it is full."""
    return [tracepoint, "set default-collect x", "set circular-trace-buffer on", "tstart"]


# What is set, and how many iterations gdbserver and emustub get.
CASES = {
    "a breakpoint nearby that is not hit": (["break unreached"], MANY, MANY),
    "a false condition on the function": (["break step if x < 0"], 10_000, 10_000_000),
    "a tracepoint on it that collects its argument": (traced("trace step"), 5_000, 500_000),
    "a tracepoint on it with a false condition": (traced("trace step if x < 0"), 10_000, 10_000_000),
    "a watchpoint beside the hot store": (["watch beside"], MANY, MANY),
    "a watchpoint beside it on the stack": (["watch -location local_beside"], MANY, MANY),
}


def rate(stub, setup, count, options):
    return count / min(session(stub, *in_loop(count), *setup, TO_THE_END)[0] for _ in range(options.repeats))


def steps(stub, options, count=3000):
    return count / min(session(stub, *in_loop(MANY), Clocked(f"stepi {count}"))[0] for _ in range(options.repeats))


def debugging(options):
    table = Table("Iterations a second through gdb", "", "gdbserver", *(f"{cpu}{suffix}" for cpu in GUESTS
                                                                        for suffix in ("", " ratio")))
    real = gdbserver(program("x86-64", "loop.c"))
    ours = [emustub(program(cpu, "loop.c")) for cpu in GUESTS]

    def row(name, peer, rates):
        table.row(name, peer, *(cell for one in rates for cell in (one, one / peer)))

    for name, (setup, peer_count, count) in CASES.items():
        row(name, rate(real, setup, peer_count, options), [rate(stub, setup, count, options) for stub in ours])
    row("`stepi`", steps(real, options), [steps(stub, options) for stub in ours])


def cliffs(options):
    table = Table("What could get slow with size, on x86-64", "", "ours", "beside it", "speed")
    guest = program("x86-64", "cliffs.c")

    def best(stub, *commands):
        return [min(times) for times in zip(*(session(stub, *commands) for _ in range(options.repeats)))]

    for size in (1, 16):
        dump = Clocked(f"dump binary memory {WORK / 'dump.bin'} table table + {size << 20}")
        (ours,), (real,) = (best(stub, *in_loop(1), dump) for stub in (emustub(guest), gdbserver(guest)))
        table.row(f"reading {size} MiB, against gdbserver, s", ours, real, real / ours)
    for count in (100, 1000):
        back = ["continue", "reverse-finish", Clocked("reverse-next", r"total \+= left")]
        recorded = [*in_loop(count), "record full", *back]
        (ours,), (real,) = best(emustub(guest), *in_loop(count), *back), best(gdbserver(guest), *recorded)
        table.row(f"`reverse-next` over {count:,} turns, against `record full`, s", ours, real, real / ours)

    loop = compile_guest("x86-64", PROGRAMS / "loop.c", "-g", "-O0", "-static-pie")
    again = ["delete", "tbreak ready", "run", *in_loop(MANY)[2:], TO_THE_END]
    first, second = best(emustub(loop), *in_loop(MANY), TO_THE_END, *again)
    table.row("a loop in a second `run`, against the first, s", second, first, first / second)


def gdb_to_main(guest, server):
    """Seconds from starting a stub on a unix socket until gdb has stopped at main."""
    socket = WORK / "start.socket"
    socket.unlink(missing_ok=True)
    script = (f"{server.format(socket=socket)} {guest} & until [ -S {socket} ]; do sleep 0.001; done; "
              f"gdb-multiarch --batch --nx {guest} -ex 'target remote {socket}' -ex 'break main' -ex continue -ex kill"
              "; wait; true")
    result = timed(["sh", "-c", script])
    assert b"Breakpoint 1, " in result.output
    return result.wall


def start(options):
    table = Table("Start, in milliseconds", "", "qemu", "ours", "speed", "our resident MiB")
    for cpu in options.cpus:
        guest = compile_guest(cpu, '#include <stdio.h>\nint main(void) { puts("hello"); }', "-g", "-O2", "-static")
        qemu, ours = timed_in_turn([[CPUS[cpu].qemu, guest], [EMUSTUB, "run", guest]], 30 * options.repeats)
        assert ours.output == qemu.output == b"hello\n"
        table.row(f"hello on {cpu}", qemu.cpu * 1e3, ours.cpu * 1e3, qemu.cpu / ours.cpu, ours.resident / 2**20)
        servers = [CPUS[cpu].qemu + " -g {socket}", f"{EMUSTUB} serve --listen unix:{{socket}}"]
        rounds = [[gdb_to_main(guest, server) for server in servers] for _ in range(10 * options.repeats)]
        waits = list(map(min, zip(*rounds)))
        table.row(f"gdb at main on {cpu}", waits[0] * 1e3, waits[1] * 1e3, waits[0] / waits[1], "")
