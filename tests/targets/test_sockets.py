"""Sockets and epoll inside a machine do what they do on the host's kernel."""

import re

import pytest

from debuggers import HISTORY_START, Server, gdb
from guests import run, run_emustub, run_oracle
from test_busybox import busybox
from test_linux_calls import assert_same, guest, small

GUESTS = ["unix_sockets", "ip_sockets", "events"]


@pytest.mark.parametrize("name", GUESTS)
@pytest.mark.also_on("mips64")
def test_family_matches_the_host(cpu, name, engine, tmp_path):
    ours = run_emustub("--engine", engine, guest(cpu, name), cwd=tmp_path, input="a line\n")
    assert_same(ours, run_oracle("x86-64", guest("x86-64", name), cwd=tmp_path, input="a line\n"))
    assert ours.stderr == ""


@pytest.mark.parametrize("name, last", [("unix_sockets", "wait"), ("ip_sockets", "exit"), ("events", "select")])
def test_a_replay_reaches_the_same_digest(name, last, engine, tmp_path):
    with Server("--engine", engine, guest("mips", name), cwd=tmp_path) as server:
        there = [f"tbreak {last}", ("continue", last), "monitor digest"]
        transcript = gdb(f"target remote {server.endpoint}", "handle all nostop noprint pass", *there,
                         ("reverse-continue", HISTORY_START), *there, "kill")
    assert "0x" in transcript.outputs[4] and transcript.outputs[4] == transcript.outputs[8]


@pytest.mark.parametrize("what, output, line", [
    ("cycles", 'count: 9000\nsend(inner[1], "x", 1, MSG_NOSIGNAL): 1\n', ""),
    ("chain", "-1: ETOOMANYREFS\npass(pair[1], pair[1]): 1\n", "more than 4096 descriptors in messages"),
    ("sockets", "sockets: ENFILE\n", "more than 16384 sockets"),
    ("crowd", "answered: 1500\n", ""),
    ("buffers", ": 1\n", "sockets hold 256 MiB"),
])
def test_limits(what, output, line):
    result = run_emustub(guest("x86-64", "socket_limits"), what)
    assert result.stdout.endswith(output) and ": 0\n" not in result.stdout
    assert line in result.stderr and result.stderr.count("\n") == bool(line)


def test_what_is_missing_is_said_once_and_the_c_librarys_probes_are_quiet():
    result = run_emustub(small("i386", """
        #include <pwd.h>
        #include <sys/socket.h>
        #include <syslog.h>
        int main(void) {
            syslog(LOG_INFO, "%p", getpwnam("root"));
            for (int i = 0; i < 2; ++i) {
                show("family", socket(AF_BLUETOOTH, SOCK_STREAM, 0));
                show("option", setsockopt(socket(AF_INET, SOCK_DGRAM, 0), SOL_SOCKET, SO_PEEK_OFF, &i, sizeof i));
            }
        }"""))
    assert result.stdout == "family: EAFNOSUPPORT\noption: ENOPROTOOPT\n" * 2
    assert result.stderr == ("emustub: socket family 31 is not emulated, and gives EAFNOSUPPORT\n"
                             "emustub: socket option 42 of level 1 is not emulated, and gives ENOPROTOOPT\n")


def test_two_ends_that_wait_for_each_other_are_a_deadlock():
    result = run_emustub(small("x86-64", """
        #include <sys/socket.h>
        int main(void) {
            int pair[2];
            socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
            return read(pair[fork() == 0], pair, 1);
        }"""))
    assert result.returncode == 124 and "socket:[" in result.stderr


def test_the_c_library_finds_the_interfaces(cpu):
    result = run_emustub(small(cpu, """
        #include <ifaddrs.h>
        #include <net/if.h>
        #include <netdb.h>
        int main(void) {
            struct ifaddrs* one;
            struct addrinfo* found;
            char text[64];
            for (struct if_nameindex* name = if_nameindex(); name->if_index; ++name) printf("%s ", name->if_name);
            for (getifaddrs(&one); one; one = one->ifa_next) {
                if (getnameinfo(one->ifa_addr, 28, text, 64, 0, 0, NI_NUMERICHOST) == 0)
                    printf("%s=%s/%x ", one->ifa_name, text, one->ifa_flags & (IFF_UP | IFF_LOOPBACK));
            }
            getaddrinfo("localhost", "80", 0, &found);
            getnameinfo(found->ai_addr, found->ai_addrlen, text, 64, 0, 0, NI_NUMERICHOST);
            puts(text);
        }"""))
    assert result.stdout == "lo eth0 br0 lo=127.0.0.1/9 eth0=10.0.2.15/1 br0=192.168.1.1/1 lo=::1/9 127.0.0.1\n"
    assert result.stderr == ""


