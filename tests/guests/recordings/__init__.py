"""The outer form of a recording, written from docs/recordings.md alone, and the recordings that are kept."""

import struct
import zlib
from pathlib import Path

from guests import run

KEPT = Path(__file__).parent
HEADER = b"\x89emustub\r\n\x1a\n" + struct.pack("<I", 1)


def part_ends(data: bytes) -> list[int]:
    ends = [len(HEADER)]
    while ends[-1] < len(data):
        ends.append(ends[-1] + 16 + struct.unpack_from("<Q", data, ends[-1])[0])
    return ends


def unpack(data: bytes) -> bytes:
    """The records. The stream has no last block, so it is given an empty one."""
    ends = part_ends(data)
    stream = b"".join(data[start + 16:end] for start, end in zip(ends, ends[1:]))
    return bytes(run(["zstd", "-d"], input=stream + b"\1\0\0", text=False, check=True).stdout)


def pack(records: bytes) -> bytes:
    packed = bytes(run(["zstd", "-1"], input=records, text=False, check=True).stdout)
    fields = struct.pack("<QI", len(packed), zlib.crc32(packed))
    return HEADER + fields + struct.pack("<I", zlib.crc32(fields)) + packed
