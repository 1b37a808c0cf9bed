#!/usr/bin/env python3
"""Does each stage pay? The blocks that `auto` covers in equal time, beside each single method and
`auto` with one stage off.

The campaigns take turns on one core. Finished runs are kept: give the same folder again to go on.
docs/internals/benchmarks.md describes the file of servers.
"""
import argparse
import statistics
from functools import partial

import common
import subjects
import tools
from subjects import Subject

METHODS = ["sfsnp", "secfuzz", "spfuzz", "satfuzz"]
STAGES = ["head", "content", "sequence", "secfuzz", "bytes", "structure", "rules", "comparisons",
          "stacking", "trimming", "yield", "shared-state", "code", "states", "sweep",
          "operands", "solving", "climbing", "edges", "loops"]
OPTIONS = ["--method=auto", *(f"--method={method}" for method in METHODS),
           *(f"--without={stage}" for stage in STAGES), "--filter=off"]


def options_of(args: argparse.Namespace) -> list[str]:
    return [OPTIONS[0], *(f"--without={part}" for part in args.part)] if args.part else OPTIONS


def blocks_of(args: argparse.Namespace, subject: Subject) -> dict[str, list[int]]:
    blocks: dict[str, list[int]] = {option: [] for option in options_of(args)}
    for number in range(1, args.runs + 1):
        for option in blocks:
            # The choice of an executor is the same for all, and would only take time.
            options = [option, "--executor=snapshot"]
            run = subjects.once(
                subjects.folder_of(args.out, subject, option[2:], f"{args.seconds}s", number),
                partial(tools.nearmiss, subject, subject.protocol, options, args.seconds))
            blocks[option].append(run["coverage"]["covered"])
    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=120)
    parser.add_argument("--part", action="append", choices=STAGES,
                        help="switch off only these, each in turn")
    args = parser.parse_args()
    tools.take_core(args.core)

    results = {subject.name: blocks_of(args, subject)
               for subject in subjects.load(args.servers, args.only)}
    rows = []
    for option in options_of(args):
        ratio = statistics.geometric_mean(
            statistics.median(blocks[option]) / statistics.median(blocks[OPTIONS[0]])
            for blocks in results.values())
        rows.append([f"`{option.replace('=', ' ')}`",
                     *(common.spread(blocks[option]) for blocks in results.values()),
                     f"{ratio - 1:+.1%}"])
    print(common.table(["Blocks", *results, "Against `auto`"], rows))


if __name__ == "__main__":
    main()
