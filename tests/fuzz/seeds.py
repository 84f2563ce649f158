"""Valid inputs for each fuzz target to start from. `python3 -m fuzz.seeds FOLDER` writes a folder for each,
and beside FOLDER a dictionary for those that take text."""

import gzip
import lzma
import random
import re
import struct
import sys
import tempfile
import zlib
from pathlib import Path

from guests import CPUS, compile_guest, firmware, images, recordings, run

SMALL = "int table[4] = {1}; int twice(int x) { return table[x & 3] * 2; } int start(void) { return twice(3) + 1; }"
OVERFLOW = """int outer(int, char*, long long); void fill(volatile char*, int);
int start(void) { return outer(1, 0, 3) + 1; }
__attribute__((noipa)) int outer(int a, char* b, long long c) { char text[8]; fill(text, 40); return *text + c; }
__attribute__((noipa)) void fill(volatile char* to, int count) { while (count--) *to++ = 'A'; }
"""
# addiu sp, -8; sw ra, 4(sp); jal +0x1c; nop; lw ra, 4(sp); jr ra; addiu sp, 8; jr ra; nop
MIPS_CODE = bytes.fromhex("27bdfff8 afbf0004 0c004007 00000000 8fbf0004 03e00008 27bd0008 03e00008 00000000")

CONVERSATIONS = [
    "qSupported:multiprocess+;swbreak+;hwbreak+\nQStartNoAckMode\n!\n?\ng\np1\nP1=01000000\nm401000,20\nx401000,8\n"
    "M401000,1:90\nX401000,1:}]\nHg0\nT1\nqC\nqfThreadInfo\nqOffsets\nqAttached\nqSymbol::\nD",
    "QTinit\nQTDV:2:5:0:6e\nQTDP:1:401005:E:2:9:X5,2600011327-\nQTDP:-1:401005:R03M7,fff8,8X7,2c00022d000227-\n"
    "QTDP:-1:401005:SX7,26000722402f27\nQTDPsrc:1:401005:at:0:1:66\nQTro:401000,402000\nQTBuffer:circular:1\n"
    "QTBuffer:size:1000\nQTNotes:user:61;\nQTStart\ns\ns\ns\ns\nqTStatus\nQTFrame:0\ng\nm401000,10\nqTV:2\n"
    "qXfer:traceframe-info:read::0,fff\nQTFrame:range:0:ffffff\nqTBuffer:0,100\nQTFrame:ffffffff\nqTfP\nqTsP\nQTStop",
    "Z0,401005,1;X5,2600011327\nZ2,7fffffffe000,1000\nZ4,400000,4\nvCont?\nvCont;r401000,401010:p1092.1092;c\ns\nc\n"
    "bs\nbc\nz0,401005,1\nC0b\nQPassSignals:e;f\nQCatchSyscalls:1;3c\nvCont;s\nvKill;1092\n!\nvRun;;61",
    "qXfer:features:read:target.xml:0,fff\nqXfer:auxv:read::0,100\nqXfer:exec-file:read::0,100\n"
    "qXfer:threads:read::0,99\nqXfer:libraries-svr4:read::0,99\nqXfer:siginfo:read::0,80\nvFile:setfs:0\n"
    "vFile:open:2f70726f632f73656c662f6d617073,0,0\n"
    "vFile:pread:0,100,0\nvFile:fstat:0\nvFile:close:0\nvFile:readlink:2f70726f632f73656c662f657865\nqGetTLSAddr:1,0,0",
    "qHostInfo\nqProcessInfo\nqMemoryRegionInfo:401000\n_M1000,rwx\nM38000000,2:ebfe\n_m38000000\n>$g#00-+$m0,1#fa\x03",
    "s\ns\ns\ns\ns\ns\n<help\n<map --json\n<disas main 5\n<now\n<mark a\ns\ns\n<goto a\n<frames\n"
    "<stack 1\n<convention\n<writer 7fffffffee00 8\n<checks stop\n<restart\nc",
    "<checks stop\nc\n<frames --json\n<stack --json\nc\n<writer $sp 4\nbs\n"
    "<goto -3\n<hints off\n<goto end\nC0b\n<goto start",
    "<hook main=1\n<hook\n<hook delete main\n<call main(1)\nqWatchpointSupportInfo:\nqsThreadInfo\nG00\nS05\n"
    "vFile:open:2f70726f632f73656c662f657865,0,0\nvFile:pread:0,40,0\nvFile:pwrite:0,0,a\n"
    "vFile:unlink:61\nvAttach;1092\nk",
]
EDGES = ["0", "-1", "7fffffff", "80000000", "ffffffff", "100000000", "7fffffffffffffff", "8000000000000000",
         "fffffffffffffff0", "ffffffffffffffff", "10000000000000000", "2147483648", "18446744073709551615", "1e999"]
