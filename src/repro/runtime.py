"""What a reproducer runs on. nearmiss copies definitions from here into each script.

A script gets the class, the functions that it calls, and all from main() on. Two blank lines part
the definitions, and a function stands before those that it calls.
"""
import contextlib
import re
import select
import socket
import sys
import time
import typing

# Each script sets these for itself.
TITLE = ""
KIND = socket.SOCK_STREAM
PAUSE = 0.05
SESSIONS: typing.List[typing.Callable[["Connection"], None]] = []


class Connection:
    def __init__(self, host: str, port: int) -> None:
        self.side: typing.Optional[socket.socket] = None
        self.replies: typing.List[typing.Tuple[str, bytes]] = []
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=KIND)[0]
        self.socket = socket.socket(family, kind)
        self.socket.settimeout(5)
        self.socket.connect(address)
        if kind == socket.SOCK_STREAM:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, *parts: bytes) -> None:
        data = b"".join(parts)
        print(">", repr(data[:100]), "..." * (len(data) > 100))
        self.socket.settimeout(5)
        self.socket.sendall(data)

    def read(self, name: str, wait: float = 1.0) -> None:
        """Waits for a reply to begin, and takes what comes until a pause."""
        reply = b""
        deadline = time.monotonic() + wait + 1
        while time.monotonic() < deadline:
            if not select.select([self.socket], [], [], PAUSE if reply else wait)[0]:
                break
            data = self.socket.recv(65536)
            if not data and not reply and KIND == socket.SOCK_STREAM:
                raise ConnectionError("the server closed the connection")
            if not data:
                break
            reply += data
        if reply:
            print("<", repr(reply[:100]), "..." * (len(reply) > 100))
            self.replies.append((name, reply))

    def send(self, name: str, *parts: bytes, wait: float = 1.0, split_at: int = 0) -> None:
        data = b"".join(parts)
        if split_at:
            self.write(data[:split_at])
            time.sleep(PAUSE)
        self.write(data[split_at:])
        self.read(name, wait)


def live(compute: typing.Callable[[], typing.Any], otherwise: typing.Any) -> typing.Any:
    """A value that depends on the server's replies, or the stored one if they lack it."""
    try:
        return compute()
    except (LookupError, ValueError, ArithmeticError):
        return otherwise


def reply(c: Connection, pattern: bytes, *requests: str) -> bytes:
    """Part of the latest reply that has it; of a reply to one of the requests, if named."""
    for request, data in reversed(c.replies):
        found = re.match(pattern, data, re.DOTALL)
        if found and (not requests or request in requests):
            return found.group(1)
    raise LookupError(pattern)


def between(data: bytes, before: bytes, after: bytes) -> bytes:
    data = data[data.index(before) + len(before):]
    return data[:data.index(after)] if after and after in data else data


def sized(data: bytes, width: int, order: typing.Any) -> bytes:
    return cut(data, width, int.from_bytes(data[:width], order))


def number(data: bytes, which: int) -> int:
    return int(re.findall(rb"\d+", data)[which - 1 if which > 0 else which])


def join(*parts: bytes) -> bytes:
    return b"".join(parts)


def pack(value: int, width: int, order: typing.Any) -> bytes:
    return (value % (1 << 8 * width)).to_bytes(width, order)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)


def unvarint(data: bytes) -> int:
    return sum(byte % 128 << 7 * i for i, byte in enumerate(data))


def nudged(data: bytes, amount: int) -> bytes:
    return data[:-1] + bytes([(data[-1] + amount) % 256])


def flipped(data: bytes, at: int) -> bytes:
    at %= len(data)
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


def connect_side(c: Connection, port: int) -> None:
    try:
        c.side = socket.create_connection((c.socket.getpeername()[0], port), 1)
    except (OSError, OverflowError):
        c.side = None


def listen_side(c: Connection, port: int) -> None:
    try:
        c.side = socket.create_server((c.socket.getsockname()[0], port), family=c.socket.family)
    except OSError:
        c.side = None


def transfer(c: Connection, name: str, *upload: bytes) -> None:
    side, c.side = c.side, None
    if side is None:
        return
    with contextlib.suppress(OSError), side:
        side.settimeout(1)
        listens = side.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        with side.accept()[0] if listens else side as data:
            data.settimeout(1)
            data.sendall(b"".join(upload))
            data.shutdown(socket.SHUT_WR)
            deadline = time.monotonic() + 2
            while data.recv(65536) and time.monotonic() < deadline:
                pass
    c.read(name, 0.2)


def cut(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise LookupError(offset)
    return data[offset:offset + size]


def main() -> None:
    if len(sys.argv) != 3 or not sys.argv[2].isdigit():
        sys.exit("usage: %s HOST PORT" % sys.argv[0])
    print(TITLE)
    for session in SESSIONS:
        try:
            c = Connection(sys.argv[1], int(sys.argv[2]))
        except (OSError, OverflowError) as error:
            sys.exit("cannot connect: %s" % error)
        try:
            session(c)
        except OSError as error:
            print(error)
        c.socket.close()
        time.sleep(PAUSE)


if __name__ == "__main__":
    main()
