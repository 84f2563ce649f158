"""A guest's network is private, but for what --publish and --reach open. All of this stays on loopback."""

import contextlib
import os
import random
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from debuggers import HISTORY_START, TIMEOUT, Client, Server, gdb
from guests import EMUSTUB, run_emustub
from test_busybox import busybox
from test_linux_calls import guest, small

LOOPBACK = "127.0.0.1"


def own_socket(kind=socket.SOCK_STREAM):
    made = socket.socket(socket.AF_INET, kind)
    made.settimeout(TIMEOUT)
    made.bind((LOOPBACK, 0))
    return made


@contextlib.contextmanager
def running(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([EMUSTUB, "run", *arguments], text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def connect(port, process=None):
    """With a process, waits for that to have bound the port."""
    while True:
        try:
            return socket.create_connection((LOOPBACK, port), TIMEOUT)
        except ConnectionRefusedError:
            assert process and process.poll() is None, process and process.stderr.read()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.02)


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(1 << 16), b""))


def exchange(client, data):
    with client, ThreadPoolExecutor() as pool:
        reply = pool.submit(read_to_end, client)
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return reply.result()


def echo_server(cpu):
    return guest(cpu, "echo_server", "-g", "-O0")


def test_a_published_port_carries_more_than_any_buffer_and_more_clients_than_the_backlog(cpu, port):
    data = random.Random(1).randbytes(12 << 20)
    with running("--publish", f"{port}:80", echo_server(cpu), "tcp", "80", "9") as process:
        first, *others = (connect(port, process) for _ in range(9))
        assert exchange(first, data) == b">" + data
        assert [exchange(client, b"small") for client in others] == [b">small"] * 8
        output, errors = process.communicate(timeout=TIMEOUT)
        assert (output.count("served 192.168.1.2"), errors, process.returncode) == (9, "", 0)


def test_a_published_udp_port_answers_each_client():
    with own_socket(socket.SOCK_DGRAM) as probe:
        address = probe.getsockname()
    with running("--log-syscalls", "--publish", f"{LOOPBACK}:{address[1]}:53/udp", echo_server("mips"), "udp", "53",
                 "2") as process:
        next(line for line in process.stderr if "bind(" in line)
        with own_socket(socket.SOCK_DGRAM) as one, own_socket(socket.SOCK_DGRAM) as other:
            one.sendto(b"one", address)
            other.sendto(b"", address)
            assert (one.recvfrom(99), other.recvfrom(99)) == ((b">one", address), (b">", address))


@pytest.mark.parametrize("kind, line", [("tcp", "TCP port 80; to reach it, add --publish 8080:80\n"),
                                        ("udp", "UDP port 80; to reach it, add --publish 8080:80/udp\n")])
def test_a_listener_is_told_how_to_publish(kind, line):
    result = run_emustub(echo_server("x86-64"), kind, "80", "0")
    assert result.stderr == "emustub: the guest listens on " + line


CLIENT = """
    #include <netdb.h>
    int main(int count, char** words) {
        struct addrinfo* found;
        char text[16] = "";
        struct addrinfo hints = {0, AF_INET, count > 3 ? SOCK_DGRAM : SOCK_STREAM};
        if (getaddrinfo(words[1], words[2], &hints, &found)) return 2;
        int one = socket(AF_INET, found->ai_socktype, 0);
        if (connect(one, found->ai_addr, found->ai_addrlen) || write(one, "ping", 4) < 0 || read(one, text, 15) < 0)
            return puts(strerrorname_np(errno)), 1;
        return puts(text), 0;
    }"""


def client_guest():
    return small("x86-64", CLIENT)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_nothing_reaches_the_host_but_what_is_named(kind):
    words = ["udp"] * (kind == socket.SOCK_DGRAM)
    with own_socket(kind) as named, own_socket(kind) as hidden:
        if not words:
            named.listen()
            hidden.listen()
        named_port, hidden_port = (str(one.getsockname()[1]) for one in (named, hidden))
        for options in [], ["--reach", f"{LOOPBACK}:{named_port}"]:
            assert run_emustub(*options, client_guest(), LOOPBACK, hidden_port, *words).stdout == "ECONNREFUSED\n"
        hidden.setblocking(False)
        with pytest.raises(BlockingIOError):
            hidden.recv(9) if words else hidden.accept()
        with running("--reach", f"localhost:{named_port}", client_guest(), "localhost", named_port, *words) as process:
            if words:
                named.sendto(b"pong", named.recvfrom(9)[1])
            else:
                with named.accept()[0] as served:
                    served.sendall(served.recv(9).replace(b"i", b"o"))
            assert process.communicate(timeout=TIMEOUT) == ("pong\n", "")


def test_the_hosts_refusal_reaches_the_guest(port):
    assert run_emustub("--reach", f"{LOOPBACK}:{port}", client_guest(), LOOPBACK, str(port)).stdout == "ECONNREFUSED\n"


