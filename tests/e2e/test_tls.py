"""TLS against other implementations: openssl s_server and s_client, Python's ssl, and tshark."""
import os
import shutil
import subprocess
import sys

import pytest

import stock
from harness import ROOT, json_lines, nearmiss, shared, summary


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    """A certificate and its key, in one file."""
    need("openssl")
    folder = tmp_path_factory.mktemp("identity")
    subprocess.run(["openssl", "req", "-x509", "-subj", "/CN=localhost", "-nodes", "-newkey",
                    "rsa:2048", "-keyout", "key", "-out", "certificate"], cwd=folder, check=True,
                   capture_output=True)
    parts = [(folder / name).read_text() for name in ("key", "certificate")]
    (folder / "both").write_text("".join(parts))
    return folder / "both"


def test_a_campaign_reaches_every_state_and_breaks_most_rules_alone(scratch):
    nearmiss("fuzz", "tls", "-o", scratch / "out", "--tests", 500, "--rng", 1,
             "--executor", "reuse", "--", *stock.command("openssl", scratch), timeout=600)
    result = summary(scratch / "out")
    assert result["unreached_states"] == []
    assert result["findings"] == []
    assert result["svcov"]["rules"] >= 80
    assert result["svcov"]["covered"] >= 0.85 * result["svcov"]["rules"]


@pytest.mark.parametrize("path, records", [
    (("captures", "tls12.pcap"), 7),
    (("captures", "tls13-hello-sll2.pcap"), 1),
    (("servers", "openssl", "session.pcap"), 16),
])
def test_real_captures_split_into_records_and_break_no_rule(path, records):
    messages = json_lines(nearmiss("check", "tls", "--json", shared(*path)))
    assert len(messages) == records
    assert [message["violated"] for message in messages] == [[]] * records


def logged_server(identity, log):
    need("text2pcap")
    return [sys.executable, ROOT / "tests/e2e/programs/tls_relay.py", identity, log]


def capture_of(log):
    capture = log.with_suffix(".pcapng")
    subprocess.run(["text2pcap", "-r", r"^(?<dir>[<>]) (?<data>[0-9a-f]+)$", "-T", "50000,443", log,
                    capture], check=True, capture_output=True)
    return capture


@pytest.mark.parametrize("version, finished", [("-tls1_2", "finished"), ("-tls1_3", "finished_13")])
def test_a_key_log_opens_a_real_clients_session(scratch, identity, version, finished):
    log, keys = scratch / "log", scratch / "keys"
    with subprocess.Popen(logged_server(identity, log), stdout=subprocess.PIPE) as server:
        address = f"127.0.0.1:{int(server.stdout.readline())}"
        subprocess.run(["openssl", "s_client", "-connect", address, version, "-keylogfile", keys],
                       input=b"hello\n", capture_output=True, timeout=60)
    capture = capture_of(log)
    sealed = json_lines(nearmiss("check", "tls", "--json", capture))
    assert finished not in [message["type"] for message in sealed]
    assert any(message["blocked"] for message in sealed)

    opened = json_lines(nearmiss("check", "tls", "--json", "--keylog", keys, capture))
    assert [message["type"] for message in opened if finished in message["type"]] == [finished]
    assert [message for message in opened if message["violated"] or message["blocked"]] == []


def alerts_and_flaws(capture, keys):
    return subprocess.run(["tshark", "-n", "-r", capture, "-o", f"tls.keylog_file:{keys}",
                           "-T", "fields", "-e", "tls.alert_message.desc", "-e", "_ws.malformed"],
                          check=True, capture_output=True, text=True).stdout.split()


def test_tshark_opens_our_valid_sessions_with_our_keys(scratch, identity):
    need("tshark")
    nearmiss("fuzz", "tls", "-o", scratch / "out", "--tests", 1, "--rng", 1, "--executor", "reuse",
             "--without", "rules", "--", *stock.command("openssl", scratch))
    cases = sorted((scratch / "out/corpus").iterdir(), key=lambda case: case.stat().st_size)
    (scratch / "logs").mkdir()
    for message in ["resumed_finished", "rsa_key_exchange", "second_hello", "key_update"]:
        case = next(case for case in cases if f"send {message} " in case.read_text()
                    and "send close_notify " in case.read_text())
        log, keys = scratch / "logs" / message, scratch / f"{message}.keys"
        nearmiss("replay", case, "--no-heap-guard", "--share", log.parent,
                 "--", *logged_server(identity, log), env={**os.environ, "SSLKEYLOGFILE": keys})
        # Both parties' close_notify can be read, and nothing is malformed.
        assert alerts_and_flaws(capture_of(log), keys) == ["0", "0"], message


def mail_server(identity, *options):
    return [sys.executable, ROOT / "tests/e2e/programs/tls_mail.py", identity, *options]


def mail_case(scratch, *lines):
    steps = "".join(f'send {line.split()[0].lower()} "{line}\\r\\n"\n' for line in lines)
    (scratch / "case").write_text(f"nearmiss case 1\nprotocol smtp tcp 25\n{steps}")
    return scratch / "case"


@pytest.mark.parametrize("options", [
    [],
    ["--ciphers", "ECDHE+CHACHA20"],
    ["--ciphers", "AES128-GCM-SHA256"],
    ["--ask"],
    ["--ask", "--ciphers", "ECDHE+AESGCM"],
])
def test_starttls_moves_the_rest_of_a_session_into_tls(scratch, identity, options):
    case = mail_case(scratch, "NOOP", "STARTTLS", "NOOP " + "x" * 40000, "QUIT")
    shown = nearmiss("replay", case, "--", *mail_server(identity, *options)).stdout
    assert "250 6 bytes in plain text" in shown
    assert f"250 40007 bytes in {'TLSv1.2' if '--ciphers' in options else 'TLSv1.3'}" in shown


def test_the_tls_option_wraps_a_campaign_and_is_recorded(scratch, identity):
    nearmiss("fuzz", "smtp", "--tls", "-o", scratch / "out", "--tests", 30, "--executor", "reuse",
             "--without", "rules",
             "--", *mail_server(identity, "--on-connect"))
    case = min((scratch / "out/corpus").iterdir())
    assert " bytes in TLSv1.3" in nearmiss("replay", case).stdout


def test_the_tls_option_says_when_the_server_speaks_plain_text(scratch, identity):
    done = nearmiss("replay", mail_case(scratch, "NOOP"), "--tls", "--", *mail_server(identity),
                    status=3)
    assert "greeted us in plain text" in done.stderr


def test_a_description_can_ask_for_tls_on_connecting(scratch, identity):
    (scratch / "smtps.nm").write_text("extend smtp\nprotocol smtp over tls 465\n")
    done = nearmiss("replay", mail_case(scratch, "NOOP"), "--protocol", scratch / "smtps.nm",
                    "--", *mail_server(identity, "--on-connect"))
    assert "250 6 bytes in TLSv1.3" in done.stdout
