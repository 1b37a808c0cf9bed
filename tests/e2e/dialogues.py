"""Made-up protocols of many shapes, and a writer of their captures.

A dialogue is a list of (request, reply) pairs. An empty request stands before a greeting.
"""
import binascii
import struct
import zlib

from harness import json_lines, nearmiss

TOKEN = bytes.fromhex("9f3ac45be1d2778c")


def capture(sessions, port=4000, udp=False):
    """A pcap file with a raw IP link, and no TCP handshakes."""
    out = bytearray(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 101))
    for number, dialogue in enumerate(sessions):
        ports, sent = (40000 + number, port), [1, 1]
        for pair in dialogue:
            for end, data in enumerate(pair):
                if not data:
                    continue
                head = struct.pack(">HH", ports[end], ports[1 - end])
                if udp:
                    head += struct.pack(">HH", 8 + len(data), 0)
                else:
                    head += struct.pack(">IIBBHI", sent[end], sent[1 - end], 0x50, 0x18, 1000, 0)
                sent[end] += len(data)
                size = 20 + len(head) + len(data)
                out += struct.pack("<IIII", 0, 0, size, size)
                out += struct.pack(">BBHIBBH", 0x45, 0, size, 0, 64, 17 if udp else 6, 0)
                out += bytes([127, 0, 0, 1]) * 2 + head + data
    return bytes(out)


def requests(dialogue):
    return [request for request, _ in dialogue if request]


def split(*args):
    """The client's messages, as `check` finds them."""
    return [bytes.fromhex(line["hex"]) for line in json_lines(nearmiss("check", *args, "--json"))]


def text(*lines):
    return [(request.encode(), reply.encode()) for request, reply in lines]


def counted(*words):
    return "*%d\r\n" % len(words) + "".join("$%d\r\n%s\r\n" % (len(w), w) for w in words)


def registers(number, function, data):
    return struct.pack(">HHHBB", number, 0, len(data) + 2, 17, function) + data


def tagged(kind, *items):
    body = b"".join(struct.pack("<BH", tag, len(value)) + value for tag, value in items)
    return struct.pack("<HHI", 0xc0de, kind, len(body) + 8) + body


def sealed(kind, body):
    message = struct.pack(">BBH", 0x7e, kind, len(body)) + body
    return message + struct.pack("<I", zlib.crc32(message))


def framed(kind, body):
    message = bytes([len(body) + 1, kind]) + body
    return b"\x55\xaa" + message + struct.pack(">H", binascii.crc_hqx(message, 0))


