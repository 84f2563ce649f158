"""Sockets and epoll inside a machine do what they do on the host's kernel."""

import pytest

from guests import run_emustub, run_oracle
from test_linux_calls import assert_same, guest

GUESTS = ["unix_sockets", "ip_sockets", "events"]


@pytest.mark.parametrize("name", GUESTS)
def test_family_matches_the_host(cpu, name, engine, tmp_path):
    ours = run_emustub("--engine", engine, guest(cpu, name), cwd=tmp_path, input="a line\n")
    assert_same(ours, run_oracle("x86-64", guest("x86-64", name), cwd=tmp_path, input="a line\n"))
    assert "not emulated" not in ours.stderr
