#!/usr/bin/env python3
"""nearmiss beside AFLNet and boofuzz: tests and messages a second, and gcov branches. Run as root.

The tools take turns on one core, for equal time. Then each one's cases are replayed on the same
gcov build. Finished runs are kept: give the same folder again to go on. docs/comparing.md describes
the method, and the file of servers.
"""
import argparse
import json
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

import common
import subjects
from subjects import Figures, Subject

# A tool runs in the given folder. Its figures include "cases", the folder of those that it kept.
Tool = Callable[[Path], Figures]


def nearmiss(args: argparse.Namespace, subject: Subject, learns: bool, out: Path) -> Figures:
    options = [f"--port={subject.port}"] if learns else subject.options()
    summary = common.campaign("auto" if learns else subject.protocol, out / "campaign",
                              [*options, "-i", subject.seeds, "-t", f"{args.seconds}s"],
                              subject.server, cwd=Path(subject.folder), cores=args.core)
    # Time spent on starting counts, as it does for the peers.
    summary["seconds"] = max(summary["seconds"], args.seconds)
    cases = out / "campaign/corpus"
    if learns:
        subprocess.run([common.NEARMISS, "export", cases, "--as=aflnet", "-o", out / "cases"],
                       stdout=subprocess.DEVNULL, check=True)
        cases = out / "cases"
    return {**summary, "cases": str(cases)}


def aflnet(args: argparse.Namespace, subject: Subject, setting: str, out: Path) -> Figures:
    figures = subjects.run_aflnet(args.aflnet, subject, setting, args.seconds, args.core, out)
    return {**figures, "cases": str(out / "afl/replayable-queue")}


def boofuzz(args: argparse.Namespace, subject: Subject, out: Path) -> Figures:
    (out / "cases").mkdir()
    command = [sys.executable, common.ROOT / "bench/peers_boofuzz.py", out / "cases", args.seconds,
               subject.port, *subject.boofuzz_server]
    figures = subjects.run_peer(subject, out, args.seconds, command,
                                {"PYTHONPATH": str(args.boofuzz.absolute())}, args.core)
    return {**figures, "cases": str(out / "cases")}


def tools_for(args: argparse.Namespace, subject: Subject) -> dict[str, Tool]:
    tools: dict[str, Tool] = {
        f"nearmiss {subject.protocol}": partial(nearmiss, args, subject, False),
        "nearmiss auto": partial(nearmiss, args, subject, True),
    }
    if args.aflnet:
        for setting in subject.aflnet:
            tools[f"AFLNet {setting}"] = partial(aflnet, args, subject, setting)
    if args.boofuzz and subject.boofuzz_server:
        tools["boofuzz"] = partial(boofuzz, args, subject)
    return tools


def count_branches(subject: Subject, cases: str, out: Path) -> Figures:
    """Replays the cases on the gcov build. A branch of a header counts once."""
    objects = Path(subject.gcov_objects)
    for counts in objects.rglob("*.gcda"):
        counts.unlink()
    with (out / "log").open("wb") as log:
        subprocess.run([common.NEARMISS.absolute(), "cover", subject.protocol, cases,
                        *subject.options(), "--share", objects, "--", *subject.gcov_server],
                       cwd=subject.folder, stdout=log, stderr=log, check=True)
    reports = subprocess.run(["gcov", "--branch-probabilities", "--json-format", "--stdout",
                              *objects.rglob("*.gcda")], cwd=out, capture_output=True, check=True)
    taken = {(Path(source["file"]).name, line["line_number"], index)
             for report in reports.stdout.splitlines() for source in json.loads(report)["files"]
             for line in source["lines"] for index, branch in enumerate(line["branches"])
             if branch["count"] > 0}
    return {"branches": len(taken)}


def measure(subject: Subject, tool: Tool, out: Path) -> dict[str, float]:
    run = subjects.once(out, tool)
    replay = subjects.once(out / "replay", partial(count_branches, subject, run["cases"]))
    return {"tests": run["tests"] / run["seconds"], "messages": run["messages"] / run["seconds"],
            "branches": replay["branches"]}


def rows_for(args: argparse.Namespace, subject: Subject) -> Sequence[Sequence[object]]:
    folder = args.out / subject.name
    seeds = subjects.once(folder / "seeds", partial(count_branches, subject, subject.seeds))
    tools = tools_for(args, subject)
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in tools}
    for number in range(1, args.runs + 1):
        for name, tool in tools.items():
            out = folder / f"{name} {args.seconds}s {number}".replace(" ", "-")
            runs[name].append(measure(subject, tool, out))

    def cell(name: str, figure: str) -> str:
        values = [run[figure] for run in runs[name]]
        text = common.spread(values, ",.1f" if max(values) < 100 else ",.0f")
        peers = [statistics.median(run[figure] for run in runs[peer])
                 for peer in runs if not peer.startswith("nearmiss")]
        if name.startswith("nearmiss") and any(peers):
            text += f", ×{statistics.median(values) / max(peers):,.2f}"
        return text

    return [[subject.name, "the seeds alone", "", "", f"{seeds['branches']:,}"],
            *([subject.name, name, *(cell(name, figure) for figure in runs[name][0])]
              for name in runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", type=Path, help="a TOML file")
    parser.add_argument("-o", dest="out", type=Path, required=True)
    parser.add_argument("--only", action="append", metavar="SERVER")
    parser.add_argument("--aflnet", type=Path, help="a ready afl-fuzz")
    parser.add_argument("--boofuzz", type=Path, help="a checkout that this Python can import")
    parser.add_argument("--seconds", type=int, default=120, help="for each run")
    parser.add_argument("--runs", type=int, default=3, help="of each tool")
    parser.add_argument("--core", default="0")
    args = parser.parse_args()
    if min(args.seconds, args.runs) < 1:
        parser.error("--seconds and --runs must be at least 1")

    rows = [row for subject in subjects.load(args.servers, args.only)
            for row in rows_for(args, subject)]
    print(common.table(["Server", "Tool", "Tests a second", "Messages a second", "Branches"], rows))
    print("\nMedians and ranges. × is against the best peer in that column.")


if __name__ == "__main__":
    main()
