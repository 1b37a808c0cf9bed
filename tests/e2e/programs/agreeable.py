"""usage: agreeable.py FILE
A line server on port 2121 of every address, which agrees to all and writes it to FILE."""
import contextlib
import socket
import sys

with socket.create_server(("", 2121)) as listener, open(sys.argv[1], "wb", 0) as heard:
    while True:
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"220 hello\r\n")
            for line in client.makefile("rb"):
                heard.write(line.rstrip(b"\n") + b"\n")
                client.sendall(b"200 fine\r\n")
