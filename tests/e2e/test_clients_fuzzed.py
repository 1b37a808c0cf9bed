"""--play server: the program under test is a client."""
import sys

import pytest

from campaigns import AWAIT_PORT, example, folder_of, fuzz, fuzz_until, in_own_network
from harness import ROOT, nearmiss

PLAY = ["--play", "server", "--port", 2121]
PLANTED = ["planted_long_greeting", "planted_many_lines", "planted_short_address",
           "planted_link_to_nowhere"]
S_CLIENT = ["openssl", "s_client", "-connect", "127.0.0.1:2121", "-ign_eof", "-verify_return_error",
            "-CAfile", "/run/certificate.pem"]


def test_a_clients_faults_are_found_and_its_script_listens(scratch):
    result = fuzz_until(PLANTED, "ftp", scratch / "out", *PLAY, server=example("fetch"))
    assert result["executor"] == "snapshot"
    assert all(finding["confirmed"] for finding in result["findings"])
    finding = folder_of(scratch / "out", result, "planted_link_to_nowhere")
    assert f"{example('fetch')[0]}\n" in (finding / "report.txt").read_text()
    nearmiss("replay", finding, status=1)
    done = in_own_network('"$1" "$2" 127.0.0.1 2121 &\n' + AWAIT_PORT + 'timeout 20 "$3"',
                          sys.executable, finding / "repro.py", *example("fetch"))
    assert done.returncode == 128 + 11


def test_a_client_that_ends_with_an_error_has_no_fault(scratch):
    result = fuzz("ftp", scratch / "out", *PLAY, "--tests", 10000, server=example("fetch-clean"),
                  status=0)
    assert result["findings"] == []


@pytest.mark.parametrize("protocol,client", [
    ("ftp", ["curl", "-s", "ftp://127.0.0.1:2121/file"]),
    ("http", ["curl", "-s", "http://127.0.0.1:2121/"]),
    ("tls", S_CLIENT),
    ("tls", [*S_CLIENT, "-tls1_2"])], ids=["ftp", "http", "tls-1.3", "tls-1.2"])
def test_a_stock_client_is_fuzzed_past_its_valid_sessions(protocol, client, scratch):
    result = fuzz(protocol, scratch / "out", *PLAY, "--tests", 400, server=client, status=0)
    assert result["coverage"]["covered"] > result["coverage"]["from_valid_sessions"] > 500
    assert result["findings"] == []


@pytest.mark.parametrize("login,is_let_in", [
    ([], True),
    (["--set", "user=fuzz", "--set", "password=fuzz"], True),
    (["--set", "user=other"], False),
    (["--set", "password=other"], False)])
def test_any_login_is_accepted_unless_one_is_given(login, is_let_in, scratch):
    case = scratch / "case"
    case.write_text('nearmiss case 1\nprotocol ftp tcp 21\nset we-play "server"\n'
                    'send passive_port "227 (1)\\r\\n"\n')
    done = nearmiss("replay", case, "--port", 2121, *login, "--", *example("fetch"),
                    status=(0, 1, 3))
    assert ("planted_short_address" in done.stdout) == is_let_in


MAILING = ["smtp://127.0.0.1:2121", "--mail-rcpt", "a@b", "-T", "/dev/null"]
WELCOME = r'welcome "220 hello\r\n"'
MOVED = r'moved "HTTP/1.1 302 OK\r\nLocation: /x\r\nContent-Length: 0\r\n\r\n"'


@pytest.mark.parametrize("protocol, step, client, let_in", [
    ("smtp", WELCOME, MAILING, "< 235"),
    ("smtp", WELCOME, [*MAILING, "--sasl-ir"], "< 235"),
    ("http", MOVED, ["http://127.0.0.1:2121/", "--anyauth", "-L"], "< HTTP/1.1 200")],
    ids=["smtp", "smtp-at-once", "http"])
@pytest.mark.parametrize("login", ["ann:secret", "bob:secret", "ann:wrong"])
def test_only_the_login_that_is_given_lets_curl_in(protocol, step, client, let_in, login, scratch):
    case = scratch / "case"
    case.write_text(f'nearmiss case 1\nprotocol {protocol} tcp 21\nset we-play "server"\n'
                    f"send {step}\n")
    nearmiss("replay", case, "--port", 2121, "--set", "user=ann", "--set", "password=secret",
             "--share", scratch, "--no-heap-guard", "--",
             "curl", "-v", "--stderr", scratch / "seen", "-u", login, *client)
    assert (let_in in (scratch / "seen").read_text()) == (login == "ann:secret")


def test_going_on_after_a_reply_that_must_be_rejected_is_a_finding(scratch):
    description = scratch / "strict.nm"
    description.write_text('extend ftp\nas server\nrule blank "own" when logged_in: remark == "OK"'
                           ' must reject\n')
    result = fuzz_until(["blank"], description, scratch / "out", *PLAY,
                        server=example("fetch-clean"))
    assert [finding["kind"] for finding in result["findings"]] == ["accepted"]


def test_a_servers_part_is_learned_from_a_capture(scratch):
    result = fuzz("auto", scratch / "out", *PLAY, "-i", ROOT / "examples/session.pcap",
                  "--tests", 300, server=[sys.executable, ROOT / "examples/notes_client.py", 2121])
    assert result["tests"] >= 300 and result["messages"] > result["tests"]


def test_a_program_that_calls_out_is_told_of_the_option(scratch):
    done = nearmiss("fuzz", "ftp", "-o", scratch / "out", "--", *example("fetch"), status=3)
    assert "--play server" in done.stderr


GLANCING = """
import select, socket
server = socket.create_connection(("127.0.0.1", 2121))
for path in b"/", b"/x":
    server.sendall(b"GET %s HTTP/1.1\\r\\n\\r\\n" % path)
    server.recv(999)
    select.select([server], [], [], 0.0009)
"""


def test_a_glance_at_the_connection_is_not_taken_for_silence(scratch):
    case = scratch / "case"
    case.write_text('nearmiss case 1\nprotocol http tcp 80\nset we-play "server"\nsend moved '
                    '"HTTP/1.1 301 OK\\r\\nLocation: /x\\r\\nContent-Length: 0\\r\\n\\r\\n"\n')
    for _ in range(3):
        done = nearmiss("replay", case, "--port", 2121, "--", sys.executable, "-c", GLANCING)
        assert "< GET /x" in done.stdout
