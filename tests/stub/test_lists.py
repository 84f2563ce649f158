"""`monitor writes` and `monitor calls`."""

import re
from pathlib import Path

import pytest

from debuggers import Client, Server, debug, debug_lldb, symbols
from guests import CPUS, compile_guest

SUMS = [n * (n + 1) // 2 for n in range(11)]


def program(cpu="x86-64", linking="-static"):
    return compile_guest(cpu, Path("traced.c"), "-g", "-O0", "-w", linking, "-pthread")


@pytest.fixture
def finished():
    """Gives a client whose guest has run a scene, and stands at `done`."""
    def start(cpu, *words):
        servers.append(Server(program(cpu), *words))
        client = Client(servers[-1].endpoint)
        client.ask("QPassSignals:14")  # SIGCHLD
        client.run_to(symbols(CPUS[str(cpu)], program(cpu))["done"])
        return client
    servers = []
    yield start
    for server in servers:
        server.__exit__()


def test_the_past_and_the_future_are_listed_and_the_guest_stays(cpu, finished):
    with finished(cpu, "sum") as client:
        writes, calls = client.json("writes total")["writes"], client.json("calls add")["calls"]
        values = [[int.from_bytes(bytes.fromhex(one[key]), cpu.byte_order) for key in ("before", "after")]
                  for one in writes]
        assert values == [list(pair) for pair in zip(SUMS, SUMS[1:])]
        assert [[value["text"] for value in (*one["arguments"], one["result"])] for one in calls] == \
            [[str(SUMS[n - 1]), str(n), str(SUMS[n])] for n in range(1, 11)]
        assert all(one["caller"].startswith("sum+") for one in calls)
        for row, pc in ((writes[4], "pc"), (calls[4], "entry"), (None, None)):
            client.monitor(f"goto {row['tick'] if row else 0}")
            place = client.json("now")["tick"], client.json("digest")
            assert not row or client.json("now")["pc"] == row[pc]
            assert (client.json("writes total")["writes"], client.json("calls add")["calls"]) == (writes, calls)
            assert (client.json("now")["tick"], client.json("digest")) == place


@pytest.mark.parametrize("command", ["writes total", "calls add"])
def test_a_long_list_comes_in_parts(finished, command):
    key = command.split()[0]
    with finished("x86-64", "sum", "250") as client:
        whole = client.json(f"{command} --count 1000")
        assert len(whole[key]) == 250 and whole["next"] is None
        ticks = []
        while command:
            text = client.monitor(command)
            ticks += map(int, re.findall(r"^ *(\d+)  ", text, re.M))
            command = "".join(re.findall("`monitor (.*)` goes on", text))
        assert ticks == [row["tick"] for row in whole[key]]


def test_system_calls_recursion_and_longjmp(cpu, tmp_path):
    (tmp_path / "input").write_text("hello")
    debug(
        ["--stdin", tmp_path / "input", program(cpu), "calls"], "break done", "continue",
        ("monitor writes line 32", r"at \+0 from 0x0 to 0x(6f6c6c6568|68656c6c6f), by the system call read\(0, ",
         r"at \+9 from 0x0 to 0x78, by `.*` at calls\+"),
        ("monitor calls factorial", r"\(n=4\) = 24, from calls.*\(n=3\) = 6, from factorial.*= 2,.*\(n=1\) = 1,"),
        ("monitor calls slow", r"leaves=0\) = 5000,.*leaves=1\) \[left without returning\].*leaves=0\) = 5000,"),
        ("monitor calls strlen", r'strlen\((\w+=)?"hello"\) = 5, from \w*puts'),
        ("monitor calls twice", "there are no calls"),
        ("monitor calls nonsense", "nonsense"),
        ("monitor calls", "usage"), ("monitor writes total --count", "usage"), ("monitor writes total 0", "LEN must"),
    )


def test_a_library_s_function_is_found_before_it_is_loaded():
    debug(["--stdin", "/dev/null", program("x86-64", "-pie"), "calls"], "break done", "continue", "monitor restart",
          ("monitor calls puts", r"puts\(.*\) = 1, from calls"))


def test_a_hook_s_calls_and_writes(tmp_path):
    (tmp_path / "input").write_text("hello")
    debug(["--hook", "factorial=7", "--hook", "clear=like:bzero", "--stdin", tmp_path / "input", program(), "calls"],
          "break done", "continue", ("monitor calls factorial", r"\(n=4\) = 7,"),
          ("monitor writes line 2", "from 0x6568 to 0x0, by the hook at clear"))


def test_threads_are_named(cpu, finished):
    with finished(cpu, "threads") as client:
        writes, calls = client.json("writes total")["writes"], client.json("calls add")["calls"]
        assert len(calls) == 6 and len({one["thread"] for one in calls}) == 2
        assert [one["thread"] for one in writes] == [one["thread"] for one in calls]
        assert all(", in thread " in client.monitor(command) for command in ("writes total", "calls add"))


def test_a_child_s_calls_count_and_its_writes_only_in_shared_memory(finished):
    with finished("x86-64", "forks") as client:
        assert [one["result"]["text"] for one in client.json("calls add")["calls"]] == ["2", "4", "6"]
        assert [one["after"] for one in client.json("writes total")["writes"]] == ["02000000", "06000000"]
        pointer = bytes.fromhex(client.read(symbols(CPUS["x86-64"], program())["shared"], 8))
        shared = client.json(f"writes {int.from_bytes(pointer, 'little'):#x} 4")["writes"]
        assert [one["after"] for one in shared] == ["04000000", "06000000"]


def test_an_interrupt_leaves_the_guest_where_it_stood(finished):
    with finished("x86-64", "sum", "100000") as client:
        place = client.json("digest")
        for command in ("writes total", "calls add"):
            client.console = ""
            client.send("qRcmd," + f"{command} --count 100000".encode().hex())
            assert client.interrupt() == "E01" and "interrupted" in client.console
            assert client.json("digest") == place


def test_in_lldb():
    debug_lldb([program(), "sum"], "b done", "continue",
               ("process plugin packet monitor writes total", "from 0x2d to 0x37"),
               ("process plugin packet monitor calls add", r"add\(a=45, b=10\) = 55"))
