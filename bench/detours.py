#!/usr/bin/env python3
"""Measures what edges and loop counts cost, side by side on one core.

Time is processor time, as perf counts it, less that of a campaign of one test.

With other feedback a campaign runs other tests, and its speed shows that too. With --unguided,
only the valid sessions are mutated, so that the difference is the price of the detours alone.

usage: detours.py PROTOCOL [--tests N] [--rounds N] [--unguided] [--option=OPTION]... -- SERVER...
"""
import argparse
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from common import campaign, positive, spread, table

SETTINGS: dict[str, list[str]] = {"blocks alone": ["edges", "loops"], "edges and loops": []}


def run(args: argparse.Namespace, left_out: list[str], tests: int, seed: int) -> dict[str, Any]:
    """A campaign's summary, with the processor time of nearmiss and its servers."""
    without = [f"--without={','.join(left_out)}"] if left_out else []
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        summary = campaign(args.protocol, Path(folder, "out"),
                           ["--tests", tests, "--rng", seed, "--executor", args.executor,
                            "--filter", "off", *without, *args.option],
                           args.server, cores=str(max(os.sched_getaffinity(0))),
                           under=["perf", "stat", "-x", ";", "-e", "task-clock", "-o", counts])
        [line] = [line for line in counts.read_text().splitlines() if "task-clock" in line]
    return {**summary, "processor": float(line.split(";")[0]) / 1000}


def compare(args: argparse.Namespace, left_out: list[str]) -> str:
    starts = {name: run(args, parts + left_out, 1, 0)["processor"]
              for name, parts in SETTINGS.items()}
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in SETTINGS}
    for seed in range(args.rounds):
        for name, parts in SETTINGS.items():
            results[name].append(run(args, parts + left_out, args.tests, seed))
    rates = {name: [one["tests"] / (one["processor"] - starts[name]) for one in runs]
             for name, runs in results.items()}
    plain = statistics.median(rates["blocks alone"])
    return table(["Feedback", "Start, s", "Tests a second", "Speed", "Blocks", "Cases kept"],
                 [[name, f"{starts[name]:.2f}", spread(rates[name]),
                   f"{statistics.median(rates[name]) / plain:.0%}",
                   spread([one["coverage"]["covered"] for one in runs]),
                   spread([one["corpus"] for one in runs])] for name, runs in results.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol")
    parser.add_argument("--tests", type=positive, default=50000)
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--executor", default="snapshot")
    parser.add_argument("--option", action="append", default=[], help="for nearmiss fuzz")
    parser.add_argument("--unguided", action="store_true")
    parser.add_argument("server", nargs="+")
    args = parser.parse_args()
    if args.unguided:
        args.option.append("--no-heap-guard")  # it runs each kept case again
    guidance = ["code", "states", "yield", "trimming", "comparisons"]
    print(compare(args, guidance if args.unguided else []))


if __name__ == "__main__":
    main()
