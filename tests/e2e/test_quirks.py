"""Servers whose habits could hide a fault or spoil a measurement."""
import pytest

from campaigns import PROGRAMS, folder_of, fuzz, fuzz_until, titles
from harness import json_lines, nearmiss
from test_cover import compile_c, gcov_report, write_sessions

LINES = PROGRAMS / "moody.nm"


@pytest.fixture
def quirky(scratch):
    return compile_c(scratch, "quirky", PROGRAMS / "quirky.c")


def calls_counted(scratch, sessions, quirk):
    server = compile_c(scratch, "quirky", "--coverage", PROGRAMS / "quirky.c")
    nearmiss("cover", LINES, write_sessions(scratch, sessions), "--share", scratch, "--",
             server, quirk)
    return {function["name"]: function["execution_count"]
            for file in gcov_report(scratch) for function in file["functions"]}


def test_a_gcov_build_keeps_its_counts_through_a_hang(scratch):
    sessions = ["GET 1 a\r\n", "GET 1 b\r\nPUT spin\r\n", "GET 1 c\r\n"]
    assert calls_counted(scratch, sessions, "spins")["on_get"] == 3


def test_a_server_that_has_no_room_left_for_clients_is_started_again(scratch):
    assert calls_counted(scratch, ["GET 1 a\r\n"] * 7, "leaks-seats")["on_get"] == 7


@pytest.mark.parametrize("executor", ["reuse", "restart"])
def test_a_message_that_ends_a_server_is_kept_though_no_read_is_seen(quirky, scratch, executor):
    result = fuzz_until(["overflow"], LINES, scratch / "out", "--executor", executor,
                        server=[quirky, "unseen-reads"])
    [finding] = result["findings"]
    assert finding["confirmed"] and finding["title"] == "SIGSEGV in Store::overflow"


@pytest.mark.parametrize("executor", ["snapshot", "reuse"])
def test_faults_that_end_in_shared_code_go_by_their_callers(executor, quirky, scratch):
    seeds = write_sessions(scratch, [f"PUT {word}\r\n"
                                     for word in ("first", "second", "third", "fourth")])
    result = fuzz(LINES, scratch / "out", "-i", seeds, "--tests", 1, "--executor", executor,
                  server=[quirky, "shares-code"])
    assert titles(result) == 2 * ["SIGABRT in die"] + 2 * ["SIGABRT in fail_in_shared_code"]

    renamed = quirky.rename(scratch / "renamed")
    replayed = json_lines(nearmiss("replay", scratch / "out" / "findings", "--json", "--", renamed,
                                   "shares-code", status=1))
    assert {line["id"] for line in replayed} == {finding["id"] for finding in result["findings"]}


def test_a_word_is_put_into_the_message_before_the_one_that_compares_it(quirky, scratch):
    result = fuzz(LINES, scratch / "out", "--tests", 3000, "--executor", "snapshot",
                  server=[quirky, "looks-up-later"])
    assert "PUT 5ec2e7" in (folder_of(scratch / "out", result, "overflow") / "case").read_text()


def test_each_item_of_a_list_is_repeated_early(quirky, scratch):
    description = scratch / "list.nm"
    description.write_text("""protocol lists over tcp 7171
        message put { command "PUT" " " list of text separated by "," = ["a", "b"] eol }
        reply numbered_lines { greets  accept 2yz  reject 5yz }""")
    result = fuzz(description, scratch / "out", "--tests", 20, "--executor", "snapshot",
                  "--without", "rules", server=[quirky, "counts"])
    assert titles(result) == ["SIGSEGV in Store::overflow"]


def test_a_campaign_that_is_over_still_confirms_what_it_saw(quirky, scratch):
    """A hang takes longer to confirm than this campaign runs."""
    result = fuzz(LINES, scratch / "out", "-t", "2s", "--executor", "snapshot",
                  "-i", write_sessions(scratch, ["PUT spin\r\n"]), server=[quirky, "spins"])
    assert [(one["kind"], one["confirmed"]) for one in result["findings"]] == [("hang", True)]
    assert result["tests"] > 0


def test_a_server_that_makes_up_reply_codes_does_not_flood_the_corpus(quirky, scratch):
    options = ["--executor", "snapshot", "--without", "comparisons"]
    server = [quirky, "any-code"]
    result = fuzz(LINES, scratch / "out", "--tests", 90000, *options, server=server)
    assert 16384 <= result["transitions"] <= 16384 + 512
    assert result["corpus"] < 2000
    resumed = fuzz(LINES, scratch / "out", "--resume", "--tests", 20000, *options, server=server)
    assert resumed["corpus"] <= result["corpus"] + 512


@pytest.mark.parametrize("quirk", ["leads-session", "leads-group"])
def test_a_process_that_checks_whom_it_leads_gets_snapshots(quirk, quirky, scratch):
    result = fuzz(LINES, scratch / "out", "--tests", 50, "--executor", "snapshot",
                  server=[quirky, quirk])
    assert result["tests"] == 50 and result["stability"] == 1


def test_what_earlier_clients_left_on_the_running_server_makes_no_case_unstable(scratch):
    server = compile_c(scratch, "quirky", "-O2", PROGRAMS / "quirky.c")
    result = fuzz(LINES, scratch / "out", "--tests", 20000, server=[server, "remembers"])
    assert result["executor"] == "snapshot" and result["stability"] == 1
