"""Faults behind comparisons, in stock binaries."""
import re
import subprocess

import pytest

from campaigns import PROGRAMS, example, fuzz, titles
from harness import ROOT

CAPTURE = ROOT / "examples/vault.pcap"
PLANTED = set(re.findall(r"^PLANT\((\w+)\)", (ROOT / "examples/vault.c").read_text(), re.M))


def planted_in(out):
    return {name for report in out.glob("findings/*/report.txt")
            for name in re.findall(r"planted_\w+", report.read_text(errors="replace"))}


def test_every_kind_of_condition_is_passed_in_a_stripped_binary(scratch):
    result = fuzz("auto", scratch / "out", "-i", CAPTURE, "--executor", "snapshot",
                  "--tests", 60000, server=example("vault"), status=1)
    assert planted_in(scratch / "out") == PLANTED and len(PLANTED) == 12
    assert [finding["confirmed"] for finding in result["findings"]] == [True] * 12


def test_chance_alone_passes_none_of_them(scratch):
    fuzz("auto", scratch / "out", "-i", CAPTURE, "--executor", "snapshot", "--tests", 10000,
         "--without", "operands", server=example("vault"), status=0)


def test_operands_are_read_under_asan(scratch):
    result = fuzz("auto", scratch / "out", "-i", CAPTURE, "--executor", "snapshot",
                  "--tests", 1000, server=example("vault-asan"), status=1)
    assert len(result["findings"]) >= 2


def test_a_compared_word_is_sent_as_a_message_of_its_own(scratch):
    program = scratch / "elusive"
    subprocess.run(["cc", "-g", "-o", program, PROGRAMS / "elusive.c"], check=True)
    result = fuzz(PROGRAMS / "elusive.nm", scratch / "out", "--executor", "snapshot", "--levels",
                  "sequence", "--tests", 300, server=[program, "hashed"], status=1)
    assert titles(result) == ["SIGABRT in look_up"]


@pytest.mark.parametrize("executor", ["snapshot", "reuse"])
def test_a_probe_leaves_the_flags_as_the_processor_would(executor, scratch):
    program, description = scratch / "flags", scratch / "flags.nm"
    subprocess.run(["cc", "-O1", "-g", "-o", program, PROGRAMS / "flags.c"], check=True)
    description.write_text("protocol flags over udp 7474\n"
                           "message pair { left: u64 = 0x80 | 0x8000  right: u64 = 1 | 0xff }\n")
    result = fuzz(description, scratch / "out", "--executor", executor, "--tests", 1500,
                  server=[program], status=1)
    assert titles(result) == ["SIGILL in main"]
