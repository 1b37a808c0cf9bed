#!/usr/bin/env python3
"""Holds the source to the order of folders in SOURCE/order.txt.

usage: check_structure.py SOURCE OBJECTS

OBJECTS holds NAME.c.o for each SOURCE/NAME.c of an acyclic folder.
"""
import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def wrong_includes(source: Path, order: list[str]) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        folder = path.relative_to(source).parts[0]
        if folder not in order:
            yield f"{path}: {folder} has no place in order.txt"
            continue
        later = order[order.index(folder) + 1:]
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            found = re.match(r'\s*#\s*include\s*["<](?:\.\./|src/)*(\w+)/', line)
            if found and found[1] in later:
                yield f"{path}:{number}: {folder} may not include {found[1]}, which comes after it"


def symbols(path: Path, which: str) -> list[str]:
    listing = subprocess.run(["nm", "--extern-only", which, path], check=True, text=True,
                             stdout=subprocess.PIPE).stdout
    return [line.split()[-1] for line in listing.splitlines()]


def circles(source: Path, folder: str, objects: Path) -> Iterator[str]:
    compiled = {path: objects / f"{path.relative_to(source)}.o"
                for path in sorted((source / folder).rglob("*.c"))}
    homes = {name: path for path in compiled for name in symbols(compiled[path], "--defined-only")}
    uses = {path: {homes[name]: name for name in symbols(compiled[path], "--undefined-only")
                   if name in homes}
            for path in compiled}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        yield "files call one another in a circle:" + "".join(
            f"\n  {user} uses {uses[user][used]} of {used}"
            for user, used in zip(circle, circle[1:]))


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, objects = Path(sys.argv[1]), Path(sys.argv[2])
    lines = (source / "order.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    problems = list(wrong_includes(source, [row[0] for row in rows]))
    for row in rows:
        if "acyclic" in row[1:]:
            problems += circles(source, row[0], objects)
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
