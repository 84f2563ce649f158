"""Follows docs/routers.md from an image to a breakpoint in its web server. `…` there is any text."""

import os
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from debuggers import debug, merged
from guests import EMUSTUB, ROOT, compile_guest, images


def build_image(root):
    source = Path("router_httpd.c")
    library = compile_guest("mipsel", source, "-DLIBRARY", "-shared", "-fPIC", "-s", "-Wl,-soname,libnvram.so")
    files = {"sbin/rc": compile_guest("mipsel", source, "-DRC", "-s"), "usr/lib/libnvram.so": library,
             "usr/sbin/httpd": compile_guest("mipsel", source, str(library), "-rdynamic", "-s", "-no-pie"),
             **{name: f"/usr/mipsel-linux-gnu/{name}" for name in ("lib/ld.so.1", "lib/libc.so.6")}}
    for name, file in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / name)
    (root / "www").mkdir()
    (root / "www/index.asp").write_text("<h1>Setup</h1>\n")
    return images.trx(images.COMPRESSORS["gzip"](bytes(4096)), images.pack(root, "squashfs"))


def steps_of(text, prompt):
    """Each command, with a pattern for the lines under it."""
    steps = [step.splitlines() for step in re.split(f"(?m)^{re.escape(prompt)}", text)[1:]]
    return [(command, ".*".join(re.escape(line).replace("…", ".*") for line in lines)) for command, *lines in steps]


def test_the_manuals_steps_lead_to_a_breakpoint(port, tmp_path):
    folder = tmp_path / "downloads"
    folder.mkdir()
    (folder / "router.bin").write_bytes(build_image(tmp_path / "root"))
    text = (ROOT / "docs/routers.md").read_text().replace("8080", str(port))
    *first, session, request = re.findall(r"```console\n(.*?)```", text, re.S)

    def follow(command, pattern):
        output = merged(["sh", "-c", command], cwd=folder, env={"PATH": f"{EMUSTUB.parent}:{os.environ['PATH']}"})
        assert re.search(pattern, output, re.S), f"{command}\n{output}"

    for step in steps_of("".join(first), "$ "):
        follow(*step)
    (fetch, page), = steps_of(request, "$ ")
    prompt, program, command, *operands = shlex.split(session.splitlines()[0])
    assert (program, command) == ("emustub", "debug")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(follow, f"{fetch} --retry-connrefused --retry 20 --retry-delay 1", page)
        debug(operands, *steps_of(session, "(gdb) "), cwd=folder)
        reply.result()
