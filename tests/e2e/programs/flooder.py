"""A threaded server on port 7979 with no fault. FLOOD writes to the first client, under a lock that
every request needs, so all wait for as long as that client does not read."""
import contextlib
import socket
import threading

lock = threading.Lock()
clients = []


def serve(client):
    with contextlib.suppress(OSError), client:
        for line in client.makefile("rb"):
            with lock:
                if line.startswith(b"FLOOD"):
                    clients[0].sendall(b"x" * (16 << 20))
                client.sendall(b"250 done\r\n")


with socket.create_server(("127.0.0.1", 7979)) as listener:
    while True:
        clients.append(listener.accept()[0])
        threading.Thread(target=serve, args=clients[-1:]).start()
