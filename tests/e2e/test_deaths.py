"""Each way for a server to die or stop serving is a finding, and its lookalikes are not."""
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from campaigns import PROGRAMS, fuzz, titles
from harness import json_lines, nearmiss
from test_cover import compile_c, write_sessions

MORTAL = PROGRAMS / "mortal.nm"
EXECUTORS = ["snapshot", "fork", "reuse", "restart"]
ONE_OF_EACH_FAMILY = ["snapshot", "reuse"]


@pytest.fixture(scope="module")
def built():
    folder = Path(tempfile.mkdtemp(prefix="nearmiss-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def mortal(built):
    return compile_c(built, "mortal", "-g", PROGRAMS / "mortal.c")


def campaign(scratch, executor, ways, server):
    seeds = write_sessions(scratch, [f"ASK {way}\r\n" for way in ways])
    return fuzz(MORTAL, scratch / "out", "-i", seeds, "--tests", 1, "--executor", executor,
                server=server)


def check_found(result, kind, wanted):
    assert titles(result) == sorted(wanted), result["printed"]
    assert all(finding["kind"] == kind and finding["confirmed"] for finding in result["findings"])
    assert result["status"] == (1 if wanted else 0)


def replayed(scratch, way, server, status):
    case = scratch / "case"
    case.write_text(f'nearmiss case 1\nprotocol mortal tcp 4000\nsend ask "ASK {way}\\r\\n"\n')
    done = nearmiss("replay", case, "--protocol", MORTAL, "--json", "--", *server, status=status)
    return [line.get("title") for line in json_lines(done)]


@pytest.mark.parametrize("executor", EXECUTORS)
def test_any_signal_or_failure_that_ends_the_server_is_a_crash(executor, mortal, scratch):
    result = campaign(scratch, executor, ["break_pipe", "kill_self", "terminate_self", "fail"],
                      [mortal])
    check_found(result, "crash", ["SIGPIPE in break_pipe", "SIGKILL in kill_self",
                                  "SIGTERM in terminate_self", "exit status 3 in fail"])


@pytest.mark.parametrize("executor", ONE_OF_EACH_FAMILY)
@pytest.mark.parametrize("script", ["$0 daemon", "$0; exec sleep 1000", "while :; do $0; done"])
def test_a_wrapper_hides_no_death(executor, script, mortal, scratch):
    result = campaign(scratch, executor, ["fail_at_once"], ["sh", "-c", script, mortal])
    check_found(result, "crash", ["exit status 70 in fail_at_once"])


def test_a_server_that_dies_of_our_close_has_crashed(mortal, scratch):
    assert replayed(scratch, "write_after_close", [mortal], 1) == ["SIGPIPE in write_after_close"]


@pytest.mark.parametrize("executor", ONE_OF_EACH_FAMILY)
def test_a_child_that_brings_death_on_itself_or_its_master_has_crashed(executor, mortal, scratch):
    result = campaign(scratch, executor, ["break_pipe", "crash_politely", "kill_parent"],
                      [mortal, "fork"])
    check_found(result, "crash",
                ["SIGPIPE in break_pipe", "SIGSEGV in crash_politely", "SIGTERM in main"])


@pytest.mark.parametrize("executor", ONE_OF_EACH_FAMILY)
@pytest.mark.parametrize("habit, ways", [
    ("fork", ["fail", "write_after_close", "pass_barrier", "probe_memory"]),
    ("fork", ["run_pipeline"]),
    ("fork exec", ["run_pipeline", "write_after_close"]),
    ("master", ["fail"]),
    ("alone", ["leave", "log_traces", "punish"]),
    ("once", ["fail"]),
    ("quit-fails", ["nothing"]),
    ("fork children-raise", ["nothing"]),
])
def test_an_orderly_end_is_no_finding(executor, habit, ways, mortal, scratch):
    check_found(campaign(scratch, executor, ways, [mortal, *habit.split()]), None, [])


@pytest.mark.parametrize("executor", ONE_OF_EACH_FAMILY)
def test_a_program_that_takes_over_the_connection_may_not_break_a_pipe(executor, mortal, scratch):
    result = campaign(scratch, executor, ["break_pipe"], [mortal, "fork", "exec"])
    check_found(result, "crash", ["SIGPIPE in break_pipe"])


def test_a_master_may_kill_its_workers(mortal, scratch):
    assert replayed(scratch, "put_down_workers", [mortal], 0) == [None]


def test_a_usual_exit_hides_no_other(mortal, scratch):
    result = campaign(scratch, "snapshot", ["fail"], [mortal, "quit-fails"])
    check_found(result, "crash", ["exit status 3 in fail"])


def test_replay_knows_a_server_that_serves_once(mortal, scratch):
    assert replayed(scratch, "nothing", [mortal, "once"], 0) == [None]


@pytest.mark.parametrize("executor", ["snapshot", "fork"])
def test_a_stack_that_runs_out_in_a_system_call_has_overflowed(executor, mortal, scratch):
    result = campaign(scratch, executor, ["descend"], ["sh", "-c", "ulimit -s 256; $0", mortal])
    check_found(result, "crash", ["SIGSEGV in descend"])


@pytest.mark.parametrize("executor", ONE_OF_EACH_FAMILY)
def test_a_server_that_leaves_its_port_for_good_is_hung(executor, mortal, scratch):
    check_found(campaign(scratch, executor, ["stop_listening"], [mortal]), "hang",
                ["stopped serving in stall"])


def test_a_pool_whose_worker_sleeps_for_ever_is_hung(mortal, scratch):
    assert replayed(scratch, "doze", [mortal, "pool"], 1) == ["stopped serving in doze"]


@pytest.mark.parametrize("executor, sanitizer, way, title", [
    ("snapshot", "undefined", "overflow", "undefined-behavior in overflow"),
    ("reuse", "undefined", "overflow", "undefined-behavior in overflow"),
    ("reuse", "thread", "race", "data-race in count"),
])
def test_a_daemons_sanitizer_is_heard(executor, sanitizer, way, title, scratch):
    server = compile_c(scratch, "mortal", "-g", f"-fsanitize={sanitizer}", PROGRAMS / "mortal.c")
    # ThreadSanitizer before GCC 14 cannot start where the kernel spreads addresses widely.
    result = campaign(scratch, executor, [way], ["setarch", "-R", server, "daemon"])
    check_found(result, "memory", [title])


LANGUAGES = {
    "panicky.rs": (["rustc", "-o", "rust-server"], ["./rust-server"],
                   "panic in panicky::answer", "the len is 7 but the index is 99"),
    "panicky.go": (["go", "build", "-o", "go-server"], ["./go-server"],
                   "panic in main.answer", "nil pointer dereference"),
    "Panicky.java": (["javac", "-d", "."], ["java", "-Xshare:auto", "-Xint", "Panicky"],
                     "NumberFormatException in Panicky.answer", '"no number"'),
    "panicky.py": (["true"], [sys.executable, PROGRAMS / "panicky.py"],
                   "json.decoder.JSONDecodeError in answer", "Expecting value"),
}


@pytest.mark.parametrize("source, executor, habit", [
    ("panicky.rs", "snapshot", ""), ("panicky.rs", "reuse", "thread 2>/dev/null"),
    ("panicky.go", "reuse", ""), ("Panicky.java", "reuse", "thread"),
    ("panicky.py", "reuse", ""), ("panicky.py", "snapshot", "thread"),
])
def test_a_panic_is_a_crash_and_a_logged_trace_is_not(source, executor, habit, built, scratch):
    build, command, title, message = LANGUAGES[source]
    subprocess.run([*build, PROGRAMS / source], cwd=built, check=True)
    result = campaign(scratch, executor, ["log", "panic"],
                      ["sh", "-c", f'cd "$0"; "$@" {habit}', built, *command])
    check_found(result, "crash", [title])
    folder = scratch / "out" / result["findings"][0]["path"]
    report = (folder / "report.txt").read_text()
    [line] = [number for number, text in enumerate((PROGRAMS / source).read_text().splitlines(), 1)
              if text.endswith("the fault")]
    assert "ASK panic" in report and message in report
    assert f"{source}:{line}\n" in report.split("\nStack:\n")[1]
