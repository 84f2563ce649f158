"""Going backwards, as a user of gdb does it."""

import re
import time
from pathlib import Path

import pytest

from debuggers import HISTORY_START, Client, Server, debug, gdb, symbols
from guests import CPUS, compile_guest


def program(cpu):
    return compile_guest(cpu, Path("history.c"), "-g", "-O0", "-w", "-static")


def test_conditions_and_watchpoints_work_backwards(cpu, engine):
    session = debug(
        ["--engine", engine, program(cpu), "sum"],
        "break done", "continue",
        "break add if b == 50",
        ("reverse-continue", r"add \(a=1225, b=50\)"),
        "delete",
        "watch total",
        ("reverse-continue", "Old value = 1225\nNew value = 1176"),
        ("continue", "Old value = 1176\nNew value = 1225"),
        "condition 3 total == 10",
        ("reverse-continue", "New value = 10\n", r"b=5\)"),
        "delete",
        ("reverse-finish", r"sum \(\)"),
        ("reverse-continue", HISTORY_START),
        ("monitor now", "tick 0 "),
        ("continue", "exited normally"),
    )
    assert session.text.count("total 5050") == 1


def test_input_time_randomness_and_timers_are_replayed(cpu, engine, tmp_path):
    (tmp_path / "input").write_text("a line\n")
    look = ["print line", "print outside", "print spins", "monitor now", "monitor digest"]
    session = debug(
        ["--engine", engine, "--stdin", tmp_path / "input", program(cpu), "world"],
        "break done", "continue", *look,
        "tbreak on_signal",
        ("reverse-continue", "on_signal"),
        "watch line[0]",
        ("reverse-continue", "Old value = 97 'a'\nNew value = 0", "read|syscall"),
        "delete 3",
        ("monitor restart", "tick 0 "),
        ("print outside.random", "= 0\n"),
        ("continue", "Breakpoint 1, done"), *look,
    )
    values = [re.sub(r"^\$\d+", "", output) for output in session.outputs]
    assert values[2:7] == values[-5:]
    assert session.text.count("got a line") == 1


def test_mappings_come_and_go(cpu):
    debug(
        [program(cpu), "mapping"],
        "break done", "continue",
        ("print *(int*) 0x20000000", "Cannot access memory"),
        "tbreak here", "reverse-continue",
        ("print *(int*) 0x20000000", "= 1234"),
        "tbreak mapping", "reverse-continue",
        ("print *(int*) 0x20000000", "Cannot access memory"),
    )


def test_rewritten_code_runs_as_it_was(cpu, engine):
    debug(
        ["--engine", engine, program(cpu), "rewrite"],
        "break done", "continue",
        "tbreak here if step == 2", "reverse-continue",
        "tbreak here", ("continue", "step=3"),
        ("print result", "= 2\n"),
        ("continue", "done"),
        ("print result", "= 20\n"),
    )


def test_a_change_in_the_past_starts_a_new_future_and_files_rewind(cpu):
    debug(
        [program(cpu), "file"],
        "break done", ("continue", "one two three\n"),
        "monitor mark late",
        "tbreak here", "reverse-continue",
        "set var leave = 0",
        ("monitor mark", "late"),  # a write that changes nothing loses nothing
        ("set var leave = 1", r"a new future starts at tick \d+; the \d+ ticks recorded after it are gone"),
        ("monitor goto late", "there is no mark 'late'"),
        ("continue", "one three\n"),
        "tbreak main", "reverse-continue",
        ("print leave", "= 0\n"),
        ("continue", "^\nBreakpoint 1, done"),
        ("print leave", "= 1\n"),
    )


def test_moves_pass_over_a_call_that_gdb_made(cpu):
    session = debug(
        [program(cpu), "sum"],
        "break add", "continue", "delete",
        "print $pc", "stepi",
        ("print count_call()", "= 1\n"),
        "stepi", "print $pc",
        "reverse-stepi 2", "print $pc",
        ("print calls", "= 0\n"),
        "break count_call",
        "stepi 2", "print $pc",
        ("print calls", "= 1\n"),
        ("reverse-continue", HISTORY_START),
    )
    before, after, back, again = (output.split("=")[1] for output in session.outputs if "(void (*)())" in output)
    assert (back, again) == (before, after)


def test_gdb_follows_goto(cpu):
    debug(
        [program(cpu), "fault"],
        "break add if b == 7", "continue",
        ("monitor mark seven", r"seven is tick \d+"),
        "display total",
        ("continue", "received signal SIGSEGV"),
        "watch total",
        ("monitor goto seven", r"^tick \d+ at [^\n]*\n#0 +add \(a=21, b=7\)", "total = 21"),
        ("continue", "Old value = 21\nNew value = 28"),  # neither the old signal nor the breakpoint gets in the way
        "delete",
        ("monitor goto end", "#0 .*main", "total = 5050"),
        ("continue", "received signal SIGSEGV"),
        ("continue", "terminated with signal SIGSEGV"),
        ("monitor goto seven", r"add \(a=21, b=7\)"),
        ("monitor goto -1", "tick"),
        ("monitor goto 1T", "has not reached tick 1099511627776 yet"),
        ("monitor mark 5", "already means a tick"),
    )


