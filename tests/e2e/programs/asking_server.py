"""A server on port 7676 that makes requests of its client. After SYNC it asks at once, and
takes no command until it has its answer. After WATCH it asks two seconds later. PLANTED FAULT:
it aborts on a long remark in the answer to that one."""
import contextlib
import os
import select
import socket


def ask(client, lines, token):
    client.sendall(b"ASK %s\r\n" % token)
    words = lines.readline().split(b" ", 2)
    if words[:2] != [b"TELL", token]:
        raise ConnectionError
    client.sendall(b"OK told\r\n")
    return words[-1]


def serve(client):
    lines = client.makefile("rb", buffering=0)
    for line in lines:
        client.sendall(b"OK fine\r\n" if line in (b"SYNC\r\n", b"WATCH\r\n") else b"NO what\r\n")
        token = os.urandom(4).hex().encode()
        if line == b"SYNC\r\n":
            ask(client, lines, token)
        if line == b"WATCH\r\n" and not select.select([client], [], [], 2)[0]:
            if len(ask(client, lines, token)) > 200:
                os.abort()


with socket.create_server(("127.0.0.1", 7676)) as listener:
    while True:
        with contextlib.suppress(OSError), listener.accept()[0] as caller:
            serve(caller)
