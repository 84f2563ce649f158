"""From the crash of a server's child back to the request that caused it."""

import re
import shutil
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from debuggers import TIMEOUT, Server, gdb
from guests import ROOT, compile_guest

SCRIPT = f"source {ROOT}/scripts/gdb/emustub.py"


def web_server(cpu):
    return compile_guest(cpu, Path("web_server.c"), "-g", "-O0", "-static", "-fno-stack-protector")


def request(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://127.0.0.1:{port}/{'A' * 60}", timeout=TIMEOUT).status


def test_the_report_names_the_writer_and_gdb_goes_back_to_it(cpu, port):
    with Server("--publish", f"{port}:80", web_server(cpu)) as server, ThreadPoolExecutor() as pool:
        connect = f"target extended-remote {server.endpoint}"
        reply = pool.submit(request, port)
        gdb(connect, "break served", ("continue", "Detaching after fork.*Breakpoint 1, served"), "disconnect")
        assert reply.result() == 204
        report = ""
        while not (tick := re.search(r"`monitor goto (\d+)`", report)):
            report += server.process.stderr.readline()
        assert re.search(r"process 4243 .*writer .* at copy.*copy <- handle <- main", report, re.S), report
        gdb(connect, SCRIPT, (f"monitor goto {tick[1]}", r"now has process 4243.* copy \(to="),
            ("print *from", "= 65 'A'"), ("backtrace", "in handle.*GET /"), "kill")


def test_gdb_goes_from_a_followed_handler_back_to_the_request(cpu, port, tmp_path):
    for name in ("httpd", "upload.cgi"):
        shutil.copy(web_server(cpu), tmp_path / name)
    with Server("--sysroot", tmp_path, "--publish", f"{port}:80", "--follow", "upload.cgi", "/httpd",
                "/upload.cgi") as server:
        assert request(port) == 204
        gdb(f"target extended-remote {server.endpoint}", SCRIPT, ("continue", "stack smashed.*received signal SIG"),
            "break handle", ("reverse-continue", r"handle \(text=\S+ \"GET /"), "monitor mark handler", "delete",
            ("monitor goto start", "now has process 4242"), "watch request[0]", ("continue", "New value = 71 'G'"),
            ("backtrace", "read.* in main"), "delete",
            ("monitor goto handler", r"now has process 4243, which runs /upload.cgi.*handle \(text="), "kill")