CALLS = ['main(1, -2, 0x30, 5LL, 1.5, 2.5f) -> i64', 'main("a\\n\\x41", hex:4142, out(16), ref(7)) -> str fastcall',
         "401000() -> double win64", "main=7"]
CONDITIONS = ["2600071a22051327", "2600041920000b220021000d220127", "26000116202203072200130e27",
              "2201220209220a2b0a2a0812281129220127"]
SYMBOL_LISTS = [
    "80010000 T start\n8001001c t leaf\n80010040 00000010 D table\n         U missing\n",
    '"Name","Location","Type","Namespace","Source","Reference Count"\r\n"start","ram:80010000","Function","Global",'
    '"User Defined","1"\r\n"a,""b","80010040","Data Label","Global","Default","0"\r\n',
    "a.o: start T 80010000 1c\nlib.a:b.o:8001001c t leaf\tb.c:2\n80010040 D table\t[module]\n",
    "SYMBOL TABLE:\n80010000 g     F .text\t0000001c .hidden start\n80010040 l     O .data\t00000010 table\n",
    "Symbol table '.symtab' contains 1 entry:\n  1: 80010000    28 FUNC    GLOBAL DEFAULT [MIPS16]    1 start\n",
    "Symbols from a:\nstart |80010000|   T  |  FUNC|0000001c|     |.text\n",
    "Linker script and memory map\n .text 0x80010000 0x24 a.o\n  0x80010000  start\n  0x80010040  PROVIDE (end = .)\n",
]


def for_each_guest(texts, count=3):
    return [bytes([guest]) + text for guest in range(count) for text in texts]


def records(form):
    with tempfile.TemporaryDirectory() as folder:
        raw, converted = Path(folder, "raw"), Path(folder, "converted")
        raw.write_bytes(MIPS_CODE * 3)
        for base in ("0x1000", "0xffff0", "0x80010000"):
            run(["objcopy", "-I", "binary", "-O", form, "--change-addresses", base, raw, converted], check=True)
            text = converted.read_bytes().replace(b"\r", b"")
            yield from (text, text + b"\n")


def uimages():
    payloads = {0: MIPS_CODE, 1: gzip.compress(MIPS_CODE, mtime=0), 3: lzma.compress(MIPS_CODE, lzma.FORMAT_ALONE)}
    for compression, data in payloads.items():
        for padding in (b"", b"\0"):
            body = data + padding
            yield struct.pack(">7I4B32s", 0x27051956, 0xffffffff, 0, len(body), 0x80010000, 0x80010000,
                              zlib.crc32(body), 5, 5, 2, compression, b"seed") + body


def elf_files():
    flags = ["-O1", "-nostdlib", "-Wl,-e,start,-z,max-page-size=4096,-z,noseparate-code"]
    kinds = (["-static"], ["-shared", "-fPIC", "-s"])
    return [compile_guest(cpu, SMALL, *flags, *kind).read_bytes() for cpu in CPUS for kind in kinds]


def object_files():
    source = SMALL + " extern int gone; int common, lost(int*); int ask(void) { return lost(&common) + gone; }"
    cpus = [*CPUS, "mips64el", "mips16el", "mips-micro"]
    kinds = (["-fno-pic", "-g", "-gz"], ["-fPIC"])
    return [compile_guest(cpu, source, "-c", "-O1", "-fcommon", *kind).read_bytes() for cpu in cpus for kind in kinds]


def pe_files():
    source = "__declspec(dllexport) " + SMALL + " int puts(const char*); int greet(void) { return puts(\"hi\"); }"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "seed.exe")
        for cpu, entry in (("i686", "_greet"), ("x86_64", "greet")):
            for kind in ([], ["-shared", "-s"]):
                run([f"{cpu}-w64-mingw32-gcc", "-xc", "-", "-O1", "-nostdlib", *kind, "-lmsvcrt", "-o", output,
                     f"-Wl,-e,{entry},--no-insert-timestamp"], input=source, check=True)
                yield output.read_bytes()


