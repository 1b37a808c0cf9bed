"""What goes wrong for users of network fuzzers, and what nearmiss makes of each."""
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from campaigns import (AWAIT_PORT, LOGIN, PROGRAMS, example, folder_of, fuzz, fuzz_until,
                       in_own_network, status_after_repro, titles)
from harness import NEARMISS, json_lines, nearmiss, summary
from test_cover import compile_c, write_sessions

MOODY = PROGRAMS / "moody.nm"


@pytest.fixture
def moody(scratch):
    program = scratch / "moody"
    subprocess.run(["cc", "-g", "-pthread", "-o", program, PROGRAMS / "moody.c"], check=True)
    return program


def test_a_server_that_dies_at_start_shows_its_output(scratch):
    done = nearmiss("fuzz", "ftp", "-o", scratch / "out", "--", "sh", "-c",
                    "echo no such setting >&2; exit 4", status=3)
    assert "no such setting" in done.stderr
    assert not (scratch / "out").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_does_not_wait_for_a_server_that_has_yet_to_listen(stop, scratch):
    shared = scratch / "shared"
    shared.mkdir()
    command = [NEARMISS, "fuzz", "ftp", "-o", scratch / "out", "--share", shared, "--", "sh", "-c",
               'echo > "$0/started"; sleep 4; echo > "$0/outlived"; sleep 1000', shared]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (shared / "started").exists():
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Nothing was tested" in process.stdout.read()
    assert process.returncode == 3
    assert not (shared / "outlived").exists()
    assert summary(scratch / "out")["tests"] == 0


def test_a_wrong_port_names_the_right_one(scratch):
    done = nearmiss("fuzz", "ftp", "-o", scratch / "out", "--port", 21, "--", *example("ftp"),
                    status=3)
    assert "2121" in done.stderr


def test_a_server_that_rejects_everything_is_no_pass(moody, scratch):
    done = nearmiss("fuzz", MOODY, "-o", scratch / "out", "--tests", 50, "--", moody, "rejects",
                    status=3)
    assert "every valid session was rejected" in done.stderr
    assert "not today" in done.stderr


def test_coverage_that_never_moves_is_reported(moody, scratch):
    stuck, moving = (fuzz(MOODY, scratch / mood, "--tests", 10500, "--executor", "snapshot",
                          server=[moody, mood]) for mood in ("parrot", "fixed"))
    assert "coverage has not moved" in stuck["printed"]
    assert "coverage has not moved" not in moving["printed"]
    assert "has drawn the reply class 200" in stuck["printed"]
    assert "has drawn the reply class" not in moving["printed"]


def test_a_resumed_campaign_counts_the_replies_that_it_knew(scratch):
    fuzz("ftp", scratch / "out", *LOGIN, "--tests", 3000, server=example("ftp-clean"))
    done = nearmiss("fuzz", "-o", scratch / "out", "--resume", "--tests", 10500)
    assert "has drawn the reply class" not in done.stderr
    latest = json.loads(max((scratch / "out").glob("workers/*/stats.json")).read_text())
    assert "230" in [row["name"] for row in latest["stats"]["classes"]]


def test_a_closed_log_loses_no_report(moody, scratch):
    command = [NEARMISS, "fuzz", MOODY, "-o", scratch / "out", "--tests", "100", "--", moody]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0 and (scratch / "out" / "report.html").exists()


def test_a_server_that_never_answers_is_an_error(moody, scratch):
    done = nearmiss("fuzz", MOODY, "-o", scratch / "out", "--", moody, "mute", status=3)
    assert "never answered" in done.stderr


@pytest.mark.parametrize("mood", ["noisy", "endless"])
def test_wild_replies_neither_stall_us_nor_reach_the_terminal(mood, moody, scratch):
    result = fuzz(MOODY, scratch / "out", "--tests", 100, "--executor", "snapshot",
                  server=[moody, mood])
    case = min((scratch / "out" / "corpus").iterdir())
    printed = result["printed"] + nearmiss("replay", case, status=None).stdout
    assert result["tests"] == 100
    assert "\033" not in printed and "\a" not in printed


