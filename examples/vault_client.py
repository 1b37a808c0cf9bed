#!/usr/bin/env python3
"""usage: vault_client.py PORT      Three valid sessions with the vault server on 127.0.0.1."""
import socket
import struct
import sys

HELLO, SEEK, TUNE, CONTROL, LABEL, QUOTA, CALL, STAMP, PUSH, DIAL, OPEN, BYE = range(1, 13)
HEADER = struct.Struct(">2sBH")
DONE = 0x20


def session(nth: int) -> list[tuple[int, bytes]]:
    return [
        (HELLO, [b"alice", b"bob", b"charlotte"][nth]),
        (SEEK, struct.pack(">IQ", 1, 4096 * nth)),
        (TUNE, struct.pack(">II3s", 9600 << nth, 1, b"\x10\0\0")),
        (CONTROL, struct.pack(">I", 1)),
        (LABEL, [b"tax", b"letters", b"keys"][nth]),
        (QUOTA, [b"500", b"12000", b"64"][nth]),
        (CALL, [b"list", b"status", b"sync"][nth]),
        (STAMP, struct.pack(">HBBH", 2024, 3, 11 + nth, 300 * nth)),
        (PUSH, struct.pack(">I", 100 + nth)),
        (DIAL, struct.pack(">H", 20 + nth)),
        (OPEN, b""),
        (BYE, b""),
    ]


def main(port: int) -> None:
    for nth in range(3):
        with socket.create_connection(("127.0.0.1", port)) as server:
            for kind, body in session(nth):
                server.sendall(HEADER.pack(b"VT", kind, len(body)) + body)
                _, status, _ = HEADER.unpack(server.recv(HEADER.size, socket.MSG_WAITALL))
                if status != DONE:
                    sys.exit(f"request {kind} was refused with status {status:#x}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    main(int(sys.argv[1]))
