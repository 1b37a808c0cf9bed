"""fuzz --client, with real clients."""
import re
import shlex
import sys

import pytest

import stock
from campaigns import LOGIN, PROGRAMS, example, fuzz
from harness import BUILD, ROOT, json_lines, nearmiss

BRIEFLY = ["--tests", 20, "--executor", "reuse", "--client-runs", 0]
CURL = "curl -sS --noproxy '*' --user fuzz:fuzz"


def python(*words):
    return shlex.join(map(str, [sys.executable, *words]))


def cases_with(out, text):
    return [path for path in (out / "corpus").iterdir() if text in path.read_text()]


def replies(case, server):
    """The classes of the replies that a stored case draws from a new server."""
    [run] = json_lines(nearmiss("replay", case, "--json", "--", *server))
    return run["replies"]


def test_curl_uploads_through_second_connections_and_its_sessions_are_kept(scratch):
    upload = f"echo from curl | {CURL} -T - ftp://127.0.0.1/curls-file"
    fuzz("ftp", scratch / "out", *BRIEFLY, *LOGIN, "--only", "user,pass,pwd,type,epsv,eprt,stor",
         "--client", upload, "--client", f"{upload} --ftp-port -",
         server=stock.command("proftpd", scratch))
    cases = [path.read_text() for path in cases_with(scratch / "out", "STOR curls-file")]
    for verb in ("EPSV", "EPRT"):
        assert any(verb in case and 'upload "from curl\\n"' in case for case in cases), verb


def s_client(version, options):
    return (f"echo sealed-words | openssl s_client -tls1_{version} {options} "
            "-connect 127.0.0.1:$NEARMISS_PORT")


def test_tls_sessions_are_opened_with_logged_keys_and_then_sealed_with_fresh_ones(scratch):
    server = stock.command("openssl", scratch)
    # The server's script makes the certificate, which therefore exists only in the sandbox.
    options = (f"-keylogfile $SSLKEYLOGFILE -CAfile {scratch}/openssl/certificate.pem "
               "-verify_return_error")
    client = " && ".join([s_client(2, options), s_client(3, options), s_client(3, "")])
    result = fuzz("tls", scratch / "out", *BRIEFLY, "--client", client, server=server)
    assert "3 more could not be opened" in result["printed"]
    for finished in ("send finished ", "send finished_13 "):
        cases = [path for path in cases_with(scratch / "out", "sealed-words")
                 if finished in path.read_text()]
        # The server answers a close_notify that it could open with its own.
        assert any("21/1/0" in replies(case, server) for case in cases), finished


def test_a_second_strongswan_is_opened_with_the_keys_in_its_log(scratch):
    client = shlex.join(map(str, [PROGRAMS / "ike_initiator.sh", stock.unpacked("strongswan"),
                                  scratch / "second"]))
    result = fuzz("ikev1", scratch / "out", *BRIEFLY, "--tests", 1, "--client", client,
                  server=stock.command("strongswan", scratch))
    assert "could not be opened" not in result["printed"]
    assert any("send quick_1" in case.read_text()
               for case in cases_with(scratch / "out", "second.example.test"))


def test_a_message_is_mutated_on_its_way_and_the_clients_reaction_is_kept(scratch):
    result = fuzz("ftp", scratch / "out", *BRIEFLY, *LOGIN, "--client-runs", 12,
                  "--only", "user,pass,cwd", "--client", python(PROGRAMS / "puzzled_client.py"),
                  server=example("ftp-clean"))
    assert re.search(r"on its way in [1-9]\d* of 12 more runs", result["printed"])
    assert cases_with(scratch / "out", "CWD puzzled")


def test_auto_learns_from_the_client_and_a_resumed_campaign_does_not_run_it(scratch):
    client = python(ROOT / "examples/notes_client.py") + " $NEARMISS_PORT"
    result = fuzz("auto", scratch / "out", *BRIEFLY, "--client", client,
                  server=example("notes-clean"))
    assert "learned 6 kinds of message" in result["printed"]
    assert "notes_client" not in (scratch / "out/campaign.json").read_text()
    done = nearmiss("fuzz", "-o", scratch / "out", "--resume", "--tests", 20)
    assert "the client sent" not in done.stderr


def test_datagrams_pass_both_ways_and_auto_finds_the_transport(scratch):
    ask = ("import os, socket; s = socket.socket(type=socket.SOCK_DGRAM);"
           "s.connect(('127.0.0.1', int(os.environ['NEARMISS_PORT'])));"
           "s.send(b'hello there\\n'); assert s.recv(99)")
    result = fuzz("auto", scratch / "out", *BRIEFLY, "--client", python("-c", ask),
                  server=[BUILD / "tests/servers/awkward", "--udp"])
    assert "the client sent 1 message in 1 session" in result["printed"]
    assert "udp" in (scratch / "out/description.nm").read_text()


@pytest.mark.parametrize("options, words", [
    (["--client", "echo no luck; exit 7"], ["exit status 7", "had sent nothing", "no luck"]),
    (["--client", "true"], ["exit status 0", "had sent nothing", "port 2121"]),
    (["--client", "sleep 600", "--client-time", "1s"], ["stopped after 1s"]),
    (["--client", f"{CURL} --user fuzz:wrong ftp://127.0.0.1/"], ["exit status 67", "|| true"]),
    (["--client", "true", "--no-sandbox"], ["cannot go with --no-sandbox"]),
])
def test_a_client_that_fails_is_explained_and_leaves_no_campaign(options, words, scratch):
    done = nearmiss("fuzz", "ftp", "-o", scratch / "out", *BRIEFLY, *options, "--",
                    *example("ftp-clean"), status=2)
    assert all(word in done.stderr for word in words), done.stderr
    assert not (scratch / "out").exists()
