"""Ends a MIPS backtrace where a `--call` returns to. gdb would search for a function there, and warn at length."""

from dataclasses import dataclass
from typing import Any

import gdb
import gdb.unwinder

from emustub_gdb import monitor_json

PAGE_SIZE = 4096


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class CallUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    def __call__(self, pending_frame: Any) -> Any:
        if not pending_frame.architecture().name().startswith("mips"):
            return None
        pc = pending_frame.read_register("pc")
        if pc.is_optimized_out or int(pc) % PAGE_SIZE != 0:
            return None
        regions = (monitor_json("map") or {}).get("regions", [])
        if not any(region["name"] == "[call]" and int(region["start"], 16) == int(pc) for region in regions):
            return None
        caller = pending_frame.create_unwind_info(FrameId(pending_frame.read_register("sp"), pc))
        for name in ("pc", "sp"):  # Python has no other way to end a backtrace than to repeat a frame
            caller.add_saved_register(name, pending_frame.read_register(name))
        return caller


def install() -> None:
    gdb.unwinder.register_unwinder(None, CallUnwinder("emustub-call"), replace=True)
