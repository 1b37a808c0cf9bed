#!/usr/bin/python3
"""Checks style sheets for bad syntax, a lost semicolon, and variables that nothing sets."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tinycss2  # type: ignore


def syntax_problems(nodes: list[Any]) -> Iterator[tuple[int, str]]:
    for node in nodes:
        if node.type == "error":
            yield node.source_line, node.message
        elif node.type == "at-rule":
            yield from syntax_problems(tinycss2.parse_rule_list(node.content or []))
        elif node.type == "qualified-rule":
            yield from syntax_problems(node.prelude + tinycss2.parse_declaration_list(node.content))
        elif node.type == "declaration":
            yield from syntax_problems(node.value)
            if ":" in node.value:
                yield node.source_line, f"a semicolon is missing after {node.name}"


def problems(text: str) -> Iterator[tuple[int, str]]:
    yield from syntax_problems(tinycss2.parse_stylesheet(text))
    for use in re.finditer(r"var\((--[\w-]+)\)", text):
        if f"{use[1]}:" not in text:
            yield text.count("\n", 0, use.start()) + 1, f"{use[1]} is never set"


def main() -> int:
    found = [f"{path}:{line}: {problem}" for path in sys.argv[1:]
             for line, problem in problems(Path(path).read_text(encoding="utf-8"))]
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
