"""Makes `run`, `start` and `starti` start the program in emustub as native gdb would start it on the host.

gdb drops the quotes from a command line before it sends it to a stub. So emustub waits with a run until this has sent
the line as it was typed. The first moment at which gdb has that line is when it learns of the new process's thread.
"""

import os
import shlex
from typing import Any

import gdb

from . import connected_inferiors, load_file, monitor_json, reload_symbols

STARTERS = ("run", "start", "starti")


def output_of(command: str) -> str:
    """With any bytes that are not UTF-8 kept as they are."""
    try:
        return str(gdb.execute(command, to_string=True))
    except UnicodeDecodeError as error:
        return os.fsdecode(error.object)


def setting(name: str) -> str:
    return output_of(f"show {name}").partition('"')[2].rpartition('"')[0]


def command_line() -> str:
    line = setting("args")
    if not gdb.parameter("startup-with-shell"):
        line = shlex.join(line.split())
    terminal = setting("inferior-tty")
    return f"<>{shlex.quote(terminal)} >&0 2>&0 {line}" if terminal else line


def removed_variables() -> list[str]:
    """gdb tells a stub of each `unset environment NAME`, but not of an `unset environment` that removes all."""
    left = "\n" + output_of("show environment")
    return [name for name in os.environ if f"\n{name}=" not in left]


def reconnect() -> None:
    socket = gdb.convenience_variable("_emustub_socket")
    if socket is None or gdb.selected_inferior().connection is not None:
        return
    gdb.execute(f"target extended-remote {socket.string()}", to_string=True)
    if gdb.selected_thread() is not None:
        gdb.execute("with confirm off -- kill", to_string=True)


def return_to_first_inferior() -> None:
    """It has the first program's arguments. The others are processes of a machine that is about to be replaced."""
    first, *others = connected_inferiors()
    for inferior in others:
        if inferior.pid != 0:
            output_of(f"detach inferiors {inferior.num}")
    if others:
        output_of(f"inferior {first.num}")


def prepare_run() -> None:
    """gdb's file may be one that it has fetched after an exec."""
    return_to_first_inferior()
    own_copy = output_of("monitor gdb-before-run")
    if own_copy and (gdb.current_progspace().filename or "").startswith("target:"):
        load_file(own_copy)


class Starter(gdb.Command):  # type: ignore[misc]
    """Runs before and after each command that starts the program."""

    def __init__(self) -> None:
        super().__init__("maintenance emustub-start", gdb.COMMAND_MAINTENANCE)
        self.is_starting = False
        gdb.events.new_thread.connect(self.send_command_line)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument == "before":
            reconnect()
        if monitor_json("now") is None:
            return
        self.is_starting = argument == "before"
        if self.is_starting:
            prepare_run()
        else:
            reload_symbols()

    def send_command_line(self, _event: Any) -> None:
        if not self.is_starting:
            return
        self.is_starting = False
        folder = os.path.join(os.getcwd(), os.path.expanduser(setting("cwd")))
        fields = ",".join(os.fsencode(field).hex() for field in (command_line(), folder, *removed_variables()))
        gdb.execute(f"monitor gdb-command-line {fields}")


def add_hook(name: str, command: str) -> None:
    """After what the user's own hook of that name does."""
    try:
        own = gdb.execute(f"show user {name}", to_string=True).splitlines()[1:]
    except gdb.error:
        own = []
    gdb.execute("\n".join([f"define {name}", *own, command, "end"]))


def install() -> None:
    gdb.execute("set auto-connect-native-target off")
    Starter()
    for name in STARTERS:
        add_hook(f"hook-{name}", "maintenance emustub-start before")
    add_hook("hookpost-starti", "maintenance emustub-start after")
