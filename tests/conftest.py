"""Fixtures for every end-to-end test. Guests are built and run with the `guests` package beside this file."""

import os
import resource
import signal
import socket
import tempfile

import pytest

import guests

os.environ["EMUSTUB_BLOCKS"] = "verify"
# Tests send these signals, which a sanitized build would take for faults of its own.
os.environ.setdefault("ASAN_OPTIONS", "handle_segv=0:handle_sigbus=0:handle_sigfpe=0")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # many guests crash on purpose, natively too
# nohup and a shell's & leave these ignored, and emustub would inherit that.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def temporary_directory():
    """emustub keeps what guests write in the temporary directory, so the tests get one that goes with them."""
    with tempfile.TemporaryDirectory() as path, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", path)
        yield


@pytest.fixture(scope="session")
def emustub():
    """The program under test: $EMUSTUB, or build/emustub."""
    assert guests.EMUSTUB.is_file(), f"{guests.EMUSTUB} is missing: build it, or set EMUSTUB"
    return guests.EMUSTUB


@pytest.fixture
def port():
    """A TCP port on loopback that stays ours, yet that emustub can listen on."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def pytest_addoption(parser):
    parser.addoption("--cpu", action="append", choices=guests.ALL_CPUS, help="for the tests that take any CPU")


def pytest_generate_tests(metafunc):
    """Runs a test that takes a `cpu` once for each, unless it names its own, and likewise for an `engine`."""
    given = [mark.args[0].replace(",", " ").split() for mark in metafunc.definition.iter_markers("parametrize")]
    if "cpu" in metafunc.fixturenames and not any("cpu" in names for names in given):
        more = [name for mark in metafunc.definition.iter_markers("also_on") for name in mark.args]
        names = metafunc.config.getoption("cpu") or [*guests.CPUS, *more]
        metafunc.parametrize("cpu", [guests.ALL_CPUS[name] for name in names], ids=str, scope="session")
    if "engine" in metafunc.fixturenames and not any("engine" in names for names in given):
        metafunc.parametrize("engine", guests.engines(), scope="session")
