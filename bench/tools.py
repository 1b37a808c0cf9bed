"""One run of each fuzzer on a subject. Besides its counts, a run gives when it began, the folder of
the cases that it kept, and how `nearmiss cover` is to read them."""
import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Sequence

import branches
import common
import subjects
from subjects import Figures, Subject


def add_arguments(parser: argparse.ArgumentParser, seconds: int, runs: int = 3) -> None:
    parser.add_argument("servers", type=Path, help="a TOML file")
    parser.add_argument("-o", dest="out", type=Path, required=True)
    parser.add_argument("--only", action="append", metavar="SERVER")
    parser.add_argument("--seconds", type=common.positive, default=seconds, help="for each run")
    parser.add_argument("--runs", type=common.positive, default=runs, help="of each row")
    parser.add_argument("--core", type=int, default=0)


def take_core(core: int) -> None:
    """Replays too then leave the other cores alone."""
    os.sched_setaffinity(0, {core})


def record(figures: Figures, began: float, cases: Path, reading: Sequence[object]) -> Figures:
    return {**figures, "began": began, "cases": str(cases), "reading": list(map(str, reading))}


def nearmiss(subject: Subject, protocol: str, options: Sequence[str], seconds: int,
             out: Path) -> Figures:
    settings = [f"--port={subject.port}", "--learn"] if protocol == "auto" else subject.options()
    campaign = out / "campaign"
    began = time.time()
    summary = common.campaign(protocol, campaign,
                              [*settings, *options, *subject.inputs(), "-t", f"{seconds}s"],
                              subject.server, cwd=Path(subject.folder))
    # Time spent on starting counts, as it does for the peers.
    summary["seconds"] = time.time() - began
    return record(summary, began, campaign / "corpus", [campaign / "description.nm", *settings])


def aflnet(subject: Subject, afl_fuzz: Path, setting: str, seconds: int, out: Path) -> Figures:
    figures = subjects.run_aflnet(afl_fuzz, subject, setting, seconds, out)
    return record(figures, figures["began"], out / "afl/replayable-queue",
                  branches.as_sent(subject))


def boofuzz(subject: Subject, checkout: Path, seconds: int, out: Path) -> Figures:
    (out / "cases").mkdir()
    command = [sys.executable, common.ROOT / "bench/peers_boofuzz.py", out / "cases", seconds,
               subject.port, subject.parameters["user"], subject.parameters["password"],
               *subject.boofuzz_server]
    figures = subjects.run_peer(subject, out, seconds, command,
                                {"PYTHONPATH": str(checkout.absolute())})
    return record(figures, figures["began"], out / "cases", branches.as_sent(subject))


def seeds(subject: Subject, out: Path) -> Figures:
    subprocess.run([common.NEARMISS, "export", subject.seeds, f"--protocol={subject.protocol}",
                    "--as=aflnet", "-o", out / "cases"], stdout=subprocess.DEVNULL, check=True)
    return record({}, time.time(), out / "cases", branches.as_sent(subject))