def test_plain_gdb_is_told_what_to_type():
    with Server(program("x86-64"), "sum") as server:
        session = gdb(f"target remote {server.endpoint}", "break add", "continue", "monitor mark first", "continue",
                      "monitor goto first", "disconnect")
        *flushes, source = re.findall("^  (.*)", session.outputs[5], re.M)
        connect = f"target remote {server.endpoint}"
        gdb(connect, "break add", ("continue", "b=2"), "monitor goto first", *flushes, ("frame", "b=1"), "disconnect")
        gdb(connect, source, ("monitor restart", r"^tick 0 [^\n]*\n#0 [^\n]*_start"))


def test_restart_loads_anew_without_history():
    debug(
        ["--history", "0", program("mips"), "sum"],
        "break done", "continue",
        ("monitor goto 5", "there is no history"),
        ("monitor restart", "loaded anew", "__start"),
        ("continue", "total 5050"),
    )


def test_a_hundred_watches_fire_both_ways(cpu, engine):
    names = symbols(cpu, program(cpu))
    watches = [(names["bytes"] + i, 1) for i in range(100)] + [(names["bytes"] + 101, 4096)]
    expected = [names["bytes"] + i for i in [*range(100), 4100]]
    with Server("--engine", engine, program(cpu), "fill") as server, Client(server.endpoint) as client:
        def hits(resume, step):
            for address, size in watches:
                client.ask(f"Z2,{address:x},{size:x}")
            while found := re.search("watch:(\\w+)", client.ask(resume)):
                address = int(found[1], 16)
                yield address
                if cpu.is_mips:  # the debugger steps over the access itself
                    watch = "2,{:x},{:x}".format(*watches[min(address - names["bytes"], 100)])
                    assert [client.ask(packet)[0] for packet in ("z" + watch, step, "Z" + watch)] == list("OTO")

        client.run_to(names["main"])
        client.ask(f"Z0,{names['done']:x},1")
        assert list(hits("c", "s")) == expected
        client.ask(f"Z0,{names['main']:x},1")
        assert list(hits("bc", "bs")) == expected[::-1]


def test_a_search_can_be_interrupted_and_taken_up_again():
    names = symbols(CPUS["x86-64"], program("x86-64"))
    with Server(program("x86-64"), "spin", "100000") as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        end = client.json("now")["tick"]
        client.ask(f"Z0,{names['main']:x},1")
        client.socket.sendall(b"+$bc#c5\x03")
        assert client.receive().startswith("T02")
        assert end // 2 < client.json("now")["tick"] <= end
        assert client.ask("bc").startswith("T05")
        assert client.json("now")["pc"] == hex(names["main"])


def cpu_time(server):
    """In the kernel's clock ticks."""
    return sum(map(int, Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]))


def test_a_step_back_through_coarse_history_can_be_interrupted():
    names = symbols(CPUS["x86-64"], program("x86-64"))
    operands = ["--history", "24M", "--stdin", "/dev/null", program("x86-64"), "scatter", "96"]
    with Server("--engine", "interpreter", *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        end, digest = client.json("now")["tick"], client.json("digest")
        idle = cpu_time(server)
        client.send("bs")
        while cpu_time(server) < idle + 3:  # until the replay is under way
            time.sleep(0.005)
        assert client.interrupt().startswith("T02")
        assert client.json("now")["tick"] < end - 1
        client.run_to(names["done"])
        assert client.json("digest") == digest


def test_a_long_search_prints_its_progress():
    names = symbols(CPUS["x86-64"], program("x86-64"))
    count_down = "232710" "2201" "03" "28" "200003" "27"  # from 10,000 to 0, so the condition is slow and false
    with Server(program("x86-64"), "spin", "1000000") as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        assert client.ask(f"Z0,{names['strtoul']:x},1;X{len(count_down) // 2:x},{count_down}") == "OK"
        client.send("bc")
        while "$O" not in client.pending:
            client.pending += client.socket.recv(4096).decode()
        assert client.interrupt().startswith("T02")
        assert re.match(r"emustub: searched \d+% of history; Ctrl-C stops here\n", client.console)


def test_an_interrupted_search_for_a_writer_leaves_the_guest_where_it_was():
    names = symbols(CPUS["x86-64"], program("x86-64"))
    with Server(program("x86-64"), "spin", "100000") as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        before = client.json("now")["tick"], client.ask("g")
        packet = b"qRcmd," + b"writer total".hex().encode()
        client.socket.sendall(b"+$%s#%02x\x03" % (packet, sum(packet) % 256))
        assert client.receive() != "OK" and "interrupted" in client.console
        assert (client.json("now")["tick"], client.ask("g")) == before


def peak_memory(server):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())[1]) << 10


def numbered_blocks(path, size):
    """Input that has to be kept whole, as equal blocks would not be."""
    with open(path, "wb") as file:
        for offset in range(0, size, 1 << 16):
            file.seek(offset)
            file.write(b"%d" % offset)
        file.truncate(size)
    return path