def test_a_seed_that_hangs_or_is_empty_is_named_and_the_rest_go_on(moody, scratch):
    seeds = scratch / "seeds"
    seeds.mkdir()
    (seeds / "nothing").write_bytes(b"")
    (seeds / "stuck").write_bytes(b"PUT spin\r\n")
    (seeds / "fine").write_bytes(b"PUT bread\r\n")
    result = fuzz(MOODY, scratch / "out", "-i", seeds, "--tests", 20, "--executor", "snapshot",
                  server=[moody, "spins"])
    assert "nothing" in result["printed"] and "stuck hangs" in result["printed"]
    assert result["tests"] == 20
    assert [finding["kind"] for finding in result["findings"]] == ["hang"]


@pytest.mark.parametrize("sessions,length", [(3000, 1), (1, 5000)])
def test_many_or_long_seeds_take_turns_with_the_tests(sessions, length, moody, scratch):
    seeds = scratch / "seeds"
    seeds.mkdir()
    for n in range(sessions):
        (seeds / f"{n:04}").write_bytes(b"PUT bread%d\r\n" % n * length)
    options = ["-i", seeds, "--executor", "snapshot"]
    short = fuzz(MOODY, scratch / "a", *options, "--tests", 20, server=[moody, "spins"])
    assert short["tests"] == 20 and short["messages"] < 3000 and short["corpus"] < 300
    assert "had been played in full" in short["printed"]
    whole = fuzz(MOODY, scratch / "b", *options, "--method", "sfsnp", "--tests", 20,
                 server=[moody, "spins"])
    assert whole["messages"] > sessions * length and "played in full" not in whole["printed"]


@pytest.mark.parametrize("mood", ["polite", "child", "thread", "late"])
def test_a_hidden_or_late_crash_is_tied_to_its_case(mood, moody, scratch):
    out = scratch / "out"
    result = fuzz_until(["fault_in_put"], MOODY, out, server=[moody, mood])
    [line] = json_lines(nearmiss("replay", out / "findings", "--json", status=1))
    assert line["finding"] == "crash" and line["id"] == result["findings"][0]["id"]


def test_a_crash_behind_a_random_token_reproduces_on_a_plain_server(moody, scratch):
    result = fuzz_until(["fault_in_get"], MOODY, scratch / "out", server=[moody, "token"])
    finding = folder_of(scratch / "out", result, "fault_in_get")
    assert status_after_repro(finding, [moody, "token"], 7171) == 128 + signal.SIGSEGV


def test_a_crash_that_needs_an_earlier_connection_brings_it(moody, scratch):
    result = fuzz_until(["fault_in_get"], MOODY, scratch / "out", "--without", "connections",
                        server=[moody, "remembers"])
    finding = folder_of(scratch / "out", result, "fault_in_get")
    assert result["findings"][0]["confirmed"]
    assert [path.name for path in finding.glob("history-*")] == ["history-1"]
    nearmiss("replay", finding, status=1)
    assert status_after_repro(finding, [moody, "remembers"], 7171) == 128 + signal.SIGSEGV

    # The history follows the case wherever a command takes it.
    small, server = scratch / "small", ["--protocol", MOODY, "--", moody, "remembers"]
    small.mkdir()
    nearmiss("minimize", finding, "-o", small / "repro")
    assert len(json_lines(nearmiss("replay", small, "--json", *server, status=1))) == 1
    nearmiss("export", small / "repro", "--as", "python", "-o", scratch, "--protocol", MOODY)
    assert status_after_repro(scratch, [moody, "remembers"], 7171) == 128 + signal.SIGSEGV
    assert "earlier sessions" in nearmiss("export", finding, "--as", "raw", "-o", scratch).stderr
    nearmiss("minimize", min((scratch / "out" / "corpus").iterdir()), "-o", small / "repro",
             "--force")
    assert [path.name for path in small.iterdir()] == ["repro"]


