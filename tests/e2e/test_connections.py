"""Several connections in one test, on the example broker."""
import json
import signal
import sys

import pytest

from campaigns import (AWAIT_PORT, PROGRAMS, example, folder_of, fuzz, fuzz_until, in_own_network,
                       status_after_repro, titles)
from harness import NEARMISS, ROOT, json_lines, nearmiss

CAPTURE = ROOT / "examples" / "broker.pcap"
EVERY_ACT = ROOT / "tests" / "fixtures" / "case-format-2-connections"
DELIVERY, ANSWER = "planted_long_delivery", "planted_answer_to_nobody"
DESCRIPTION = r"""
protocol broker over tcp 7878
message hello { command "HELLO" " " name: text = "ann" eol }
message sub { command "SUB" " " topic: text = "news" eol }
message pub { command "PUB" " " topic: text = "news" " " words: text = "hi" eol }
message ask { command "ASK" " " topic: text = "news" " " words: text = "why" eol }
message answer { command "ANSWER" " " words: text = "so" eol }
reply { status: text " " text eol } { greets class status accept "220" "250" reject "500" "501" }
"""
ASKED = r"""nearmiss case 2
protocol broker tcp 7878
send hello "HELLO ann\r\n"
send sub "SUB news\r\n"
send hello "HELLO bob\r\n"
  on 2
send ask "ASK news why\r\n"
  on 2
%s
send answer "ANSWER so\r\n"
"""
OVERLAPPING_CLIENT = """
import socket
def say(client, line):
    client.sendall(line + b"\\r\\n")
    while not client.recv(999).splitlines()[-1].startswith(b"250"):
        pass
one, two = (socket.create_connection(("127.0.0.1", 7878)) for _ in range(2))
say(one, b"HELLO ann")
say(two, b"HELLO bob")
say(one, b"SUB news")
say(two, b"PUB news hi")
say(one, b"SUB sport")
"""


@pytest.fixture
def description(tmp_path):
    (tmp_path / "broker.nm").write_text(DESCRIPTION)
    return tmp_path / "broker.nm"


def asked(folder, leaving):
    (folder / "case").write_text(ASKED % leaving)
    return folder / "case"


def test_auto_finds_both_faults_from_a_capture_of_one_client_at_a_time(tmp_path):
    out, server = tmp_path / "out", example("broker")
    result = fuzz_until([DELIVERY, ANSWER], "auto", out, "-i", CAPTURE, server=server, patience=150)
    for fault in DELIVERY, ANSWER:
        finding = folder_of(out, result, fault)
        assert "  on 2\n" in (finding / "case").read_text()
        nearmiss("replay", finding, "--", *server, status=1)
        assert status_after_repro(finding, server, 7878) == 128 + signal.SIGSEGV


@pytest.mark.parametrize("model", ["epoll", "thread", "fork", "loop"])
def test_a_sound_server_gives_nothing_however_it_serves(tmp_path, description, model):
    server = example("broker-clean", "--model", model)
    result = fuzz(description, tmp_path / "out", "--tests", 2000, "--executor", "reuse",
                  server=server, status=0)
    assert titles(result) == []
    assert any(case.read_text().startswith("nearmiss case 2")
               for case in (tmp_path / "out" / "corpus").iterdir()) or model in ("fork", "loop")


@pytest.mark.parametrize("model", ["epoll", "thread", "fork", "loop"])
def test_every_act_is_played_and_none_looks_like_a_hang(model):
    shown = nearmiss("replay", EVERY_ACT, "--", *example("smtp-clean", "--model", model)).stdout
    for note in "open connection 3", "stop reading connection 1", "reset connection 3":
        assert f"(we {note})" in shown
    held_back = shown[shown.index("stop reading"):shown.index("go on reading")]
    assert "> NOOP" in held_back and "<" not in held_back
    assert "< 250" in shown[shown.index("go on reading"):shown.index("reset")]
    assert shown.count("< 220") == (1 if model == "loop" else 3)


@pytest.mark.parametrize("model, leaving", [("epoll", "  joined\nclose 2"), ("thread", "reset 2")])
def test_the_moment_of_leaving_reaches_the_script_and_the_pcap(tmp_path, description, model,
                                                               leaving):
    case, server = asked(tmp_path, leaving), example("broker", "--model", model)
    assert ANSWER in nearmiss("replay", case, "--protocol", description, "--", *server,
                              status=1).stdout
    for kind in "python", "pcap":
        nearmiss("export", case, "--protocol", description, "--as", kind, "-o", tmp_path / kind)
    [script], [pcap] = (tmp_path / "python").iterdir(), (tmp_path / "pcap").iterdir()
    script.rename(tmp_path / "repro.py")
    assert status_after_repro(tmp_path, server, 7878) == 128 + signal.SIGSEGV
    result = fuzz(description, tmp_path / "out", "-i", pcap, "--tests", 1, server=server, status=1)
    assert "with its connections together, crashes the server" in result["printed"]


