"""Unusual but valid TLS sessions of other implementations break no rule."""
import contextlib
import select
import socket
import ssl
import subprocess

import pytest

from harness import json_lines, nearmiss
from test_tls import capture_of, identity, need  # noqa: F401

TLS_1_2 = ssl.TLSVersion.TLSv1_2


def checked(log, *options):
    """The types of the client's messages, which must break no rule."""
    need("text2pcap")
    lines = json_lines(nearmiss("check", "tls", "--json", *options, capture_of(log), status=(0, 1)))
    assert [line for line in lines if line["violated"] or line.get("reply_violated")] == []
    return [line["type"] for line in lines]


class Pair:
    """A client and a server of Python's ssl, joined in memory."""

    def __init__(self, client, server, log):
        self.log = log
        self.bios = {mark: (ssl.MemoryBIO(), ssl.MemoryBIO()) for mark in "<>"}
        self.client = client.wrap_bio(*self.bios["<"], server_hostname="localhost")
        self.server = server.wrap_bio(*self.bios[">"], server_side=True)

    def run(self):
        for _ in range(4):
            for end, mark, other in (self.client, "<", ">"), (self.server, ">", "<"):
                with contextlib.suppress(ssl.SSLWantReadError):
                    end.read()
                data = self.bios[mark][1].read()
                self.bios[other][0].write(data)
                for at in range(0, len(data), 1400):
                    print(mark, data[at:at + 1400].hex(), file=self.log, flush=True)


@pytest.mark.parametrize("way", ["falls back to 1.2", "after the handshake"])
def test_a_client_certificate(scratch, identity, way):  # noqa: F811
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    client.keylog_filename = str(scratch / "keys")
    for context in client, server:
        context.load_cert_chain(identity)
        context.load_verify_locations(identity)
        context.verify_mode = ssl.CERT_REQUIRED
        context.post_handshake_auth = way == "after the handshake"
    if way == "falls back to 1.2":
        server.maximum_version = TLS_1_2
    with open(scratch / "log", "w") as log:
        pair = Pair(client, server, log)
        pair.run()
        if way == "after the handshake":
            pair.server.verify_client_post_handshake()
            pair.server.write(b"a")
        pair.client.write(b"b")
        pair.run()
        assert pair.server.getpeercert()
    types = checked(scratch / "log", "--keylog", scratch / "keys")
    assert "certificate_13" in types and "application_data" in types


def connect(folder, log, options, typed, awaited):
    """Relays one s_client to the server, until it has printed what is awaited."""
    (folder / "relay").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as server:
        listener.bind(str(folder / "relay"))
        listener.listen()
        server.connect(str(folder / "server"))
        command = ["stdbuf", "-o0", "openssl", "s_client", "-unix", "relay", "-msg", *options]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, bufsize=0) as process:
            process.stdin.write(typed)
            client, printed = listener.accept()[0], b""
            while True:
                source = select.select([client, server, process.stdout], [], [], 60)[0][0]
                if source is process.stdout:
                    printed += source.read(65536)
                    if printed.count(awaited[0]) >= awaited[1]:
                        process.stdin.close()
                    continue
                data = source.recv(1400)
                if not data:
                    break
                print("<" if source is client else ">", data.hex(), file=log, flush=True)
                with contextlib.suppress(ConnectionError):
                    (server if source is client else client).sendall(data)
            client.close()
            process.stdout.read()


@contextlib.contextmanager
def s_server(folder, certificate, *options):
    command = ["openssl", "s_server", "-unix", "server", "-cert", certificate, *options]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            next(line for line in process.stdout if line.startswith("ACCEPT"))
            yield
        finally:
            process.kill()


def test_early_data_with_its_keys_and_without(scratch, identity):  # noqa: F811
    (scratch / "early").write_text("hello\n")
    ticket = (b"NewSessionTicket", 1)
    with s_server(scratch, identity, "-early_data", "-num_tickets", "1"):
        with open(scratch / "first", "w") as log:
            connect(scratch, log, ["-sess_out", "session"], b"", ticket)
        with open(scratch / "log", "w") as log:
            connect(scratch, log, ["-sess_in", "session", "-early_data", "early",
                                   "-keylogfile", "keys"], b"", ticket)
    assert "application_data" not in checked(scratch / "log")
    types = checked(scratch / "log", "--keylog", scratch / "keys")
    assert types.index("application_data") < types.index("finished_13")


def test_renegotiation_after_an_offer_of_tls_13(scratch, identity):  # noqa: F811
    with s_server(scratch, identity, "-tls1_2", "-client_renegotiation"):
        with open(scratch / "log", "w") as log:
            connect(scratch, log, ["-keylogfile", "keys"], b"R\n", (b", Finished", 4))
    types = checked(scratch / "log", "--keylog", scratch / "keys")
    assert types[0] == "client_hello_13" and types.count("client_key_exchange") == 2