def shell(architecture, script, *options):
    return run_emustub(*options, busybox(architecture), "sh", "-c", script)


@pytest.mark.parametrize("architecture", ["amd64", "i386", "mipsel"])
def test_busybox_sets_the_interfaces_up_one_way_and_sees_it_the_other(architecture):
    result = shell(architecture, """
        ifconfig br0 172.16.5.1 netmask 255.255.255.0 hw ether 02:00:00:00:00:77 mtu 1400
        route add -net 10.9.0.0 netmask 255.255.0.0 gw 172.16.5.9
        ip addr show br0; ip route
        ip addr add 10.7.0.1/16 dev eth0; ip addr del 10.0.2.15/24 dev eth0; ip route del default
        ip route add 10.8.0.0/16 via 10.7.0.2; ip link set br0 down
        ifconfig; route -n; ping -c 1 10.7.0.1""", "--user", "0")
    for text in ("br0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1400", "link/ether 02:00:00:00:00:77",
                 "inet 172.16.5.1/24 brd 172.16.5.255", "10.9.0.0/16 via 172.16.5.9 dev br0", "inet addr:10.7.0.1",
                 "inet6 addr: ::1/128 Scope:Host", "1 packets received"):
        assert text in result.stdout
    assert re.findall(r"^(\S+) +(\S+) +255\S+ +(\w+) .* (\w+)$", result.stdout, re.M) == [
        ("10.8.0.0", "10.7.0.2", "UG", "eth0"), ("10.7.0.0", "0.0.0.0", "U", "eth0")]
    assert "br0       Link" not in result.stdout and result.stderr == ""


def test_only_root_changes_an_interface():
    result = shell("amd64", "ifconfig br0 10.1.1.1; ifconfig vlan1; ifconfig br0", "--user", "1000")
    assert "192.168.1.1" in result.stdout and "Operation not permitted" in result.stderr
    assert "takes --user 0" in result.stderr and "'vlan1'; there are lo, eth0 and br0" in result.stderr


@pytest.mark.parametrize("architecture", ["amd64", "mipsel"])
def test_nc_talks_to_nc(architecture):
    result = shell(architecture, """
        nc -l -p 7000 -e tr a-z A-Z &
        until netstat -ltn | grep -q ':7000 .*LISTEN'; do :; done
        echo hello | nc localhost 7000""".replace("tr a-z", f"{busybox(architecture)} tr a-z"))
    assert result.stdout == "HELLO\n"


PYTHON = """
import asyncio, multiprocessing.connection, socket, threading

async def serve(reader, writer):
    writer.write((await reader.read()).upper())
    writer.close()

async def ask(port, number):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"word %d " % number * 20000)
    writer.write_eof()
    return len(reply := await reader.read()), reply[:7]

async def main():
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        print(await asyncio.gather(*(ask(server.sockets[0].getsockname()[1], number) for number in range(3))))
        print(await asyncio.to_thread(sum, [1, 2]))

asyncio.run(main())
near, far = multiprocessing.Pipe()
child = multiprocessing.Process(target=lambda: far.send(far.recv() * 2))
child.start()
near.send("ab")
print(near.recv(), child.join())
"""


def test_python_has_asyncio_and_multiprocessing():
    command = ["/usr/bin/python3", "-I", "-c", PYTHON]
    assert_same(run_emustub("--mount", "/usr/lib:/usr/lib", *command), run(command))


@pytest.mark.parametrize("name", ["x86-64", "mips"])
def test_wild_calls_do_no_harm(name):
    result = run_emustub("--user", "0", "--discard", guest(name, "wild_sockets"), "1", "10000")
    assert (result.stdout, result.returncode) == ("alive\n", 0), result.stderr[-500:]
