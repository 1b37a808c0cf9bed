#!/usr/bin/env python3
"""nearmiss beside other fuzzers: tests a second, and gcov's branches. Run as root.

The tools take turns on one core, for equal time. Then each one's cases are replayed on the same
gcov build. Finished runs are kept: give the same folder again to go on.
docs/internals/benchmarks.md describes the method, and the file of servers.
"""
import argparse
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Optional, Sequence

import branches
import common
import nyx_net
import subjects
import tools
from subjects import Figures, Subject

Tool = Callable[[Path], Figures]
DESCRIBED, LEARNED, EARLIER = "nearmiss", "nearmiss auto", "Earlier nearmiss"
OTHERS = ("AFLNet", "AFL++", "boofuzz")


@dataclass
class Contest:
    """Every tool's runs on one server."""
    subject: Subject
    runs: dict[str, list[Figures]]
    seeds: int
    long_run: Optional[Figures] = None

    def median(self, tool: str, figure: str) -> float:
        return float(statistics.median(run[figure] for run in self.runs[tool]))

    def ratio(self, ours: str, figure: str, peers: tuple[str, ...]) -> Optional[float]:
        """To the best of those. Where no description is built in, `auto` stands for it."""
        theirs = [self.median(tool, figure) for tool in self.runs if tool.startswith(peers)]
        if not theirs:
            return None
        return self.median(ours if ours in self.runs else LEARNED, figure) / max(theirs)


def tools_for(args: argparse.Namespace, subject: Subject) -> dict[str, Tool]:
    described = partial(tools.nearmiss, subject, subject.protocol, [], args.seconds)
    found: dict[str, Tool] = {}
    if not args.peers_only:
        if subject.protocol != "auto":
            found[DESCRIBED] = described
        found[LEARNED] = partial(tools.nearmiss, subject, "auto", [], args.seconds)
    if args.earlier and subject.has_baseline:
        found[EARLIER] = partial(described, program=args.earlier)
    for setting in subject.aflnet if args.aflnet else []:
        found[f"AFLNet, {setting}"] = partial(tools.aflnet, subject, args.aflnet, setting,
                                              args.seconds)
    if args.desock and subject.aflpp:
        found["AFL++"] = partial(tools.aflpp, subject, args.desock, args.seconds)
    if args.boofuzz and subject.boofuzz_server:
        found["boofuzz"] = partial(tools.boofuzz, subject, args.boofuzz, args.seconds)
    return found


def measure(subject: Subject, tool: Tool, moments: Sequence[float], out: Path) -> Figures:
    run = subjects.once(out, tool)
    counted = subjects.once(out / "replay", partial(branches.over_time, subject, run, moments))
    return {**counted, "tests": run["tests"] / run["seconds"], "stability": run.get("stability")}


def hold_contest(args: argparse.Namespace, subject: Subject) -> Contest:
    def folder(*parts: object) -> Path:
        return subjects.folder_of(args.out, subject, *parts)

    seeds = subjects.once(folder("seeds"), partial(tools.seeds, subject))
    seeds = subjects.once(folder("seeds") / "replay",
                          partial(branches.over_time, subject, seeds, [0]))
    contest = Contest(subject, {}, seeds["branches"])
    moments = branches.moments_until(args.seconds) if args.plot else [args.seconds]
    for number in range(1, args.runs + 1):
        for name, tool in tools_for(args, subject).items():
            run = measure(subject, tool, moments, folder(name, f"{args.seconds}s", number))
            contest.runs.setdefault(name, []).append(run)
    if args.long > 0 and not args.peers_only:
        tool = partial(tools.nearmiss, subject, subject.protocol, [], args.long)
        contest.long_run = measure(subject, tool, [args.long], folder(DESCRIBED, f"{args.long}s"))
    return contest


def figure_rows(contest: Contest) -> list[list[str]]:
    rows = [[contest.subject.name, "The seeds alone", "", f"{contest.seeds:,}", ""]]
    for name, runs in contest.runs.items():
        columns = [[run[figure] for run in runs] for figure in ["tests", "branches"]]
        stability = [run["stability"] for run in runs if run["stability"] is not None]
        rows.append(["", name, *(common.spread(values, ",.1f" if max(values) < 100 else ",.0f")
                                 for values in columns),
                     common.spread(stability, ".0%") if stability else ""])
    return rows


def ratio_table(contests: list[Contest]) -> str:
    columns = {"Branches, to the best peer": (DESCRIBED, "branches", OTHERS),
               "For `auto`": (LEARNED, "branches", OTHERS),
               "Tests, to AFLNet": (DESCRIBED, "tests", ("AFLNet",)),
               "Tests, to AFL++": (DESCRIBED, "tests", ("AFL++",)),
               "Branches, to the earlier build": (DESCRIBED, "branches", (EARLIER,)),
               "Tests, to the earlier build": (DESCRIBED, "tests", (EARLIER,))}
    cells = [[*(contest.subject.name for contest in contests), "Geometric mean"]]
    for measured in columns.values():
        ratios = [contest.ratio(*measured) for contest in contests]
        known = [ratio for ratio in ratios if ratio is not None]
        ratios.append(statistics.geometric_mean(known) if known else None)
        cells.append(["" if ratio is None else f"×{ratio:,.{2 if ratio < 10 else 0}f}"
                      for ratio in ratios])
    return common.table(["Server", *columns], list(zip(*cells)))


def long_row(subject: Subject, run: Figures) -> list[str]:
    published = nyx_net.final_branches(Path(subject.nyx_net)) if subject.nyx_net else None
    return [subject.name, *("{branches:,.0f} of {total:,.0f}".format(**counted) if counted else ""
                            for counted in (run, published))]


def draw(contest: Contest, path: Path) -> None:
    lines = {name: [(0.0, 0.0), *((points[0][0], statistics.median(count for _, count in points))
                                  for points in zip(*(run["curve"] for run in runs)))]
             for name, runs in contest.runs.items()}
    common.plot(path, f"{contest.subject.name}: branches over time", "Seconds since the start",
                "gcov branches, median", lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=60)
    parser.add_argument("--aflnet", type=Path, help="a ready afl-fuzz")
    parser.add_argument("--desock", type=Path, help="a ready libdesock.so, for AFL++ on the path")
    parser.add_argument("--boofuzz", type=Path, help="a checkout that this Python can import")
    parser.add_argument("--earlier", type=Path, metavar="NEARMISS", help="the baseline")
    parser.add_argument("--long", type=int, default=600, metavar="SECONDS",
                        help="for one more run of nearmiss; 0 for none")
    parser.add_argument("--plot", action="store_true", help="count branches over time too")
    parser.add_argument("--peers-only", action="store_true", help="leave nearmiss's runs for later")
    args = parser.parse_args()
    tools.take_core(args.core)

    contests = [hold_contest(args, subject) for subject in subjects.load(args.servers, args.only)]
    print(common.table(["Server", "Tool", "Tests a second", "Branches", "Stability"],
                       [row for one in contests for row in figure_rows(one)]))
    if not args.peers_only:
        print("\n" + ratio_table(contests))
    if rows := [long_row(one.subject, one.long_run) for one in contests if one.long_run]:
        headings = ["Server", f"nearmiss, {args.long} s", "Nyx-Net, 24 hours"]
        print("\n" + common.table(headings, rows))
    for contest in contests if args.plot else []:
        draw(contest, args.out / f"branches-{contest.subject.name.lower()}.svg")


if __name__ == "__main__":
    main()
