"""Runs the built program as a user would."""
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NM_BUILD", ROOT / "build"))
NEARMISS = BUILD / "nearmiss"


def nearmiss(*args, status=0, timeout=180, **options):
    """Runs nearmiss and checks its exit status: one value, several, or None for any."""
    done = subprocess.run([NEARMISS, *map(str, args)], capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)
    if status is not None:
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def summary(out):
    return json.loads((Path(out) / "summary.json").read_text())


def shared(*parts):
    """A path among the reference files beside the checkout; skips the test without it."""
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"../shared/{'/'.join(parts)} is not there")
    return path


def download_failed(reason):
    """Skips the test. In CI it fails instead: a broken mirror must not turn the run green."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
