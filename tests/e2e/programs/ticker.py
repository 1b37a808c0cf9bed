"""A server on port 7878 whose clients hear from it while another speaks. With `relay`, that is what
the other has published. With `stream`, it is news that flows whatever the other says."""
import contextlib
import select
import socket
import sys


def answer(client, line):
    is_known = line.startswith((b"HELLO ", b"SUB ", b"PUB "))
    if line.startswith(b"PUB ") or sys.argv[1] == "stream":
        for other in clients - {client}:
            with contextlib.suppress(OSError):
                other.send(b"250 news\r\n", socket.MSG_DONTWAIT)
    client.sendall(b"250 fine\r\n" if is_known else b"500 what\r\n")


def serve(client):
    with contextlib.suppress(OSError):
        if line := client.recv(1 << 16):
            return answer(client, line)
    clients.remove(client)
    client.close()


clients = set()
with socket.create_server(("127.0.0.1", 7878)) as listener:
    while True:
        for ready in select.select([listener, *clients], [], [])[0]:
            if ready is listener:
                clients.add(caller := listener.accept()[0])
                with contextlib.suppress(OSError):
                    caller.sendall(b"220 ready\r\n")
            else:
                serve(ready)
