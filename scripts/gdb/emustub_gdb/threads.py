"""Keeps gdb right about the threads that it has not resumed. In the past they run as they were recorded."""

from typing import Any

import gdb


def forget_registers(_event: Any) -> None:
    if gdb.parameter("scheduler-locking") in ("on", "step") or len(gdb.inferiors()) > 1:
        gdb.execute("maintenance flush register-cache", to_string=True)


def install() -> None:
    gdb.events.stop.connect(forget_registers)
