"""A proxy that gives a sound stub one fault. usage: faulty_stub.py CHECK SOCKET STUB_COMMAND..."""

import os
import re
import select
import socket
import subprocess
import sys

from faults import FAULTS, Fault

PACKET = re.compile(r"\$([^#$]*)#(..)", re.S)
TOKEN = re.compile(PACKET.pattern + "|[-\x03]", re.S)


def frame(payload):
    return f"${payload}#{sum(map(ord, payload)) % 256:02x}"


def expand(raw):
    payload = ""
    for literal, count in re.findall(r"([^*]*)(?:\*(.))?", raw, re.S):
        payload += literal
        payload += payload[-1] * (ord(count) - 29) if count else ""
    return payload


class Proxy:
    def __init__(self, fault, command):
        self.fault = fault
        self.stub = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.from_stub = ""
        self.uses = 0

    def serve(self, client):
        self.client, self.pending, self.acknowledging, self.last = client, "", True, ""
        self.fault.on_connect(self)
        while self.read():
            while found := TOKEN.search(self.pending):
                unfinished = self.pending.find("$")
                if 0 <= unfinished < found.start() and found[1] is None:
                    break
                self.pending = self.pending[found.end():]
                self.take(found)
            if self.fault.forgets_halves:
                self.pending = ""

    def read(self):
        data = self.client.recv(1 << 20).decode("latin-1")
        self.pending += self.fault.incoming(data)
        return data

    def write(self, text):
        self.client.sendall(self.fault.outgoing(text).encode("latin-1"))

    def take(self, token):
        if token[0] == "-":
            self.write(self.fault.repeat(self))
        elif token[0] == "\x03":
            self.stub.stdin.write(b"\x03")
        elif frame(token[1]) != token[0][:-2] + token[2].lower():
            self.write("-")
        elif token[1] == "k":
            sys.exit()
        else:
            self.write("+" * self.acknowledging)
            self.last = frame(self.answer(token[1]))
            self.write(self.last)

    def answer(self, request):
        if found := re.fullmatch(self.fault.request, request, re.S):
            self.uses += 1
            if self.uses > self.fault.after:
                return self.fault.answer(self, found)
        if request == "QStartNoAckMode":
            self.acknowledging = False
            return "OK"
        return self.ask(request)

    def ask(self, request):
        """The sound stub's reply, without its console output."""
        self.stub.stdin.write(frame(request).encode("latin-1"))
        while True:
            if found := PACKET.search(self.from_stub):
                self.from_stub = self.from_stub[found.end():]
                if not re.fullmatch("O(..)+", reply := expand(found[1])):
                    return reply
            elif self.stub.stdout in select.select([self.stub.stdout, self.client], [], [])[0]:
                self.from_stub += (os.read(self.stub.stdout.fileno(), 1 << 20) or sys.exit()).decode("latin-1")
            elif not self.read():
                sys.exit()
            elif self.pending.lstrip("+").startswith("\x03"):
                self.pending = self.pending.replace("\x03", "", 1)
                self.stub.stdin.write(b"\x03")


if __name__ == "__main__":
    proxy = Proxy(Fault() if sys.argv[1] == "none" else FAULTS[sys.argv[1]], sys.argv[3:])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(sys.argv[2])
        listener.listen()
        while True:
            with listener.accept()[0] as connection:
                try:
                    proxy.serve(connection)
                except ConnectionError:
                    pass
