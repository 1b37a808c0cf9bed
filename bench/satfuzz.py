#!/usr/bin/env python3
"""The SATFuzz paper's experiments: the invalid rate with and without the filter, beside AFLNet's,
and the groups G1, G2 and G3 of each selector, by coverage.

Every campaign runs the same number of tests, so a busy machine changes little. Finished runs are
kept: give the same folder again to go on.
docs/internals/benchmarks.md describes the file of servers.
"""
import argparse
from functools import partial
from pathlib import Path

import common
import subjects
import tools
from subjects import Figures, Subject

CAMPAIGNS = {
    "filter on (G3)": ["--filter=on"],
    "filter paper": ["--filter=paper"],
    "filter off": ["--filter=off"],
    "states G1": ["--filter=on", "--state-group=g1"],
    "states G2": ["--filter=on", "--state-group=g2"],
    "sequences G1": ["--filter=on", "--sequence-group=g1"],
    "sequences G2": ["--filter=on", "--sequence-group=g2"],
}


def run_campaign(subject: Subject, options: list[str], out: Path) -> Figures:
    seeds = ["--learn", "-i", subject.seeds] if subject.protocol == "auto" else []
    options = [*subject.options(), *seeds, "--method=satfuzz", "--executor=snapshot", *options]
    return common.campaign(subject.protocol, out / "campaign", options, subject.server,
                           cwd=Path(subject.folder))


def campaign_row(args: argparse.Namespace, subject: Subject, name: str) -> list[object]:
    runs = [subjects.once(args.out / subject.name / f"{name} {args.tests} {seed}".replace(" ", "-"),
                          partial(run_campaign, subject,
                                  [*CAMPAIGNS[name], f"--tests={args.tests}", f"--rng={seed}"]))
            for seed in range(1, args.runs + 1)]
    return [subject.name, name, common.spread([run["tests"] for run in runs]),
            common.spread([run["invalid_rate"] for run in runs], ".1%"),
            common.spread([run["coverage"]["covered"] for run in runs])]


def aflnet_row(args: argparse.Namespace, subject: Subject, setting: str) -> list[object]:
    runs = [subjects.once(args.out / subject.name / f"aflnet-{setting}-{args.seconds}-{number}",
                          partial(subjects.run_aflnet, args.aflnet, subject, setting, args.seconds))
            for number in range(1, args.runs + 1)]
    return [subject.name, f"AFLNet, {setting}", common.spread([run["judged"] for run in runs]),
            common.spread([run["invalid_rate"] for run in runs], ".1%"), ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", type=Path, help="a TOML file")
    parser.add_argument("-o", dest="out", type=Path, required=True)
    parser.add_argument("--only", action="append", metavar="SERVER")
    parser.add_argument("--tests", type=int, default=100000, help="in each campaign")
    parser.add_argument("--runs", type=int, default=3, help="of each row")
    parser.add_argument("--no-groups", action="store_true", help="leave out G1 and G2")
    parser.add_argument("--aflnet", type=Path, help="a ready afl-fuzz; needs root")
    parser.add_argument("--seconds", type=int, default=120, help="for each run of AFLNet")
    parser.add_argument("--core", type=int, default=0)
    args = parser.parse_args()
    tools.take_core(args.core)

    names = [name for name in CAMPAIGNS if name.startswith("filter") or not args.no_groups]
    rows = []
    for subject in subjects.load(args.servers, args.only):
        rows += [campaign_row(args, subject, name) for name in names]
        if args.aflnet and subject.aflnet:
            # The first setting is the patient one. A late reply would count as none.
            rows.append(aflnet_row(args, subject, next(iter(subject.aflnet))))
    print(common.table(["Server", "Campaign", "Tests", "Invalid", "Blocks"], rows))


if __name__ == "__main__":
    main()
