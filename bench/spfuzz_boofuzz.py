#!/usr/bin/env python3
"""boofuzz's part of spfuzz_table.py, which starts it in a network namespace of its own.

usage: spfuzz_boofuzz.py ftp|tls FOLDER SECONDS PORT SERVER...

Each session that boofuzz sends is written to FOLDER as an AFLNet replay file. Left to itself,
boofuzz would spend a short run on USER alone, so each command gets an equal share of the time.
"""
import importlib
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

boofuzz: Any = importlib.import_module("boofuzz")

# Each command's argument, and the commands that lead up to it.
LOGIN = ["USER", "PASS"]
COMMANDS: dict[str, tuple[str, list[str]]] = {
    "USER": ("fuzz", []),
    "PASS": ("fuzz", ["USER"]),
    "SYST": ("", LOGIN),
    "PORT": ("127,0,0,1,156,64", LOGIN),
    "CWD": ("dir", LOGIN),
    "LIST": ("dir", [*LOGIN, "PORT"]),
    "STOR": ("new.txt", [*LOGIN, "PORT"]),
    "RETR": ("hello.txt", [*LOGIN, "PORT"]),
    "QUIT": ("", LOGIN),
}


class TimeIsUp(BaseException):
    """Not an Exception, which boofuzz would catch."""


def request(verb: str) -> Any:
    argument = COMMANDS[verb][0]
    fields = [boofuzz.Delim("space", " "), boofuzz.String("argument", argument)] if argument else []
    # boofuzz goes through the fields in order. With the verb to fuzz, it would never get further.
    head = boofuzz.Static("verb", verb) if argument else boofuzz.String("verb", verb)
    return boofuzz.Request(verb, children=[head, *fields, boofuzz.Static("end", "\r\n")])


def vector(name: str, width: int, *children: Any) -> list[Any]:
    return [boofuzz.Size(f"{name}_size", block_name=name, length=width, endian=">"),
            boofuzz.Block(name, children=children)]


def handshake(name: str, kind: int, *body: Any) -> Any:
    """A record that holds one message. A Size has no width of 3, so a zero byte comes first."""
    return boofuzz.Request(name, children=[
        boofuzz.Byte("type", 22), boofuzz.Word("record_version", 0x303, endian=">"),
        *vector("record", 2, boofuzz.Byte("kind", kind), boofuzz.Static("high", b"\0"),
                *vector("body", 2, *body))])


def tls_paths() -> list[list[Any]]:
    """The messages that need no key: a hello, and an RSA key exchange after it."""
    def extension(kind: int, data: str) -> list[Any]:
        return [boofuzz.Word(f"type_{kind}", kind, endian=">"),
                *vector(f"data_{kind}", 2, boofuzz.Bytes("data", bytes.fromhex(data)))]

    hello = handshake(
        "hello", 1, boofuzz.Word("version", 0x303, endian=">"),
        boofuzz.Bytes("random", bytes(32), size=32),
        *vector("session", 1, boofuzz.Bytes("id", b"")),
        *vector("suites", 2, boofuzz.Bytes("list", bytes.fromhex("009cc02f"))),
        *vector("compression", 1, boofuzz.Bytes("list", b"\0")),
        *vector("extensions", 2, *extension(10, "00020017"), *extension(11, "0100"),
                *extension(13, "000404010804"), *extension(0xff01, "00")))
    exchange = handshake("exchange", 16, *vector("secret", 2, boofuzz.Bytes("data", b"\1" * 256)))
    return [[hello], [hello, exchange]]


def ftp_paths() -> list[list[Any]]:
    return [[request(step) for step in [*way_in, verb]] for verb, (_, way_in) in COMMANDS.items()]


def recording_connection(port: int, folder: Path, deadline: float, greets: bool) -> Any:
    connection = boofuzz.TCPSocketConnection("127.0.0.1", port, recv_timeout=1.0)
    connect, send = connection.open, connection.send
    path = folder

    def open_session() -> None:
        nonlocal path
        if time.monotonic() > deadline:
            raise TimeIsUp
        path = folder / str(time.time_ns())
        connect()
        if greets:
            connection.recv(4096)  # or boofuzz would take the greeting for the first reply

    def send_message(data: bytes) -> Any:
        with path.open("ab") as file:
            file.write(struct.pack("<I", len(data)) + data)
        return send(data=data)

    connection.open, connection.send = open_session, send_message
    return connection


def fuzz(requests: list[Any], connection: Any) -> None:
    target = boofuzz.Target(connection)
    session = boofuzz.Session(target=target, web_port=None, fuzz_loggers=[], db_filename=":memory:",
                              fuzz_db_keep_only_n_pass_cases=1, receive_data_after_fuzz=True,
                              ignore_connection_reset=True, ignore_connection_aborted=True)
    session.connect(requests[0])
    for earlier, later in zip(requests, requests[1:]):
        session.connect(earlier, later)
    try:
        session.fuzz(name="->".join(one.name for one in requests))
    except TimeIsUp:
        pass


def wait_for(server: "subprocess.Popen[bytes]", port: int) -> None:
    while server.poll() is None:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.05)
    sys.exit("the server did not start")


def main(protocol: str, folder: Path, seconds: float, port: int, command: list[str]) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(server, port)
            start = time.monotonic()
            paths = ftp_paths() if protocol == "ftp" else tls_paths()
            for number, path in enumerate(paths, 1):
                deadline = start + seconds * number / len(paths)
                fuzz(path, recording_connection(port, folder, deadline, protocol == "ftp"))
        finally:
            server.kill()


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
