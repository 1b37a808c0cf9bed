"""Messages at their limits reach a real server whole, and its echoes are no classes of reply."""
import pytest

from campaigns import PROGRAMS, fuzz
from test_cover import compile_c

SIZED = 'message put { op: u8 command = 1  n: varint := size(v)  v: bytes = "x" }'
DESCRIPTIONS = {
    "datagram": f"protocol p over udp 7100\n{SIZED}",
    "varint": f"protocol p over tcp 7100\n{SIZED}",
    "lines": 'protocol p over tcp 7100\n'
             'message move { command "MOVE" " " places: text = "here there" eol }',
}


def campaign(scratch, mode, *options):
    (scratch / "p.nm").write_text(DESCRIPTIONS[mode])
    return fuzz(scratch / "p.nm", scratch / "out", "--executor", "snapshot", *options,
                server=[compile_c(scratch, "brim", PROGRAMS / "brim.c"), mode])


@pytest.mark.parametrize("mode", DESCRIPTIONS)
def test_the_sweep_reaches_the_limit(scratch, mode):
    result = campaign(scratch, mode, "--tests", 1500, "--levels", "sequence", "--sweep", "on",
                      "--without", "comparisons")
    assert [(one["kind"], one["confirmed"]) for one in result["findings"]] == [("crash", True)]


def test_an_echoed_word_is_one_class(scratch):
    result = campaign(scratch, "lines", "--tests", 10000)
    assert "(echo)" in (scratch / "out" / "report.html").read_text()
    assert result["states"] < 30 and result["corpus"] < 100 and result["stability"] == 1
