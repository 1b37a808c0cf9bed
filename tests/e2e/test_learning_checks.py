"""What `auto` takes from tshark, from the built-in descriptions and from the live server."""
import os
import re
import struct
import sys

import pytest

from dialogues import SHAPES, capture, lettered, requests, split, text
from harness import ROOT, nearmiss, shared, summary

HELLO = bytes.fromhex("160301002f0100002b0303") + bytes(range(32)) + bytes.fromhex("000002002f0100")
SEALED = bytes.fromhex("1703030008") + b"\x8f\x11\xe2\x90\x03\x5a\xc4\x7b"
FTP = text(("", "220 ready\r\n"), ("USER guest\r\n", "530 no\r\n"),
           ("USER bob\r\n", "331 go on\r\n"), ("PASS hunter2\r\n", "230 in\r\n"),
           ("PWD\r\n", '257 "/"\r\n'), ("QUIT\r\n", "221 bye\r\n"))


def imported(tmp_path, dialogue, *options, port=4000, udp=False, **how):
    """The description, and what was said on the screen."""
    (tmp_path / "one.pcap").write_bytes(capture([dialogue], port, udp))
    done = nearmiss("import", tmp_path / "one.pcap", "-o", tmp_path / "x.nm", "--force", *options,
                    **how)
    return (tmp_path / "x.nm").read_text(), done.stderr


def test_a_built_in_description_is_used_with_the_login_that_worked(tmp_path):
    description, said = imported(tmp_path, FTP)
    assert "built-in description ftp" in said
    assert "extend ftp" in description
    assert '"bob"' in description and '"guest"' not in description
    assert "message pwd" in imported(tmp_path, FTP, "--learn", "--dissector", "none")[0]


def test_shared_commands_do_not_make_a_protocol_a_built_in_one(tmp_path):
    assert "extend" not in imported(tmp_path, SHAPES["mailbox"], "--dissector", "none")[0]


def test_tshark_names_fields_and_the_description_does_without_it(tmp_path):
    dialogue = SHAPES["opening"]
    description, said = imported(tmp_path, dialogue, "--dissector", "pgsql")
    assert "tshark reads the sessions as pgsql" in said
    assert re.search(r"message simple_query \{[^}]*pgsql_length: u32 := size\(rest\) \+ 4"
                     r"[^}]*pgsql_query: bytes", description)
    (tmp_path / "stream").write_bytes(b"".join(requests(dialogue)))
    assert split(tmp_path / "x.nm", tmp_path / "stream") == requests(dialogue)


def test_tshark_parts_messages_that_were_written_together_or_in_pieces(tmp_path):
    """One message twice shows no framing by itself."""
    message = struct.pack(">HHHBBHH", 1, 0, 6, 17, 3, 16, 2)
    dialogue = [(message + message[:9], b""), (message[9:], b"")]
    description, _ = imported(tmp_path, dialogue, "--learn", port=502)
    assert "modbus_word_cnt: u16 = 2" in description
    assert split(tmp_path / "x.nm", tmp_path / "one.pcap") == [message, message]


def test_a_dissector_that_cannot_be_had_is_named(tmp_path):
    (tmp_path / "one.pcap").write_bytes(capture([SHAPES["tagged"]]))
    check = ("check", "auto", tmp_path / "one.pcap")
    assert "no such dissector" in nearmiss(*check, "--dissector", "nonsense", status=2).stderr
    bare = {**os.environ, "PATH": str(tmp_path)}
    assert "not installed" in nearmiss(*check, "--dissector", "dns", status=2, env=bare).stderr
    assert "Messages: 3" in nearmiss(*check, env=bare).stdout


def test_tshark_has_no_network_and_changes_no_file(tmp_path):
    (tmp_path / "tshark").write_text(f"""#!/bin/sh
echo changed > {tmp_path}/trace
[ "$(readlink /proc/self/ns/net)" != "{os.readlink('/proc/self/ns/net')}" ] && echo '<pdml/>'
""")
    (tmp_path / "tshark").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "does not know the protocol" in imported(tmp_path, SHAPES["tagged"], env=environment)[1]
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("before, name", [
    (text(("", "+OK hi\r\n"), ("CAPA\r\n", "+OK\r\n"), ("STLS\r\n", "+OK go\r\n")), "stls"),
    ([(struct.pack(">II", 8, 80877103), b"S")], "opening"),
])
def test_a_switch_to_tls_is_described_and_no_cipher_text(before, name, tmp_path):
    sessions = [before + [(HELLO, SEALED), (SEALED, SEALED)]]
    if name == "opening":
        sessions.append(SHAPES["opening"] + [(lettered(b"Q", b"select 22\0"), b"")])
    (tmp_path / "one.pcap").write_bytes(capture(sessions))
    nearmiss("import", tmp_path / "one.pcap", "-o", tmp_path / "x.nm", "--dissector", "none")
    assert re.search(rf"message {name}\w* starts tls", (tmp_path / "x.nm").read_text())
    found = split(tmp_path / "x.nm", tmp_path / "one.pcap")
    assert found == requests(before) + (requests(sessions[1]) if len(sessions) > 1 else [])


def test_the_live_server_refutes_guesses_and_shows_its_refusals(tmp_path):
    def message(kind, body):
        return struct.pack(">BH", kind, len(body)) + body
    (tmp_path / "seed").write_bytes(
        message(1, b"bob") + message(2, bytes.fromhex("91e43cd7a85fb6c9"))
        + message(3, b"\x09some note") + message(2, bytes.fromhex("91e43cd7a85fb6c9")))
    done = nearmiss("fuzz", "auto", "-i", tmp_path / "seed", "-o", tmp_path / "out", "--tests", 20,
                    "--executor", "reuse", "--",
                    sys.executable, ROOT / "tests" / "e2e" / "programs" / "tricky.py", 4000)
    description = (tmp_path / "out" / "description.nm").read_text()
    assert "starts no token" in done.stderr and "reply(" not in description
    assert "starts no length" in done.stderr and "size(string)" not in description
    assert 'accept "0"' in description and 'reject "7"' in description
    assert re.findall(r"message (guessed\w+)", description) == ["guessed_type_0c"]
    assert "no valid session" not in done.stderr
    assert summary(tmp_path / "out")["tests"] >= 20


@pytest.mark.parametrize("server, messages", [
    ("postgresql", 5), ("dcmqrscp", 11), ("snmpd", 4), ("dovecot-imap", 10),
])
def test_stock_servers_sessions_split_with_no_help(server, messages):
    given = shared("servers", server, "session.pcap")
    assert len(split("auto", given, "--learn", "--dissector", "none")) == messages
