"""Requests that a server makes of its client in mid-session."""
import re
import signal
import sys

import pytest

import stock
from campaigns import PROGRAMS, folder_of, fuzz, fuzz_until, status_after_repro
from harness import nearmiss

SERVER = [sys.executable, PROGRAMS / "asking_server.py"]
DESCRIPTION = r"""
protocol asking over tcp 7676
param wait = "0"
message sync { command "SYNC" eol }
message watch { command "WATCH" eol }
message tell answers "ASK" within wait needs watch {
    command "TELL" " " token: text fixed := reply.detail " " remark: text = "here" eol
}
reply { status: text " " detail: text eol } { class status accept "OK" "ASK" reject "NO" }
"""


@pytest.fixture
def description(tmp_path):
    (tmp_path / "asking.nm").write_text(DESCRIPTION)
    return tmp_path / "asking.nm"


def replayed(description, steps, *options):
    case = description.with_name("case")
    case.write_text("nearmiss case 1\nprotocol asking tcp 7676\n" + steps)
    shown = nearmiss("replay", case, "--protocol", description, "--no-heap-guard", *options,
                     "--", *SERVER).stdout
    return [line.split()[1].removesuffix(r"\r\n") for line in shown.splitlines()
            if line.startswith(("  <", "  >"))]


def test_a_request_that_no_step_answers_gets_its_default(description):
    said = replayed(description, 'send sync "SYNC\\r\\n"\n' * 2)
    assert said == ["SYNC", "OK", "ASK", "TELL", "OK", "SYNC", "OK", "ASK"]


@pytest.mark.parametrize("wait, rest", [(0, []), (3, ["ASK", "TELL", "OK"])])
def test_an_answer_is_sent_only_if_its_request_comes_in_time(description, wait, rest):
    steps = 'send watch "WATCH\\r\\n"\nsend tell "TELL x here\\r\\n"\n  live 5 1 token\n'
    assert replayed(description, steps, "--set", f"wait={wait}") == ["WATCH", "OK", *rest]


def test_a_fault_behind_a_late_request_is_found_from_snapshots(description, tmp_path):
    result = fuzz_until(["SIGABRT"], description, tmp_path / "out", "--set", "wait=3",
                        "--executor", "snapshot", server=SERVER)
    finding = folder_of(tmp_path / "out", result, "SIGABRT")
    assert status_after_repro(finding, SERVER, 7676) == 128 + signal.SIGABRT


@pytest.mark.parametrize("within, words", [("61", "60"), ("wait_for", "up to 60 whole seconds")])
def test_a_wrong_wait_is_refused(description, within, words):
    description.write_text(DESCRIPTION.replace("within wait", f"within {within}"))
    assert words in nearmiss("describe", description, status=2).stderr


# As an administrator would, once there is an association.
BEGINS_QUICK_MODE = """root=$1 folder=$2; shift 2
ask() {
    STRONGSWAN_CONF=$folder/strongswan.conf \\
    LD_LIBRARY_PATH=$root/usr/lib/ipsec:$root/usr/lib/ipsec/plugins \\
    timeout -s KILL 2 "$root/usr/sbin/swanctl" "$@" \\
        --uri "unix://$folder/stand-ins/run/charon.vici" 2>/dev/null
}
(until ask --list-sas | grep -q ESTABLISHED; do sleep 0.1; done; ask --initiate -c host -i main) &
"$@" 2>>"$(dirname "$folder")/logs/charon" || { kill $!; exit 1; }
"""


def test_strongswan_takes_our_answer_to_a_quick_mode_that_it_begins(tmp_path):
    server = stock.command("strongswan", tmp_path)
    fuzz("ikev1", tmp_path / "out", "--tests", 1, "--port", 500, "--executor", "snapshot",
         server=server)
    valid = min((case.read_text() for case in (tmp_path / "out/corpus").iterdir()
                 if re.search("send main_5.*send quick_2", case.read_text(), re.S)), key=len)
    opening, *steps = valid.split("send ")
    wanted = [next(step for step in steps if step.startswith(name))
              for name in ("main_1", "main_3", "main_5", "quick_2")]
    (tmp_path / "case").write_text("send ".join([opening, *wanted]))
    (logs := tmp_path / "logs").mkdir()
    nearmiss("replay", tmp_path / "case", "--set", "rekey_wait=10", "--share", logs,
             "--no-heap-guard", "--", "sh", "-c", BEGINS_QUICK_MODE, "sh",
             stock.unpacked("strongswan"), tmp_path / "strongswan", *server)
    assert "selected proposal: ESP" in (logs / "charon").read_text()
