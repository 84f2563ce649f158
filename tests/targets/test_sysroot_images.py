"""A squashfs, cpio or tar file is a sysroot, wherever it lies, and whatever it holds."""

import gzip
import io
import os
import random
import shutil
import tarfile
import zlib

import pytest
from debuggers import HISTORY_START, debug, debug_lldb, debuggee
from guests import EMUSTUB, compile_guest, images, run, run_emustub
from guests.file_tool import file_tool

# It needs no library, so that the images are small. It copies the files that it is given to its output.
CAT = r"""
static long call(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
static char buffer[5000];
void cat(long* stack) {
    long size = 0;
    for (long i = 2; i <= *stack && size == 0; ++i) {
        const long file = size = call(2, stack[i], 0, 0);
        while (file >= 0 && (size = call(0, file, (long)buffer, sizeof buffer)) > 0) call(1, 1, (long)buffer, size);
    }
    call(60, -size, 0, 0);
}
__asm__(".globl _start; _start: mov %rsp, %rdi; call cat");
"""
DATA = random.Random(1).randbytes(9000) + bytes(30000) + b"text " * 3000


def cat():
    return compile_guest("x86-64", CAT, "-static", "-nostdlib", "-O1", "-s")


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    for folder in ("bin", "etc"):
        (root / folder).mkdir(parents=True)
    shutil.copy(cat(), root / "bin" / "busybox")
    (root / "bin" / "cat").symlink_to("/bin/busybox")
    with open(root / "etc" / "data", "wb") as file:
        file.write(DATA[:9000])
        file.seek(39000)
        file.write(DATA[39000:])
    (root / "etc" / "größe").hardlink_to(root / "etc" / "data")
    (root / "etc" / "empty").touch()
    (root / "config").symlink_to("../../etc")
    return root


def in_image(data, folder, *words, name="image"):
    (folder / "image").write_bytes(data)
    return run_emustub("--sysroot", name, *words, cwd=folder, text=False)


def check_reads(data, folder):
    result = in_image(data, folder, "/bin/cat", "/etc/data", "/etc/empty", "/config/größe")
    assert (result.returncode, result.stderr) == (0, b"") and result.stdout == DATA * 2


@pytest.mark.parametrize("form", ["squashfs", "squashfs-plain", "squashfs-xz", "squashfs-lzma", "squashfs-lz4",
                                  "squashfs-zstd", "newc", "crc", "odc", "gnu", "pax", "ustar", "sparse"])
def test_each_format(form, root):
    check_reads(images.pack(root, form), root.parent)


@pytest.mark.parametrize("method", images.COMPRESSORS)
def test_each_compressor(method, root):
    check_reads(images.COMPRESSORS[method](images.pack(root, "newc")), root.parent)


