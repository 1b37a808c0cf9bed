"""Servers of several processes, and programs that our library cannot enter."""
import subprocess

import pytest

from campaigns import example, folder_of, fuzz, fuzz_until
from harness import ROOT

EXAMPLES = ROOT / "examples"
SHAPES = ["pair", "exec", "handed", "service"]
IN_EACH_PROCESS = ["planted_in_keeper", "planted_in_greeter", "planted_in_worker"]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fault_in_each_process_is_found_from_snapshots(shape, scratch):
    result = fuzz_until(IN_EACH_PROCESS, EXAMPLES / "relay.nm", scratch / "out",
                        server=example("relay", shape))
    assert result["executor"] == "snapshot"
    assert [finding["confirmed"] for finding in result["findings"]] == [True] * 3


@pytest.mark.parametrize("shape", SHAPES)
def test_snapshots_of_a_shape_answer_as_a_restarted_server_does(shape, scratch):
    """The keeper counts notes, so a process that is not put back shows in the replies."""
    result = fuzz(EXAMPLES / "relay.nm", scratch / "out", "--tests", 3000,
                  server=example("relay-clean", shape), status=0)
    assert "snapshot agrees with restart" in result["printed"]
    assert result["executor"] == "snapshot" and result["stability"] == 1


def test_faults_behind_constants_in_a_stripped_static_go_program_are_found(scratch):
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", scratch, EXAMPLES / "ledger.go"],
                   check=True)
    result = fuzz_until(["main.plantedNumber", "main.plantedTag", "main.plantedPhrase"],
                        EXAMPLES / "ledger.nm", scratch / "out", server=[scratch / "ledger"])
    assert result["coverage"]["covered"] > result["coverage"]["from_valid_sessions"] > 0
    assert "ledger.go:" in (folder_of(scratch / "out", result, "plantedTag")
                            / "report.txt").read_text()


def test_a_static_program_is_covered(scratch):
    subprocess.run(["cc", "-static", "-O1", "-D_GNU_SOURCE", "-DPLANTED=1", EXAMPLES / "relay.c",
                    "-o", scratch / "relay"], check=True)
    result = fuzz_until(["planted_in_keeper"], EXAMPLES / "relay.nm", scratch / "out",
                        server=[scratch / "relay", "pair"])
    assert result["coverage"]["from_valid_sessions"] > 20
