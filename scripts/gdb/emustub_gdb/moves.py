"""Makes gdb follow `monitor goto` and `monitor restart`. By itself it reads the machine anew only after a resume."""

import contextlib
import re
from pathlib import Path
from typing import Callable, Optional

import gdb

from . import connected_inferiors, monitor_json, reload_symbols, show

WATCHPOINTS = (gdb.BP_WATCHPOINT, gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT)

# gdb has no event for a move. These are called before the new place is shown, and after.
preparers: list[Callable[[], None]] = []
listeners: list[Callable[[], None]] = []


def count_moves() -> Optional[int]:
    answer = monitor_json("hints off")
    return answer["moves"] if answer else None


def refresh_watchpoints() -> None:
    """Enabling a watchpoint reads its value again."""
    for point in gdb.breakpoints():
        if point.type in WATCHPOINTS and point.enabled:
            point.enabled = False
            point.enabled = True


def name_thread() -> None:
    """gdb tells a stub of its thread before it reads registers, but not before a `monitor` command."""
    if gdb.selected_thread() is None or sum(len(inferior.threads()) for inferior in gdb.inferiors()) == 1:
        return
    with contextlib.suppress(gdb.error):
        frame = gdb.selected_frame()
        gdb.execute("maintenance flush register-cache", to_string=True)
        gdb.newest_frame().pc()
        frame.select()


def reconnect(endpoint: str, has_other_program: bool) -> None:
    """With no file, gdb fetches the program. It disables the breakpoints that it cannot place meanwhile."""
    enabled = [point for point in gdb.breakpoints() if point.enabled]
    first, program = connected_inferiors()[0], gdb.current_progspace().filename
    gdb.execute("disconnect", to_string=True)
    gdb.execute(f"inferior {first.num}", to_string=True)  # which has the arguments for `run`
    if has_other_program or gdb.current_progspace().filename != program:
        gdb.execute("with confirm off -- file", to_string=True)
    gdb.execute(f"target extended-remote {endpoint}", to_string=True)
    for point in enabled:
        if point.is_valid():
            point.enabled = True


def rejoin(has_other_program: bool) -> None:
    """gdb's `quit` kills a process that it found on connecting, but detaches from one that it attached to."""
    endpoint = gdb.selected_inferior().connection.details
    if Path(endpoint).is_socket() or re.fullmatch(r"\S*:\d+", endpoint):
        reconnect(endpoint, has_other_program)
        show("frame 0")
    elif gdb.selected_thread() is None:  # a pipe, whose emustub would end with it
        gdb.execute(f"attach {monitor_json('now')['pid']}")
    else:
        show("info threads")  # from which gdb makes a new inferior


def switch_to_running_thread() -> None:
    """Or to any, if that is another process's and gdb's own is not there at this tick."""
    now, before = monitor_json("now"), gdb.selected_thread().ptid[1]
    threads = {thread.ptid[1]: thread for inferior in gdb.inferiors() for thread in inferior.threads()}
    thread = threads.get(now["running"]) or threads[now["thread"]]
    if thread.ptid[1] != before:
        thread.switch()
        gdb.write(f"[Switching to thread {thread.num} (Thread {thread.ptid[0]}.{thread.ptid[1]})]\n")


def catch_up() -> None:
    upset = gdb.execute("monitor gdb-upset", to_string=True)
    if upset != "program":
        reload_symbols()
    if upset or gdb.selected_thread() is None:  # the guest had ended
        rejoin(upset == "program")
        return
    switch_to_running_thread()
    gdb.execute("maintenance flush register-cache", to_string=True)
    gdb.execute("maintenance flush dcache", to_string=True)
    refresh_watchpoints()
    for preparer in preparers:
        preparer()
    show("frame 0")
    show("display")


class Follower(gdb.Command):  # type: ignore[misc]
    """Runs before and after each `monitor` command, so that gdb follows emustub's moves in history."""

    def __init__(self) -> None:
        super().__init__("maintenance emustub-follow", gdb.COMMAND_MAINTENANCE)
        self.moves: Optional[int] = None

    def invoke(self, argument: str, from_tty: bool) -> None:
        before, self.moves = self.moves, count_moves()
        if argument == "before" and self.moves is not None:
            name_thread()
        if argument == "after" and self.moves != before:
            catch_up()
            for listener in listeners:
                listener()


def install() -> None:
    Follower()
    gdb.execute("define hook-monitor\nmaintenance emustub-follow before\nend")
    gdb.execute("define hookpost-monitor\nmaintenance emustub-follow after\nend")
