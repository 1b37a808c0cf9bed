#!/usr/bin/env python3
"""The time that nearmiss and AFLNet take to reach a server's known faults. Run as root.

A fault is known by a pattern for its title. A run ends once it has them all. AFLNet's crashes are
replayed on the unpatched server to get their titles. Finished runs are kept: give the
same folder again to go on. docs/internals/benchmarks.md describes the file of servers.
"""
import argparse
import json
import math
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Callable

import common
import replays
import subjects
import tools
from subjects import Figures, Subject


class Sightings:
    """When each fault was first seen, in seconds since the run began."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.began = time.time()
        self.times: dict[str, float] = {}
        self.read: set[Path] = set()

    def add(self, files: list[Path], title_of: Callable[[Path], str]) -> bool:
        """True once every fault has been seen."""
        for file in sorted(set(files) - self.read, key=lambda file: file.stat().st_mtime):
            self.read.add(file)
            title = title_of(file)
            for name, pattern in self.subject.faults.items():
                if re.search(pattern, title):
                    self.times.setdefault(name, file.stat().st_mtime - self.began)
        return len(self.times) == len(self.subject.faults)


def confirmed_title(file: Path) -> str:
    finding = json.loads(file.read_text())
    return str(finding["title"]) if finding["confirmed"] else ""


def nearmiss(subject: Subject, seconds: int, out: Path) -> Figures:
    sightings = Sightings(subject)

    def has_all() -> bool:
        return sightings.add(list(out.glob("campaign/findings/*/finding.json")), confirmed_title)

    command = [common.NEARMISS.absolute(), "fuzz", subject.protocol, "-o", out / "campaign",
               *subject.options(), *subject.inputs(), "-t", f"{seconds}s", "--", *subject.server]
    with (out / "log").open("wb") as log, \
            subprocess.Popen(list(map(str, command)), cwd=subject.folder, stdout=log,
                             stderr=log) as campaign:
        if subjects.has_enough(campaign, has_all):
            campaign.terminate()
    has_all()
    return sightings.times


def as_case(replay_file: Path) -> str:
    lines = ["nearmiss case 1", "protocol as_sent tcp 0"]
    for message in replays.read(replay_file):
        escaped = "".join(f"\\x{byte:02x}" for byte in message)
        lines.append(f'send write "{escaped}"')
    return "\n".join([*lines, ""])


def aflnet(subject: Subject, afl_fuzz: Path, setting: str, seconds: int, out: Path) -> Figures:
    sightings = Sightings(subject)

    def replayed_title(crash: Path) -> str:
        (out / "crash").write_text(as_case(crash))
        command = [common.NEARMISS.absolute(), "replay", out / "crash", f"--port={subject.port}",
                   f"--protocol={common.ROOT / 'bench/as_sent.nm'}", "--json",
                   "--", *subject.server]
        return subprocess.run(list(map(str, command)), cwd=subject.folder, capture_output=True,
                              text=True).stdout

    def has_all() -> bool:
        return sightings.add(list(out.glob("afl/replayable-crashes/id*")), replayed_title)

    subjects.run_aflnet(afl_fuzz, subject, setting, seconds, out, has_all)
    has_all()
    return sightings.times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_arguments(parser, seconds=600)
    parser.add_argument("--aflnet", type=Path, help="a ready afl-fuzz; its last setting is used")
    parser.add_argument("--peers-only", action="store_true", help="leave nearmiss's runs for later")
    args = parser.parse_args()
    tools.take_core(args.core)

    rows = []
    for subject in subjects.load(args.servers, args.only):
        runners: dict[str, Callable[[Path], Figures]] = {}
        if not args.peers_only:
            runners["nearmiss"] = partial(nearmiss, subject, args.seconds)
        if args.aflnet:
            setting = list(subject.aflnet)[-1]
            runners[f"AFLNet, {setting}"] = partial(aflnet, subject, args.aflnet, setting,
                                                    args.seconds)
        runs: dict[str, list[Figures]] = {name: [] for name in runners}
        for number in range(1, args.runs + 1 if subject.faults else 0):
            for name, runner in runners.items():
                out = subjects.folder_of(args.out, subject, "faults", name, args.seconds, number)
                runs[name].append(subjects.once(out, runner))
        rows += [[subject.name, fault, name,
                  common.spread([run.get(fault, math.inf) for run in runs[name]], ",.1f")
                  .replace("inf", f"over {args.seconds}")]
                 for fault in subject.faults for name in runs]
    print(common.table(["Server", "Fault", "Tool", "Seconds"], rows))


if __name__ == "__main__":
    main()
