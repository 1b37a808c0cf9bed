"""The servers that the comparisons test, and other fuzzers' runs on them.

The TOML file that names their ready binaries is described in docs/internals/benchmarks.md.
"""
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence

import common

Figures = dict[str, Any]
AFL_ENVIRONMENT = {"AFL_NO_AFFINITY": "1", "AFL_SKIP_CPUFREQ": "1", "AFL_NO_UI": "1",
                   "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1", "AFL_SKIP_CRASHES": "1"}


@dataclass
class Subject:
    name: str
    protocol: str
    port: int
    folder: str
    server: list[str]
    transport: str = "tcp"
    seeds: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    scratch: list[str] = field(default_factory=list)
    gcov_server: list[str] = field(default_factory=list)
    gcov_objects: str = ""
    gcov_executor: str = "reuse"
    aflnet: dict[str, list[str]] = field(default_factory=dict)
    aflpp: list[str] = field(default_factory=list)
    nyx_net: str = ""
    has_baseline: bool = False
    boofuzz_server: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)

    def way_in(self) -> list[str]:
        transport = [] if self.transport == "tcp" else [f"--transport={self.transport}"]
        return [f"--port={self.port}", *transport]

    def options(self) -> list[str]:
        """For the built-in description."""
        settings = [f"--set={name}={value}" for name, value in self.parameters.items()]
        return [*settings, *self.way_in()]

    def inputs(self) -> list[str]:
        return ["-i", self.seeds] if self.seeds else []


def load(path: Path, only: Optional[Sequence[str]]) -> list[Subject]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return [Subject(name, **tables[name]) for name in only or tables]
    except KeyError as error:
        raise SystemExit(f"{path}: there is no table {error}") from None
    except (OSError, TypeError, ValueError) as error:
        raise SystemExit(f"{path}: {error}") from None


def folder_of(out: Path, subject: Subject, *parts: object) -> Path:
    return out / subject.name / re.sub(r"\W+", "-", " ".join(map(str, parts)))


def once(out: Path, run: Callable[[Path], Figures]) -> Figures:
    """The figures of a run in that folder. A finished run is kept, and any other begins again."""
    record = out / "figures.json"
    if not record.exists():
        print(f"running {out}", file=sys.stderr)
        subprocess.run(["rm", "-rf", "--", out], check=True)
        out.mkdir(parents=True)
        draft = out / "figures.new"
        draft.write_text(json.dumps(run(out.absolute())))
        draft.rename(record)
    figures: Figures = json.loads(record.read_text())
    return figures


def has_enough(process: "subprocess.Popen[bytes]", is_enough: Callable[[], bool]) -> bool:
    """Waits until that is true, or gives False when the process has ended."""
    while process.poll() is None:
        if is_enough():
            return True
        time.sleep(0.5)
    return False


def run_peer(subject: Subject, out: Path, seconds: float, command: Sequence[object],
             environment: Mapping[str, str],
             is_enough: Callable[[], bool] = lambda: False) -> Figures:
    """Runs another fuzzer on our cores, by isolated.py, and gives what that saw on the wire."""
    cores = ",".join(map(str, os.sched_getaffinity(0)))
    scratch = [f"--scratch={folder}" for folder in subject.scratch]
    settings = [f"{name}={value}" for name, value in environment.items()]
    whole = ["unshare", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child", sys.executable,
             common.ROOT / "bench/isolated.py", out, subject.port, seconds, *scratch, "--",
             "taskset", "-c", cores, "env", *settings, *command]
    with subprocess.Popen(list(map(str, whole)), cwd=subject.folder,
                          stdout=subprocess.PIPE) as process:
        if has_enough(process, is_enough):
            process.kill()  # unshare ignores a gentler signal
            return {}
        printed = process.communicate()[0]
    if process.returncode != 0:
        raise SystemExit(f"the peer failed: see {out / 'log'}")
    figures: Figures = json.loads(printed)
    return figures


def run_aflnet(afl_fuzz: Path, subject: Subject, setting: str, seconds: float, out: Path,
               is_enough: Callable[[], bool] = lambda: False) -> Figures:
    command = [afl_fuzz.absolute(), "-i", subject.seeds, "-o", out / "afl", "-m", "none",
               "-N", f"{subject.transport}://127.0.0.1/{subject.port}", *subject.aflnet[setting]]
    return run_peer(subject, out, seconds, command, AFL_ENVIRONMENT, is_enough)
