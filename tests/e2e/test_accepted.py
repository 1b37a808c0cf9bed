"""`accepted` findings: the rules that can give one, and replies that break a rule."""
import json
import re
import sys

import pytest

from campaigns import PROGRAMS, folder_of, fuzz
from harness import ROOT, json_lines, nearmiss

BUILT_IN = sorted(path.stem for path in (ROOT / "protocols").glob("*.nm"))
PAGE = "docs/reference/rules.md"


def listed():
    text = (ROOT / PAGE).read_text(encoding="utf-8")
    return set(re.findall(r"^\| `(\w+)` \| `([\w-]+)` \| (.+?) \| .+ \|$", text, re.MULTILINE))


@pytest.mark.parametrize("protocol", BUILT_IN)
def test_the_manual_lists_what_a_server_must_reject(protocol):
    rules = json.loads(nearmiss("describe", protocol, "--json").stdout)["rules"]
    rows = {(protocol, rule["id"], rule["source"]): rule["text"]
            for rule in rules if rule["must_reject"]}
    missing = [f"| `{row[0]}` | `{row[1]}` | {row[2]} | {rows[row]} |"
               for row in sorted(rows.keys() - listed())]
    assert not missing, "\n".join([f"Add these rows to {PAGE}:", *missing])
    assert {row for row in listed() if row[0] == protocol or row[0] not in BUILT_IN} == set(rows)


def test_a_wrong_reply_is_confirmed_minimised_replayed_and_shown_by_check(tmp_path):
    out = tmp_path / "out"
    result = fuzz("smtp", out, "--tests", 30, "--only", "ehlo,mail,rcpt,data,body,noop,quit",
                  "--without", "rules", "--fail-on", "accepted", status=1,
                  server=[sys.executable, PROGRAMS / "sloppy_mail.py"])
    [finding] = [each for each in result["findings"] if "reply to" in each["title"]]
    assert finding["title"] == "reply to data breaks rule data-reply"
    assert finding["kind"] == "accepted" and finding["confirmed"]

    folder = folder_of(out, result, "data-reply")
    assert re.findall(r"^send (\w+)", (folder / "case").read_text(), re.MULTILINE) == [
        "ehlo", "mail", "rcpt", "data"]
    assert "RFC 5321 4.1.1.4" in (folder / "report.txt").read_text()
    assert finding["title"] in nearmiss("replay", folder, status=1).stdout

    capture = folder / "session.pcap"
    lines = json_lines(nearmiss("check", "smtp", capture, "--json", status=1))
    assert [line["reply_violated"] for line in lines] == [[], [], [], ["data-reply"]]
    assert not any(line["violated"] for line in lines)
    shown = nearmiss("check", "smtp", capture, status=1).stdout
    assert 'its reply "250 a\\r\\n"\n    breaks data-reply' in shown
