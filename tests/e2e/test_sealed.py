"""SSH, DTLS and IKEv2: against stock servers, and on real clients' captures."""
import pytest

import stock
from campaigns import LOGIN, fuzz
from harness import json_lines, nearmiss, shared


def covers_most_rules(result):
    return result["svcov"]["covered"] >= 0.9 * result["svcov"]["rules"] >= 36


def test_dropbear_is_walked_through_every_state_and_nearly_every_rule_is_covered(tmp_path):
    result = fuzz("ssh", tmp_path / "out", "--tests", 70, "--executor", "reuse", *LOGIN,
                  server=stock.command("dropbear", tmp_path))
    assert result["unreached_states"] == []
    assert covers_most_rules(result)


def test_openssh_takes_both_logins_and_a_rekeying(tmp_path):
    result = fuzz("ssh", tmp_path / "out", "--tests", 1, "--executor", "reuse", *LOGIN, "--only",
                  "version,kexinit,exchange,newkeys,service_request,password_login,key_login,rekey",
                  server=stock.command("sshd", tmp_path))
    assert not {"authenticated", "key_authenticated", "reexchanged"} & set(
        result["unreached_states"])


def test_openssl_is_walked_through_every_state_of_dtls_and_nearly_every_rule_is_covered(tmp_path):
    result = fuzz("dtls", tmp_path / "out", "--tests", 150, "--executor", "snapshot",
                  server=stock.command("openssl-dtls", tmp_path))
    assert result["unreached_states"] == []
    assert covers_most_rules(result)
    assert result["findings"] == []


def test_a_dtls_server_with_another_key_costs_only_the_states_of_that_key(tmp_path):
    result = fuzz("dtls", tmp_path / "out", "--tests", 1, "--executor", "snapshot",
                  server=stock.command("openssl-dtls", tmp_path, "-psk", "0102"))
    assert result["unreached_states"] == ["established_psk"]


@pytest.mark.parametrize("key", ["", 'param psk = "0x66757a7a"'])
def test_dtls_carries_a_protocol_over_udp(tmp_path, key):
    """s_server's only answer is to print what it gets."""
    (tmp_path / "inner.nm").write_text(
        f'protocol inner over udp\n{key}\nmessage say silent {{ "carried inside\\n" }}')
    printed = tmp_path / "shared/printed"
    printed.parent.mkdir()
    fuzz(tmp_path / "inner.nm", tmp_path / "out", "--tls", "--tests", 1, "--executor", "restart",
         "--share", printed.parent,
         server=["sh", "-c", f'exec "$@" >>{printed}', "sh",
                 *stock.command("openssl-dtls", tmp_path)])
    assert b"carried inside\n" in printed.read_bytes()
    assert (b"CIPHER is PSK-" in printed.read_bytes()) == bool(key)


def test_strongswan_is_walked_through_every_state_and_nearly_every_rule_is_covered(tmp_path):
    result = fuzz("ikev2", tmp_path / "out", "--tests", 200, "--port", 500,
                  "--executor", "snapshot", server=stock.command("strongswan", tmp_path))
    assert result["unreached_states"] == []
    assert covers_most_rules(result)


@pytest.mark.parametrize("protocol, server, start", [
    ("ssh", "sshd", "version kexinit exchange newkeys"),
    ("dtls", "dtls", "client_hello cookie_hello key_exchange change_cipher_spec"),
])
def test_real_clients_break_no_rule(protocol, server, start):
    messages = json_lines(nearmiss("check", protocol, "--json",
                                   shared("servers", server, "session.pcap")))
    assert [message["type"] for message in messages[:4]] == start.split()
    assert not any(message["violated"] for message in messages)
