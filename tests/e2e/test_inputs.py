"""Every kind of input, and `export` between them."""
import shutil
import socket
import struct
import subprocess
import sys
import threading
import zlib

import pytest

from dialogues import SHAPES, TOKEN, capture, requests, sealed, split, text
from harness import json_lines, nearmiss

LOGIN = text(("", "220 hi\r\n"), ("USER bob\r\n", "331 go on\r\n"), ("PASS x\r\n", "230 in\r\n"),
             ("QUIT\r\n", "221 bye\r\n"))


def export(source, form, folder, *options):
    done = nearmiss("export", source, "--as", form, "-o", folder, "--json", *options)
    return [line["output"] for line in json_lines(done)]


@pytest.fixture
def login(tmp_path):
    path = tmp_path / "a login.raw"  # the name misleads on purpose
    path.write_bytes(capture([LOGIN], port=2121))
    return path


@pytest.mark.parametrize("form", ["raw", "pcap", "aflnet"])
def test_what_is_exported_reads_back_the_same(form, login, tmp_path):
    assert len(export(login, form, tmp_path / "out")) == 1
    assert split("ftp", tmp_path / "out") == requests(LOGIN)


def test_a_replay_file_has_a_size_before_each_message(tmp_path):
    (tmp_path / "seed").write_bytes(b"\xef\xbb\xbfUSER bob\r\nQUIT\r\n")
    export(tmp_path / "seed", "aflnet", tmp_path / "out")
    replay = tmp_path / "out" / "seed.replay"
    assert replay.read_bytes() == b"\n\0\0\0USER bob\r\n\6\0\0\0QUIT\r\n"


