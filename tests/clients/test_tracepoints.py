"""gdb's tracepoints, as its users work with them."""

import re
from pathlib import Path

import pytest

from debuggers import Client, Server, debug, gdb, symbols
from guests import CPUS, compile_guest

LOST = "only what was collected"


def program(cpu="x86-64"):
    return compile_guest(cpu, Path("traced.c"), "-g", "-O0", "-w", "-static", "-pthread")


@pytest.fixture
def actions(tmp_path):
    """The command that gives the latest tracepoint these actions."""
    def write(*lines):
        script = tmp_path / f"{len(list(tmp_path.iterdir()))}.gdb"
        script.write_text("\n".join(["actions", *lines, "end\n"]))
        return f"source {script}"
    return write


def collected(count):
    return "tstatus", rf"Collected {count} trace frames"


def test_a_frame_shows_everything_and_a_file_what_was_collected(cpu, engine, actions, tmp_path):
    session = debug(
        ["--engine", engine, program(cpu), "sum"],
        "break done", "tvariable $sum = 1000", "trace add if b % 2 == 0",
        actions("collect b, total", "collect/s label", "teval $sum = $sum + b"),
        "tstart", "continue", "monitor digest", "tstop", collected(5),
        ("print $sum", "= 1030"),
        ("tfind 2", "Found trace frame 2"),
        ("backtrace", r"add \(a=15, b=6\).*sum \(last=10\).*main"),
        ("print uncollected", "= -5"),
        ("print $sum", "= 1012"),
        ("monitor frames", "add .*sum .*main"),
        ("monitor stack", "argument: b"),
        ("tdump", "b = 6\ntotal = 15\n"),
        "tfind -", ("print {b, total, uncollected}", "{4, 6, -3}"),
        ("set var total = 1", "Cannot access memory"),
        ("monitor goto start", "tfind none"),
        ("monitor hook add=1", "tfind none"),
        "tfind none", ("backtrace", "#0 +done"), "monitor digest",
        f"tsave {tmp_path / 'saved'}",
        (f"tsave -r {tmp_path / 'remote'}", "may not write"),
        ("continue", "exited normally"),
    )
    assert len(set(re.findall(r"^0x\w{16}$", session.text, re.M))) == 1
    assert not (tmp_path / "remote").exists()
    gdb(f"file {program(cpu)}", f"target tfile {tmp_path / 'saved'}", collected(5),
        ("info tracepoints", "trace only if b % 2 == 0"), "tfind 4",
        ("print b", "= 10"), ("print total", "= 45"), ("print label", '"a label"'),
        ("print uncollected", "<unavailable>"))


def test_a_string_ends_at_the_limit_of_its_action(actions, tmp_path):
    (tmp_path / "input").write_text("hello")
    debug(
        ["--stdin", tmp_path / "input", program(), "calls"],
        "break done", "trace clear", actions("collect/s3 bytes"), "tstart", "continue", "tstop", "tfind 0",
        ("print bytes", '"hel"<'), ("print line", "'l', <unavailable>, 111 'o'"),
    )


def test_steps_and_pass_counts(cpu, actions):
    session = debug(
        [program(cpu), "sum"],
        "break done", "trace add", actions("while-stepping 3", "collect $regs", "end"), "passcount 2",
        "tstart", "continue", collected(8), ("tstatus", "stopped by tracepoint 2"),
        *(step for frame in range(4, 8) for step in (f"tfind {frame}", "print/x $pc")),
        "tfind 4", "monitor mark hit", "tfind none", "monitor goto hit",
        *(step for _ in range(4) for step in ("print/x $pc", "stepi")),
    )
    places = re.findall(r"^\$\d+ = (\w+)", session.text, re.M)
    assert places[:4] == places[4:] and len(set(places)) == 4


def test_a_stretch_that_has_run_is_traced_once(cpu):
    debug(
        [program(cpu), "sum"],
        "break done", "continue", "monitor restart", "trace add", "tstart",
        "break add if b == 4", "continue", collected(4),
        ("print twice(4)", "= 8"), "next", "reverse-continue", "next", collected(4),
        "delete 3", "continue", collected(10),
        "reverse-continue", "continue", collected(10), "tstop",
        "tfind 3", ("print {b, uncollected}", "{4, -3}"),
    )


def test_a_function_that_gdb_calls_is_traced_and_the_interrupted_hit_is_not_doubled():
    debug(
        [program(), "sum", "2"],
        "break add", "trace add", "trace twice", "tstart", "continue", ("print twice(4)", "= 8"),
        "delete 1", "break done", "continue", collected(3), "tstop",
        "tfind 0", ("backtrace", r"add \(a=0, b=1\).*main"),
        ("tfind 1", LOST, "tracepoint 3"),
        "tfind 2", ("print b", "= 2"),
    )


