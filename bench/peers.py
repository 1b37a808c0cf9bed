#!/usr/bin/env python3
"""nearmiss beside AFLNet and boofuzz: tests and messages a second, and gcov branches. Run as root.

The tools take turns on one core, for equal time. Then each one's cases are replayed on the same
gcov build. Finished runs are kept: give the same folder again to go on.
docs/internals/benchmarks.md describes the method, and the file of servers.
"""
import argparse
import math
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Optional

import branches
import common
import subjects
import tools
from subjects import Figures, Subject

Tool = Callable[[Path], Figures]
FIGURES = ["tests", "messages", "branches"]
DESCRIBED, LEARNED = "nearmiss, described", "nearmiss auto"


@dataclass
class Contest:
    """Every tool's runs on one server."""
    subject: Subject
    runs: dict[str, list[Figures]]
    seeds: int
    long_run: Optional[Figures] = None

    def median(self, tool: str, figure: str) -> float:
        return float(statistics.median(run[figure] for run in self.runs[tool]))

    def best(self, figure: str, *peers: str) -> Optional[str]:
        names = [tool for tool in self.runs if tool.startswith(peers)]
        return max(names, key=lambda tool: self.median(tool, figure)) if names else None

    def ratio(self, ours: str, figure: str, *peers: str) -> Optional[float]:
        peer = self.best(figure, *peers)
        return None if peer is None else self.median(ours, figure) / self.median(peer, figure)


def tools_for(args: argparse.Namespace, subject: Subject) -> dict[str, Tool]:
    found: dict[str, Tool] = {}
    if not args.peers_only:
        found[DESCRIBED] = partial(tools.nearmiss, subject, subject.protocol, [], args.seconds)
        found[LEARNED] = partial(tools.nearmiss, subject, "auto", [], args.seconds)
    for setting in subject.aflnet if args.aflnet else []:
        found[f"AFLNet, {setting}"] = partial(tools.aflnet, subject, args.aflnet, setting,
                                              args.seconds)
    if args.boofuzz and subject.boofuzz_server:
        found["boofuzz"] = partial(tools.boofuzz, subject, args.boofuzz, args.seconds)
    return found


def measure(subject: Subject, tool: Tool, seconds: int, out: Path) -> Figures:
    run = subjects.once(out, tool)
    curve = subjects.once(out / "replay", partial(branches.over_time, subject, run,
                                                  branches.moments_until(seconds)))["curve"]
    return {"tests": run["tests"] / run["seconds"], "messages": run["messages"] / run["seconds"],
            "branches": curve[-1][1], "curve": curve, "stability": run.get("stability")}


def hold_contest(args: argparse.Namespace, subject: Subject) -> Contest:
    def folder(*parts: object) -> Path:
        return subjects.folder_of(args.out, subject, *parts)

    seeds = subjects.once(folder("seeds"), partial(tools.seeds, subject))
    seeds = subjects.once(folder("seeds") / "replay",
                          partial(branches.over_time, subject, seeds, [0]))
    contest = Contest(subject, {}, seeds["curve"][0][1])
    for number in range(1, args.runs + 1):
        for name, tool in tools_for(args, subject).items():
            run = measure(subject, tool, args.seconds, folder(name, f"{args.seconds}s", number))
            contest.runs.setdefault(name, []).append(run)
    best = contest.best("branches", "AFLNet")
    if best is not None and args.long > 0:
        tool = partial(tools.aflnet, subject, args.aflnet, best.removeprefix("AFLNet, "), args.long)
        contest.long_run = measure(subject, tool, args.long, folder(best, f"{args.long}s", 1))
    return contest


def figure_rows(contest: Contest) -> list[list[str]]:
    rows = [[contest.subject.name, "The seeds alone", "", "", f"{contest.seeds:,}", ""]]
    for name, runs in contest.runs.items():
        columns = [[run[figure] for run in runs] for figure in FIGURES]
        stability = [run["stability"] for run in runs if run["stability"] is not None]
        rows.append(["", name, *(common.spread(values, ",.1f" if max(values) < 100 else ",.0f")
                                 for values in columns),
                     common.spread(stability, ".1%") if stability else ""])
    if contest.long_run is not None:
        seconds, count = contest.long_run["curve"][-1]
        rows.append(["", f"{contest.best('branches', 'AFLNet')}, for {seconds} s", "", "",
                     f"{count:,}", ""])
    return rows


def seconds_to_catch_up(contest: Contest, ours: str) -> str:
    if contest.long_run is None:
        return ""
    goal = contest.long_run["branches"]
    times = [next((moment for moment, count in run["curve"] if count >= goal), math.inf)
             for run in contest.runs[ours]]
    return common.spread(times).replace("inf", "never")


def ratio_rows(contests: list[Contest], ours: str) -> list[list[str]]:
    rows = []
    for title, figure, peers in [("Tests a second, against AFLNet", "tests", ["AFLNet"]),
                                 ("Messages a second, against AFLNet", "messages", ["AFLNet"]),
                                 ("Tests a second, against boofuzz", "tests", ["boofuzz"]),
                                 ("Branches, against the better peer", "branches",
                                  ["AFLNet", "boofuzz"])]:
        ratios = [contest.ratio(ours, figure, *peers) for contest in contests]
        known = [ratio for ratio in ratios if ratio is not None]
        if known:
            rows.append([title, *("" if ratio is None else f"×{ratio:,.{2 if ratio < 10 else 0}f}"
                                  for ratio in [*ratios, statistics.geometric_mean(known)])])
    return [*rows, ["Seconds to reach AFLNet's long run",
                    *(seconds_to_catch_up(contest, ours) for contest in contests), ""]]


def draw(contest: Contest, path: Path) -> None:
    lines = {name: [(0.0, 0.0), *((points[0][0], statistics.median(count for _, count in points))
                                  for points in zip(*(run["curve"] for run in runs)))]
             for name, runs in contest.runs.items()}
    common.plot(path, f"{contest.subject.name}: branches over time", "Seconds since the start",
                "gcov branches, median", lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=120)
    parser.add_argument("--aflnet", type=Path, help="a ready afl-fuzz")
    parser.add_argument("--boofuzz", type=Path, help="a checkout that this Python can import")
    parser.add_argument("--long", type=int, default=600, metavar="SECONDS",
                        help="for one more run of AFLNet's best setting; 0 for none")
    parser.add_argument("--peers-only", action="store_true", help="leave nearmiss's runs for later")
    args = parser.parse_args()
    tools.take_core(args.core)

    contests = [hold_contest(args, subject) for subject in subjects.load(args.servers, args.only)]
    print(common.table(["Server", "Tool", "Tests a second", "Messages a second", "Branches",
                        "Stability"], [row for one in contests for row in figure_rows(one)]))
    for ours in [] if args.peers_only else [DESCRIBED, LEARNED]:
        print("\n" + common.table([ours, *(one.subject.name for one in contests), "Geometric mean"],
                                  ratio_rows(contests, ours)))
    for contest in contests:
        draw(contest, args.out / f"branches-{contest.subject.name.lower()}.svg")


if __name__ == "__main__":
    main()
