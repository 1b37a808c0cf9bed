#!/usr/bin/env python3
"""How many of boofuzz's own request definitions import with the same default message?

boofuzz is the reference, so this runs the checkout's scripts, with sessions, connections and
monitors mocked. It needs a Python that has boofuzz's dependencies, and moves itself to an empty
network namespace first.
"""

import argparse
import contextlib
import importlib
import inspect
import io
import os
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock


def load_requests(script: Path) -> tuple[list[Any], str]:
    """The requests that a script makes, and why boofuzz stopped, if it did."""
    boofuzz: Any = importlib.import_module("boofuzz")
    boofuzz.blocks.REQUESTS.clear()
    requests: list[Any] = []
    construct = boofuzz.Request.__init__

    def record(request: Any, *args: Any, **kwargs: Any) -> None:
        construct(request, *args, **kwargs)
        requests.append(request)

    outward = {name: mock.MagicMock() for name in dir(boofuzz)
               if name in ("Session", "Target") or name.endswith(("SocketConnection", "Monitor"))}
    absent = {name: mock.MagicMock() for name in ("can", "ssl")}
    with mock.patch.multiple(boofuzz, **outward), contextlib.redirect_stdout(io.StringIO()), \
            mock.patch.object(boofuzz.Request, "__init__", record), \
            mock.patch.dict(sys.modules, absent):
        try:
            for value in runpy.run_path(str(script)).values():
                if type(value).__name__ == "Command":  # of click
                    value = inspect.unwrap(value.callback)
                if inspect.isfunction(value) and value.__code__.co_filename == str(script) \
                        and {"s_initialize", "Request"} & set(value.__code__.co_names):
                    value(*[mock.MagicMock()] * value.__code__.co_argcount)
        except Exception as error:
            return requests[:-1], f"boofuzz itself stops: {error!r:.80}"
    return requests, ""


def compare(script: Path, importer: Path) -> Counter[str]:
    text = script.read_text(encoding="utf-8")
    written = text.count("s_initialize(") + text.count(" Request(")
    if written == 0:
        return Counter()
    requests, stopped = load_requests(script)
    ours = subprocess.run([importer, script], capture_output=True, text=True, check=False)
    messages = ours.stdout.splitlines()
    tally = Counter(unrendered=max(written - len(requests), 0))
    remarks = [stopped] if stopped else []
    for index, request in enumerate(requests):
        try:
            verdict = "equal" if messages[index:index + 1] == [request.render().hex()] else "differ"
            remarks += [f"{request.name} differs"] * (verdict == "differ")
        except Exception as error:
            verdict = "unrendered"
            remarks.append(f"boofuzz cannot render {request.name}: {error!r:.80}")
        tally[verdict] += 1
    print(f"{script.name}: {tally['equal']} of {tally.total()}")
    for remark in remarks + ours.stderr.splitlines()[:3] * (tally["differ"] > 0):
        print(f"    {remark}")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of boofuzz")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        os.execvp("unshare", ["unshare", "-rn", sys.executable, *sys.argv, "--isolated"])
    checkout = options.checkout.resolve()
    importer = options.build.resolve() / "bench" / "imported_messages_bench"
    scripts = [*checkout.glob("examples/*.py"), *checkout.glob("request_definitions/*.py")]
    sys.path[:0] = [str(checkout), str(checkout / "examples")]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        total: Counter[str] = sum((compare(path, importer) for path in sorted(scripts)), Counter())
    print(f"{total['equal']} of {total.total()} definitions are equal, {total['differ']} differ, "
          f"and boofuzz renders no message for {total['unrendered']}")


if __name__ == "__main__":
    main()