def test_each_session_gets_a_file_even_where_names_collide(tmp_path):
    for folder in "ab":
        (tmp_path / "in" / folder).mkdir(parents=True)
        (tmp_path / "in" / folder / "x.pcap").write_bytes(capture([LOGIN] * 2))
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    export(tmp_path / "in", "raw", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_export_does_not_overwrite_its_input(login, tmp_path):
    before = login.read_bytes()
    done = nearmiss("export", login, "--as", "raw", "-o", tmp_path, status=2)
    assert "is an input" in done.stderr
    assert login.read_bytes() == before


def test_unrelated_traffic_is_passed_over_or_listed(tmp_path):
    mixed = tmp_path / "mixed.pcap"
    mixed.write_bytes(capture([SHAPES["tagged"]], port=9000) + capture([LOGIN], port=2121)[24:])
    assert split("ftp", mixed) == requests(LOGIN)
    refusal = nearmiss("check", "auto", mixed, status=2).stderr
    assert "127.0.0.1:9000" in refusal and "127.0.0.1:2121" in refusal and "--port" in refusal
    assert split("auto", mixed, "--port", 9000) == requests(SHAPES["tagged"])
    assert split("auto", mixed, "--conversation", 2) == requests(LOGIN)


def test_an_empty_file_is_named_and_a_missing_one_is_an_error(login, tmp_path):
    (tmp_path / "empty").touch()
    done = nearmiss("check", "ftp", tmp_path, "--json")
    assert "empty is empty" in done.stderr and len(json_lines(done)) == 3
    assert "nowhere" in nearmiss("check", "ftp", tmp_path / "nowhere", status=2).stderr


def test_a_description_tells_a_stream_from_the_replay_file_that_it_resembles(tmp_path):
    sent = [struct.pack("<I", len(body)) + body for body in (b"\1ab", b"\2abcdef")]
    layout = "message m{0} {{ n: u32le := size(rest)  u8 command = {0}  bytes }}\n"
    (tmp_path / "x.nm").write_text("protocol x over tcp\n" + layout.format(1) + layout.format(2))
    (tmp_path / "stream").write_bytes(b"".join(sent))
    assert split(tmp_path / "x.nm", tmp_path / "stream") == sent


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_finds_nothing_wrong_with_a_written_capture(tmp_path):
    (tmp_path / "seed").write_bytes(b"USER " + b"a" * 70000 + b"\r\nQUIT\r\n")
    [path] = export(tmp_path / "seed", "pcap", tmp_path / "out", "--protocol", "ftp")
    fields = subprocess.run(
        ["tshark", "-n", "-r", path,
         "-o", "tcp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE",
         "-T", "fields", "-e", "ip.checksum.status", "-e", "tcp.checksum.status",
         "-e", "_ws.malformed", "-e", "tcp.analysis.flags", "-e", "ftp.request.command"],
        capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.split("\t") for line in fields]
    assert {tuple(row[:4]) for row in rows} == {("1", "1", "", "")}
    assert "QUIT" in [row[4] for row in rows]


def play(script, dialogue):
    """Runs a script against a mock that gives the dialogue's replies; returns what it received."""
    received = []

    def serve():
        with listener.accept()[0] as peer:
            for request, reply in dialogue:
                if request:
                    received.append(peer.recv(65536))
                peer.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        server = threading.Thread(target=serve)
        server.start()
        subprocess.run([sys.executable, "-I", script, "127.0.0.1", str(listener.getsockname()[1])],
                       check=True, timeout=60, capture_output=True)
        server.join()
    return received


def test_a_script_takes_a_fresh_token_and_mends_the_checksum(tmp_path):
    (tmp_path / "one.pcap").write_bytes(capture([SHAPES["crc32"]]))
    [script] = export(tmp_path / "one.pcap", "python", tmp_path)
    fresh = [(sealed(a[1], a[4:-4].replace(TOKEN[:4], b"WXYZ")),
              sealed(b[1], b[4:-4].replace(TOKEN[:4], b"WXYZ"))) for a, b in SHAPES["crc32"]]
    assert play(script, fresh) == requests(fresh)


def test_a_script_finds_a_named_field_and_mends_the_size_over_it(tmp_path):
    (tmp_path / "x.nm").write_text("""
        protocol x over tcp
        type line = one of { { word "Ticket" ":" spaces ticket: text until ";" text eol },
                             { text eol } }
        type answer = { code: decimal eol  lines: list of line until line eol  eol }
        reply answer { class code }
        message hello { command "HELLO" eol }
        message use { command "USE" " " n: decimal := size(body) " " sum: hex := crc32(body) eol
                      body: { "<" t: text := reply(hello).ticket ">" } }
    """)

    def dialogue(ticket):
        body = "<%s>" % ticket
        use = "USE %d %x\r\n%s" % (len(body), zlib.crc32(body.encode()), body)
        return text(("HELLO\r\n", "200\r\nNo-Ticket: 1\r\nticket: %s;ttl\r\n\r\n" % ticket),
                    (use, "200\r\n\r\n"))

    (tmp_path / "one.pcap").write_bytes(capture([dialogue("old")]))
    [script] = export(tmp_path / "one.pcap", "python", tmp_path, "--protocol", tmp_path / "x.nm")
    assert play(script, dialogue("a-longer-one")) == requests(dialogue("a-longer-one"))


def test_a_file_name_stays_text_in_a_script(tmp_path):
    hostile = tmp_path / 'x"""\nraise SystemExit(9)\n"\\.pcap'
    hostile.write_bytes(capture([LOGIN]))
    export(hostile, "python", tmp_path / "out")
    [script] = (tmp_path / "out").iterdir()
    assert play(script, LOGIN) == requests(LOGIN)


def test_a_field_for_stray_bytes_does_not_take_the_datagrams_after_it(tmp_path):
    (tmp_path / "p.nm").write_text('protocol p over udp\n'
                                   'message ask { "Q" key  u16  stray: bytes = "" }')
    (tmp_path / "seed").write_bytes(b"Q\0\1Q\0\2Q\0\3zz")
    messages = json_lines(nearmiss("check", tmp_path / "p.nm", "--json", tmp_path / "seed"))
    assert [message["type"] for message in messages] == 3 * ["ask"]
