"""A server whose sessions invite wrong guesses. A message is a type, a 16-bit size and a body.

1: draws a nonce, which no client sends back.
2: holds the client's fixed key, which looks like such a nonce. A wrong one ends the session.
3: a version, 9, and a note, which in the seed happens to have 9 bytes. Only a byte after the
   reply's text says whether the version was right.
12: is in no seed.
"""
import os
import socket
import struct
import sys

KEY = bytes.fromhex("91e43cd7a85fb6c9")


def answer(kind, body):
    if kind == 1:
        return b"state\0" + os.urandom(8)
    if kind == 2 and body != KEY:
        return None
    return b"state" + (b"\0" if kind in (2, 12) or (kind == 3 and body[:1] == b"\x09") else b"\7")


def serve(connection):
    with connection, connection.makefile("rb") as stream:
        while len(head := stream.read(3)) == 3:
            kind, size = struct.unpack(">BH", head)
            body = stream.read(size)
            reply = answer(kind, body) if len(body) == size else None
            if reply is None:
                return
            connection.sendall(struct.pack(">H", len(reply)) + reply)


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        try:
            serve(listener.accept()[0])
        except OSError:
            pass