def test_frames_of_a_discarded_future_keep_what_was_collected(actions):
    debug(
        [program(), "sum"],
        "break done", "trace add", actions("collect total"), "tstart", "continue",
        "tbreak add if b == 8", "reverse-continue", ("set var total = b = 100", "new future"), "continue",
        collected(13), "tstop",
        "tfind 6", ("print {total, uncollected}", "{21, -6}"),
        ("tfind 9", LOST), ("print total", "= 45"), ("print uncollected", "<unavailable>"),
        ("monitor stack", "does not hold"),
        "tfind 11", ("print {total, uncollected}", "{128, -100}"),
    )


def test_without_history_a_frame_has_what_was_collected(cpu, actions):
    debug(
        ["--history", "0", program(cpu), "sum"],
        "break done", "trace add", actions("collect b, total"), "tstart", "continue", "tstop",
        ("tfind 3", LOST), ("print b", "= 4"), ("print total", "= 6"), ("print uncollected", "<unavailable>"),
        ("x/i $pc", r"<add\+\d+>:\s+\w+"), "tfind none", ("print uncollected", "= -10"),
    )


def test_each_frame_shows_its_own_thread(cpu):
    session = debug(
        [program(cpu), "threads"],
        "break done", "trace add", "tstart", "continue", collected(6), "tstop",
        *(step for frame in range(6) for step in (f"tfind {frame}", ("backtrace", "worker"))),
        ("info threads", r"\* 1 "), ("backtrace", "worker"), "tfind none", ("continue", "exited normally"),
    )
    assert set(re.findall(r"add \(a=(\d+), b=(\d)\)", session.text)) == {(a, b) for a in ("100", "200") for b in "012"}


def test_forks_are_traced_too():
    debug(
        [program(), "forks"],
        "break done", "trace add", "tstart", "continue", collected(3), "tstop",
        "tfind 1", ("backtrace", r"a=2, b=2.*forks"), "tfind", ("print {a, total}", "{3, 2}"),
        "tfind none", ("continue", "exited normally"),
    )


def test_a_full_buffer_stops_the_trace_unless_it_is_circular():
    debug(
        [program(), "sum", "100"],
        "break done", "trace add", "set trace-buffer-size 1000", "tstart", "continue",
        ("tstatus", "buffer was full"), "tfind start", ("print b", "= 1\n"), "tfind none",
        "monitor restart", "set circular-trace-buffer on", "tstart", "continue", "tstop",
        ("tstatus", r"Buffer contains \d+ trace frames \(of 100 created total\)"),
        "tfind start", ("print b", r"= 9\d\n"),
    )


def test_a_bad_pointer_does_not_stop_the_trace_and_a_division_by_zero_does(actions):
    debug(
        [program(), "sum"],
        "break done", "trace add if 100 / (5 - b)", actions("collect *shared, shared[b]"), "tstart", "continue",
        ("tstatus", r"stopped by an error \(division by zero, tracepoint 2\)"), collected(4),
    )


def test_the_next_client_finds_a_trace_that_went_on(actions):
    with Server(program(), "sum") as server:
        connect = f"target remote {server.endpoint}"
        gdb(connect, "tvariable $hits", "trace add", actions("teval $hits = $hits + 1"), "set disconnected-tracing on",
            "tstart some notes", "break add if b == 3", "continue", "disconnect")
        gdb((connect, "Created tracepoint 1"), ("tstatus", "is running", "some notes"), "break done", "continue",
            ("print $hits", "= 10"), "tstop", "tfind 0", ("print b", "= 1\n"), "disconnect")
        gdb(connect, ("backtrace", "#0 +done"))


def test_nothing_changes_the_machine_while_a_frame_is_selected():
    names = symbols(CPUS["x86-64"], program())
    with Server(program(), "sum") as server, Client(server.endpoint) as client:
        assert [client.ask(packet) for packet in ("QTinit", f"QTDP:1:{names['add']:x}:E:0:0", "QTStart")] == ["OK"] * 3
        client.run_to(names["done"])
        before = client.json("now"), client.json("digest")
        assert client.ask("QTFrame:1") == "F1T1"
        for packet in ("c", "s", "bc", "bs", "vCont;c", "P0=" + "11" * 8, f"M{names['total']:x},1:77", "_M10,rw"):
            assert client.ask(packet) == "E01", packet
        for packet in ("QTDP:0:1:E:0:0", "QTDP:-1:1:Q", "QTDP:2:1:E:0:0:X1,ff", "QTFrame:pc", "qTBuffer:0", "QTDV:1"):
            assert client.ask(packet) == "E16", packet
        assert client.ask("QTFrame:ffffffff") == "OK"
        after = client.json("now"), client.json("digest")
        assert [after[0][key] for key in ("tick", "latest")] == [before[0][key] for key in ("tick", "latest")]
        assert after[1] == before[1]
