"""The newer parts of the language, from a description to a finding and its reproducer."""
import json
import signal
import sys

import pytest

from campaigns import example, folder_of, fuzz_until, status_after_repro
from harness import ROOT, json_lines, nearmiss

COURIER = ROOT / "examples" / "courier.nm"
LITERALS = r"""
protocol literals over tcp 8143
lua { function mac(nonce, when) return hex(hmac_sha256("key", nonce, when)) end }
message put {
    command "PUT" " " decimal := size(proof) " "
    proof: base64 of zlib of { when: decimal := time() ":" text := mac(reply.nonce, when) }
    " {" n: decimal := size(data) "}" eol pause
    data: bytes = file("letter.txt") eol
}
reply { text " " status: text " " text eol } { class status accept "OK" reject "NO" interim "GO" }
reply to greeting { "* " status: text " " nonce: quoted eol } { greets accept "HI" }
"""


def described(folder, text):
    (folder / "p.nm").write_text(text)
    return folder / "p.nm"


def test_a_fault_behind_a_home_made_signature_and_compression_is_found(tmp_path):
    out, server = tmp_path / "out", example("courier")
    result = fuzz_until(["planted_long_label"], COURIER, out, server=server)
    finding = folder_of(out, result, "planted_long_label")
    nearmiss("replay", finding, "--", *server, status=1)
    [send] = json_lines(nearmiss("show", COURIER, finding / "case", "--json"))[-1:]
    request = send["fields"][-1]["fields"][0]["fields"]
    assert [field["size"] for field in request if field["name"] == "street"] == [49]
    assert status_after_repro(finding, server, 7676) == 128 + signal.SIGSEGV


def test_a_pause_a_file_and_live_values_inside_encodings_reach_the_reproducer(tmp_path):
    out = tmp_path / "out"
    server = [sys.executable, ROOT / "tests" / "e2e" / "programs" / "literal_server.py"]
    (tmp_path / "letter.txt").write_text("Dear server")
    result = fuzz_until(["SIGABRT"], described(tmp_path, LITERALS), out, server=server)
    (tmp_path / "letter.txt").unlink()
    finding = folder_of(out, result, "SIGABRT")
    nearmiss("replay", finding, "--", *server, status=1)
    assert status_after_repro(finding, server, 8143) == 128 + signal.SIGABRT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "protocols").glob("*.nm")))
def test_show_prints_every_message_of_a_built_in_protocol(name):
    messages = json.loads(nearmiss("describe", name, "--json").stdout)["messages"]
    assert {line["type"] for line in json_lines(nearmiss("show", name, "--json"))} >= set(messages)


def test_show_says_what_is_wrong_with_a_field(tmp_path):
    (tmp_path / "input").write_bytes(b"\x01\xfehi\x1b\x00")
    path = described(tmp_path, "protocol p over udp message m { u8 key = 1  t: i8  v: bytes(3) "
                               "sum: u8 := sum8(v)  end: u16 }")
    shown = nearmiss("show", path, tmp_path / "input").stdout
    for line in ("1  t: -2", r'2  v: "hi\x1b"', "5  sum: 0  <- not its derived value",
                 "6  end  <- missing"):
        assert line in shown


@pytest.mark.parametrize("text", [
    'message m { "M" n: decimal := counter eol }',
    'message a { "A" id: u8 = 5 } message b { "B" ref: u8 := sent(a).id }',
    'message m { all: list of { n: u8 := size(s)  s: bytes = "ab" } } '
    'rule whole "x" size(all) <= 200  rule part "x" size(s) <= 9',
])
def test_gen_finds_witnesses_that_need_an_earlier_message_or_many_items(tmp_path, text):
    path = described(tmp_path, "protocol p over tcp " + text)
    result = json.loads(nearmiss("gen", path, "-o", tmp_path / "cases", "--json").stdout)
    assert result["uncovered"] == [] and result["rules"] > 0


def test_gen_says_why_it_has_no_witness(tmp_path):
    path = described(tmp_path, 'protocol p over udp message m { x: u8 = 1  y: u8 = 1 } '
                               'rule wide "x" x < 9  rule narrow "x" x < 5  rule all "x" y < 256')
    result = json.loads(nearmiss("gen", path, "-o", tmp_path / "cases", "--json").stdout)
    reasons = {gap["id"]: gap["reason"] for gap in result["uncovered"]}
    assert "also broke narrow" in reasons["wide"] and "held for every value" in reasons["all"]


def test_signed_fields_are_compared_with_their_sign(tmp_path):
    path = described(tmp_path, 'protocol p over udp message m { t: i8 } '
                               'rule range "x" t >= -40 and t < 85')
    for byte, status in (b"\xd8", 0), (b"\xd7", 1), (b"\x54", 0), (b"\x55", 1):
        (tmp_path / "input").write_bytes(byte)
        nearmiss("check", path, tmp_path / "input", status=status)
