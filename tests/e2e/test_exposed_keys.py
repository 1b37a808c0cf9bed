"""Outside the sandbox, no key, random or nonce can be told from the seed or from the traffic."""
import os
import shutil
import subprocess
import sys

import pytest

import stock
from campaigns import AWAIT_PORT, PROGRAMS, fuzz, in_own_network
from harness import NEARMISS, json_lines, nearmiss
from test_ike import tshark
from test_tls import capture_of, identity, mail_case, mail_server  # noqa: F401

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")


def connected(server, port, *words):
    """Runs nearmiss against a plain server, in a network that holds only the two."""
    done = in_own_network('n=$1; shift; server=; while [ "$n" -gt 0 ]; do server="$server $1"; '
                          'shift; n=$((n - 1)); done; $server > /dev/null &\n' + AWAIT_PORT
                          + f'"$@" --connect 127.0.0.1:{port}', len(server), *server, NEARMISS,
                          *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("options", [[], ["--ciphers", "ECDHE+AESGCM"],
                                     ["--ciphers", "AES128-GCM-SHA256"]])
def test_starttls_works_with_drawn_keys(scratch, identity, options):  # noqa: F811
    case = mail_case(scratch, "STARTTLS", "NOOP")
    assert "6 bytes in TLS" in connected(mail_server(identity, *options), 2525, "replay", case)


@pytest.fixture(scope="module")
def valid_sessions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valid")
    fuzz("tls", folder / "out", "--tests", 1, "--executor", "reuse", "--without", "rules",
         server=stock.command("openssl", folder))
    return sorted((folder / "out/corpus").iterdir(), key=lambda case: case.stat().st_size)


@pytest.mark.parametrize("message", ["rsa_key_exchange", "client_key_exchange", "second_hello",
                                     "key_update"])
def test_a_tls_capture_opens_only_with_the_key_log(scratch, identity, valid_sessions,  # noqa: F811
                                                   message):
    case = next(case for case in valid_sessions if f"send {message} " in case.read_text()
                and "send close_notify " in case.read_text())
    log, keys = scratch / "log", scratch / "keys"
    subprocess.run(["unshare", "--map-root-user", "--net", "sh", "-c",
                    'ip link set lo up; exec "$@"', "sh", NEARMISS, "replay", case, "--no-sandbox",
                    "--", sys.executable, PROGRAMS / "tls_relay.py", identity, log],
                   env={**os.environ, "SSLKEYLOGFILE": keys}, check=True, capture_output=True)

    def types(*options):
        return [each["type"] for each in json_lines(
            nearmiss("check", "tls", "--json", *options, capture_of(log), status=(0, 1)))]
    assert "close_notify" in types("--keylog", keys)
    assert "close_notify" not in types()


def test_ike_draws_its_exponents_and_nonces_and_still_agrees_on_keys(tmp_path):
    capture = tmp_path / "valid.pcap"
    client = [NEARMISS, "fuzz", "ikev1", "-o", tmp_path / "out", "--rng", "1", "--tests", "1",
              "--without", "rules", "--levels", "sequence",
              "--only", "main_1,main_3,main_5,quick_1,aggressive_1", "--connect", "127.0.0.1:500"]
    subprocess.run(["unshare", "--map-root-user", "--net", "--pid", "--kill-child",
                    "--mount-proc", sys.executable, PROGRAMS / "tapped.py",
                    capture, "successfully loaded", *stock.command("strongswan", tmp_path), "--",
                    *client], check=True, timeout=170)
    ours = tshark(capture, "udp.dstport == 500 && isakmp.key_exchange.data && !icmp",
                  ["isakmp.ispi", "isakmp.key_exchange.data", "isakmp.nonce"])
    cookies, values, nonces = map(set, zip(*ours))
    assert 2 < len(cookies) <= min(len(values), len(nonces))
    # The responder answers in quick mode only once it has opened and believed a message.
    assert tshark(capture, "udp.srcport == 500 && isakmp.exchangetype == 32", ["isakmp.ispi"])
    messages = json_lines(nearmiss("check", "ikev1", "--json", capture, status=(0, 1)))
    assert all(message["blocked"] for message in messages if message["type"] == "main_5")