def varint(kind, body):
    size = len(body)
    return bytes([kind] + ([size] if size < 128 else [size % 128 + 128, size // 128])) + body


def lettered(letter, body):
    return letter + struct.pack(">I", len(body) + 4) + body


def paged(number, body):
    return len(body).to_bytes(3, "little") + bytes([number]) + body


SHAPES = {
    "mailbox": text(
        ("", "+OK ready\r\n"), ("USER bob\r\n", "+OK\r\n"), ("PASS hunter2\r\n", "+OK in\r\n"),
        ("LIST\r\n", "+OK\r\n1 120\r\n.\r\n"), ("LIST 1\r\n", "+OK 1 120\r\n"),
        ("RETR 4\r\n", "-ERR no such message\r\n"), ("QUIT\r\n", "+OK bye\r\n")),
    "dotted": text(
        ("", "200 ready\r\n"), ("GROUP misc\r\n", "211 1 1 1\r\n"), ("POST\r\n", "340 go on\r\n"),
        ("Subject: hi\r\n\r\nNOT A COMMAND\r\n..\r\n.\r\n", "240 posted\r\n"),
        ("QUIT\r\n", "205 bye\r\n")),
    "tags": text(
        ("", "* OK ready\r\n"), ("a001 LOGIN bob secret\r\n", "a001 OK done\r\n"),
        ("a002 SELECT inbox\r\n", "a002 OK done\r\n"), ("a003 SELECT x\r\n", "a003 NO gone\r\n"),
        ("a004 LOGOUT\r\n", "a004 OK bye\r\n")),
    "counted": text(
        (counted("PING"), "+PONG\r\n"), (counted("SET", "key", "two\r\nlines"), "+OK\r\n"),
        (counted("GET", "key"), "$10\r\ntwo\r\nlines\r\n"), (counted("INCR", "n"), ":1\r\n")),
    "cache": text(
        ("set greeting 0 60 12\r\nhello\r\nthere\r\n", "STORED\r\n"),
        ("get greeting\r\n", "END\r\n"), ("delete greeting\r\n", "DELETED\r\n")),
    "json": text(
        ('{"id":1,"op":"login","user":"bob"}\n', '{"id":1,"status":"ok","key":"a81f03bc77"}\n'),
        ('{"id":2,"op":"read","key":"a81f03bc77"}\n', '{"id":2,"status":"ok"}\n'),
        ('{"id":3,"op":"erase","key":"a81f03bc77"}\n', '{"id":3,"status":"error"}\n')),
    "headers": text(
        ("OPEN /a X/1\r\nSeq: 1\r\n\r\n", "X/1 200 OK\r\nTicket: 7Gh2kQ9z;ttl=60\r\n\r\n"),
        ("PUT /a/b X/1\r\nSeq: 2\r\nTicket: 7Gh2kQ9z\r\nSize: 9\r\n\r\nsome\r\n\r\nx",
         "X/1 201 Made\r\n\r\n"),
        ("CLOSE /a X/1\r\nSeq: 3\r\nTicket: 7Gh2kQ9z\r\n\r\n", "X/1 200 OK\r\n\r\n")),
    "registers": [
        (registers(1, 3, b"\0\x10\0\2"), registers(1, 3, b"\4\x12\x34\x56\x78")),
        (registers(2, 6, b"\0\x11\0\7"), registers(2, 6, b"\0\x11\0\7")),
        (registers(3, 16, b"\0\1\0\2\4\0\x0a\1\2"), registers(3, 16, b"\0\1\0\2")),
        (registers(4, 3, b"\x70\0\0\1"), registers(4, 0x83, b"\2"))],
    "tagged": [
        (tagged(1, (1, b"bob"), (2, b"secret")), tagged(0x81, (9, TOKEN))),
        (tagged(5, (9, TOKEN), (3, b"report.txt")), tagged(0x85, (4, b"\0\0"))),
        (tagged(7, (9, TOKEN)), tagged(0x87))],
    "crc32": [
        (sealed(1, b"hello"), sealed(0x41, b"\0" + TOKEN[:4])),
        (sealed(4, TOKEN[:4] + b"some data"), sealed(0x44, b"\0")),
        (sealed(9, TOKEN[:4]), sealed(0x49, b"\0"))],
    "crc16": [
        (framed(0x10, b""), framed(0x90, b"\0")), (framed(0x21, b"\1\2\3"), framed(0xa1, b"\0")),
        (framed(0x21, b"\7\7\x80\1\2"), framed(0xa1, b"\1")), (framed(0x30, b"\5"), b"")],
    "varint": [
        (varint(0x10, b"\0\4name"), varint(0x20, b"\0\0")),
        (varint(0x30, b"\0\5topic" + b"x" * 300), b""), (varint(0xc0, b""), varint(0xd0, b""))],
    "paged": [
        (paged(0, b"\3SELECT 1"), paged(1, b"\0\0\0\2\0")),
        (paged(0, b"\2shop"), paged(1, b"\0\0")),
        (paged(0, b"\3SELECT name FROM t"), paged(1, b"\xff\x7a\4no table")),
        (paged(0, b"\1"), b"")],
    "opening": [
        (struct.pack(">II", 18, 3 << 16) + b"user\0bob\0\0", lettered(b"R", b"\0\0\0\0")),
        (lettered(b"Q", b"select 1\0"), lettered(b"C", b"SELECT 1\0")),
        (lettered(b"P", b"\0commit\0\0\0"), lettered(b"1", b"")), (lettered(b"X", b""), b"")],
    "single": [(b"\1\0\x0bhello world", b"\x81\0\1\0")],
}
