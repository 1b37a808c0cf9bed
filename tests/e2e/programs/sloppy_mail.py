"""A mail server that keeps to RFC 5321's replies, except that it takes DATA with a 250."""
import contextlib
import socket

CODES = {b"EHLO": 250, b"HELO": 250, b"MAIL": 250, b"RCPT": 250, b"DATA": 250, b"QUIT": 221}


def serve(stream):
    stream.write(b"220 a\r\n")
    for line in stream:
        stream.write(b"%d a\r\n" % CODES.get(line[:4].upper(), 502))


with socket.create_server(("127.0.0.1", 2525)) as listener:
    while True:
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            serve(connection.makefile("rwb", buffering=0))
