"""Nyx-Net's published results on ProFuzzBench: a file of RUB-SysSec/nyx-net-profuzzbench's data."""
import csv
import statistics
from collections import defaultdict
from pathlib import Path

from subjects import Figures


def final_branches(path: Path) -> Figures:
    """The median of its best setting at the end of the runs, and about how many its build has."""
    ends: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["fuzzer"].startswith("nyx") and row["cov"]:
                run = ends[row["fuzzer"]][row["run"]]
                run[row["cov_type"]] = max(run.get(row["cov_type"], 0), float(row["cov"]))
    return {"branches": max(statistics.median(run["b_abs"] for run in runs.values())
                            for runs in ends.values()),
            "total": statistics.median(100 * run["b_abs"] / run["b_per"]
                                       for runs in ends.values() for run in runs.values())}
