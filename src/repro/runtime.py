"""What a reproducer runs on. nearmiss copies definitions from here into each script.

A script gets the class, the functions that it calls, and all from main() on. Two blank lines part
the definitions, and a function stands before those that it calls.
"""
import base64
import contextlib
import ctypes
import hashlib
import hmac
import json
import re
import select
import socket
import struct
import subprocess
import sys
import time
import typing
import urllib.parse
import zlib

# Each script sets these for itself.
TITLE = ""
KIND = socket.SOCK_STREAM
PAUSE = 0.05
FROM_PORT = 0
LISTENS = False
SESSIONS: typing.List[typing.Callable[["Connection"], None]] = []
LUA = b""
LUA_HOOKS: typing.Dict[bytes, typing.Callable[..., typing.Any]] = {}


class Connection:
    def __init__(self, *server: str) -> None:
        self.side: typing.Optional[socket.socket] = None
        self.replies: typing.List[typing.Tuple[str, bytes]] = []
        self.server, self.reads = server, True
        self.holds_data, self.is_transferring = False, False
        self.company: typing.Dict[int, "Connection"] = {}
        self.program: typing.Optional["subprocess.Popen[bytes]"] = None
        if server[0] == "--":
            self.socket, theirs = socket.socketpair()
            with theirs:
                self.program = subprocess.Popen(server[1:], stdin=theirs.fileno(),
                                                stdout=theirs.fileno())
        elif len(server) == 1:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect("\0" + server[0][1:] if server[0][0] == "@" else server[0])
        else:
            (self.await_call if LISTENS else self.dial)(server[0], int(server[1]))

    def await_call(self, host: str, port: int) -> None:
        self.socket = socket.socket(socket.AF_INET, KIND)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind((host, port))
        print("waiting for the client on %s port %d" % (host, port), flush=True)
        if KIND == socket.SOCK_DGRAM:
            self.socket.connect(self.socket.recvfrom(1, socket.MSG_PEEK)[1])
            return
        with self.socket as listener:
            listener.listen()
            self.socket = listener.accept()[0]

    def dial(self, host: str, port: int) -> None:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=KIND)[0]
        self.socket = socket.socket(family, kind)
        self.socket.settimeout(5)
        if FROM_PORT:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(("", FROM_PORT))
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
        if not self.reads:
            time.sleep(PAUSE)
        while self.reads and time.monotonic() < deadline:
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
        try:
            if split_at:
                self.write(data[:split_at])
                time.sleep(PAUSE)
            self.write(data[split_at:])
            self.read(name, wait)
        except OSError as error:
            if not self.company:
                raise
            print(error)


def turn_to(c: Connection, which: int, wait: float) -> Connection:
    """One of the session's connections, which is opened if it is new."""
    c.company.setdefault(1, c)
    print("on connection", which)
    is_new = which not in c.company
    if is_new:
        c.company[which] = Connection(*c.server)
        c.company[which].company = c.company
    with contextlib.suppress(OSError):
        c.company[which].read("greeting" if is_new else "", wait if is_new else 0)
    return c.company[which]


def leave(c: Connection, *farewell: bytes, reset: bool = False) -> None:
    print("resetting" if reset else "closing")
    with contextlib.suppress(OSError):
        if reset:
            c.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif farewell and hasattr(socket, "TCP_CORK"):
            c.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        if farewell:
            c.write(*farewell)
    c.socket.close()
    time.sleep(PAUSE)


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


def lua(name: str, *args: typing.Any) -> typing.Any:
    """Calls a function of the description, in a Lua state with no access to files or programs."""
    lib = ctypes.CDLL("liblua5.4.so.0")
    lib.luaL_newstate.restype = lib.lua_tolstring.restype = ctypes.c_void_p
    lib.lua_tointegerx.restype = ctypes.c_longlong
    state = ctypes.c_void_p(lib.luaL_newstate())

    def push(value: typing.Any) -> int:
        if isinstance(value, bytes):
            lib.lua_pushlstring(state, value, ctypes.c_size_t(len(value)))
        else:
            lib.lua_pushinteger(state, ctypes.c_longlong(value))
        return 1

    def text_at(place: int) -> bytes:
        size = ctypes.c_size_t()
        start = lib.lua_tolstring(state, place, ctypes.byref(size))
        return ctypes.string_at(start, size.value)

    def bridge(hook: typing.Callable[..., typing.Any]) -> typing.Any:
        return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(
            lambda _: push(hook(*(text_at(i + 1) for i in range(lib.lua_gettop(state))))))

    for library in "base", "string", "table", "math", "utf8":
        lib.luaL_requiref(state, library.encode(), getattr(lib, "luaopen_" + library), 1)
    for withheld in b"dofile", b"loadfile", b"load", b"print", b"warn":
        lib.lua_pushnil(state)
        lib.lua_setglobal(state, withheld)
    bridges = {key: bridge(hook) for key, hook in LUA_HOOKS.items()}
    for key, function in bridges.items():
        lib.lua_pushcclosure(state, function, 0)
        lib.lua_setglobal(state, key)
    try:
        if (lib.luaL_loadbufferx(state, LUA, ctypes.c_size_t(len(LUA)), b"=lua", b"t")
                or lib.lua_pcallk(state, 0, 0, 0, None, None)):
            raise ValueError(name)
        lib.lua_getglobal(state, name.encode())
        if lib.lua_pcallk(state, sum(map(push, args)), 1, 0, None, None):
            raise ValueError(name)
        kind = lib.lua_type(state, -1)  # 0 is nil, 1 a boolean, 3 a number and 4 a string
        if kind == 0:
            raise LookupError(name)
        if kind == 1:
            return lib.lua_toboolean(state, -1)
        return text_at(-1) if kind == 4 else lib.lua_tointegerx(state, -1, None)
    finally:
        lib.lua_close(state)


