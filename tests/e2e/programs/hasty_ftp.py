"""An FTP server on port 2121 with a PLANTED FAULT: it aborts if a command comes while an upload is
under way."""
import contextlib
import os
import select
import socket


def receive(client, data):
    while data in select.select([client, data], [], [])[0]:
        if not data.recv(65536):
            return
    if client.recv(1):
        os.abort()


def serve(client, passive):
    client.sendall(b"220 ready\r\n")
    for line in client.makefile("rb"):
        if line.startswith(b"PASV"):
            client.sendall(b"227 (127,0,0,1,%d,%d)\r\n" % divmod(passive.getsockname()[1], 256))
        elif line.startswith(b"STOR") and select.select([passive], [], [], 0)[0]:
            with passive.accept()[0] as data:
                client.sendall(b"150 go on\r\n")
                receive(client, data)
            client.sendall(b"226 done\r\n")
        else:
            client.sendall(b"331 more\r\n" if line.startswith(b"USER") else b"230 fine\r\n")


with socket.create_server(("127.0.0.1", 2121)) as listener:
    while True:
        with contextlib.suppress(OSError), listener.accept()[0] as caller:
            with socket.create_server(("127.0.0.1", 0)) as second:
                serve(caller, second)
