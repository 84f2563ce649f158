"""What the features share."""

import json
import re
from typing import Any

import gdb


def monitor_json(command: str) -> Any:
    """The answer to `monitor COMMAND --json`, or None if it failed or the target is not emustub."""
    connection = gdb.selected_inferior().connection
    if not isinstance(connection, gdb.RemoteTargetConnection):
        return None
    try:
        return json.loads(gdb.execute(f"monitor {command} --json", to_string=True).splitlines()[-1])
    except (gdb.error, ValueError, IndexError):
        return None


def connected_inferiors() -> list[Any]:
    """Those that share the current one's connection, oldest first."""
    connection = gdb.selected_inferior().connection
    return sorted((one for one in gdb.inferiors() if one.connection == connection), key=lambda one: int(one.num))


def load_file(path: str) -> None:
    quoted = re.sub(r"([\\\s'\"])", r"\\\1", path)
    gdb.execute(f"with confirm off -- file {quoted}")


def reload_symbols() -> None:
    """Has gdb read the program again, if emustub has loaded one that differs from gdb's."""
    path = gdb.execute("monitor gdb-stale-symbols", to_string=True)
    if path:
        load_file(path)


def show(command: str) -> None:
    """Runs a command. In the TUI, gdb would print its output past the command window."""
    gdb.write(gdb.execute(command, to_string=True))
