"""Starts `emustub serve`, and talks to it through the real gdb and lldb or packet by packet."""

import json
import re
import socket
import struct
import subprocess
from pathlib import Path

from guests import EMUSTUB, compile_guest, run

TIMEOUT = 120
HISTORY_START = "(?:No more reverse-execution history|Reached end of recorded history)"  # in gdb 13, and in gdb 16


def debuggee(cpu, static=False, pie=True):
    """tests/guests/debuggee.c, as a dynamic or a static program."""
    linking = ["-static"] if static else ["-fPIE", "-pie"] if pie else ["-no-pie"]
    return compile_guest(cpu, Path("debuggee.c"), "-g", "-O0", "-fno-stack-protector", *linking)


def symbols(cpu, program):
    lines = run([f"{cpu.triplet}-nm", "--defined-only", program]).stdout.splitlines()
    return {words[2]: int(words[0], 16) for words in map(str.split, lines) if len(words) == 3}


class Server:
    """`emustub serve ARGUMENTS` on a free loopback port, for the length of a `with`."""

    def __init__(self, *arguments, listen="0", **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [EMUSTUB, "serve", "--listen", listen, *arguments]
        self.process = subprocess.Popen(command, text=True, **{**pipes, **options})
        self.banner = "".join(self.process.stderr.readline() for _ in range(3))
        found = re.search(r"target remote (.*)", self.banner)
        assert found, self.banner
        self.endpoint = found[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def finish(self):
        """Waits for the server to end by itself, and gives what the guest printed."""
        self.process.wait(TIMEOUT)
        assert self.process.returncode == 0, self.process.stderr.read()
        return self.process.stdout.read()


class Transcript:
    """What a debugger printed for each step. A step is a command, or a tuple of one and the patterns it must print."""

    def __init__(self, steps, text, outputs):
        self.text = text
        self.outputs = outputs
        assert len(outputs) == len(steps), text
        for step, output in zip(steps, outputs):
            for pattern in step[1:] if isinstance(step, tuple) else ():
                assert re.search(pattern, output, re.S), f"`{step[0]}` did not print /{pattern}/:\n{text}"


def commands_of(steps):
    return [step[0] if isinstance(step, tuple) else step for step in steps]


def merged(command, **options):
    return run(command, capture_output=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
               **options).stdout


def gdb_version():
    return int(re.search(r"\) (\d+)\.", run(["gdb-multiarch", "--version"]).stdout)[1])


def gdb(*steps, **options):
    """Runs a gdb that has no settings and no file."""
    words = ["gdb-multiarch", "--batch", "--nx"]
    for command in commands_of(steps):
        words += ["-ex", f"echo (gdb) {command}\\n", "-ex", command]
    text = merged(words, **options)
    return Transcript(steps, text, re.split(r"\(gdb\) .*\n", text)[1:])


def lldb(*steps, launcher=("lldb", "--batch", "--no-lldbinit"), option="-o", operands=(), **options):
    words = [word for command in commands_of(steps) for word in (option, command)]
    text = merged([*launcher, *words, *operands], **options)
    outputs = re.split(r"\(lldb\) .*\n", text)[1:]
    return Transcript(steps, text, outputs[-len(steps):])


class Client:
    """Speaks the protocol itself, with acknowledgements."""

    def __init__(self, endpoint):
        if ":" in endpoint:
            host, port = endpoint.split(":")
            self.socket = socket.create_connection((host, int(port)), TIMEOUT)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(TIMEOUT)
            self.socket.connect(endpoint)
        self.pending = ""
        self.console = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, payload):
        data = payload.encode("latin-1")
        self.socket.sendall(b"+$%s#%02x" % (data, sum(data) % 256))

    def receive(self):
        while not (found := re.search(r"\$([^#]*)#(..)", self.pending)):
            data = self.socket.recv(65536)
            assert data, "the stub hung up"
            self.pending += data.decode("latin-1")
        self.pending = self.pending[found.end():]
        assert sum(map(ord, found[1])) % 256 == int(found[2], 16)
        payload = ""
        for literal, count in re.findall(r"([^*]*)(?:\*(.))?", found[1], re.S):
            payload += literal
            payload += payload[-1] * (ord(count) - 29) if count else ""
        if re.fullmatch("O(?:[0-9a-f]{2})+", payload):
            self.console += bytes.fromhex(payload[1:]).decode(errors="replace")
            return self.receive()
        return re.sub("}(.)", lambda escape: chr(ord(escape[1]) ^ 0x20), payload, flags=re.S)

    def ask(self, payload):
        self.send(payload)
        return self.receive()

    def interrupt(self):
        self.socket.sendall(b"\x03")
        return self.receive()

    def read_file(self, path):
        """The start of a file, or None."""
        opened = self.ask(f"vFile:open:{str(path).encode().hex()},0,0")
        if opened.startswith("F-1"):
            return None
        return self.ask(f"vFile:pread:{opened[1:]},8000,0").split(";", 1)[1]

    def monitor(self, command):
        """What a command that must succeed prints."""
        self.console = ""
        assert self.ask("qRcmd," + command.encode().hex()) == "OK", self.console
        return self.console

    def json(self, command):
        return json.loads(self.monitor(command + " --json").splitlines()[-1])

    def run_to(self, address, resume="c"):
        assert self.ask(f"Z0,{address:x},1") == "OK"
        stop = self.ask(resume)
        assert self.ask(f"z0,{address:x},1") == "OK"
        return stop

    def fix_random_bytes(self, cpu):
        """Clears the 16 bytes at AT_RANDOM, in which two runs of one program differ."""
        vector = self.ask("qXfer:auxv:read::0,1000")[1:].encode("latin-1")
        layout = (">" if cpu.byte_order == "big" else "<") + ("QQ" if cpu.bits == 64 else "II")
        entries = dict(struct.iter_unpack(layout, vector))
        assert self.ask(f"M{entries[25]:x},10:{bytes(16).hex()}") == "OK"

    def read(self, address, size):
        """In hexadecimal, or the error."""
        return "".join(self.ask(f"m{at:x},{min(0x4000, address + size - at):x}")
                       for at in range(address, address + size, 0x4000))


def debug(operands, *steps, **options):
    """`emustub debug --batch OPERANDS`."""
    words = [EMUSTUB, "debug", "--batch"]
    for command in commands_of(steps):
        words += ["-x", f"echo (gdb) {command}\\n", "-x", command]
    text = merged([*words, *operands], **options)
    return Transcript(steps, text, re.split(r"\(gdb\) .*\n", text)[1:])


def debug_lldb(operands, *steps, **options):
    """`emustub debug --lldb --batch OPERANDS`, which says yes to every question."""
    launcher = [EMUSTUB, "debug", "--lldb", "--batch", "-x", "settings set auto-confirm true"]
    return lldb(*steps, launcher=launcher, option="-x", operands=operands, **options)
