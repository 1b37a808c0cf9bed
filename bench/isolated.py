#!/usr/bin/env python3
"""Runs another fuzzer for a time, and prints what it sent, as JSON. subjects.py starts this in new
network, mount and process namespaces, so the fuzzer has loopback alone and nothing outlives it.

The figures come from TCP's packets, so the fuzzer needs no patch. A test is a connection on which
something was sent, and a message is a segment. A test's mutated message is its first that no
earlier test sent; a test that has none is not judged.
"""
import argparse
import contextlib
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

ETH_P_IP = 0x0800
SO_RCVBUFFORCE = 33
SYN = 0x02
ACCEPTING = re.compile(rb"(\w+/\d\.\d )?[123]\d\d")


@dataclass
class Connection:
    has_sent: bool = False
    has_mutated: bool = False
    awaits_verdict: bool = False


@dataclass
class Tally:
    tests: int = 0
    judged: int = 0
    accepted: int = 0
    seen: set[int] = field(default_factory=set)

    def request(self, connection: Connection, data: bytes) -> None:
        self.tests += not connection.has_sent
        connection.has_sent = True
        connection.awaits_verdict = not connection.has_mutated and hash(data) not in self.seen
        connection.has_mutated |= connection.awaits_verdict
        self.judged += connection.awaits_verdict
        self.seen.add(hash(data))

    def reply(self, connection: Connection, data: bytes) -> None:
        self.accepted += connection.awaits_verdict and ACCEPTING.match(data) is not None
        connection.awaits_verdict = False


def watch(wire: socket.socket, port: int, deadline: float,
          fuzzer: "subprocess.Popen[bytes]") -> Tally:
    tally = Tally()
    connections: dict[int, Connection] = {}
    while time.monotonic() < deadline:
        try:
            packet = wire.recv(1 << 17)
        except TimeoutError:
            if fuzzer.poll() is not None:
                break
            continue
        if packet[9] != socket.IPPROTO_TCP:
            continue
        segment = packet[4 * (packet[0] & 15):]
        source, destination, offset, flags = struct.unpack_from(">HH8xBB", segment)
        data = segment[4 * (offset >> 4):]
        if destination == port and flags & SYN:
            connections[source] = Connection()
        elif data and destination == port and source in connections:
            tally.request(connections[source], data)
        elif data and source == port and destination in connections:
            tally.reply(connections[destination], data)
    return tally


def interrupt(fuzzer: "subprocess.Popen[bytes]") -> None:
    """Gives it a moment to write its own statistics."""
    fuzzer.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        fuzzer.wait(3)


def empty_in_place(folder: str) -> list[str]:
    """With the folder's own owner and mode, since a server may refuse any other."""
    about = os.stat(folder)
    options = f"mode={about.st_mode & 0o7777:o},uid={about.st_uid},gid={about.st_gid}"
    return ["mount", "-t", "tmpfs", "-o", options, "scratch", folder]


def confine(out: Path, scratch: list[str]) -> None:
    """A fuzzed server may write anywhere, so the root file system becomes read-only."""
    for command in (["ip", "link", "set", "lo", "up"], ["mount", "--bind", str(out), str(out)],
                    *map(empty_in_place, scratch), ["mount", "-o", "remount,bind,ro", "/"]):
        subprocess.run(command, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("port", type=int)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--scratch", action="append", default=[])
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if Path("/proc/self").resolve().name != "1":
        sys.exit("this changes mounts, so it runs only in namespaces of its own")
    confine(args.out, args.scratch)
    # Counting packets is our work, and should not be charged to the fuzzer's core.
    os.sched_setaffinity(0, range(os.cpu_count() or 1))

    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as wire, \
            (args.out / "log").open("wb") as log:
        wire.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 26)
        wire.bind(("lo", ETH_P_IP))
        wire.settimeout(0.2)
        began, start = time.time(), time.monotonic()
        fuzzer = subprocess.Popen(args.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        tally = watch(wire, args.port, start + args.seconds, fuzzer)
    if fuzzer.poll():
        sys.exit(1)
    seconds = time.monotonic() - start
    interrupt(fuzzer)
    print(json.dumps({"began": began, "seconds": seconds, "tests": tally.tests,
                      "judged": tally.judged,
                      "invalid_rate": 1 - tally.accepted / tally.judged if tally.judged else None}))


if __name__ == "__main__":
    main()
