"""Reads the manual's pages: their code blocks, links and anchors, and what a guide says to do.

In a guide, a `console` block is a transcript. A line that starts with "$ " is a command, and the
lines below it must be in its output. A block marked `file=NAME` or `append=NAME` is saved as the
reader would save it. An `sh` block is for the reader's own server, and is not run.
"""
import re
from dataclasses import dataclass

from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FINDING_ID = r"\b[0-9a-f]{8,}\b"


@dataclass
class Command:
    line: str
    shown: list[str]


@dataclass
class File:
    name: str
    text: str
    append: bool


def blocks(page):
    """Each fenced block, as the words after its opening fence and its text."""
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The targets of the links and images that stay inside the repository."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """The anchors that GitHub gives the headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE):
        anchor = stem = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        found.add(anchor)
    return found


def steps(page):
    """The files to save and the commands to run, in the reader's order."""
    for info, text in blocks(page):
        if saved := re.search(r"\b(file|append)=(\S+)", info):
            yield File(saved[2], text, saved[1] == "append")
        elif info == "console":
            for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                line, *shown = entry.splitlines()
                yield Command(line, [each for each in shown if each.strip(". ")])


def is_shown(line, output, ids):
    """Whether the output has a line that a page shows, however it is spaced or wrapped.

    "..." stands for any text. Figures vary between runs, so any number stands for any other; but
    0, 100% and a number alone on its line are exact. A finding's id stands for the one that the run
    gave when the page first showed it, which `ids` remembers.
    """
    if line.isdigit():
        return line in output.split("\n")
    pattern = ""
    parts = re.split(rf"(\.\.\.|{FINDING_ID}|\b\d+(?:[.,]\d+)*\b%?)", " ".join(line.split()))
    new_ids = []
    for literal, variable in zip(parts[::2], [*parts[1::2], ""]):
        pattern += re.escape(literal)
        if variable == "...":
            pattern += ".*?"
        elif variable in ("", "0", "100%", "100.0%"):
            pattern += variable and rf"\b{variable}"
        elif variable in ids:
            pattern += ids[variable]
        elif re.fullmatch(FINDING_ID, variable):
            pattern += f"({FINDING_ID})"
            new_ids.append(variable)
        else:
            pattern += r"\d[\d.,]*%?"
    match = re.search(pattern, " ".join(output.split()))
    if match:
        ids.update(zip(new_ids, match.groups()))
    return match is not None
