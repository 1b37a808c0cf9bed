"""Inputs as they come: compressed, foreign, end to end, or broadcast."""
import bz2
import gzip
import lzma
import struct

import pytest

from dialogues import SHAPES, capture, requests, split
from harness import nearmiss

UNAIDED = ("--learn", "--dissector", "none")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_capture_reads_as_the_plain_one(pack, tmp_path):
    packed = pack(capture([SHAPES["tagged"]]))
    (tmp_path / "any name").write_bytes(packed)
    assert split("auto", tmp_path / "any name", *UNAIDED) == requests(SHAPES["tagged"])
    (tmp_path / "cut").write_bytes(packed[:-30])
    assert "compressed" in nearmiss("check", "auto", tmp_path / "cut", status=2).stderr
    raw = split("auto", tmp_path / "any name", "--input-format", "raw", *UNAIDED)
    assert b"".join(raw) == packed


@pytest.mark.parametrize("content, name", [
    (b"snoop\0\0\0\0\0\0\2\0\0\0\4", "snoop"),
    (gzip.compress(b"GMBU\0\2\1\0" + bytes(64), mtime=0), "Network Monitor"),
    (b"PK\3\4" + bytes(40), "zip"),
    ("nearmiss case 1\r\n".encode("utf-16"), "UTF-16"),
    ("nearmiss case 1\r\n".encode("utf-16-be"), "UTF-16"),
    ("from boofuzz import *\r\n".encode("utf-16"), "UTF-16"),
])
def test_a_format_that_we_lack_is_named(content, name, tmp_path):
    given = tmp_path / ("given.py" if b"f\0r\0o\0m" in content else "given")
    given.write_bytes(content)
    assert name in nearmiss("check", "ftp", given, status=2).stderr
    assert name in nearmiss("import", given, "-o", tmp_path / "x.nm", status=2).stderr


def test_a_description_in_utf16_is_named(tmp_path):
    (tmp_path / "x.nm").write_text('protocol x over tcp\nmessage a { "a" }\n', encoding="utf-16")
    assert "UTF-16" in nearmiss("describe", tmp_path / "x.nm", status=2).stderr


def test_a_stream_that_starts_like_a_byte_order_mark_is_a_stream(tmp_path):
    (tmp_path / "telnet").write_bytes(b"\xff\xfe\x01\xff\xfd\x03hello\r\n")
    nearmiss("check", "ftp", tmp_path / "telnet", status=(0, 1))


@pytest.mark.parametrize("shape", ["tagged", "registers", "crc32", "headers"])
def test_datagrams_that_were_stored_end_to_end_are_parted(shape, tmp_path):
    sent = requests(SHAPES[shape])
    (tmp_path / "seed").write_bytes(b"".join(sent))
    assert split("auto", tmp_path / "seed", "--transport", "udp", *UNAIDED) == sent


def datagram(source, destination, ports, data):
    body = struct.pack(">HHHH", *ports, 8 + len(data), 0) + data
    packet = struct.pack(">BBHIBBH4B4B", 0x45, 0, 20 + len(body), 0, 64, 17, 0,
                         *source, *destination) + body
    return struct.pack("<IIII", 0, 0, len(packet), len(packet)) + packet


def test_where_both_ends_use_one_port_the_first_to_speak_is_the_client(tmp_path):
    phone, servers, ports = (10, 0, 0, 9), [(10, 0, 0, 1), (10, 0, 0, 2)], (5060, 5060)
    (tmp_path / "one.pcap").write_bytes(capture([]) + b"".join(
        datagram(phone, server, ports, b"ask\n") + datagram(server, phone, ports, b"told\n")
        for server in servers))
    assert split("auto", tmp_path / "one.pcap", "--port", 5060, *UNAIDED) == [b"ask\n"] * 2


def test_replies_to_a_broadcast_belong_to_its_session(tmp_path):
    nobody, everybody, server = (0, 0, 0, 0), (255, 255, 255, 255), (10, 0, 0, 1)
    (tmp_path / "one.pcap").write_bytes(
        capture([]) + datagram(nobody, everybody, (68, 67), b"\1discover")
        + datagram(server, (10, 0, 0, 9), (67, 68), b"\2offer")
        + datagram(nobody, everybody, (68, 67), b"\3request")
        + datagram(server, everybody, (67, 68), b"\4granted"))
    assert split("auto", tmp_path / "one.pcap", *UNAIDED) == [b"\1discover", b"\3request"]
    nearmiss("import", tmp_path / "one.pcap", "-o", tmp_path / "x.nm", *UNAIDED)
    assert 'accept "2' in (tmp_path / "x.nm").read_text()
