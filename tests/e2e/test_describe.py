import json
import shutil
import subprocess

import pytest

from harness import ROOT, nearmiss

BUILT_IN = sorted(path.stem for path in (ROOT / "protocols").glob("*.nm"))

SMALL = '''protocol small over tcp 7
message hello { command "HELLO" " " name: text = "me" eol }
message bye { command "BYE" eol }
states { new -> known on hello  known -> closed on bye  final closed }
rule name-size "RFC 0 1" "A name is short \\x1b[2J." size(name) <= 8
'''


@pytest.fixture
def small(tmp_path):
    path = tmp_path / "a small one.nm"
    path.write_bytes(b"\xef\xbb\xbf" + SMALL.replace("\n", "\r\n").encode())
    return path


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_has_enough_rules_with_distinct_ids(name):
    rules = json.loads(nearmiss("describe", name, "--json").stdout)["rules"]
    least = 20 if name in ("modbus", "snmp") else 40
    assert len({rule["id"] for rule in rules}) == len(rules) >= least
    assert all(rule["source"] and rule["text"] for rule in rules)


def test_json_lists_states_messages_and_implicit_rules(small):
    result = json.loads(nearmiss("describe", small, "--json").stdout)
    assert result["states"] == ["new", "known", "closed"]
    assert result["messages"] == ["hello", "bye"]
    assert [rule["id"] for rule in result["rules"]] == ["name-size", "hello-order", "bye-order"]


def test_the_tree_has_four_layers_and_no_control_codes(small):
    text = nearmiss("describe", small).stdout
    assert "state new\n  request\n    hello -> known  [hello-order]\n" in text
    assert '      name: text = "me"  [name-size]\n' in text
    assert "\x1b" not in text


def test_the_drawing_has_the_transitions(small):
    drawing = nearmiss("describe", small, "--dot").stdout
    assert '"known" -> "closed" [label="bye"];' in drawing
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tsvg"], input=drawing.encode(), capture_output=True, check=True)


def test_a_bad_description_is_named_with_its_place(tmp_path):
    path = tmp_path / "bad.nm"
    path.write_text(SMALL.replace("size(name)", "size(nmae)"))
    done = nearmiss("describe", path, "--json", status=2)
    assert f"{path}:5:" in done.stderr and "did you mean 'name'?" in done.stderr
    assert done.stdout == ""
