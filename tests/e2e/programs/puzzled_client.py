"""Logs in by FTP, and says "CWD puzzled" only if the server refuses that."""
import os
import socket

with socket.create_connection(("127.0.0.1", int(os.environ["NEARMISS_PORT"]))) as server:
    replies = server.makefile("rb")
    replies.readline()
    for line in (b"USER fuzz\r\n", b"PASS fuzz\r\n"):
        server.sendall(line)
        reply = replies.readline()
    if not reply.startswith(b"230"):
        server.sendall(b"CWD puzzled\r\n")
        replies.readline()