def roots(*forms):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "bin").mkdir()
        (root / "bin" / "sh").write_bytes(compile_guest("mips", SMALL, "-nostdlib", "-Wl,-e,start,-N,-s", "-static",
                                                        "-O1").read_bytes() * 8)
        (root / "bin" / "same").hardlink_to(root / "bin" / "sh")
        (root / "init").symlink_to("bin/sh")
        return [images.pack(root, form).rstrip(b"\0") + bytes(1024) for form in forms]


def headers():
    kernels = (MIPS_CODE, images.vendor_lzma(MIPS_CODE))
    return [wrap(kernel) for wrap in (images.trx, images.tp_link) for kernel in kernels]


def vendor_images():
    others = [*images.closed_file_systems().values(), *uimages(), *headers(), gzip.compress(MIPS_CODE * 9)]
    return [MIPS_CODE * 2 + other + root for other, root in zip(others, roots("squashfs", "newc", "ustar") * 9)]


def code():
    rng = random.Random(1)
    for layout in range(6):
        yield from (bytes([layout]) + rng.randbytes(96) for _ in range(4))
        loop = bytes.fromhex("01d8 d1c1 50 5a 7302 ffc3 ebf4" if layout < 3 else "00431021 ac220000 1000fffd 24630001")
        yield bytes([0xc0 + layout]) + (struct.pack("<4I", *struct.unpack(">4I", loop)) if layout == 4 else loop)


def stacks():
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "raw")
        for number, cpu in enumerate(("x86-64", "i386", "mips", "mipsel")):
            flags = ["-fno-pie", "-no-pie", "-static", "-nostdlib", "-fno-toplevel-reorder",
                     "-Wl,-e,start,-Ttext=400000",
                     *(["-mno-abicalls", "-Wl,--section-start=.MIPS.abiflags=500000"] if CPUS[cpu].is_mips else [])]
            for level in ("-O0", "-O2"):
                guest = compile_guest(cpu, OVERFLOW, level, *flags)
                run([f"{CPUS[cpu].triplet}-objcopy", "-O", "binary", "-j", ".text", guest, raw], check=True)
                yield from (bytes([number, ticks]) + raw.read_bytes() for ticks in (20, 60))


def kept_recordings():
    files = [path.read_bytes() for path in sorted(recordings.KEPT.glob("*.rec"))]
    return [files[0], *map(recordings.unpack, files)]


def dictionary(seeds):
    """For libFuzzer: the seeds' words, and the numbers that mutation would hardly find."""
    words = {word for seed in seeds for word in re.findall(r"[A-Za-z_][\w:-]{2,30}", seed.decode("ascii"))}
    return "".join(f'"{word}"\n' for word in [*sorted(words), *EDGES])


SEEDS = {
    "packets": lambda: for_each_guest([text.encode() for text in CONVERSATIONS], 6),
    "agent": lambda: for_each_guest([bytes.fromhex(text) for text in CONDITIONS]),
    "call": lambda: for_each_guest([text.encode() for text in CALLS]),
    "hex": lambda: records("ihex"),
    "srec": lambda: records("srec"),
    "uimage": uimages,
    "ps-x": lambda: [firmware.playstation_program(MIPS_CODE)],
    "pe": pe_files,
    "elf": elf_files,
    "object": object_files,
    "symbols": lambda: [text.encode() for text in SYMBOL_LISTS],
    "squashfs": lambda: roots("squashfs-plain", "squashfs", "squashfs-lzma"),
    "archive": lambda: roots("newc", "odc", "gnu", "pax"),
    "stream": lambda: [compress(MIPS_CODE * 9) for compress in images.COMPRESSORS.values()],
    "header": headers,
    "inspect": vendor_images,
    "code": code,
    "nvram": lambda: [b"a=1\nkey=-----BEGIN X\nAA==\n-----END X\n", "a=1\r\n".encode("utf-16"),
                      b"CRC!a=1\0b=\0\0", b"FLSH" + bytes(16) + b"a=1\0b=2\0\0"],
    "stack": stacks,
    "recording": kept_recordings,
}

if __name__ == "__main__":
    for target, make in SEEDS.items():
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        seeds = list(make())
        if target in ("packets", "call", "symbols"):
            Path(sys.argv[1], f"../{target}.dict").write_text(dictionary(seeds))
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
