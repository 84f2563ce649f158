"""`layout emustub`: code, registers and the labelled stack together."""

import codecs
import contextlib
import os
import select
import threading
import time
from typing import Any, Optional

import gdb

from . import monitor_json

X86_FLAGS = {"C": 0, "P": 2, "A": 4, "Z": 6, "S": 7, "D": 10, "O": 11}
CHANGED = "\x1b[1;31m{}\x1b[0m"


class Pane:
    """A window that is drawn again before each prompt."""

    title = ""

    def __init__(self, window: Any) -> None:
        self.window = window
        self.window.title = self.title
        self.top = 0
        self.lines: list[str] = []
        gdb.events.before_prompt.connect(self.update)

    def close(self) -> None:
        gdb.events.before_prompt.disconnect(self.update)

    def read(self) -> list[str]:
        raise NotImplementedError

    def update(self) -> None:
        if not self.window.is_valid():
            return
        try:
            self.lines = self.read() if gdb.selected_thread() else ["The guest is not running."]
        except gdb.error as error:
            self.lines = [str(error)]
        self.render()

    def render(self) -> None:
        self.top = max(0, min(self.top, len(self.lines) - self.window.height))
        self.window.write("\n".join(self.lines[self.top:self.top + self.window.height]), True)

    def vscroll(self, count: int) -> None:
        self.top += count
        self.render()


class Registers(Pane):
    """Those that changed since the last place in history are red."""

    title = "Registers"

    def __init__(self, window: Any) -> None:
        super().__init__(window)
        self.tick: Optional[int] = None
        self.values: dict[str, int] = {}
        self.earlier: dict[str, int] = {}

    def read(self) -> list[str]:
        frame = gdb.newest_frame()
        size = frame.read_register("pc").type.sizeof
        names = [register.name for register in frame.architecture().registers("general")]
        last = next(names.index(name) for name in ("eflags", "pc") if name in names)
        tick = (monitor_json("now") or {}).get("tick")
        if tick != self.tick:
            self.tick, self.earlier = tick, self.values
        self.values = {name: int(frame.read_register(name)) % 2 ** (8 * size) for name in names[:last + 1]
                       if name not in ("", "zero", "sr", "status", "bad", "badvaddr", "cause")}
        digits = max(8, *(len(f"{value:x}") for value in self.values.values()))
        cells = {name: f"{name:>3} {value:0{digits}x}" for name, value in self.values.items()}
        if "eflags" in cells:
            letters = "".join(flag if self.values["eflags"] >> bit & 1 else "-" for flag, bit in X86_FLAGS.items())
            cells["eflags"] = f"efl {letters:{digits}}"
        shown = [cell if self.earlier.get(name, self.values[name]) == self.values[name] else CHANGED.format(cell)
                 for name, cell in cells.items()]
        columns = max(1, self.window.width // (digits + 5))
        return [" ".join(shown[start:start + columns]) for start in range(0, len(shown), columns)]


class Stack(Pane):
    title = "Stack"

    def read(self) -> list[str]:
        level = gdb.selected_frame().level()
        try:
            lines = gdb.execute(f"monitor stack {level}", to_string=True).splitlines()
        except gdb.error:
            return [f"emustub has seen no call that makes frame {level}."]
        self.top = len(lines)  # the stack pointer is at the bottom
        return [line[:self.window.width - 1] for line in lines]


def show_output(path: str) -> None:
    """Copies what the guest writes to the command window, since it would otherwise be drawn over the others."""
    terminal = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def copy() -> None:
        with contextlib.suppress(OSError):  # there is nothing to read
            gdb.write(decoder.decode(os.read(terminal, 1 << 16)).replace("\0", ""))
            gdb.flush()

    def watch() -> None:
        while select.select([terminal], [], []):
            gdb.post_event(copy)
            time.sleep(0.02)

    gdb.events.before_prompt.connect(copy)
    threading.Thread(target=watch, daemon=True).start()


class ShowOutput(gdb.Command):  # type: ignore[misc]
    """For `emustub debug --tui`. The argument is the terminal that takes the guest's output."""

    def __init__(self) -> None:
        super().__init__("maintenance emustub-output", gdb.COMMAND_MAINTENANCE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        show_output(argument)


def install() -> None:
    ShowOutput()
    if hasattr(gdb, "register_window_type"):  # a gdb may be built without the TUI
        gdb.register_window_type("emustub_registers", Registers)
        gdb.register_window_type("emustub_stack", Stack)
        gdb.execute("tui new-layout emustub {-horizontal asm 4 emustub_registers 3} 5 emustub_stack 4 status 0 cmd 3")
