"""One run of each fuzzer on a subject. Besides its counts, a run gives when it began, the folder of
the cases that it kept, and how `nearmiss cover` is to read them."""
import argparse
import csv
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Sequence

import branches
import common
import replays
import subjects
from subjects import Figures, Subject

DELIMITER = b"-=^..^=-"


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
             out: Path, program: Path = common.NEARMISS) -> Figures:
    settings = [*subject.way_in(), "--learn"] if protocol == "auto" else subject.options()
    campaign = out / "campaign"
    began = time.time()
    summary = common.campaign(protocol, campaign,
                              [*settings, *options, *subject.inputs(), "-t", f"{seconds}s"],
                              subject.server, cwd=Path(subject.folder), nearmiss=program.absolute())
    # Time spent on starting counts, as it does for the peers.
    summary["seconds"] = time.time() - began
    return record(summary, began, campaign / "corpus", [campaign / "description.nm", *settings])


def aflnet_rate(afl_folder: Path) -> float:
    """The mean of those that it has logged. Its total is written too seldom, and over UDP no test
    shows on the wire."""
    with (afl_folder / "plot_data").open(newline="") as file:
        rates = [float(row["execs_per_sec"]) for row in csv.DictReader(file, skipinitialspace=True)]
    return statistics.fmean(rates or [0])


def aflnet(subject: Subject, afl_fuzz: Path, setting: str, seconds: int, out: Path) -> Figures:
    """Seeds count even if the time ends before AFLNet has gone through them."""
    seeds(subject, out)
    figures = subjects.run_aflnet(afl_fuzz, subject, setting, seconds, out)
    shutil.copytree(out / "afl/replayable-queue", out / "cases", dirs_exist_ok=True)
    figures["tests"] = aflnet_rate(out / "afl") * figures["seconds"]
    return record(figures, figures["began"], out / "cases", branches.as_sent(subject))


def aflpp(subject: Subject, desock: Path, seconds: int, out: Path) -> Figures:
    """AFL++ has one input for a session, which libdesock cuts into messages at a delimiter."""
    (out / "seeds").mkdir()
    for seed in Path(seeds(subject, out)["cases"]).iterdir():
        (out / "seeds" / seed.name).write_bytes(DELIMITER.join(replays.read(seed)))
    (out / "delimiter.dict").write_bytes(b'"' + DELIMITER + b'"\n')
    command = ["afl-fuzz", "-i", out / "seeds", "-o", out / "afl", "-x", out / "delimiter.dict",
               *subject.aflpp]
    figures = subjects.run_peer(subject, out, seconds, command,
                                {**subjects.AFL_ENVIRONMENT, "AFL_DEFER_FORKSRV": "1",
                                 "AFL_PRELOAD": str(desock.absolute())})
    for kept in (out / "afl/default/queue").glob("id*"):
        case = out / "cases" / kept.name
        replays.write(case, [part for part in kept.read_bytes().split(DELIMITER) if part])
        shutil.copystat(kept, case)
    totals = (out / "afl/default/fuzzer_stats").read_text()
    figures["tests"] = int(re.findall(r"execs_done *: (\d+)", totals)[0])
    return record(figures, figures["began"], out / "cases", branches.as_sent(subject))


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
                    f"--transport={subject.transport}", "--as=aflnet", "-o", out / "cases"],
                   stdout=subprocess.DEVNULL, check=True)
    return record({}, time.time(), out / "cases", branches.as_sent(subject))
