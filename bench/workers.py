#!/usr/bin/env python3
"""How the speed of a campaign grows with -j.

    bench/workers.py ftp --set user=fuzz --set password=fuzz -- proftpd -n -c proftpd.conf

Options that this script does not know go to `nearmiss fuzz`. It needs an idle machine.
"""
import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from common import campaign, table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("protocol")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--runs", type=int, default=3)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, options = parser.parse_known_args(sys.argv[1:split])
    server = sys.argv[split + 1:]
    if not server:
        parser.error("give the server's command after --")

    speeds: dict[int, list[float]] = {count: [] for count in args.workers}
    # The counts take turns, so that a slow spell of the machine falls on all of them.
    for run in range(args.runs):
        for count, measured in speeds.items():
            with tempfile.TemporaryDirectory() as out:
                limits = ["-j", count, "-t", f"{args.seconds}s", "--rng", run]
                summary = campaign(args.protocol, Path(out), [*limits, *options], server)
                measured.append(summary["tests_per_second"])

    base = statistics.median(speeds[args.workers[0]])
    print(table(["Workers", "Tests a second (median)", "Range", "Ratio"],
                [[count, f"{statistics.median(measured):,.0f}",
                  f"{min(measured):,.0f} to {max(measured):,.0f}",
                  f"{statistics.median(measured) / base:.2f}"]
                 for count, measured in speeds.items()]))


if __name__ == "__main__":
    main()