def test_many_inputs_that_reach_two_faults_give_two_small_findings(moody, scratch):
    out = scratch / "out"
    result = fuzz(MOODY, out, "--tests", 5000, server=[moody, "two"], status=1)
    assert titles(result) == ["SIGSEGV in fault_in_get", "SIGSEGV in fault_in_put"]
    assert sum(finding["hits"] for finding in result["findings"]) >= 100
    finding = folder_of(out, result, "fault_in_put")
    assert {path.name for path in finding.iterdir()} >= {"case", "report.txt", "session.pcap",
                                                         "repro.py"}
    [message] = json_lines(nearmiss("check", MOODY, finding / "case", "--json", status=None))
    assert len(message["hex"]) == 2 * 41

    # A fixed server passes the folder as a regression suite, and known findings fail no run.
    nearmiss("replay", out / "findings", "--", moody, "fixed", status=0)
    known = scratch / "known"
    known.write_bytes("\ufeff# seen\r\n{} why\r\n\r\n{}\r\n".format(
        *(finding["id"] for finding in result["findings"])).encode())
    again = fuzz(MOODY, scratch / "again", "--tests", 1000, "--ignore", known, "--executor",
                 "fork", server=[moody, "two"], status=0)
    assert titles(again) == titles(result)
    known.unlink()
    nearmiss("fuzz", "-o", scratch / "again", "--resume", "--tests", 100, status=0)
    nearmiss("fuzz", "-o", out, "--join", "--tests", 1, "--fail-on", "hang", status=0)
    assert 'failures="0"' in (out / "junit.xml").read_text()
    (finding / "case").write_text("")
    assert "no 'protocol' line" in nearmiss("replay", out / "findings", status=2).stderr
    fuzz(MOODY, scratch / "hangs", "--tests", 500, "--fail-on", "hang", server=[moody, "two"],
         status=0)


@pytest.mark.parametrize("build", ["-O0", "-O1", "-O2", "-O2 -fstack-protector-strong",
                                   "-O1 -fsanitize=address"])
def test_an_overflow_on_the_stack_is_one_finding_wherever_it_lands(build, scratch):
    """The seeds overflow by each small amount. The last has another fault, in the same field."""
    program = compile_c(scratch, "moody", "-g", "-fno-stack-protector", *build.split(),
                        PROGRAMS / "moody.c")
    seeds = write_sessions(scratch, [f"PUT {'x' * size}\r\n" for size in range(40, 104)]
                           + [f"PUT {'../' * 7}\r\n"])
    result = fuzz(MOODY, scratch / "out", "-i", seeds, "--tests", 1, "--executor", "snapshot",
                  server=[program, "smashes"])
    functions = sorted(title.split()[-1] for title in titles(result))
    assert functions == ["copy_to_stack", "fault_in_put"]


def test_a_campaign_without_findings_passes_as_a_regression_suite(moody, scratch):
    fuzz(MOODY, scratch / "out", "--tests", 10, server=[moody])
    assert "0 cases" in nearmiss("replay", scratch / "out" / "findings").stdout
    (scratch / "empty").mkdir()
    nearmiss("replay", scratch / "empty", "--", moody, status=2)


def test_minimize_keeps_the_finding(moody, scratch):
    raw = scratch / "session"
    raw.write_bytes(b"PUT a\r\nGET 0 b\r\nPUT " + b"x" * 500 + b"\r\n")
    fuzz(MOODY, scratch / "out", "-i", raw, "--tests", 1, server=[moody, "fixed"])
    case = max((scratch / "out" / "corpus").iterdir(), key=lambda path: path.stat().st_size)
    small = scratch / "small"
    [result] = json_lines(nearmiss("minimize", case, "-o", small, "--json", "--", moody, "two"))
    assert (result["messages"], result["bytes"]) == (1, 41)
    nearmiss("replay", small, "--protocol", MOODY, "--", moody, "two", status=1)


@pytest.mark.parametrize("executor", ["auto", "fork", "reuse"])
def test_messages_equals_what_the_server_counted(executor, moody, scratch):
    shared = scratch / "shared"
    shared.mkdir()
    result = fuzz(MOODY, scratch / "out", "--tests", 1000, "--executor", executor,
                  "--without", "connections", "--share", shared,
                  server=[moody, "counts", shared / "count"])
    assert result["messages"] == len((shared / "count").read_text().splitlines()) > 1000


