#!/usr/bin/env python3
"""Where a campaign's time goes: to the server's own code and system calls, or to us. Needs perf.

Every process of a whole campaign is sampled, on one core.
docs/internals/benchmarks.md describes the file of servers.
"""
import argparse
import bisect
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

import common
import subjects
import tools
from subjects import Figures, Subject

SAMPLES_A_SECOND = 500
SHIM_END = 4 << 20  # in the shared file; the server's covered code lies past it

CODE, CALLS = SERVER = ["The server's code", "The server's system calls"]
FAULTS = "Page faults and breakpoints in the server"
SHIM = "The shim: pretended calls, copying pages back"
SHIM_KERNEL = "The shim's system calls: hand-offs, forks, finding dirty pages"
OURS = "nearmiss: mutating, parsing, judging"
OURS_KERNEL = "nearmiss's system calls: hand-offs, undoing files, storing, sandboxes"
IDLE = "Waiting"
SHARES = [CODE, CALLS, FAULTS, SHIM, SHIM_KERNEL, OURS, OURS_KERNEL, IDLE]


def shim_functions() -> list[tuple[int, str]]:
    listing = subprocess.check_output(["nm", "--defined-only", common.BUILD / "shim/libshim.so"],
                                      text=True)
    return sorted((int(address, 16), name)
                  for address, _, name in map(str.split, listing.splitlines()))


def moment_of(sample: str) -> float:
    return float(sample.splitlines()[0].split()[-1].rstrip(":"))


def classify(sample: str, functions: list[tuple[int, str]]) -> str:
    """A sample is a line with the program and the time, and one for each frame, innermost first."""
    heading, *frames = sample.strip().splitlines()
    kernel = [frame for frame in frames if "[kernel" in frame]
    if heading.split()[0] == "nearmiss":
        return OURS_KERNEL if kernel else OURS
    place = next((frame for frame in frames if "[kernel" not in frame), None)
    if place is None:
        return SHIM_KERNEL  # a process that is being made or taken apart
    address = int(place.split()[0], 16)
    if "memfd:nearmiss" in place and address < SHIM_END:
        if functions[bisect.bisect(functions, (address + 1, "")) - 1][1] == "nm_kernel_for_server":
            return CALLS
        return SHIM_KERNEL if kernel else SHIM
    if not kernel:
        return CODE
    return CALLS if "SYSCALL" in kernel[-1] else FAULTS


def profile(subject: Subject, seconds: int, out: Path) -> Figures:
    data = out / "perf.data"
    common.campaign(subject.protocol, out / "campaign",
                    [*subject.options(), *subject.inputs(), "-t", f"{seconds}s"], subject.server,
                    cwd=Path(subject.folder),
                    under=["perf", "record", "--quiet", "--no-buildid", "-e", "cpu-clock", "-g",
                           "-F", SAMPLES_A_SECOND, "-o", data])
    samples = subprocess.check_output(["perf", "script", "-i", data, "-F", "comm,time,ip,sym,dso"],
                                      text=True, stderr=subprocess.DEVNULL).strip().split("\n\n")
    expected = (moment_of(samples[-1]) - moment_of(samples[0])) * SAMPLES_A_SECOND
    functions = shim_functions()
    counts = Counter(classify(sample, functions) for sample in samples)
    counts[IDLE] = max(round(expected) - counts.total(), 0)
    return {share: counts[share] / counts.total() for share in SHARES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=60, runs=1)
    args = parser.parse_args()
    tools.take_core(args.core)

    servers = subjects.load(args.servers, args.only)
    columns = [[subjects.once(subjects.folder_of(args.out, subject, "profile", args.seconds, run),
                              partial(profile, subject, args.seconds))
                for run in range(1, args.runs + 1)] for subject in servers]
    rows = [[share, *(common.spread([run[share] for run in runs], ".0%") for runs in columns)]
            for share in SHARES]
    outside = [common.spread([1 - sum(run[share] for share in SERVER) for run in runs], ".0%")
               for runs in columns]
    print(common.table(["Share of the time", *(subject.name for subject in servers)],
                       [*rows, ["Outside the server, in all", *outside]]))


if __name__ == "__main__":
    main()
