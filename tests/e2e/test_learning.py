"""`auto` and `import`: protocols of many shapes, and real captures."""
import pytest

from dialogues import SHAPES, capture, requests, split
from harness import BUILD, ROOT, json_lines, nearmiss, shared, summary

UNAIDED = ("--learn", "--dissector", "none")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_capture_gives_a_description_that_splits_the_bare_stream(shape, tmp_path):
    sent = requests(SHAPES[shape])
    (tmp_path / "one.pcap").write_bytes(capture([SHAPES[shape]]))
    (tmp_path / "stream").write_bytes(b"".join(sent))
    nearmiss("import", tmp_path / "one.pcap", "-o", tmp_path / "made up.nm", *UNAIDED)
    assert split(tmp_path / "made up.nm", tmp_path / "one.pcap") == sent
    assert split(tmp_path / "made up.nm", tmp_path / "stream") == sent


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "opening"])
def test_the_bare_stream_is_enough_to_learn_the_framing(shape, tmp_path):
    sent = requests(SHAPES[shape])
    (tmp_path / "stream").write_bytes(b"".join(sent))
    assert split("auto", tmp_path / "stream", "--input-format", "raw", *UNAIDED) == sent


@pytest.mark.parametrize("shape, derivation", [
    ("crc32", "u32le := crc32(slice(message, 0, size(message) - 4))"),
    ("crc16", "u16 := crc16_xmodem(slice(message, 2, size(message) - 4))"),
    ("tagged", "slice(reply(type_01), 11, 8)"),
    ("headers", 'between(reply(open), "Ticket: ", ";")'),
    ("json", ":= counter"),
    ("varint", "varint := size(rest)"),
])
def test_derived_fields_are_written_out(shape, derivation, tmp_path):
    (tmp_path / "one.pcap").write_bytes(capture([SHAPES[shape]]))
    nearmiss("import", tmp_path / "one.pcap", "-o", tmp_path / "x.nm", *UNAIDED)
    assert derivation in (tmp_path / "x.nm").read_text()


@pytest.mark.parametrize("name, messages", [
    ("ftp-ipv4", [15]), ("ftp-ipv6", [22]), ("smtp-bdat", [5]), ("smtp-data-client-only", [5]),
    ("dns-tcp", [1, 1]), ("dns-raw-ipv6", [1]), ("mqtt-no-handshake", [7, 3]), ("tls12", [7]),
    ("tls13-hello-sll2", [1]), ("ikev1-main-quick", [5]),
])
def test_real_captures_split_as_tshark_splits_them(name, messages):
    given = shared("captures", name + ".pcap")
    lines = json_lines(nearmiss("check", "auto", given, "--json", *UNAIDED))
    sessions = [line["session"] for line in lines]
    assert [sessions.count(session) for session in sorted(set(sessions))] == messages


def test_a_second_connection_is_described(tmp_path):
    given = shared("servers", "proftpd", "session.pcap")
    nearmiss("import", given, "-o", tmp_path / "x.nm", *UNAIDED)
    text = (tmp_path / "x.nm").read_text()
    assert "message epsv opens port (number(reply, -1))" in text
    assert "message retr needs epsv transfers" in text


def test_one_transport_is_learned_and_the_other_is_named(tmp_path):
    (tmp_path / "udp").write_bytes(capture([SHAPES["tagged"]] * 2, udp=True))
    (tmp_path / "tcp").write_bytes(capture([SHAPES["mailbox"]]))
    both = ("import", tmp_path / "udp", tmp_path / "tcp", "-o", tmp_path / "x.nm")
    assert "--transport tcp" in nearmiss(*both).stderr
    assert "protocol x over udp 4000" in (tmp_path / "x.nm").read_text()


def test_import_refuses_to_mix_scripts_with_sessions(tmp_path):
    (tmp_path / "a.py").write_text('from boofuzz import *\ns_initialize("a")\ns_string("x")\n')
    done = nearmiss("import", tmp_path / "a.py", ROOT / "examples" / "session.pcap",
                    "-o", tmp_path / "x.nm", status=2)
    assert "separately" in done.stderr
    assert not (tmp_path / "x.nm").exists()


@pytest.mark.parametrize("form", ["pcap", "raw"])
def test_auto_finds_the_fault_behind_a_token_and_a_length(form, tmp_path):
    """A raw seed has no replies, so there the token is learned from the live server."""
    nearmiss("export", ROOT / "examples" / "session.pcap", "--as", form, "-o", tmp_path / "in")
    nearmiss("fuzz", "auto", "-i", tmp_path / "in", "-o", tmp_path / "out", "--tests", 12000,
             "--rng", 1, "--", BUILD / "examples" / "notes", status=1)
    result = summary(tmp_path / "out")
    assert any("planted_long_note" in finding["title"] for finding in result["findings"])
    assert 3 <= result["states"] <= 20