def test_minimising_keeps_only_the_connections_that_matter(tmp_path, description):
    case = asked(tmp_path, "unread 1\nopen 3\nreset 2")
    case.write_text(case.read_text().replace(" 2\n", " 5\n").replace("case 5", "case 2"))
    nearmiss("minimize", case, "--protocol", description, "-o", tmp_path / "small", "--",
             *example("broker"), status=(0, 1))
    lines = (tmp_path / "small").read_text().splitlines()[2:]
    assert [line for line in lines if not line.startswith("send")] == ["  on 2"] * 2 + ["close 2"]


def test_a_server_that_someone_else_runs_gets_each_connection(tmp_path, description):
    for leaving, status in ("close 2", 1), ("", 0):
        done = in_own_network('"$1" & shift\n' + AWAIT_PORT + '"$@"', *example("broker"), NEARMISS,
                              "replay", asked(tmp_path, leaving), "--protocol", description,
                              "--connect", "127.0.0.1:7878")
        assert done.returncode == status, done.stdout + done.stderr
        assert "< 120 question bob why" in done.stdout


def test_a_server_that_waits_for_a_client_to_read_is_not_hung(tmp_path, description):
    (tmp_path / "case").write_text('nearmiss case 2\nprotocol broker tcp 7979\nunread 1\n'
                                   'send unknown "FLOOD\\r\\n"\n  on 2\n'
                                   'send hello "HELLO ann\\r\\n"\n  on 3\n')
    shown = nearmiss("replay", tmp_path / "case", "--protocol", description, "--", sys.executable,
                     PROGRAMS / "flooder.py").stdout
    assert "> HELLO" in shown and "< 250" not in shown


def test_a_client_with_two_connections_gives_one_case(tmp_path, description):
    (tmp_path / "client.py").write_text(OVERLAPPING_CLIENT)
    fuzz(description, tmp_path / "out", "--client", f"{sys.executable} {tmp_path}/client.py",
         "--tests", 1, "--without", "connections", server=example("broker-clean"), status=0)
    [case] = [case for case in (tmp_path / "out" / "corpus").iterdir()
              if "  on 2" in case.read_text()]
    assert "< 110 message bob hi" in nearmiss("replay", case).stdout
    shown = json_lines(nearmiss("show", description, case, "--json"))
    assert [(line["session"], line["type"]) for line in shown] == [
        (0, "hello"), (0, "sub"), (0, "sub"), (1, "hello"), (1, "pub")]


@pytest.mark.parametrize("line, words", [("close 0", "from 1 to 8"), ("reset 9", "from 1 to 8"),
                                         ("open", "expected open CONNECTION"),
                                         ("close 2\n  on 1", "must follow a 'send' line")])
def test_a_wrong_connection_is_named_with_its_line(tmp_path, description, line, words):
    said = nearmiss("show", description, asked(tmp_path, line), status=2).stderr
    assert words in said and "case:" in said


def test_a_fault_that_needs_a_message_during_a_transfer_is_found(tmp_path):
    out, server = tmp_path / "out", [sys.executable, PROGRAMS / "hasty_ftp.py"]
    # A garbled STOR leaves its upload unsent, which is another way to the fault.
    whole = "head,content,secfuzz,bytes,structure,rules,comparisons,sweep"
    result = fuzz_until(["SIGABRT"], "ftp", out, "--port", 2121, "--without", whole,
                        "--only", "user,pass,pasv,stor,noop", server=server)
    finding = folder_of(out, result, "SIGABRT")
    assert "unread-data 1\nsend stor" in (finding / "case").read_text()
    assert status_after_repro(finding, server, 2121) == 128 + signal.SIGABRT


@pytest.mark.parametrize("behaviour, least, most", [("relay", 0.15, 1), ("stream", 0, 0.08)])
def test_clients_that_meet_get_more_time_but_not_those_that_hear_a_stream(
        tmp_path, description, behaviour, least, most):
    out = tmp_path / "out"
    fuzz(description, out, "--tests", 6000, "--executor", "reuse",
         server=[sys.executable, PROGRAMS / "ticker.py", behaviour], status=0)
    stats = json.loads(next(out.glob("workers/*/stats.json")).read_text())["stats"]
    costs = {row["name"]: row["cost"] for row in stats["strategies"]}
    with_company = {"connections", "add-client", "outlive", "leave-early", "come-back", "interject",
                    "stop-reading", "add-silent-client", "shift-step", "share-value"}
    assert least < sum(costs.get(name, 0) for name in with_company) / sum(costs.values()) < most
