"""The manual's commands run as they are written."""
import re
import subprocess

import pytest

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
BENCHMARKS = sorted({name for page in PAGES
                     for name in re.findall(r"bench/\w+\.py", page.read_text(encoding="utf-8"))})


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_a_named_benchmark_runs_as_a_command(benchmark):
    result = subprocess.run([ROOT / benchmark, "--help"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("usage:")
