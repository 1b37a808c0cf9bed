#!/usr/bin/env python3
"""Measures what edges and loop counts cost, side by side on one core.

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

SETTINGS = {"blocks alone": ["edges", "loops"], "edges and loops": []}


def compare(args: argparse.Namespace, left_out: list[str]) -> str:
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in SETTINGS}
    for turn in range(args.rounds):
        for name, parts in SETTINGS.items():
            without = [f"--without={','.join(parts + left_out)}"] if parts + left_out else []
            with tempfile.TemporaryDirectory() as folder:
                results[name].append(campaign(
                    args.protocol, Path(folder, "out"),
                    ["--tests", args.tests, "--rng", turn, "--executor", args.executor,
                     "--filter", "off", *without, *args.option],
                    args.server, cores=str(max(os.sched_getaffinity(0)))))
    rates = {name: [run["tests_per_second"] for run in runs] for name, runs in results.items()}
    plain = statistics.median(rates["blocks alone"])
    return table(["Feedback", "Tests a second", "Speed", "Blocks", "Edges", "Cases kept"],
                 [[name, spread(rates[name]), f"{statistics.median(rates[name]) / plain:.0%}",
                   spread([run["coverage"]["covered"] for run in runs]),
                   spread([run["coverage"]["edges"] for run in runs]),
                   spread([run["corpus"] for run in runs])] for name, runs in results.items()])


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
    print(compare(args, ["code", "states", "yield", "trimming"] if args.unguided else []))


if __name__ == "__main__":
    main()
