"""A line server that raises at "ASK panic", and catches the same at "ASK log". With the argument
"thread", each client has one."""
import contextlib
import json
import socket
import sys
import threading
import traceback


def answer():
    json.loads("no value")  # the fault


def converse(client):
    with client, contextlib.suppress(OSError):
        client.sendall(b"220 hello\r\n")
        for line in client.makefile("rb"):
            if line == b"ASK panic\r\n":
                answer()
            try:
                if line == b"ASK log\r\n":
                    answer()
            except ValueError:
                traceback.print_exc()
            client.sendall(b"200 done\r\n")


listener = socket.create_server(("127.0.0.1", 4000))
while True:
    accepted = listener.accept()[0]
    if "thread" in sys.argv:
        threading.Thread(target=converse, args=[accepted]).start()
    else:
        converse(accepted)