def test_a_socket_file_stays_in_the_guest_and_the_hosts_is_out_of_reach(tmp_path):
    program = small("x86-64", """
        #include <sys/socket.h>
        #include <sys/un.h>
        #define AT(name) socket(AF_UNIX, SOCK_DGRAM, 0), (void*)&(struct sockaddr_un){AF_UNIX, name}, 20
        int main(void) {
            show("theirs", connect(AT("theirs")));
            show("own", bind(AT("own")) + bind(AT("gone")) + connect(AT("own")) + unlink("gone"));
            show("again", close(creat("gone", 0600)) + access("gone", F_OK));
        }""")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as theirs:
        theirs.bind(str(tmp_path / "theirs"))
        result = run_emustub("--mount", f"{tmp_path}:{tmp_path}:rw", program, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("theirs: ECONNREFUSED\nown: 0\nagain: 0\n", "")
    assert sorted(os.listdir(tmp_path)) == ["gone", "theirs"]


@pytest.mark.parametrize("option, value, cause", [
    ("--publish", "80", "is not [ADDR:]HOSTPORT:GUESTPORT"), ("--publish", "70000:80", "from 1 to 65535"),
    ("--publish", "1:80/sctp", "like 8080:80"), ("--publish", "no where:1:80", "is not an address"),
    ("--reach", LOOPBACK, "is not HOST:PORT"), ("--reach", ":80", "is not HOST:PORT")])
def test_a_bad_value_is_refused(option, value, cause):
    result = run_emustub(option, value, client_guest())
    assert cause in result.stderr and result.returncode == 125


def test_a_port_that_is_taken_is_an_error_at_the_start():
    with own_socket() as taken:
        taken.listen()
        port = taken.getsockname()[1]
        result = run_emustub("--publish", f"{port}:80", echo_server("x86-64"), "tcp", "80", "0")
    assert result.stderr == f"emustub: --publish cannot use {LOOPBACK}:{port}: Address already in use\n"
    assert result.returncode == 125


@pytest.mark.parametrize("line", ['publish = "{}:80"', 'reach = ["127.0.0.1:{}"]'])
def test_a_target_file_needs_trust_for_the_network(line, port, tmp_path):
    (tmp_path / "server").write_bytes(echo_server("x86-64").read_bytes())
    (tmp_path / "run.toml").write_text(f'file = "server"\nargs = ["tcp", "80", "0"]\n{line.format(port)}\n')
    refused = run_emustub(tmp_path / "run.toml")
    assert "run.toml:3" in refused.stderr and "add --trust" in refused.stderr and refused.returncode == 125
    assert run_emustub("--trust", tmp_path / "run.toml").returncode == 0


def test_a_replay_sends_and_receives_nothing_and_keeps_no_connection_open(cpu, engine, port):
    with Server("--engine", engine, "--publish", f"{port}:80", echo_server(cpu), "tcp", "80", "2") as server:
        with ThreadPoolExecutor() as pool:
            replies = pool.submit(lambda: [exchange(connect(port), data) for data in (b"a" * 300_000, b"b")])
            there = ["tbreak answered", "ignore $bpnum 1", "continue", ("monitor digest", "0x")]
            transcript = gdb(f"target remote {server.endpoint}", *there, ("reverse-continue", HISTORY_START),
                             *there, "continue")
            assert transcript.outputs[4] == transcript.outputs[9]
            assert replies.result() == [b">" + b"a" * 300_000, b">b"]
        assert server.finish().count("served") == 2


@pytest.mark.parametrize("is_used", [False, True])
def test_a_new_future_resets_only_a_connection_that_the_old_one_used(is_used, port):
    with Server("--publish", f"{port}:80", echo_server("x86-64"), "tcp", "80", "1") as server, connect(port) as client:
        client.sendall(b"text")
        client.shutdown(socket.SHUT_WR)
        there = ["break accepted", "continue", "break answered" if is_used else "break echo", "continue"]
        gdb(f"target remote {server.endpoint}", *there, ("reverse-continue", "accepted"), "set var mark = '+'",
            "delete", "continue")
        server.finish()
        assert client.recv(5, socket.MSG_WAITALL) == (b">text" if is_used else b"+text")
        with pytest.raises(ConnectionResetError) if is_used else contextlib.nullcontext():
            assert client.recv(1) == b""


def test_a_client_sees_the_end_of_a_guest_that_a_debugger_still_holds(port):
    program = small("x86-64", """
        #include <netinet/in.h>
        int main(void) {
            int server = socket(AF_INET, SOCK_STREAM, 0);
            bind(server, (void*)&(struct sockaddr_in){AF_INET, htons(80)}, 16);
            listen(server, 1);
            int client = accept(server, 0, 0);
            char called[16];
            getsockopt(client, IPPROTO_IP, 80 /* SO_ORIGINAL_DST */, called, &(socklen_t){16});
            return write(client, called + 2, 6);
        }""")
    with Server("--publish", f"{port}:80", program) as server, Client(server.endpoint) as debugger:
        with connect(port) as client:
            assert debugger.ask("!") == "OK" and debugger.ask("c").startswith("W06")
            assert read_to_end(client) == bytes([0, 80, 192, 168, 1, 1]) and server.process.poll() is None


@pytest.mark.parametrize("architecture", ["amd64", "mipsel"])
def test_busybox_httpd_runs_a_cgi_script_for_a_real_client(architecture, port, tmp_path):
    for folder in "bin", "www/cgi-bin":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/busybox").write_bytes(busybox(architecture).read_bytes())
    (tmp_path / "bin/sh").symlink_to("busybox")
    (tmp_path / "www/large").write_bytes(page := random.Random(2).randbytes(5 << 20))
    (tmp_path / "www/cgi-bin/shout").write_text(
        '#!/bin/sh\nprintf "Content-Type: text/plain\\r\\n\\r\\n$QUERY_STRING "\n/bin/busybox tr a-z A-Z\n')
    for name in "bin/busybox", "www/cgi-bin/shout":
        (tmp_path / name).chmod(0o755)
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with running("--sysroot", tmp_path, "--publish", f"{port}:80", "/bin/busybox", "httpd", "-h", "/www") as process:
        connect(port, process).close()
        assert fetch(f"http://{LOOPBACK}:{port}/large", timeout=TIMEOUT).read() == page
        assert fetch(f"http://{LOOPBACK}:{port}/cgi-bin/shout?a=1", b"hello", TIMEOUT).read() == b"a=1 HELLO"
