#!/usr/bin/env python3
"""usage: notes_client.py PORT      One valid session with the notes server on 127.0.0.1."""
import socket
import struct
import sys
import zlib

HELLO, PUT, FIND, IMPORT, COMMIT, BYE = range(1, 7)
HEADER = struct.Struct(">2sBBH")
FIRST_REFUSAL = 0x40


def request(kind: int, payload: bytes, version: int = 1) -> bytes:
    return HEADER.pack(b"NT", version, kind, len(payload)) + payload


def with_checksum(archive: bytes) -> bytes:
    return struct.pack(">I", zlib.crc32(archive)) + archive


def ask(server: socket.socket, kind: int, payload: bytes) -> bytes:
    server.sendall(request(kind, payload))
    _, _, status, size = HEADER.unpack(server.recv(HEADER.size, socket.MSG_WAITALL))
    if status >= FIRST_REFUSAL:
        sys.exit(f"request {kind} was refused with status {status:#x}")
    return server.recv(size, socket.MSG_WAITALL) if size else b""


def main(port: int) -> None:
    with socket.create_connection(("127.0.0.1", port)) as server:
        token = ask(server, HELLO, b"alice")
        ask(server, PUT, token + b"buy milk")
        ask(server, PUT, token + b"water the plants on Friday")
        ask(server, FIND, token + b"milk")
        ask(server, IMPORT, token + with_checksum(b"call Bob; pay rent"))
        ask(server, COMMIT, b"DONE" + token)
        ask(server, BYE, token)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    main(int(sys.argv[1]))
