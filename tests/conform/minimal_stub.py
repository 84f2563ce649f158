"""The least stub that the manual allows, for an i386 that runs only nops. usage: minimal_stub.py SOCKET [FLAW]"""

import socket
import struct
import sys

PC = 8
registers = [0, 0, 0, 0, 0x8000, 0, 0, 0, 0x1000] + [0] * 7
memory = bytearray(b"\x90" * 0x10000)
flaw = sys.argv[2] if len(sys.argv) > 2 else ""


def answer(request):
    command, rest = request[:1], request[1:]
    if command == "g":
        return struct.pack("<16I", *registers).hex()
    if command == "G":
        registers[:] = struct.unpack("<16I", bytes.fromhex(rest))
        return "OK"
    if command in ("m", "M"):
        place, _, digits = rest.partition(":")
        start, size = (int(number, 16) for number in place.split(","))
        if command == "m":
            return memory[start:start + min(size, 0x100)].hex() or "E01"
        if len(digits) != 2 * size or start + size > len(memory):
            return "E01"
        memory[start:start + size] = bytes.fromhex(digits)
        return "OK"
    registers[PC] += command == "s"
    return "S05" if command in ("?", "s", "c") else ""


def reply_to(request):
    try:
        payload = answer(request)
    except (ValueError, struct.error):
        if flaw == "crashes":
            raise
        payload = "E01"
    flawed = {"silent": "", "garbage": "Welcome\x1b[2J\r\n", "unfinished": f"+${payload}", "sums": f"+${payload}#01"}
    return flawed.get(flaw, f"+${payload}#{sum(payload.encode()) % 256:02x}")


def serve(client):
    last = ""

    def take():
        return client.recv(1).decode("latin-1") or sys.exit()

    while True:
        byte = take()
        if byte == "$":
            request = "".join(iter(take, "#"))
            sound = (take() + take()).lower() == f"{sum(map(ord, request)) % 256:02x}"
            last = reply_to(request) if sound else "-"
            client.sendall(last.encode())
        elif byte == "-":
            client.sendall(last[1:].encode())


with socket.socket(socket.AF_UNIX) as listener:
    listener.bind(sys.argv[1])
    listener.listen()
    connection = listener.accept()[0]
serve(connection)
