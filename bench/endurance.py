#!/usr/bin/env python3
"""Shows whether a long campaign holds its speed and its use of the machine.

usage: endurance.py PROTOCOL -o OUT [--minutes N] [-j N] [--set NAME=VALUE]... -- SERVER [ARG...]
"""
import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from common import NEARMISS


def children(pid: int) -> list[int]:
    try:
        return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split()]
    except OSError:
        return []


def family(pid: int) -> list[int]:
    return [pid, *(member for child in children(pid) for member in family(child))]


def stat_fields(pid: int) -> list[str]:
    """Those after the name, so the first is field 3 of proc(5)."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def megabytes(pids: list[int]) -> float:
    pages = sum(int(field) for pid in pids for field in stat_fields(pid)[21:22])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def disk_megabytes(folder: Path) -> float:
    # du's status is ignored: a running campaign renames files under it.
    usage = subprocess.run(["du", "-sk", folder], capture_output=True, text=True, check=False)
    return int(usage.stdout.split()[0]) / 2**10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol")
    parser.add_argument("-o", dest="out", type=Path, required=True)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("-j", dest="workers", default="1")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("server", nargs="+")
    args = parser.parse_args()

    process = subprocess.Popen(
        [NEARMISS, "fuzz", args.protocol, "-o", args.out, "-t", f"{args.minutes * 60 + 10}s",
         "-j", args.workers, *(f"--set={setting}" for setting in args.set), "--", *args.server],
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print("minute  tests/s  own MB  all MB  disk MB  descriptors  processes  corpus  blocks")
    tests, start = 0, time.monotonic()
    for minute in range(1, args.minutes + 1):
        time.sleep(max(start + 60 * minute - time.monotonic(), 0))
        if process.poll() is not None:
            raise SystemExit(f"the campaign ended early, with status {process.returncode}")
        summary = json.loads((args.out / "summary.json").read_text())
        own, everyone = [process.pid, *children(process.pid)], family(process.pid)
        descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in own)
        new_tests, tests = summary["tests"] - tests, summary["tests"]
        print(f"{minute:6}  {new_tests / 60:7.0f}  "
              f"{megabytes(own):6.0f}  {megabytes(everyone):6.0f}  "
              f"{disk_megabytes(args.out):7.1f}  {descriptors:11}  {len(everyone):9}  "
              f"{summary['corpus']:6}  {summary['coverage']['covered']:6}", flush=True)
    process.wait()


if __name__ == "__main__":
    main()
