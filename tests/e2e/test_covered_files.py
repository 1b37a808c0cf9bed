"""Coverage follows the connection, into whichever programs and libraries handle it."""
import subprocess
from pathlib import Path

import pytest

from campaigns import PROGRAMS, fuzz
from harness import nearmiss

PROTOCOL = PROGRAMS / "elusive.nm"


@pytest.fixture
def scattered(scratch):
    """Runs a short campaign, and gives its summary with the covered files by name."""
    for name, flags in [("libanswer.so", ["-DANSWER", "-shared", "-fPIC"]), ("listener", []),
                        ("worker", ["-DWORKER", "-L.", "-lanswer", "-Wl,-rpath,$ORIGIN"])]:
        subprocess.run(["cc", "-s", "-o", name, PROGRAMS / "scattered.c", *flags], cwd=scratch,
                       check=True)

    def run(way, executor, *options):
        result = fuzz(PROTOCOL, scratch / "out", "--executor", executor, *options,
                      "--tests", 10 if executor == "restart" else 150,
                      server=["sh", "-c", f"cat /dev/null; exec ./listener {way}"], cwd=scratch,
                      status=0)
        return {**result, "files": {Path(file["path"]).name: file
                                    for file in result["coverage"]["files"]}}
    return run


@pytest.mark.parametrize("way, executor", [
    ("late", "snapshot"), ("late", "restart"), ("unloaded", "fork"), ("unloaded", "reuse"),
    ("exec", "reuse"), ("handed", "reuse"),
])
def test_the_code_that_answers_is_covered_and_named(scattered, scratch, way, executor):
    result = scattered(way, executor)
    files, coverage = result["files"], result["coverage"]
    assert set(files) == {"listener", "libanswer.so"} | ({"worker"} if way in ("exec", "handed")
                                                         else set())
    assert files["libanswer.so"]["covered"] > 3
    assert coverage["covered"] == sum(file["covered"] for file in files.values())
    assert coverage["total"] == sum(file["total"] for file in files.values())
    assert coverage["from_valid_sessions"] > files["listener"]["covered"]
    assert "libanswer.so" in result["printed"]
    assert "libanswer.so" in (scratch / "out/report.html").read_text()


def test_workers_and_later_runs_agree_on_a_file_that_turns_up_late(scattered, scratch):
    first = scattered("late", "snapshot", "-j", 2)
    again = scattered("late", "snapshot", "--resume")
    assert again["files"] == first["files"] and len(first["files"]) == 2


def test_a_file_can_be_left_out(scattered):
    assert set(scattered("exec", "reuse", "--no-cover", "worker")["files"]) \
        == {"listener", "libanswer.so"}


def test_a_library_that_is_named_and_never_loaded_is_an_error(scattered, scratch):
    done = nearmiss("fuzz", PROTOCOL, "-o", "wrong", "--executor", "snapshot", "--tests", 10,
                    "--cover-library", "libanswer", "--cover-library", "libnone",
                    "--", "./listener", "late", cwd=scratch, status=2)
    assert "--cover-library libnone" in done.stderr and "libanswer.so" in done.stderr


def test_a_general_library_is_covered_only_when_it_is_named(scattered, scratch):
    (scratch / "libanswer.so").rename(scratch / "libz.so.9")
    subprocess.run(["cc", "-DWORKER", "-o", "worker", PROGRAMS / "scattered.c", "-L.",
                    "-l:libz.so.9", "-Wl,-rpath,$ORIGIN"], cwd=scratch, check=True)
    assert set(scattered("handed", "reuse")["files"]) == {"listener", "worker"}
    named = scattered("handed", "reuse", "--resume", "--cover-library", "libz")
    assert "libz.so.9" in named["files"]
