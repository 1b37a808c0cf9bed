#!/usr/bin/env python3
"""SVCov and Violated on an IKEv1 responder, against tests: Figures 4 and 5 of the SVCov paper.

    python3 bench/svcov_ike.py OUT -- examples/servers/strongswan.sh /tmp/strongswan 500

It also counts the rules in each mode, and lists those that no test covered, with the cause.
"""
import argparse
import json
import subprocess
from pathlib import Path

from common import Point, campaign, plot, program, series, table

METHODS = ["secfuzz", "auto"]
FIGURES = {"SVCov": "rules_covered", "Violated": "rules_violated"}


def against_tests(out: Path, figure: str, rules: int) -> list[Point]:
    return [(tests, 100 * count / rules)
            for (_, tests), (_, count) in zip(series(out, "tests"), series(out, figure))]


def gaps(out: Path) -> list[list[object]]:
    worker = json.loads(min(out.glob("workers/*/stats.json")).read_text())
    return [[rule["id"], rule["cause"]] for rule in worker["stats"]["rules"] if not rule["covered"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a new folder for the campaigns and plots")
    parser.add_argument("server", nargs="+", help="a responder on port 500, with the key fuzz")
    parser.add_argument("--tests", type=int, default=3600)
    parser.add_argument("--rng", type=int, default=1)
    parser.add_argument("--executor", default="auto")
    args = parser.parse_args()

    args.out.mkdir(parents=True)
    options = ["--tests", args.tests, "--rng", args.rng, "--executor", args.executor, "--port", 500]
    rows = []
    lines: dict[str, dict[str, list[Point]]] = {title: {} for title in FIGURES}
    for method in METHODS:
        result = campaign("ikev1", args.out / method, [*options, "--method", method], args.server)
        rules = result["svcov"]["rules"]
        shares = [100 * result["svcov"][count] / rules for count in ("covered", "violated")]
        rows.append([method, result["tests"], *(f"{share:.1f}%" for share in shares)])
        for (title, figure), share in zip(FIGURES.items(), shares):
            lines[title][method] = [*against_tests(args.out / method, figure, rules),
                                    (result["tests"], share)]
    for title in FIGURES:
        plot(args.out / f"{title.lower()}.svg", f"{title} on IKEv1", "tests", "% of the rules",
             lines[title])

    print(table(["method", "tests", *FIGURES], rows), end="\n\n")
    print(table(["not covered by auto", "cause"], gaps(args.out / "auto")), end="\n\n", flush=True)
    subprocess.run([program("ike_modes")], check=True)


if __name__ == "__main__":
    main()
