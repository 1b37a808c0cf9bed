"""IKEv1: against a stock strongSwan, under tshark's eye, and on other initiators' captures."""
import ctypes
import ctypes.util
import hmac
import shutil
import subprocess
import sys

import pytest

import stock
from campaigns import PROGRAMS, fuzz
from harness import json_lines, nearmiss, shared

PRIVATE_EXPONENT = 65537


def test_strongswan_is_walked_through_every_state_and_nearly_every_rule_is_covered(tmp_path):
    result = fuzz("ikev1", tmp_path / "out", "--tests", 400, "--port", 500,
                  "--executor", "snapshot", server=stock.command("strongswan", tmp_path))
    assert result["unreached_states"] == []
    assert result["svcov"]["rules"] >= 100
    assert result["svcov"]["covered"] >= 0.92 * result["svcov"]["rules"]


def test_a_wrong_key_is_named_as_the_likely_cause(tmp_path):
    done = nearmiss("fuzz", "ikev1", "-o", tmp_path / "out", "--rng", 1, "--tests", 1,
                    "--port", 500, "--set", "psk=wrong", "--executor", "snapshot",
                    "--", *stock.command("strongswan", tmp_path), status=3)
    assert "established cannot be tested" in done.stderr
    assert "--set psk" in done.stderr
    assert "\\x" not in done.stderr


def tshark(capture, wanted, fields, *options):
    names = [word for field in fields for word in ("-e", field)]
    done = subprocess.run(["tshark", "-n", "-r", capture, *options, "-Y", wanted, "-T", "fields",
                           *names], check=True, capture_output=True, text=True)
    return [line.split("\t") for line in done.stdout.splitlines()]


def prime(size):
    crypto = ctypes.CDLL(ctypes.util.find_library("crypto"))
    find = crypto[{128: "BN_get_rfc2409_prime_1024", 256: "BN_get_rfc3526_prime_2048"}[size]]
    find.restype, crypto.BN_bn2hex.restype = ctypes.c_void_p, ctypes.c_char_p
    return int(crypto.BN_bn2hex(ctypes.c_void_p(find(None))), 16)


def cipher_keys(capture):
    """Each association's AES-128 key under SHA-1, worked out anew from RFC 2409 section 5."""
    fields = ["isakmp.ispi", "isakmp.rspi", "isakmp.nonce", "isakmp.key_exchange.data"]
    our_nonces = {}
    for row in tshark(capture, "isakmp.key_exchange.data && !icmp", fields):
        ours, theirs, nonce, value = map(bytes.fromhex, row)
        if our_nonces.setdefault(ours, nonce) == nonce:
            continue
        secret = pow(int.from_bytes(value, "big"), PRIVATE_EXPONENT, prime(len(value)))
        skeyid, key = hmac.digest(b"fuzz", our_nonces[ours] + nonce, "sha1"), b""
        for place in b"\0", b"\1", b"\2":
            key = hmac.digest(skeyid, key + secret.to_bytes(len(value), "big") + ours + theirs
                              + place, "sha1")
        yield f"uat:ikev1_decryption_table:{ours.hex()},{key[:16].hex()}"


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_decrypts_our_valid_sessions_and_so_does_check(tmp_path):
    capture = tmp_path / "tap/valid.pcap"
    capture.parent.mkdir()
    fuzz("ikev1", tmp_path / "out", "--tests", 1, "--without", "rules", "--levels", "sequence",
         "--port", 500, "--executor", "reuse", "--no-heap-guard", "--share", capture.parent,
         server=[sys.executable, PROGRAMS / "tapped.py", capture, "successfully loaded",
                 *stock.command("strongswan", tmp_path), "--", "sleep", "infinity"])

    messages = json_lines(nearmiss("check", "ikev1", "--json", capture, status=(0, 1)))
    # One session is a mutant, and on a busy machine another may go on before its keys have come.
    wrong = {message["session"] for message in messages
             if message["violated"] or "payload-length" in message["blocked"]}
    valid = [message for message in messages if message["session"] not in wrong]
    assert {message["type"] for message in valid if not message["blocked"]} >= {
        "main_1", "main_3", "main_5", "aggressive_1", "aggressive_3", "quick_1", "quick_3",
        "notify", "delete"}

    cookies = {message["hex"][:16] for message in valid}
    options = [word for key in cipher_keys(capture) for word in ("-o", key)]
    fields = ["isakmp.ispi", "isakmp.exchangetype", "isakmp.hash", "_ws.malformed"]
    rows = tshark(capture, "udp.dstport == 500 && isakmp.flag_e == 1 && !icmp", fields, *options)
    rows = [row[1:] for row in rows if row[0] in cookies]
    assert {exchange for exchange, _, _ in rows} >= {"2", "4", "5", "32"}
    assert [row for row in rows if len(row[1]) != 40 or row[2]] == []


@pytest.mark.parametrize("path, types", [
    ("captures/ikev1-main-quick.pcap", "main_1 main_3 main_5 quick_1 quick_3"),
    ("captures/ikev1-natt.pcap", "main_1 main_3"),
    ("servers/libreswan/session.pcap", "main_1 main_3 main_5 quick_1 notify"),
    ("servers/strongswan/session.pcap", "main_1 main_3 main_5 quick_1 notify notify "
                                        "aggressive_1 aggressive_3 quick_1 notify notify"),
])
def test_real_initiators_break_no_rule(path, types):
    messages = json_lines(nearmiss("check", "ikev1", "--json", shared(path)))
    assert [message["type"] for message in messages] == types.split()
    assert not any(message["violated"] for message in messages)


def test_esp_and_keepalives_on_port_4500_are_no_messages():
    messages = json_lines(nearmiss("check", "ikev1", "--json", "--capture-port", 4500,
                                   shared("captures/ikev1-natt.pcap")))
    assert len(messages) == 5
    assert not any(message["violated"] for message in messages)
