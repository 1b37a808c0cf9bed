"""import of an RFC, and describe --against."""
import json
import re

import pytest

from harness import ROOT, json_lines, nearmiss, shared

PARCELS = (ROOT / "tests/fuzz/seeds/rfc/parcels").read_bytes()


def draft_of(folder, content, name="parcels.txt"):
    (folder / name).write_bytes(content)
    nearmiss("import", folder / name, "-o", folder / "my draft.nm", "--force")
    return (folder / "my draft.nm").read_text()


def requirements(draft):
    found = re.findall(r'^# rule \S+ "(.*)"\n((?:#     .*\n)+)', draft, re.MULTILINE)
    return [(source, " ".join(text.replace("#", "").split())) for source, text in found]


def test_each_requirement_is_listed_whole_under_its_section(tmp_path):
    assert requirements(draft_of(tmp_path, PARCELS)) == [
        ("RFC 99999 2", "MUST: A sender MUST weigh each parcel (e.g. With a scale) before it is "
                        "sent."),
        ("RFC 99999 2", "MUST NOT: It MUST NOT send one twice."),
        ("RFC 99999 A.1", "MUST: A damaged parcel SHALL be returned.")]


def test_an_old_rfc_says_must_in_lower_case(tmp_path):
    old = b"RFC 1\n\n1.  RULES\n\n   1.1.  HOSTS\n\n      A host must not sleep.  It may rest.\n"
    assert requirements(draft_of(tmp_path, old, "rfc1.txt")) == [
        ("RFC 1 1.1", "MUST NOT: A host must not sleep.")]


@pytest.mark.parametrize("rule, good, bad", [
    ("send", "send a Heavy\r\n", "send a heavy\r\n"),
    ("labels", 'a , "b",c\r\n', "\r\n"),
    ("route", "N,S,N,S,N,S,N,S\r\n", "N,\r\n")])
def test_the_grammar_means_what_the_rfc_does(tmp_path, rule, good, bad):
    draft = draft_of(tmp_path, PARCELS)
    subject = "message" if rule == "send" else "content"
    (tmp_path / "p.nm").write_text(f'{draft}rule r "-" when line: {subject} matches {rule}\n')
    (tmp_path / "raw").write_bytes((good + bad).encode())
    lines = json_lines(nearmiss("check", tmp_path / "p.nm", tmp_path / "raw", "--json", status=1))
    assert [line["violated"] for line in lines] == [[], ["r"]]


def test_words_and_borrowed_rules_are_marked_and_formulas_left_out(tmp_path):
    draft = draft_of(tmp_path, PARCELS)
    assert re.findall(r"^    (\S+) =", draft.replace(" ; ", ""), re.MULTILINE) == [
        "send", "weight", "weight", "labels", "label", "route", "stop", "depot", "address"]
    assert "; To be written: label = 1*<any letter>\n" in draft
    assert "; To be written: depot = any building that has a roof\n" in draft
    assert "defined elsewhere\n    address = 1*VCHAR\n" in draft


def test_a_second_rfc_supplies_what_the_first_borrows(tmp_path):
    (tmp_path / "rfc99999.txt").write_bytes(PARCELS)
    (tmp_path / "rfc7.txt").write_text('1. Addresses\n\n   address = "@" 1*ALPHA\n')
    nearmiss("import", "rfc99999.txt", "rfc7.txt", cwd=tmp_path)
    draft = (tmp_path / "rfc99999.nm").read_text()
    assert '    address = "@" 1*ALPHA\n' in draft and "defined elsewhere" not in draft
    nearmiss("import", "rfc99999.txt", cwd=tmp_path, status=2)


@pytest.mark.parametrize("saved", [
    lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    lambda text: text.replace(b"\f", b""),
    lambda text: text.replace(b"\f\n", b"\f"),
    lambda text: b"\n\n" + text.replace(b"\n", b"  \n")])
def test_however_it_was_saved_the_draft_is_the_same(tmp_path, saved):
    assert draft_of(tmp_path, saved(PARCELS)) == draft_of(tmp_path, PARCELS)


