#!/usr/bin/env python3
"""What the heap guard costs: the same campaigns with and without it, in turn, on one core.

usage: heap_guard.py PROTOCOL [--seconds N] [--runs N] [FUZZ-OPTION...] -- SERVER [ARG...]
"""
import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from common import campaign, positive, spread, table

SETTINGS: dict[str, list[str]] = {"off": ["--no-heap-guard"], "on": []}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("protocol")
    parser.add_argument("--seconds", type=positive, default=20)
    parser.add_argument("--runs", type=positive, default=5)
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, options = parser.parse_known_args(sys.argv[1:end])
    server = sys.argv[end + 1:]
    if not server:
        parser.error("give the server's command after --")

    rates: dict[str, list[float]] = {name: [] for name in SETTINGS}
    blocks: dict[str, list[float]] = {name: [] for name in SETTINGS}
    with tempfile.TemporaryDirectory() as folder:
        for run in range(args.runs):
            for name, setting in SETTINGS.items():
                summary = campaign(args.protocol, Path(folder, f"{name}-{run}"),
                                   ["-t", args.seconds, "--rng", run + 1, *setting, *options],
                                   server, cores=str(max(os.sched_getaffinity(0))))
                rates[name].append(summary["tests_per_second"])
                blocks[name].append(summary["coverage"]["covered"])
    print(table(["Heap guard", "Tests a second", "Blocks"],
                [[name, spread(rates[name]), spread(blocks[name])] for name in SETTINGS]))
    cost = 1 - statistics.median(rates["on"]) / statistics.median(rates["off"])
    print(f"\nThe guard costs {cost:.0%} of the tests a second.")


if __name__ == "__main__":
    main()
