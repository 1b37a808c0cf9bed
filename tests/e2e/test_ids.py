"""A fault has one id, which is its own and outlasts a rebuild."""
import re

import pytest

from campaigns import fuzz
from harness import json_lines, nearmiss
from ledger import DESCRIPTION, SOURCE, build, edited, write_case

FAULTS = ["ADD %", "DROP %", "CREDIT %", "DEBIT %", "OPEN %", "SHUT %"]

# Three lines take each of two twins to where the other was.
MOVED = "// One.\n// Two.\n" + edited(
    ("    if (line[0] == 'O') {", "    /* A\n       comment. */\n\n\n    if (line[0] == 'O') {"),
    ('    if (is(line, "ADD "))', '\n\n    if (is(line, "ADD "))'))
GROWN = edited(
    ('    if (is(line, "ADD "))', '    if (is(line, "NEW "))\n        insist(is_sound);\n'
                                  '    if (is(line, "ADD "))'),
    ("'O') {\n", "'O') {\n        entries += 2;\n"), source=MOVED)


def ids(scratch, server, lines=FAULTS):
    cases = [write_case(scratch / f"{number}.case", line) for number, line in enumerate(lines)]
    done = nearmiss("replay", *cases, "--protocol", DESCRIPTION, "--json", "--", server, status=1)
    found = [line["id"] for line in json_lines(done)]
    assert len(found) == len(lines) and None not in found
    return found


def test_faults_in_one_helper_or_function_have_ids_that_outlast_edits_and_compilers(scratch):
    first = ids(scratch, build(scratch))
    assert len(set(first)) == len(FAULTS)
    assert ids(scratch, build(scratch / "elsewhere", GROWN, name="other")) == first
    optimised = build(scratch, MOVED, ["-g", "-O1", "-fno-inline-functions"], "clang")
    assert ids(scratch, optimised, FAULTS[2:4]) == first[2:4]


def test_an_id_does_not_pass_to_the_fault_that_takes_its_place(scratch):
    opened, shut = ids(scratch, build(scratch), ["OPEN %", "SHUT %"])
    mended = edited(("'O') {\n        *nowhere = 1;\n    }\n    entries++;\n    if (line[0] == ",
                     ""))
    assert ids(scratch, build(scratch, mended), ["SHUT %"]) == [shut] != [opened]


def test_a_source_that_was_edited_after_the_build_changes_no_id(scratch):
    server = build(scratch)
    first = ids(scratch, server, FAULTS[:2])
    (scratch / "src/ledger.c").write_text("\n\n" + SOURCE)
    assert ids(scratch, server, FAULTS[:2]) == first


@pytest.mark.parametrize("flags", [["-g"], []], ids=["debug information", "symbols"])
def test_moved_lines_change_no_id_without_the_source(scratch, flags):
    found = []
    for source in (SOURCE, MOVED):
        server = build(scratch, source, flags)
        (scratch / "src/ledger.c").unlink()
        found.append(ids(scratch, server, ["ADD %", "DROP %", "OPEN %", "SHUT %"]))
    assert found[0] == found[1] and len(set(found[0])) == 4


def test_recursion_gives_one_id_at_any_depth(scratch):
    lines = ["NEST %", "NEST " + "a" * 300 + "%", "LOOP %", "LOOP %", "LOOP %"]
    shallow, deep, *endless = ids(scratch, build(scratch), lines)
    assert shallow == deep and len(set(endless)) == 1
    assert ids(scratch, build(scratch, GROWN, ["-g", "-O1"]), ["LOOP %"]) == endless[:1]


@pytest.mark.parametrize("flags", [["-O1"], ["-O1", "-fsanitize=address"]], ids=" ".join)
def test_an_inlined_function_has_a_frame_of_its_own(scratch, flags):
    done = nearmiss("replay", write_case(scratch / "case", "CREDIT %"), "--protocol", DESCRIPTION,
                    "--", build(scratch, flags=["-g", *flags]), status=1)
    frames = re.findall(r"#\d+ +(\w+) at \S+/src/ledger.c:(\d+)", done.stdout.split("Stack:")[1])
    assert [(name, SOURCE.splitlines()[int(line) - 1].strip()) for name, line in frames] == [
        ("store", "*to = *from;"), ("enter", "store(nowhere, text);"), ("credit", "enter(text);"),
        ("obey", "credit(line);"), ("serve", "obey(line);"),
        ("main", "serve(accept(listener, NULL, NULL));")]


@pytest.mark.parametrize("executor", ["snapshot", "reuse"])
def test_a_campaign_lists_both_faults_that_end_in_one_helper(scratch, executor):
    server = build(scratch)
    expected = ids(scratch, server, FAULTS[:2])
    result = fuzz(DESCRIPTION, scratch / "out", "-i", scratch / "0.case", "-i", scratch / "1.case",
                  "--only", "login,add,drop", "--tests", 200,
                  "--executor", executor, server=[server], status=1)
    assert sorted(finding["id"] for finding in result["findings"]
                  if "insist" in finding["title"]) == sorted(expected)