def written(value: typing.Any, encode: typing.Callable[[int], bytes]) -> bytes:
    return value if isinstance(value, bytes) else encode(value)


def digest(name: str, *parts: bytes) -> bytes:
    """The name is [hmac_]ALGORITHM[_hex]."""
    words = name.split("_")
    if words[0] == "hmac":
        return hmac.digest(parts[0], b"".join(parts[1:]), words[1])
    result = hashlib.new(words[0], b"".join(parts)).digest()
    return result.hex().encode() if words[-1] == "hex" else result


def convert(name: str, value: typing.Any, key: typing.Any = 0) -> bytes:
    data: bytes = value if isinstance(value, bytes) else b"%d" % value
    if name == "xor":
        mask = key if isinstance(key, bytes) else bytes([key % 256])
        return bytes(byte ^ mask[i % len(mask)] for i, byte in enumerate(data))
    if name in ("deflate", "zlib", "gzip"):
        packer = zlib.compressobj(wbits={"deflate": -15, "zlib": 15, "gzip": 31}[name])
        return packer.compress(data) + packer.flush()
    if name in ("quoted", "json_quoted"):
        data = re.sub(rb'(["\\])', rb"\\\1", data)
        if name == "json_quoted":
            data = re.sub(rb"[\0-\x1f]", lambda found: b"\\u%04x" % found[0][0], data)
        return b'"' + data + b'"'
    if name == "percent":
        return urllib.parse.quote(data, safe="").encode()
    if name in ("base64", "unbase64"):
        return base64.b64encode(data) if name == "base64" else base64.b64decode(data)
    return data.hex().encode() if name == "hex" else bytes.fromhex(data.decode())


def unquoted(data: bytes) -> bytes:
    with contextlib.suppress(ValueError):
        return str(json.loads(data)).encode()
    return re.sub(rb"\\(.)", rb"\1", data[1:-1])


def shortest(value: int) -> bytes:
    return value.to_bytes(max(value, ~value).bit_length() // 8 + 1, "big", signed=True)


def ber_length(value: int) -> bytes:
    size = (value.bit_length() + 7) // 8
    return bytes([value]) if value < 128 else bytes([128 + size]) + value.to_bytes(size, "big")


def unber_length(data: bytes) -> int:
    return int.from_bytes(data[1:] or data, "big")


def base128(value: int, more: int = 0) -> bytes:
    return (base128(value >> 7, 128) if value >= 128 else b"") + bytes([value % 128 + more])


def unbase128(data: bytes) -> int:
    return unvarint(data[::-1])


def zigzag(value: int) -> bytes:
    return varint(value * 2 if value >= 0 else ~value * 2 + 1)


def unzigzag(data: bytes) -> int:
    return unvarint(data) >> 1 ^ -(data[0] & 1)


def prefixed(value: int, bits: int, mark: int) -> bytes:
    full = (1 << bits) - 1
    return bytes([mark + min(value, full)]) + (varint(value - full) if value >= full else b"")


def unprefixed(data: bytes, bits: int) -> int:
    return data[0] % (1 << bits) + unvarint(data[1:])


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
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)


def unvarint(data: bytes) -> int:
    return sum(byte % 128 << 7 * i for i, byte in enumerate(data))


def nudged(data: bytes, amount: int) -> bytes:
    return data[:-1] + bytes([(data[-1] + amount) % 256])


def flipped(data: bytes, at: int) -> bytes:
    at %= len(data)
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


def connect_side(c: Connection, port: int) -> None:
    c.is_transferring = False
    try:
        c.side = socket.create_connection((c.socket.getpeername()[0], port), 1)
    except (OSError, OverflowError):
        c.side = None


def listen_side(c: Connection, port: int) -> None:
    c.is_transferring = False
    try:
        c.side = socket.create_server((c.socket.getsockname()[0], port), family=c.socket.family)
    except OSError:
        c.side = None


def transfer(c: Connection, name: str, *upload: bytes) -> None:
    if c.side is None:
        return
    c.is_transferring = True
    with contextlib.suppress(OSError):
        c.side.settimeout(1)
        if c.side.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            with c.side as listener:
                c.side = listener.accept()[0]
            c.side.settimeout(1)
        c.side.sendall(b"".join(upload))
    if not c.holds_data:
        end_data(c, "read-data", name)


def end_data(c: Connection, how: str, name: str = "") -> None:
    if c.side is None or (how == "read-data" and not c.is_transferring):
        return
    data, c.side, c.is_transferring = c.side, None, False
    with contextlib.suppress(OSError), data:
        if how == "reset-data":
            data.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if how == "read-data":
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
    given = sys.argv[1:]
    if not (len(given) == 2 and given[1].isdigit() or len(given) > 1 and given[0] == "--"
            or len(given) == 1 and ("/" in given[0] or given[0].startswith("@"))):
        sys.exit("usage: %s HOST PORT | ./SOCKET | -- PROGRAM [ARG...]" % sys.argv[0])
    print(TITLE)
    for session in SESSIONS:
        try:
            c = Connection(*given)
        except (OSError, OverflowError) as error:
            sys.exit("cannot connect: %s" % error)
        try:
            session(c)
        except OSError as error:
            print(error)
        for _, each in sorted(c.company.items()) or [(1, c)]:
            with contextlib.suppress(OSError, ValueError):
                each.read("", 0)  # a close with bytes unread would be a reset
            each.socket.close()
            time.sleep(PAUSE)
        if c.program is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                c.program.wait(5)
            print("the program's status:", c.program.poll())
            c.program.kill()


if __name__ == "__main__":
    main()
