"""report and merge, on a stored campaign of format 1 whose replies and titles hold markup."""
import json
import shutil
from xml.etree import ElementTree

import pytest

from browser import chromium
from harness import ROOT, nearmiss, summary

FIXTURE = ROOT / "tests/fixtures/campaign-format-1"


@pytest.fixture
def out(scratch):
    return shutil.copytree(FIXTURE, scratch / "my campaign")


def holds(new, old):
    """Is all that a summary once said in this one? Later releases add members."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_folder_of_format_1_still_gives_the_summary_that_it_came_with(out):
    (out / "summary.json").unlink()
    done = nearmiss("report", out, "--json")
    assert json.loads(done.stdout) == summary(out) and holds(summary(out), summary(FIXTURE))
    assert done.stderr == ""


def test_the_closing_summary_fits_80_columns_and_its_command_can_be_copied(out):
    lines = nearmiss("report", out.name, cwd=out.parent).stdout.splitlines()
    assert max(map(len, lines)) < 80
    assert "    nearmiss replay 'my campaign/findings/5f2c9a/case'" in lines


def test_sarif_places_and_grades_each_finding(out):
    nearmiss("report", out.name, cwd=out.parent)
    sarif = json.loads((out / "findings.sarif").read_text())
    (run,) = sarif["runs"]
    crash, accepted, _ = run["results"]
    assert sarif["version"] == "2.1.0"
    assert [(result["ruleId"], result["level"]) for result in run["results"]] == [
        ("crash", "error"), ("accepted", "warning"), ("hang", "note")]
    assert crash["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20path.c", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 40}}
    assert crash["occurrenceCount"] == 12
    assert (accepted["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            == "my%20campaign/findings/0b77e1/report.txt")
    assert "{{login.first}}" in accepted["message"]["text"]


def junit_failures(out):
    nearmiss("report", out)
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    failures = suite.findall("testcase/failure")
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite), len(failures))
    return {failure.get("type"): failure.text for failure in failures}


def test_junit_fails_on_what_would_set_the_exit_status(out):
    failures = junit_failures(out)
    assert list(failures) == ["crash"] and "<script>" in failures["crash"]

    recorded = json.loads((out / "campaign.json").read_text())
    recorded["campaign"]["options"].append({"name": "fail-on", "value": "crash,accepted"})
    (out / "campaign.json").write_text(json.dumps(recorded))
    assert list(junit_failures(out)) == ["crash", "accepted"]

    for stats in out.glob("workers/*/stats.json"):
        stats.write_text(stats.read_text().replace('"ignored":false', '"ignored":true'))
    assert list(junit_failures(out)) == ["accepted"]
    results = json.loads((out / "findings.sarif").read_text())["runs"][0]["results"]
    assert "crash" not in [result["ruleId"] for result in results]


def test_the_page_works_offline_narrow_and_wide_and_markup_stays_text(out, scratch):
    nearmiss("report", out)
    with chromium(scratch / "profile") as page:
        page.open(out / "report.html")
        assert page.requests() == [(out / "report.html").as_uri()]
        assert page.value("document.querySelectorAll('script, img, i, u, b b').length") == 0
        assert "<script>document.title='run'</script>" in page.shown("#finding-5f2c9a pre")[0]
        assert len(page.shown("svg.chart")) == 4
        assert page.value("document.querySelector('.unreached title').textContent") == "admin"
        assert "USER → named1,400" in page.shown("svg.machine .state")[0]

        for width in (360, 1280):
            page.resize(width)
            assert page.value("document.documentElement.scrollWidth") <= width

        assert len(page.shown("#rules tr[id]")) == 5
        page.click("#gaps")
        gaps = page.shown("#rules tr[id]")
        assert len(gaps) == 2 and "only together with path.printable" in gaps[0]

        assert page.shown("#machine td code") == []
        page.click("#machine summary")
        assert "</svg><h1>odd" in page.shown("#machine td code")


def test_a_newer_format_is_refused_by_name(out):
    recorded = out / "campaign.json"
    recorded.write_text(recorded.read_text().replace('"format": 1', '"format": 2'))
    assert "has format 2" in nearmiss("report", out, status=2).stderr
    assert not (out / "report.html").exists()


def test_merging_a_campaign_with_its_copy_changes_nothing(out, scratch):
    nearmiss("merge", out, FIXTURE, "-o", scratch / "both")
    assert holds(summary(scratch / "both"), summary(FIXTURE))
    assert (scratch / "both/report.html").exists()


def test_distilling_drops_only_the_needless_case(out, scratch):
    nearmiss("merge", out, "--distil", "-o", scratch / "small")
    assert {path.read_text() for path in (scratch / "small/corpus").iterdir()} == {
        "first case\n", "third case\n"}


def test_campaigns_of_two_protocols_are_not_merged(out, scratch):
    recorded = out / "campaign.json"
    recorded.write_text(recorded.read_text().replace('"toy"', '"other"'))
    done = nearmiss("merge", FIXTURE, out, "-o", scratch / "both", status=2)
    assert "protocol other, not toy" in done.stderr
    assert not (scratch / "both").exists()
