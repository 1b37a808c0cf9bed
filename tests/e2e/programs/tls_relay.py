"""usage: tls_relay.py IDENTITY LOG

Stands before an openssl s_server, prints its own port, and logs the bytes for text2pcap.
"""
import contextlib
import select
import socket
import subprocess
import sys
import tempfile


def relay(client, server, log):
    while True:
        source = select.select([client, server], [], [])[0][0]
        data = source.recv(1400)
        if not data:
            return
        print("<" if source is client else ">", data.hex(), file=log, flush=True)
        (server if source is client else client).sendall(data)


def main(identity, log_path):
    with tempfile.TemporaryDirectory() as folder, open(log_path, "a") as log:
        command = ["openssl", "s_server", "-unix", "socket", "-cert", identity, "-naccept", "1",
                   "-client_renegotiation"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as openssl:
            next(line for line in openssl.stdout if line.startswith("ACCEPT"))
            with socket.create_server(("127.0.0.1", 0)) as listener:
                print(listener.getsockname()[1], flush=True)
                with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
                    server.connect(f"{folder}/socket")
                    with contextlib.suppress(ConnectionError):
                        relay(client, server, log)
            openssl.kill()


main(*sys.argv[1:])
