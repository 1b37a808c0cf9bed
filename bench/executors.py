#!/usr/bin/env python3
"""Runs the executors side by side on one core, with coverage on.

usage: executors.py PROTOCOL [--seconds N] [--set NAME=VALUE]... -- SERVER [ARG...]
"""
import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Sequence

from common import NEARMISS, table

EXECUTORS = ["auto", "snapshot", "fork", "reuse", "restart"]


def own_memory(pid: int) -> int:
    """The peak resident size of nearmiss and its workers, in kB. Servers are further down."""
    try:
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        statuses = [Path(f"/proc/{one}/status").read_text() for one in [str(pid), *workers]]
        return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses)
    except (OSError, IndexError):
        return 0


def measure(command: Sequence[object], out: Path) -> dict[str, Any]:
    core = max(os.sched_getaffinity(0))
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(["taskset", "-c", str(core), *map(str, command)],
                                   stdout=log, stderr=log)
        memory = 0
        while process.poll() is None:
            memory = max(memory, own_memory(process.pid))
            time.sleep(0.5)
        if process.returncode not in (0, 1):
            log.seek(0)
            raise SystemExit(log.read())
    return {**json.loads((out / "summary.json").read_text()), "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol")
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("server", nargs="+")
    args = parser.parse_args()

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for executor in EXECUTORS:
            out = Path(folder, executor)
            results[executor] = measure(
                [NEARMISS, "fuzz", args.protocol, "-o", out, "-t", args.seconds, "--rng", 1,
                 "--executor", executor, *(f"--set={setting}" for setting in args.set),
                 "--", *args.server], out)
    slowest = results["restart"]["tests_per_second"]
    print(table(["Executor", "Tests a second", "Against restart", "Blocks", "Stability", "MB"],
                [[name if name == result["executor"] else f"{name}: {result['executor']}",
                  f"{result['tests_per_second']:,.0f}",
                  f"{result['tests_per_second'] / slowest:.1f}",
                  f"{result['coverage']['covered']:,}", f"{result['stability']:.0%}",
                  result["memory"] // 1024] for name, result in results.items()]))


if __name__ == "__main__":
    main()
