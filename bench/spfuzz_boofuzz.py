#!/usr/bin/env python3
"""boofuzz's part of spfuzz_table.py, which starts it in a network namespace of its own.

usage: spfuzz_boofuzz.py FOLDER SECONDS PORT SERVER...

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


def recording_connection(port: int, folder: Path, deadline: float) -> Any:
    connection = boofuzz.TCPSocketConnection("127.0.0.1", port, recv_timeout=1.0)
    connect, send = connection.open, connection.send
    path = folder

    def open_session() -> None:
        nonlocal path
        if time.monotonic() > deadline:
            raise TimeIsUp
        path = folder / str(time.time_ns())
        connect()
        connection.recv(4096)  # the greeting, which boofuzz would take for the first reply

    def send_message(data: bytes) -> Any:
        with path.open("ab") as file:
            file.write(struct.pack("<I", len(data)) + data)
        return send(data=data)

    connection.open, connection.send = open_session, send_message
    return connection


def fuzz(verb: str, port: int, folder: Path, deadline: float) -> None:
    target = boofuzz.Target(recording_connection(port, folder, deadline))
    session = boofuzz.Session(target=target, web_port=None, fuzz_loggers=[], db_filename=":memory:",
                              fuzz_db_keep_only_n_pass_cases=1, receive_data_after_fuzz=True,
                              ignore_connection_reset=True, ignore_connection_aborted=True)
    path = [*COMMANDS[verb][1], verb]
    requests = [request(step) for step in path]
    session.connect(requests[0])
    for earlier, later in zip(requests, requests[1:]):
        session.connect(earlier, later)
    try:
        session.fuzz(name="->".join(path))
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


def main(folder: Path, seconds: float, port: int, command: list[str]) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(server, port)
            start = time.monotonic()
            for number, verb in enumerate(COMMANDS, 1):
                fuzz(verb, port, folder, start + seconds * number / len(COMMANDS))
        finally:
            server.kill()


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
