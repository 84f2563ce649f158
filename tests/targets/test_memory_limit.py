"""Only what a guest touches counts against its memory."""

from pathlib import Path

import pytest

from debuggers import Client, Server
from guests import compile_guest, run_emustub, run_oracle


def program():
    return compile_guest("x86-64", Path("greedy.c"), "-O1", "-static", "-pthread")


def greedy(part, *options):
    return run_emustub(*options, program(), part)


def as_natively(part):
    theirs = run_oracle("x86-64", program(), part)
    assert theirs.stdout and theirs.returncode == 0
    return theirs.stdout, "", 0


def outcome(result):
    return result.stdout, result.stderr, result.returncode


@pytest.mark.unsanitized
def test_a_vast_reservation_costs_only_what_is_touched():
    assert outcome(greedy("sparse")) == as_natively("sparse")


def test_emptying_a_vast_reservation_replays():
    with Server(program(), "sparser") as server, Client(server.endpoint) as client:
        client.ask("c")
        end = client.json("now")["tick"] - 1
        client.monitor(f"goto {end}")
        digest = client.json("digest")
        for tick in (0, end):
            client.monitor(f"goto {tick}")
        assert client.json("now")["tick"] == end and client.json("digest") == digest


def test_a_thousand_threads_have_large_stacks():
    assert outcome(greedy("stacks")) == as_natively("stacks")


def test_forks_share_what_none_of_them_writes():
    assert outcome(greedy("forks")) == as_natively("forks")


def test_a_request_for_more_than_there_is_gets_an_error_and_a_line():
    result = greedy("at-once")
    assert result.stdout == "1 1 0\n" and "more than 8 GiB of memory at once" in result.stderr


def test_the_largest_process_is_killed_and_the_others_go_on():
    result = greedy("hog", "--history", "0")
    assert (result.stdout, result.returncode) == ("signal 9\nstatus 0\n", 0)
    assert result.stderr.count("more than 8 GiB of memory, so its largest process") == 1


def test_a_program_built_with_addresssanitizer_finds_its_bug():
    source = """
        #include <stdlib.h>
        int main(int argc, char** argv) { char* bytes = malloc(8); free(bytes); return argc > 1 ? bytes[1] : 7; }
        const char* __asan_default_options(void) { return "detect_leaks=0:symbolize=0"; }"""
    program = compile_guest("x86-64", source, "-fsanitize=address", "-w")
    assert outcome(run_emustub(program)) == ("", "", 7)
    result = run_emustub(program, "bug")
    assert result.returncode == 1 and "heap-use-after-free" in result.stderr