def test_a_folder_is_never_overwritten(moody, scratch):
    fuzz(MOODY, scratch / "out", "--tests", 10, server=[moody])
    done = nearmiss("fuzz", MOODY, "-o", scratch / "out", "--", moody, status=2)
    assert "--resume" in done.stderr
    assert summary(scratch / "out")["tests"] == 10


def test_what_reaches_outside_the_sandbox_is_not_taken_from_a_folder(moody, scratch):
    shared = scratch / "shared"
    shared.mkdir()
    fuzz(MOODY, scratch / "out", "--tests", 10, "--share", shared,
         server=[moody, "counts", shared / "count"])
    shutil.rmtree(shared)
    shared.mkdir()
    done = nearmiss("replay", min((scratch / "out" / "corpus").iterdir()))
    assert str(moody) in done.stderr.splitlines()[0]
    assert list(shared.iterdir()) == []


def test_a_connected_server_is_restarted_and_its_fault_tied_to_a_case(moody, scratch):
    out = scratch / "out"
    done = in_own_network('"$2" two &\n' + AWAIT_PORT + '"$1" fuzz "$3" -o "$4" --rng 1 '
                          '--tests 100 --skip get --connect 127.0.0.1:7171 --restart "$2 two &"',
                          NEARMISS, moody, MOODY, out)
    assert done.returncode == 1, done.stderr
    assert "not sandboxed" in done.stderr.splitlines()[0]
    [finding] = summary(out)["findings"]
    assert finding["kind"] == "crash" and finding["confirmed"]
    assert status_after_repro(out / finding["path"], [moody, "two"], 7171) == 128 + signal.SIGSEGV


def test_a_connected_servers_faults_are_told_apart_by_their_messages(moody, scratch):
    seeds = write_sessions(scratch, [f"PUT {'x' * 50}\r\n", f"GET 1 {'x' * 50}\r\n"])
    done = in_own_network('"$1" fuzz "$3" -o "$4" -i "$5" --tests 1 --connect 127.0.0.1:7171 '
                          '--restart "$2 two"', NEARMISS, moody, MOODY, scratch / "out", seeds)
    assert done.returncode == 1, done.stderr
    assert titles(summary(scratch / "out")) == ["server went down after get",
                                                "server went down after put"]


def test_a_restart_command_that_cannot_run_is_named(scratch):
    done = in_own_network('"$1" fuzz "$2" -o "$3" --connect 127.0.0.1:7171 --restart ./typo',
                          NEARMISS, MOODY, scratch / "out")
    assert done.returncode == 3 and "not found" in done.stderr


def test_a_stop_does_not_wait_out_a_restart_that_fails(moody, scratch):
    seeds = write_sessions(scratch, [f"PUT {'x' * 50}\r\n"])
    done = in_own_network('"$2" two &\n' + AWAIT_PORT + '"$1" fuzz "$3" -o "$4" -i "$5" '
                          '--connect 127.0.0.1:7171 --restart true 2> "$4.log" & fuzzer=$!\n'
                          'until grep -qs "is down" "$4.log"; do sleep 0.1; done\n'
                          'kill $fuzzer; wait $fuzzer',
                          NEARMISS, moody, MOODY, scratch / "out", seeds)
    assert done.returncode == 3 and "Nothing was tested" in done.stdout, done.stderr
    [finding] = summary(scratch / "out")["findings"]
    assert not finding["confirmed"]


def test_a_server_on_another_machine_is_given_only_our_own_address(scratch):
    heard = scratch / "heard"
    done = in_own_network('ip address add 10.9.8.7/32 dev lo\n"$4" "$2" "$5" &\n' + AWAIT_PORT
                          + '"$1" fuzz ftp -o "$3" --rng 1 --tests 400 --only user,pass,port,eprt '
                          '--connect 10.9.8.7:2121', NEARMISS, PROGRAMS / "agreeable.py",
                          scratch / "out", sys.executable, heard)
    assert done.returncode == 0, done.stderr
    text = heard.read_bytes()
    assert set(re.findall(rb"(?mi)^PORT ((?:\d+,){4})\d+,\d+\r$", text)) == {b"10,9,8,7,"}
    assert set(re.findall(rb"(?mi)^EPRT \|1\|([\d.]+)\|", text)) == {b"10.9.8.7"}
