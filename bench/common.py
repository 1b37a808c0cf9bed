"""What the benchmarks share: building, running a campaign, and showing the results."""
import json
import math
import os
import statistics
import subprocess
from html import escape
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("NM_BUILD", ROOT / "build"))
NEARMISS = BUILD / "nearmiss"

Point = tuple[float, float]
COLOURS = ["#0b62c4", "#c4232d", "#17733a", "#955c00", "#7a3fb8", "#59636e"]


def positive(text: str) -> int:
    """A type of argument."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def program(name: str) -> Path:
    """The program that `make` builds from bench/NAME.c."""
    return BUILD / "bench" / f"{name}_bench"


def campaign(protocol: str, out: Path, options: Sequence[object], server: Sequence[object],
             cwd: Optional[Path] = None, cores: Optional[str] = None,
             under: Sequence[object] = (), nearmiss: Path = NEARMISS) -> dict[str, Any]:
    """Runs a campaign, on the cores given as taskset takes them, and gives its summary."""
    command = [*under, nearmiss, "fuzz", protocol, "-o", out.absolute(), *options, "--", *server]
    pinned = ["taskset", "-c", cores] if cores else []
    done = subprocess.run([*pinned, *map(str, command)], cwd=cwd, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(f"the campaign failed with status {done.returncode}:\n{done.stderr}")
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return summary


def series(out: Path, figure: str) -> list[Point]:
    """A figure of the first worker over time: tests, coverage, rules_covered or states."""
    worker = json.loads(min(out.glob("workers/*/stats.json")).read_text())
    return [(sample["seconds"], sample[figure]) for sample in worker["series"]]


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def spread(values: Sequence[float], style: str = ",.0f") -> str:
    """The median, and the range if there is one."""
    middle, least, most = (format(value, style)
                           for value in (statistics.median(values), min(values), max(values)))
    return middle if least == most else f"{middle} ({least} to {most})"


def ticks(most: float) -> list[float]:
    """Round values from 0 up to the first that is not below the given one."""
    most = most or 1
    scale = 10.0 ** math.floor(math.log10(most / 5))
    step = next(scale * factor for factor in (1, 2, 5, 10) if scale * factor * 5 >= most)
    return [step * i for i in range(math.ceil(most / step) + 1)]


def plot(path: Path, title: str, x_label: str, y_label: str,
         lines: Mapping[str, Sequence[Point]]) -> None:
    """Writes an SVG line plot whose axes start at zero."""
    left, right, top, bottom = 80, 560, 40, 340
    points = [point for line in lines.values() for point in line]
    xs, ys = (ticks(max((point[axis] for point in points), default=0)) for axis in (0, 1))

    def place(x: float, y: float) -> Point:
        return (round(left + (right - left) * x / xs[-1], 1),
                round(bottom - (bottom - top) * y / ys[-1], 1))

    def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    parts = ['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 390" '
             'font-family="sans-serif" font-size="13">',
             '<rect width="740" height="390" fill="white"/>',
             text(left, 22, title, 'font-weight="bold"'),
             text((left + right) / 2, bottom + 40, x_label),
             text(-(top + bottom) / 2, 16, y_label, 'text-anchor="middle" transform="rotate(-90)"')]
    parts += [text(place(x, 0)[0], bottom + 18, f"{x:,.10g}") for x in xs]
    for y in ys:
        level = place(0, y)[1]
        parts += [f'<path d="M{left} {level}H{right}" stroke="#ddd"/>',
                  text(left - 6, level + 4, f"{y:,.10g}", 'text-anchor="end"')]
    for index, (name, line) in enumerate(lines.items()):
        colour = COLOURS[index % len(COLOURS)]
        course = " ".join("{},{}".format(*place(x, y)) for x, y in line)
        parts += [f'<polyline points="{course}" fill="none" stroke="{colour}" stroke-width="2"/>',
                  text(right + 14, top + 10 + 20 * index, name, f'fill="{colour}"')]
    path.write_text("\n".join([*parts, "</svg>", ""]))
