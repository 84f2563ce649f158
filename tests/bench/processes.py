"""Threads, programs that a shell starts, and a server that forks for each request."""

import shlex
import socket
import subprocess
import time
from contextlib import contextmanager

from bench.measure import ENVIRONMENT, WORK, Table, timed
from bench.sessions import program
from bench.throughput import DEBIAN_NAMES
from guests import CPUS, EMUSTUB
from guests.debian import unpack_with_dependencies

STARTS = 1000
REQUESTS = 500
PAGE = b"<p>A page of a kilobyte.</p>\n".ljust(1024)


def root_of(cpu):
    return unpack_with_dependencies(["dash", "coreutils", "busybox"], DEBIAN_NAMES[cpu])


def on_qemu(cpu, path):
    root = root_of(cpu)
    folder = "/lib/" + next(root.glob("lib/*-gnu")).name
    return [CPUS[cpu].qemu, "-L", str(root), "-E", f"LD_LIBRARY_PATH=/usr{folder}:{folder}", f"{root}{path}"]


def on_emustub(cpu, path, *options):
    return [EMUSTUB, "run", "--sysroot", root_of(cpu), *options, f"{root_of(cpu)}{path}"]


def threads(options):
    table = Table("The same work in one thread and in four", "", "one s", "four s", "four over one")
    for cpu in options.cpus:
        guest = program(cpu, "threads.c", "-O2")
        one, four = (timed([EMUSTUB, "run", guest, count, "300"], options.repeats) for count in ("1", "4"))
        assert one.output == four.output
        table.row(cpu, one.cpu, four.cpu, four.cpu / one.cpu)


def script(*words):
    return f"i=0; while [ $i -lt {STARTS} ]; do {shlex.join(words)} || exit; i=$((i + 1)); done"


def starts(options):
    """qemu's shell is the host's own, which costs next to nothing."""
    table = Table(f"A shell starts {STARTS:,} programs; speed is qemu's time over ours", "", "qemu s", "ours s",
                  "speed", "our resident MiB")
    for cpu in options.cpus:
        for path, *arguments in (["/bin/true"], ["/bin/busybox", "echo", "hello"]):
            qemu = timed(["/bin/sh", "-c", script(*on_qemu(cpu, path), *arguments)])
            ours = timed([*on_emustub(cpu, "/bin/dash"), "-c", script(path, *arguments)], options.repeats)
            assert ours.output == qemu.output
            table.row(f"`{path}` on {cpu}", qemu.cpu, ours.cpu, qemu.cpu / ours.cpu, ours.resident >> 20)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(port):
    with socket.create_connection(("127.0.0.1", port), timeout=10) as client:
        client.sendall(b"GET /page.html HTTP/1.0\r\n\r\n")
        return b"".join(iter(lambda: client.recv(65536), b""))


@contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, cwd=WORK, env=ENVIRONMENT) as server:
        try:
            while not answers(port):
                assert server.poll() is None, f"{command} ended with {server.returncode}"
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def answers(port):
    try:
        return fetch(port).endswith(PAGE)
    except ConnectionError:
        return False


def requests_a_second(command, port, repeats):
    def once():
        start = time.perf_counter()
        assert all(answers(port) for _ in range(REQUESTS))
        return REQUESTS / (time.perf_counter() - start)

    with serving(command, port):
        return max(once() for _ in range(repeats))


def httpd(options):
    table = Table("Requests a second that busybox httpd answers, one at a time", "", "qemu", "ours", "speed")
    (WORK / "www").mkdir(exist_ok=True)
    (WORK / "www" / "page.html").write_bytes(PAGE)
    arguments = ["httpd", "-f", "-h", "www", "-p"]
    for cpu in options.cpus:
        port = free_port()
        qemu = requests_a_second([*on_qemu(cpu, "/bin/busybox"), *arguments, f"127.0.0.1:{port}"], port,
                                 options.repeats)
        port = free_port()
        ours = requests_a_second([*on_emustub(cpu, "/bin/busybox", "--publish", f"{port}:8080"), *arguments, "8080"],
                                 port, options.repeats)
        table.row(cpu, qemu, ours, ours / qemu)
