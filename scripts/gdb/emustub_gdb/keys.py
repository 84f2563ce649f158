"""OllyDbg's function keys. gdb has no command to bind a key, so this asks its readline and curses directly."""

import ctypes
from typing import Any

import gdb

from . import show
from .addresses import parse_address

# What terminals send, and the command that it types.
KEYS = {
    "\x1bOQ": "toggle-break",  # F2
    "\x1b[12~": "toggle-break",
    "\x1b[[B": "toggle-break",
    "\x1b[18~": "stepi",  # F7
    "\x1b[19~": "nexti",  # F8
    "\x1b[20~": "continue",  # F9
    "\x1b[18;2~": "reverse-stepi",  # with Shift
    "\x1b[19;2~": "reverse-nexti",
    "\x1b[20;2~": "reverse-continue",
    "\x1b[20;5~": "finish",  # Ctrl-F9
}


class ToggleBreak(gdb.Command):  # type: ignore[misc]
    """Set a breakpoint at ADDR, or delete the ones that are there. ADDR defaults to the pc.

Usage: toggle-break [ADDR]"""

    def __init__(self) -> None:
        super().__init__("toggle-break", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        address = parse_address(argument.strip() or "$pc")
        mask = 2 ** (8 * gdb.lookup_type("void").pointer().sizeof) - 1
        there = [point for point in gdb.breakpoints()
                 if point.type == gdb.BP_BREAKPOINT and any(at.address & mask == address for at in point.locations)]
        for point in there:
            print(f"Deleted breakpoint {point.number}")
            point.delete()
        if not there:
            show(f"break *{address:#x}")


def bind_keys(program: Any) -> list[bytes]:
    """Binds those that the user has not, and gives them."""
    program.rl_function_of_keyseq.restype = ctypes.c_void_p
    is_emacs = ctypes.c_int.in_dll(program, "rl_editing_mode").value == 1
    clear_line = r"\C-e\C-u" if is_emacs else r"\C-u"
    bound = []
    for sequence, command in KEYS.items():
        if program.rl_function_of_keyseq(sequence.encode(), None, None) is None:
            line = '"{}": "{}{}\\r"'.format(sequence.replace("\x1b", r"\e"), clear_line, command)
            program.rl_parse_and_bind(ctypes.create_string_buffer(line.encode()))
            bound.append(sequence.encode())
    return bound


class CursesBridge:
    """In the TUI, curses turns a key into one code, which readline cannot bind. This turns it back."""

    FIRST_CODE = 0xf5  # gdb passes on only bytes, and UTF-8 has no use for these

    def __init__(self, program: Any, sequences: list[bytes]) -> None:
        self.program = program
        self.sequences = dict(enumerate(sequences, self.FIRST_CODE))
        self.reader_type = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
        self.reader = self.reader_type(self.read)
        self.inner: Any = None
        gdb.events.before_prompt.connect(self.step_in)

    def step_in(self) -> None:
        slot = ctypes.c_void_p.in_dll(self.program, "rl_getc_function")
        own = ctypes.cast(self.reader, ctypes.c_void_p).value
        is_open = ctypes.c_void_p.in_dll(self.program, "stdscr").value and not self.program.isendwin() & 0xff
        if is_open and slot.value and slot.value != own:
            for code, sequence in self.sequences.items():
                self.program.define_key(sequence, code)
            self.inner, slot.value = self.reader_type(slot.value), own

    def read(self, stream: int) -> int:
        code: int = self.inner(stream)
        if code not in self.sequences:
            return code
        for character in self.sequences[code][1:]:
            self.program.rl_stuff_char(character)
        return self.sequences[code][0]


def install() -> None:
    ToggleBreak()
    program = ctypes.CDLL(None)
    if hasattr(program, "rl_parse_and_bind"):
        bound = bind_keys(program)
        if hasattr(program, "define_key") and hasattr(program, "stdscr"):
            CursesBridge(program, bound)