WRAPPERS = {
    "trx": lambda root: images.trx(b"code", images.pack(root, "squashfs")),
    "download": lambda root: images.zipped(images.tp_link(b"code", images.pack(root, "squashfs-xz"), loader=b"boot")),
    "odd offset": lambda root: b"odd" + images.pack(root, "gnu") + b"\xff" * 99,
    "ramdisk": lambda root: images.uimage(images.pack(root, "newc"), 0, "gzip", "ramdisk"),
    "initramfs": lambda root: images.uimage(b"code" + gzip.compress(images.pack(root, "newc")) + b"data", 0, "lzma"),
    "early cpio": lambda root: images.pack(root / "etc", "newc") + gzip.compress(images.pack(root, "newc")),
    "joined streams": lambda root: b"".join(map(gzip.compress, ((tar := images.pack(root, "gnu"))[:700], tar[700:]))),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_root_is_found_in_an_image(wrapper, root):
    check_reads(WRAPPERS[wrapper](root), root.parent)


def test_an_offset_chooses_among_roots(root):
    first = images.pack(root, "squashfs")
    (root / "etc" / "data").write_text("second")
    both = b"junk" + first + images.pack(root, "squashfs")
    assert in_image(both, root.parent, "/bin/cat", "/etc/data").stdout == DATA
    assert in_image(both, root.parent, "/bin/cat", "/etc/data", name=f"image@{4 + len(first)}").stdout == b"second"
    assert in_image(both, root.parent, "/bin/cat", name="image@2").returncode == 125


def test_a_script_runs_with_its_interpreter(root):
    (root / "init").write_text("#!/bin/cat /etc/empty\n")
    assert in_image(images.pack(root, "newc"), root.parent, "/init").stdout == b"#!/bin/cat /etc/empty\n"


def test_writes_go_to_a_private_layer_and_devices_are_names(root):
    shutil.copy(file_tool(), root / "bin" / "tool")
    (root / "etc" / "old").write_text("old")
    data = images.pack(root, "squashfs-plain", "-p 'etc/nothing c 666 7 8 1 3' -p 'etc/disk b 666 0 0 8 0'")
    result = in_image(data, root.parent, "--keep", "kept", "/bin/tool", "write", "/etc/data", "read", "/etc/data",
                      "move", "/etc/old", "/moved", "read", "/etc/old", "read", "/etc/nothing", "read", "/etc/disk",
                      "owner", "/bin")
    assert result.stdout.decode().splitlines() == ["done", "new", "done", "ENOENT", "", "ENXIO", "0:0"]
    assert (root.parent / "image").read_bytes() == data
    assert [(root.parent / "kept" / name).read_text() for name in ("etc/data", "moved")] == ["new", "old"]


def tar_of(*members):
    """Each is a name, a type, and its contents or target."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, kind, data in [("bin/cat", tarfile.REGTYPE, cat().read_bytes()), *members]:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o755
            member.size, member.linkname = (len(data), "") if kind == tarfile.REGTYPE else (0, data)
            archive.addfile(member, io.BytesIO(data) if member.size else None)
    return file.getvalue()


def test_no_path_leads_out_of_an_archive(tmp_path):
    (tmp_path / "here").mkdir()
    canary = tmp_path / "canary"
    canary.write_text("secret")
    data = tar_of(("../canary", tarfile.REGTYPE, b"x"), ("out", tarfile.SYMTYPE, str(tmp_path)),
                  ("out/canary", tarfile.REGTYPE, b"x"), ("hard", tarfile.LNKTYPE, str(canary)),
                  ("up", tarfile.SYMTYPE, "../" * 30 + str(canary)), ("loop", tarfile.SYMTYPE, "loop"))
    for path, error in [("/out/canary", 2), ("/hard", 2), ("/up", 2), ("/../canary", 2), ("/loop", 40)]:
        result = in_image(data, tmp_path / "here", "/bin/cat", path)
        assert (result.returncode, result.stdout) == (error, b"")
        assert b"has no place for ../canary" in result.stderr
    assert canary.read_text() == "secret" and os.listdir(tmp_path / "here") == ["image"]


def test_what_cannot_be_opened_is_refused_with_the_cause(root):
    squashfs = images.pack(root, "squashfs")
    closed = images.closed_file_systems()
    for data, cause in [
        (squashfs[:1000], "is cut short"), (images.pack(root, "gnu")[:3000], "is cut short"),
        (gzip.compress(images.pack(root, "newc"))[:-99], "is cut short"), (b"text", "holds no squashfs, cpio or tar"),
        (images.pack(root, "newc").replace(b"0000000B00000000TRAILER", b"FFFFFFFF00000000TRAILER"), "or damaged after"),
        (images.pack(root, "squashfs-lzo"), "unsquashfs"), (b"code" + closed["jffs2"], "at 0x4 that is JFFS2"),
        (closed["ubi"], "ubi_reader"), (squashfs[:28] + b"\3\0\0\0\0\0\x10\0" + squashfs[36:], "sasquatch"),
    ]:
        result = in_image(data, root.parent, "/bin/cat")
        assert result.returncode == 125 and cause in result.stderr.decode()
    assert b"cannot read /bin/absent in --sysroot image" in in_image(squashfs, root.parent, "/bin/absent").stderr


def test_damaged_data_is_an_io_error(root):
    (root / "etc" / "data").write_bytes(b"a" * 4096)
    data = images.pack(root, "squashfs")
    result = in_image(data.replace(zlib.compress(b"a" * 4096, 9)[2:], bytes(len(zlib.compress(b"a" * 4096, 9)) - 2)),
                      root.parent, "/bin/cat", "/etc/data")
    assert result.returncode == 5 and b"the sysroot is damaged" in result.stderr


def test_a_target_file_names_an_image_within_its_reach(root):
    (root.parent / "theirs").mkdir()
    (root.parent / "image").write_bytes(images.pack(root, "squashfs"))
    shutil.copy(root.parent / "image", root.parent / "theirs")
    for name, status in [("image", 0), ("image@0", 0), ("../image", 125), ("../image@0", 125)]:
        (root.parent / "theirs" / "t.toml").write_text(f'sysroot = "{name}"\nfile = "/bin/cat"')
        result = run_emustub(root.parent / "theirs" / "t.toml", cwd=root)
        assert result.returncode == status and ("--trust" in result.stderr) == (status != 0)


def test_debuggers_trace_and_history(tmp_path):
    (tmp_path / "root" / "lib").mkdir(parents=True)
    for library in ("ld.so.1", "libc.so.6"):
        shutil.copy(f"/usr/mipsel-linux-gnu/lib/{library}", tmp_path / "root" / "lib")
    shutil.copy(debuggee("mipsel"), tmp_path / "root" / "init")
    (tmp_path / "image").write_bytes(images.pack(tmp_path / "root", "squashfs-lz4"))
    shutil.rmtree(tmp_path / "root")
    operands = ["--sysroot", tmp_path / "image", "/init"]
    debug(operands, "break main", "continue", "break raise",
          ("continue", "(raise|gsignal) .* from target:/lib/libc.so.6"),
          ("reverse-continue", "Breakpoint 1, main"), "delete", ("reverse-continue", HISTORY_START),
          "handle SIGUSR1 noprint", ("continue", "exited with code 07"))
    debug_lldb(operands, "breakpoint set --name main", "continue", "breakpoint set --name raise", "continue",
               ("bt", r"libc.so.6`\w*(raise|gsignal).*init`tour"))
    assert "seven(" in run([EMUSTUB, "trace", *operands]).stdout
