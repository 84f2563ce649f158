"""Among threads and processes too, however a tick is reached, the machine there is the one that a fresh run gives."""

import contextlib
import random
import re
import zlib
from pathlib import Path

import pytest

from debuggers import Client, Server, symbols
from guests import compile_guest

OFFERS = "qSupported:multiprocess+;no-resumed+"


def crowd(cpu):
    return compile_guest(cpu, Path("crowd.c"), "-O1", "-w", "-static", "-pthread")


@contextlib.contextmanager
def session(cpu, seed, *options):
    repeatable = ["--seed", str(seed), "--schedule", "chaos", "--clock", "ticks"]
    with Server(*repeatable, *options, crowd(cpu)) as server, Client(server.endpoint) as client:
        client.ask(OFFERS)
        assert client.ask("QPassSignals:14") == "OK"
        yield client


def threads(client):
    return client.ask("qfThreadInfo")[1:].split(",")


def place(client):
    return client.json("now")["tick"], client.json("digest")["digest"]


def resume(client, packet):
    """A step stops for SIGCHLD, which would be lost unless it is passed on."""
    stop = client.ask(packet)
    while found := re.match("T14.*thread:(.*);", stop):
        stop = client.ask(f"vCont;S14:{found[1]}")
    assert re.match("T05|N", stop)
    return stop


def go_to(client, tick):
    """By the distance, so that the client keeps its process."""
    client.monitor(f"goto {tick - client.json('now')['tick']:+}")


def random_points(dice, names):
    points = [f"0,{names[name]:x},1" for name in dice.sample(["mix", "talk", "on_child"], dice.randrange(3))]
    watched = [names["cells"] + dice.randrange(250) for _ in range(dice.randrange(2))]
    return points + [f"{dice.randint(2, 4)},{address:x},4" for address in watched]


@contextlib.contextmanager
def inserted(client, points):
    assert all(client.ask("Z" + point) == "OK" for point in points)
    yield
    assert all(client.ask("z" + point) == "OK" for point in points)


def wander(client, dice, names, end):
    """Through the past, one thread or all at a time, in both directions."""
    with inserted(client, [*random_points(dice, names), f"0,{names['done']:x},1"]):
        go_to(client, dice.randrange(end - 100))
        for _ in range(dice.randrange(10)):
            thread = dice.choice(threads(client))
            assert client.ask("Hg" + thread) == "OK"
            packet = dice.choice(["c", "bc", "bs", "bs", f"vCont;s:{thread}", f"vCont;s:{thread};c"])
            resume(client, packet)
            if client.json("now")["tick"] >= end:
                break


@pytest.fixture
def seed(cpu, engine):
    return zlib.crc32(f"{cpu} {engine}".encode())


def test_seeking_equals_a_fresh_run(cpu, engine, seed):
    names = symbols(cpu, crowd(cpu))
    dice = random.Random(seed)
    with session(cpu, seed, "--engine", engine) as client:
        assert client.run_to(names["done"]).startswith("T05")
        end = client.json("now")["tick"]
        for _ in range(4):
            wander(client, dice, names, end)
            tick = client.json("now")["tick"]
            with session(cpu, seed, "--history", "0", "--limit", str(tick)) as fresh:
                if tick > 0:
                    fresh.ask("c")
                assert place(client) == place(fresh)


def steer(client, dice, names):
    """A live run in which single threads are resumed, which changes the schedule. Gives the places that it passed."""
    places = []
    client.run_to(names["talk"])
    for _ in range(25):
        runnable = re.findall(r'<thread id="([^"]*)"[^>]*/>', client.ask("qXfer:threads:read::0,ffff"))
        if runnable:
            thread = dice.choice(runnable)
            for _ in range(dice.randrange(6)):
                if resume(client, f"vCont;s:{thread}" + dice.choice(["", ";c"])) == "N":
                    break
        resume(client, "s")
        with inserted(client, [f"0,{names['mix']:x},1", *random_points(dice, names)]):
            assert client.ask("c").startswith("T05")
        places.append(place(client))
    return places


def test_resuming_single_threads_is_replayed_and_repeats(cpu, engine, seed):
    names = symbols(cpu, crowd(cpu))
    with session(cpu, seed, "--history", "0") as fresh:
        expected = steer(fresh, random.Random(seed), names)
    with session(cpu, seed, "--engine", engine) as client:
        assert steer(client, random.Random(seed), names) == expected
        assert client.run_to(names["done"]).startswith("T05")
        end, dice = client.json("now")["tick"], random.Random(seed)
        for tick, digest in dice.sample(expected, 8):
            wander(client, dice, names, end)
            go_to(client, tick)
            assert place(client) == (tick, digest)
