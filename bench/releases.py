#!/usr/bin/env python3
"""This build beside an earlier one: gcov's branches, blocks and speed, in equal time.

The two run at the same moment, on two cores, so that the machine's noise is the same for both.
Finished runs are kept: give the same folder again to go on. docs/internals/benchmarks.md describes
the file of servers.
"""
import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import branches
import common
import subjects
import tools
from subjects import Figures, Subject


def campaign(program: Path, core: int, subject: Subject, seconds: int, out: Path) -> Figures:
    folder = out / "campaign"
    summary = common.campaign(subject.protocol, folder,
                              [*subject.options(), *subject.inputs(), "-t", f"{seconds}s"],
                              subject.server, cwd=Path(subject.folder), cores=str(core),
                              nearmiss=program.absolute())
    return tools.record(summary, 0, folder / "corpus",
                        [folder / "description.nm", *subject.options()])


def count_branches(subject: Subject, run: Figures, out: Path) -> Figures:
    objects = Path(subject.gcov_objects)
    branches.erase(objects)
    branches.replay(subject, run["reading"], list(Path(run["cases"]).iterdir()), out)
    return branches.count(objects, out)


def run_pair(args: argparse.Namespace, subject: Subject, number: int) -> list[Figures]:
    """The earlier build's figures, and then ours. They change cores from run to run."""
    names = [("earlier", args.earlier), ("this", common.NEARMISS)]
    folders = [subjects.folder_of(args.out, subject, name, f"{args.seconds}s", number)
               for name, _ in names]
    plays = [partial(campaign, program, args.core + (side + number) % 2, subject, args.seconds)
             for side, (_, program) in enumerate(names)]
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(subjects.once, folders, plays))
    for folder, run in zip(folders, runs):
        run["blocks"] = run["coverage"]["covered"]
        if subject.gcov_server:
            run |= subjects.once(folder / "gcov", partial(count_branches, subject, run))
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=600, runs=1)
    parser.add_argument("--earlier", type=Path, required=True, metavar="NEARMISS")
    args = parser.parse_args()

    results = {subject.name: [run_pair(args, subject, n) for n in range(1, args.runs + 1)]
               for subject in subjects.load(args.servers, args.only)}
    for figure in ["branches", "blocks", "tests_per_second"]:
        rows: list[list[str]] = []
        ratios = []
        for name, pairs in results.items():
            if figure not in pairs[0][0]:
                continue
            earlier, ours = ([pair[side][figure] for pair in pairs] for side in (0, 1))
            ratios.append(statistics.median(ours) / statistics.median(earlier))
            rows.append([name, common.spread(earlier), common.spread(ours),
                         f"{ratios[-1] - 1:+.1%}"])
        if rows:
            rows.append(["Mean", "", "", f"{statistics.geometric_mean(ratios) - 1:+.1%}"])
            print(common.table([figure, "Earlier", "This build", "Change"], rows), end="\n\n")


if __name__ == "__main__":
    main()