def test_an_rfcs_text_stays_a_comment(tmp_path):
    draft = draft_of(tmp_path, PARCELS + b'\n   It MUST \x1b[2J\0 say\x0b}\rrule x "-" 1 == 2\n')
    assert "\x1b" not in draft and not re.search("^rule", draft, re.MULTILINE)


@pytest.mark.parametrize("name, content, cause", [
    ("rfc1.txt", b"Not found\n", "no numbered section"),
    ("rfc1.txt", PARCELS.decode().encode("utf-16"), "UTF-16"),
    ("rfc1.html", b"<html>", "plain text"),
    ("rfc1.txt", PARCELS + b"\n" * (4 << 20), "rfc1.txt")], ids=range(4))
def test_what_is_no_rfc_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    for command in ["import", name, "-o", "a.nm"], ["describe", "ftp", "--against", name]:
        assert cause in nearmiss(*command, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "a.nm").exists()


def test_a_grammar_past_the_limit_is_refused(tmp_path):
    (tmp_path / "rfc1.txt").write_text("1. A\n\n" + 'a = "b"\n' * 20001)
    assert "at most 20000 rules" in nearmiss("import", "rfc1.txt", cwd=tmp_path, status=2).stderr


def test_a_rule_past_the_limit_is_only_a_comment(tmp_path):
    draft = draft_of(tmp_path, PARCELS + b'\n   long = "a"' + b" b" * 9000)
    assert "; Not read: long = " in draft and "\n    long =" not in draft


def test_against_lists_the_sections_that_no_rule_cites(tmp_path):
    draft = draft_of(tmp_path, PARCELS)
    command = ["describe", tmp_path / "p.nm", "--against", tmp_path / "parcels.txt"]
    (tmp_path / "p.nm").write_text(
        draft + 'rule a "RFC 9999 2; RFC 99999 2.1, 7" size(content) < 9\n')
    assert nearmiss(*command).stdout.splitlines() == [
        "RFC 99999: sections with requirements: 2; of those, with no rule: 2",
        "  2          Commands (2 requirements)", "  A.1        Damage (1 requirement)",
        "The rule a cites section 7, which RFC 99999 does not have."]

    (tmp_path / "p.nm").write_text(
        draft + 'rule a "RFC99999, Appendix A.1." answering line: size(reply) < 9\n')
    [against] = json.loads(nearmiss(*command, "--json").stdout)["against"]
    assert [(each["section"], each["rules"]) for each in against["sections"]] == [
        ("2", []), ("A.1", ["a"])]
    assert against["unknown_sections"] == []


def test_every_real_rfc_gives_a_draft_with_each_of_its_musts(tmp_path):
    for path in sorted(shared("rfc").glob("rfc*.txt")):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        listed = requirements(draft_of(tmp_path, path.read_bytes(), path.name))
        count = sum(sentence.split(": ", 1)[1].count("MUST") for _, sentence in listed)
        assert len(re.findall(r'(?<!")\bMUST\b', text)) <= count <= text.count("MUST"), path.name


@pytest.mark.parametrize("number, sections", [
    (959, {"3.1.1.5.1", "4.1.3", "II"}), (1035, {"2.3.3", "4.1.4", "7.3"}),
    (2136, {"2.4.3", "5.3"}), (2408, {"5.15", "A.3"}), (9112, {"6.3", "9.8"})])
def test_headings_are_found_in_old_and_new_layouts(number, sections):
    done = nearmiss("describe", "ftp", "--json", "--against", shared(f"rfc/rfc{number}.txt"))
    [against] = json.loads(done.stdout)["against"]
    assert sections <= {each["section"] for each in against["sections"]}


def test_the_built_in_rules_cite_sections_that_exist():
    options = [word for path in shared("rfc").glob("rfc*.txt") for word in ("--against", path)]
    for description in (ROOT / "protocols").glob("*.nm"):
        result = json.loads(nearmiss("describe", description.stem, "--json", *options).stdout)
        assert {each["rfc"]: each["unknown_sections"] for each in result["against"]
                if each["unknown_sections"]} == {}