@pytest.mark.parametrize("scene", ["churn", "drink"])
@pytest.mark.unsanitized
def test_history_stays_within_its_cap(scene, tmp_path):
    cap = 24 << 20
    blocks = numbered_blocks(tmp_path / "blocks", 20 * cap)
    names = symbols(CPUS["x86-64"], program("x86-64"))
    operands = ["--stdin", blocks, program("x86-64"), scene, "30"]  # 30 rounds of 16 MiB are 20 caps
    with Server("--history", "0", *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        without_history = peak_memory(server)
    with Server("--history", str(cap), *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        end, registers = client.json("now"), client.ask("g")
        for _ in range(10):
            assert "replaylog" not in client.ask("bs")
        assert client.json("now")["tick"] == end["tick"] - 10
        stop = client.run_to(names["main"], "bc")
        start = client.json("now")
        if scene == "drink":  # input has to be kept, while memory that began as zeros can be made again
            assert "replaylog:begin" in stop and 0 < start["tick"] == start["earliest"] < end["tick"]
            assert client.ask("qRcmd," + b"goto 0".hex()) != "OK" and "is forgotten" in client.console
        else:
            assert start["pc"] == hex(names["main"]) and start["earliest"] == 0
        client.run_to(names["done"])
        assert client.ask("g") == registers
        assert peak_memory(server) - without_history <= cap


def test_equal_answers_are_kept_once(tmp_path):
    cap = 24 << 20
    with open(tmp_path / "zeros", "wb") as zeros:
        zeros.truncate(4 * cap)
    names = symbols(CPUS["x86-64"], program("x86-64"))
    operands = ["--stdin", tmp_path / "zeros", program("x86-64"), "drink"]
    with Server("--history", str(cap), *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        digest = client.json("digest")
        client.run_to(names["main"], "bc")
        assert client.json("now")["earliest"] == 0
        client.run_to(names["done"])
        assert client.json("digest") == digest


@pytest.mark.parametrize("table", [12, 96], ids=["half the cap", "four times the cap"])
@pytest.mark.unsanitized
def test_history_gets_coarser_and_stays_whole_when_a_large_table_is_rewritten(table):
    cap = 24 << 20
    names = symbols(CPUS["x86-64"], program("x86-64"))
    operands = ["--stdin", "/dev/null", program("x86-64"), "scatter", str(table)]

    def look(client):
        return client.ask("g"), client.read(names["spins"], 4)

    with Server("--history", str(cap), *operands) as server, Client(server.endpoint) as client:
        client.fix_random_bytes(CPUS["x86-64"])
        client.run_to(names["here"])
        client.ask("bs")  # which leaves checkpoints with the table filled, however fast the host is
        client.run_to(names["done"])
        assert client.console.count("history gets coarser or shorter") == 1
        end = client.json("now")
        assert end["earliest"] == 0 and end["history_bytes"] <= cap
        for _ in range(30):
            assert "replaylog" not in client.ask("bs")
        before_end, digest = look(client), client.json("digest")
        assert "replaylog" not in client.run_to(names["here"], "bc")
        assert client.read(names["total"], 4) == bytes(4).hex()
        client.monitor(f"goto {end['tick'] - 30}")
        assert client.json("digest") == digest
        with_history = peak_memory(server)
    limit = str(end["tick"] - 30)
    with Server("--history", "0", "--limit", limit, *operands) as server, Client(server.endpoint) as client:
        client.fix_random_bytes(CPUS["x86-64"])
        client.ask("c")
        assert look(client) == before_end
        assert with_history - peak_memory(server) <= cap


@pytest.mark.unsanitized
def test_history_gets_shorter_when_a_large_table_is_older_than_it(tmp_path):
    cap = 24 << 20
    blocks = numbered_blocks(tmp_path / "blocks", 3 * cap)
    names = symbols(CPUS["x86-64"], program("x86-64"))
    operands = ["--stdin", blocks, program("x86-64"), "scatter", "96"]
    with Server("--history", "0", *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        without_history, registers = peak_memory(server), client.ask("g")
    with Server("--history", str(cap), *operands) as server, Client(server.endpoint) as client:
        client.run_to(names["done"])
        assert client.console.count("history gets coarser or shorter") == 1
        assert client.json("now")["earliest"] > 0 and client.ask("g") == registers
        assert [client.ask(packet)[:3] for packet in ("s", "s", "bs", "bs")] == ["T05"] * 4
        assert client.ask("g") == registers
        assert peak_memory(server) - without_history <= cap


def test_quit_kills_a_guest_that_was_taken_back_from_its_end():
    session = debug(["example:callme"], ("continue", "exited normally"), ("monitor goto 3", "tick 3 "),
                    ("reverse-stepi", "callme.s|\\d+\t"), ("monitor now", "tick 2 "), "set confirm on",
                    "quit")
    assert "etach" not in session.text


def test_a_short_move_back_passes_a_call_that_gdb_made():
    session = debug([program("x86-64"), "sum"], "break done", "continue", "monitor now", "print add(1, 2)",
                    "monitor goto -1")
    before, after = (int(re.search(r"tick (\d+)", session.outputs[index])[1]) for index in (2, 4))
    assert after == before - 1
