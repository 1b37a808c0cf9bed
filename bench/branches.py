"""The neutral measure of coverage: gcov's branches, after a tool's cases are replayed on one build.

Cases are replayed in the order in which they were written, so one pass gives coverage over time.
"""
import json
import os
import subprocess
from pathlib import Path
from typing import Sequence

import common
from subjects import Figures, Subject

# Close together at first, where "how soon?" is decided.
MOMENTS = [1, 2, 4, 8, 15, 30, 60, 120, 300, 600]


def as_sent(subject: Subject) -> list[object]:
    """How a peer's cases are read: as the bytes that it sent, and nothing more."""
    return [common.ROOT / "bench/as_sent.nm", *subject.way_in()]


def replay(subject: Subject, reading: Sequence[object], cases: Sequence[Path], out: Path) -> None:
    """Adds to the build's counts."""
    batch = out / "batch"
    batch.mkdir()
    for case in cases:
        os.link(case, batch / case.name)
    command = [common.NEARMISS.absolute(), "cover", *reading, batch,
               f"--executor={subject.gcov_executor}", "--share", subject.gcov_objects,
               "--", *subject.gcov_server]
    with (out / "log").open("ab") as log:
        subprocess.run(list(map(str, command)), cwd=subject.folder, stdout=log, stderr=log,
                       check=True)
    subprocess.run(["rm", "-rf", "--", batch], check=True)


def erase(objects: Path) -> None:
    """Leaves files that anyone may write, since a server's children give up root."""
    for notes in objects.rglob("*.gcno"):
        notes.with_suffix(".gcda").write_bytes(b"")
        notes.with_suffix(".gcda").chmod(0o666)


def count(objects: Path, out: Path) -> Figures:
    """The branches taken, and all that were linked. A branch of a header counts once."""
    written = [counts for counts in objects.rglob("*.gcda") if counts.stat().st_size > 0]
    reports = subprocess.run(["gcov", "--branch-probabilities", "--json-format", "--stdout",
                              *written], cwd=out, capture_output=True, check=True)
    counts = [((Path(source["file"]).name, line["line_number"], index), branch["count"])
              for report in reports.stdout.splitlines() for source in json.loads(report)["files"]
              if not source["file"].startswith("/usr/")
              for line in source["lines"] for index, branch in enumerate(line["branches"])]
    return {"branches": len({place for place, times in counts if times > 0}),
            "total": len({place for place, _ in counts})}


def over_time(subject: Subject, run: Figures, moments: Sequence[float], out: Path) -> Figures:
    """Gives the last count, and "curve": the branches at each moment. Cases written after the last
    moment are left out."""
    objects = Path(subject.gcov_objects)
    erase(objects)
    ages = {case: case.stat().st_mtime - run["began"] for case in Path(run["cases"]).iterdir()}
    curve: list[tuple[float, int]] = []
    counted: Figures = {"branches": 0}
    for moment in moments:
        due = [case for case, age in ages.items() if age <= moment]
        if due:
            replay(subject, run["reading"], due, out)
            counted = count(objects, out)
        for case in due:
            del ages[case]
        curve.append((moment, counted["branches"]))
    return {**counted, "curve": curve}


def moments_until(seconds: float) -> list[float]:
    return [*(moment for moment in MOMENTS if moment < seconds), seconds]
