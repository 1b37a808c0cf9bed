"""Status 0 means that the server was tested, and held."""
import json
import re
import subprocess

import pytest

from campaigns import LOGIN, PROGRAMS, example, fuzz
from harness import nearmiss

ELUSIVE = PROGRAMS / "elusive.nm"


@pytest.fixture
def elusive(scratch):
    program = scratch / "elusive"
    subprocess.run(["cc", "-g", "-o", program, PROGRAMS / "elusive.c"], check=True)
    return program


def test_a_crash_that_only_trimming_meets_is_found(elusive, scratch):
    options = ["--executor", "snapshot", "--levels", "content", "--tests", 300, "--without"]
    untrimmed = fuzz(ELUSIVE, scratch / "a", *options, "rules,comparisons,trimming",
                     server=[elusive, "unopened"], status=0)
    assert untrimmed["findings"] == []
    result = fuzz(ELUSIVE, scratch / "b", *options, "rules,comparisons",
                  server=[elusive, "unopened"], status=1)
    assert [finding["title"] for finding in result["findings"]] == ["SIGABRT in store"]


def test_a_crash_that_depends_on_the_servers_seed_is_confirmed(elusive, scratch):
    result = fuzz(ELUSIVE, scratch / "out", "--executor", "snapshot", "--tests", 3000,
                  server=[elusive, "salted"], status=1)
    assert [(finding["title"], finding["confirmed"]) for finding in result["findings"]] \
        == [("SIGABRT in store", True)]


def test_a_crash_that_never_recurs_is_stored_and_said(elusive, scratch):
    result = fuzz(ELUSIVE, scratch / "out", "--executor", "snapshot", "-t", "1s",
                  server=[elusive, "watched"], status=0)
    [finding] = result["findings"]
    assert not finding["confirmed"] and "SIGABRT" in finding["title"]
    assert "did not show again on a fresh server" in " ".join(result["printed"].split())
    assert (scratch / "out" / finding["path"] / "case").exists()


def test_a_crash_is_announced_at_the_test_that_first_shows_it(elusive, scratch):
    result = fuzz(ELUSIVE, scratch / "out", "--executor", "snapshot", "--tests", 200,
                  server=[elusive, "unopened"], status=1)
    [test] = re.findall(r"test (\d+): SIGABRT", result["printed"])
    assert 0 < int(test) == result["findings"][0]["first_test"] < 200


@pytest.mark.parametrize("user, password", [("fuzz", "wrong"), ("wrong", "wrong")])
def test_a_given_login_that_is_refused_is_no_pass(user, password, scratch):
    out = scratch / "out"
    done = nearmiss("fuzz", "ftp", "-o", out, "--set", f"user={user}", "--set",
                    f"password={password}", "--tests", 50, "--", *example("ftp-clean"), status=3)
    assert "530" in done.stderr and "--set password=" in done.stderr
    # The same command, put right, needs no other folder.
    result = fuzz("ftp", out, *LOGIN, "--tests", 50, server=example("ftp-clean"), status=0)
    assert not result["only_before_login"]


def test_with_no_login_the_summary_says_what_was_tested(scratch):
    result = fuzz("ftp", scratch / "out", "--tests", 50, server=example("ftp-clean"), status=0)
    assert result["only_before_login"] and result["unreached_states"]
    assert "only what lies before the login" in " ".join(result["printed"].split())
    assert "530" in result["printed"] and "--set password=" in result["printed"]
    assert all(state in result["printed"] for state in result["unreached_states"])


@pytest.mark.parametrize("options, sweeps", [
    ([], True), (["--sweep", "off"], False), (["--method", "spfuzz"], False),
    (["--method", "spfuzz", "--sweep", "on"], True)])
def test_the_sweep_has_a_switch_of_its_own(options, sweeps, elusive, scratch):
    fuzz(ELUSIVE, scratch / "out", "--executor", "snapshot", "--tests", 100, *options,
         server=[elusive, "sound"], status=0)
    [stats] = (scratch / "out").glob("workers/*/stats.json")
    assert ('"sweep"' in json.dumps(json.loads(stats.read_text()))) == sweeps
