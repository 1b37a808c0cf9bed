"""Edges and loop counts, as feedback."""
import subprocess

import pytest

from campaigns import LOGIN, PROGRAMS, example, fuzz, fuzz_until, titles

DEEPENING = PROGRAMS / "deepening.nm"


@pytest.fixture
def deepening(scratch):
    program = scratch / "deepening"
    subprocess.run(["cc", "-O2", "-s", "-o", program, PROGRAMS / "deepening.c"], check=True)
    return program


def test_growing_loop_counts_lead_to_a_fault_that_nothing_else_does(deepening, scratch):
    options = ["--executor", "snapshot", "--filter", "off", "--without"]
    found = fuzz_until(["SIGFPE"], DEEPENING, scratch / "a", *options, "comparisons",
                       server=[deepening], patience=40)
    [finding] = found["findings"]
    blind = fuzz(DEEPENING, scratch / "b", "--tests", max(2 * finding["first_test"], 10000),
                 *options, "comparisons,loops", server=[deepening])
    assert titles(blind) == []


def test_the_summary_counts_edges_apart_from_blocks(scratch):
    options = [*LOGIN, "--executor", "snapshot", "--tests", 500]
    watched, inferred = (
        fuzz("ftp", scratch / name, *options, *more, server=example("ftp-clean"))["coverage"]
        for name, more in [("a", []), ("b", ["--without", "edges,loops"])])
    assert watched["total"] == inferred["total"] > watched["covered"]
    assert watched["edges"] / watched["covered"] > inferred["edges"] / inferred["covered"] > 0
