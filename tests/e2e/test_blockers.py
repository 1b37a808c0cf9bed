"""What blocks the way: in the summary, the report, its advice, and the pages of source."""
import json

import pytest

from campaigns import LOGIN, PROGRAMS, example, folder_of, fuzz
from harness import nearmiss
from test_cover import compile_c

PIN = "48151623"
SOURCE = (PROGRAMS / "gated.c").read_text().splitlines()


def campaign(folder, *flags, settings=()):
    server = compile_c(folder, "gated", *flags, PROGRAMS / "gated.c")
    return fuzz(PROGRAMS / "gated.nm", folder / "out", "--tests", 2500, "--executor", "snapshot",
                "--set", f"pin={PIN}", server=[server, *settings])


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    return folder / "out", campaign(folder, "-g", "-O2")


def test_blockers_have_their_line_their_size_and_their_wish(gated):
    blockers = gated[1]["blockers"]
    setting, flag = blockers[:2]
    assert (setting["function"], setting["wanted"]) == ("serve", "KeepArchive")
    assert setting["file"].endswith("gated.c") and "KeepArchive" in SOURCE[setting["line"] - 1]
    assert setting["moves"] is False and setting["behind"] > 35
    assert (flag["variable"], flag["wanted"]) == ("tracing_level", "above 3")
    sizes = [blocker["behind"] for blocker in blockers]
    assert sizes == sorted(sizes, reverse=True)
    # The archive counts once, and what a failed allocation leads to does not count.
    assert sum(size > 35 for size in sizes) == 1


@pytest.mark.parametrize("flags", [["-O2", "-s"], ["-O0", "-no-pie", "-fno-pie"],
                                   ["-O1", "-fsanitize=address"]], ids=" ".join)
def test_the_setting_is_named_in_any_build(scratch, flags):
    result = campaign(scratch, *flags)
    [setting, *_] = [one for one in result["blockers"] if one["wanted"] == "KeepArchive"]
    assert setting["behind"] > 35 and setting["line"] is None


def test_following_the_advice_raises_coverage(gated, scratch):
    assert "looks up KeepArchive" in " ".join(gated[1]["printed"].split())
    after = campaign(scratch, "-g", "-O2", settings=["KeepArchive"])
    assert after["coverage"]["covered"] > gated[1]["coverage"]["covered"] + 20
    assert "KeepArchive" not in [blocker["wanted"] for blocker in after["blockers"]]


def test_source_has_pages_of_its_own_and_the_report_shows_no_secret(gated):
    out, result = gated
    nearmiss("report", out, "--source")
    assert "gated.c" in (out / "source" / "index.html").read_text()
    [page] = [text for path in (out / "source").glob("[0-9]*.html")
              if "gated.c</h1>" in (text := path.read_text())]
    lines = page.splitlines()
    assert "class='missed'" in next(line for line in lines if "trace(line);" in line)
    assert "class='reached'" in next(line for line in lines if "serve(line);" in line)
    assert "<b>archive" not in page and "shuts off" in page

    report = (out / "report.html").read_text()
    assert "KeepArchive" in report and "look_up(" not in report
    assert "<pin>" in [blocker["wanted"] for blocker in result["blockers"]]
    for text in (report, json.dumps(result)):
        assert PIN not in text and f"{int(PIN):x}" not in text


def test_a_finding_shows_its_fields_and_marks_the_wrong_one(gated):
    out, result = gated
    text = (folder_of(out, result, "SIGABRT") / "report.txt").read_text()
    assert "> move" in text and "speed: 0  <- " in text and PIN not in text
    assert "speed: 0  &#60;- " in (out / "report.html").read_text()


def test_cover_takes_the_protocol_and_the_server_from_the_campaign(gated, scratch):
    out, result = gated
    measured = json.loads(nearmiss("cover", out, "--json").stdout)
    assert measured["sessions"] == result["corpus"]
    assert "archive" in measured["binaries"][0]["never_entered"]
    assert "is no campaign" in nearmiss("cover", scratch, status=2).stderr


def test_only_satfuzz_keeps_a_case_for_each_transition(scratch):
    results = {method: fuzz("ftp", scratch / method, "--method", method, "--tests", 8000, *LOGIN,
                            "--executor", "snapshot", server=example("ftp", "--model", "fork"))
               for method in ("auto", "satfuzz")}
    assert results["auto"]["corpus"] < min(500, results["auto"]["transitions"] * 0.7)
    assert results["satfuzz"]["corpus"] > results["satfuzz"]["transitions"] * 0.5
