#!/usr/bin/env python3
"""The SPFuzz paper's Table 2 for stock ProFTPD or OpenSSL, and edges over time. Run it as root.

Each fuzzer gets the same time on the same core. Then `nearmiss cover` replays every session that
boofuzz sent, just as it was sent, and the cases that nearmiss kept.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import common

PORT = 2121
KINDS = ("functions", "blocks", "edges")
AS_SENT = str(common.ROOT / "bench/as_sent.nm")


class Subject(NamedTuple):
    protocol: str
    settings: list[str]
    messages: list[str]  # the paper's, where it used only some
    measured: list[str]
    paper_ratios: tuple[float, float, float]


SUBJECTS = {
    "proftpd": Subject("ftp", ["--set", "user=fuzz", "--set", "password=fuzz"],
                       ["--only", "user,pass,syst,port,list,cwd,stor,retr,quit"], [],
                       (1.34, 1.37, 1.26)),
    "openssl": Subject("tls", [], [], ["--cover-library", "libssl"], (2.07, 1.64, 1.16)),
}


def run_boofuzz(args: argparse.Namespace, out: Path, server: list[str]) -> int:
    """Gives the number of tests."""
    (out / "corpus").mkdir(parents=True)
    subprocess.run(["taskset", "-c", args.core, "unshare", "--net", "--pid", "--kill-child",
                    sys.executable, str(common.ROOT / "bench/spfuzz_boofuzz.py"),
                    SUBJECTS[args.server].protocol, "corpus", str(args.seconds), str(PORT),
                    *server],
                   cwd=out, env={**os.environ, "PYTHONPATH": str(args.boofuzz.absolute())},
                   check=True)
    return len(list((out / "corpus").iterdir()))


def measure(out: Path, reading: list[str],
            server: list[str]) -> tuple[dict[str, Any], list[common.Point]]:
    """The coverage of the cases, and their edges by the time at which each was written."""
    written = {path.name: path.stat().st_mtime for path in (out / "corpus").iterdir()}
    names = sorted(written, key=written.__getitem__)
    growth = out.absolute() / "growth.jsonl"
    done = subprocess.run([str(common.NEARMISS.absolute()), "cover", *reading, *names,
                           "--json", "--growth", str(growth), "--", *server],
                          cwd=out / "corpus", stdout=subprocess.PIPE, check=True)
    steps = map(json.loads, growth.read_text().splitlines())
    return json.loads(done.stdout), [
        (written[step["input"]] - written[names[0]], step["edges"]["covered"]) for step in steps]


def cell(figures: dict[str, int], baseline: dict[str, int]) -> str:
    return (f"{figures['covered']:,} ({figures['covered'] / figures['total']:.1%}, "
            f"×{figures['covered'] / baseline['covered']:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boofuzz", type=Path, help="a checkout that this Python can import")
    parser.add_argument("-o", dest="out", type=Path, required=True, help="a new folder")
    parser.add_argument("--server", choices=SUBJECTS, default="proftpd")
    parser.add_argument("--seconds", type=int, default=120, help="for each of the four rows")
    parser.add_argument("--core", default="0")
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    subject = SUBJECTS[args.server]
    full = ["--method", "spfuzz", *subject.messages]
    campaigns: dict[str, list[str]] = {
        "content only": [*full, "--levels", "content"], "full": full,
        f"whole {subject.protocol}": [],
    }

    rows: list[list[object]] = []
    curves, baseline = {}, None
    for name in ["boofuzz", *campaigns]:
        out = args.out / name.replace(" ", "-")
        with tempfile.TemporaryDirectory() as fuzzed, tempfile.TemporaryDirectory() as measured:
            script = str(common.ROOT / f"examples/servers/{args.server}.sh")
            server = [script, fuzzed, str(PORT)]
            if name == "boofuzz":
                tests = run_boofuzz(args, out, server)
                reading = [AS_SENT, "--input-format", "aflnet"]
            else:
                options = [*campaigns[name], *subject.settings, "-t", f"{args.seconds}s"]
                tests = common.campaign(subject.protocol, out, options, server,
                                        cores=args.core)["tests"]
                reading = [subject.protocol, *subject.settings]
            result, curve = measure(out, reading + subject.measured, [script, measured, str(PORT)])
        baseline = baseline or result
        curves[name] = [*curve, (max(args.seconds, curve[-1][0]), curve[-1][1])]
        rows.append([name, f"{tests:,}", *(cell(result[kind], baseline[kind]) for kind in KINDS)])
    rows.append(["the paper, full", "", *(f"×{ratio}" for ratio in subject.paper_ratios)])

    print(common.table(["Fuzzer", "Tests", *map(str.capitalize, KINDS)], rows))
    common.plot(args.out / "edges.svg", f"Edges of {args.server}", "seconds", "edges taken", curves)
    print(f"\nEdges over time: {args.out / 'edges.svg'}")


if __name__ == "__main__":
    main()
