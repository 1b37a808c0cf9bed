"""Nothing is lost to kill -9, a full disk, or the death of a worker."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from folders import stored, wait_until, workers
from harness import BUILD, NEARMISS, nearmiss, summary


def fuzz(out, *options, server="smtp"):
    return ["fuzz", "smtp", "-o", out, *options, "--", BUILD / "examples" / server]


@contextlib.contextmanager
def running(out, *options, server="smtp"):
    log = out.with_suffix(".log")
    with open(log, "w") as output:
        process = subprocess.Popen([NEARMISS, *fuzz(out, *options, server=server)], stdout=output,
                                   stderr=output)

    def until(condition):
        wait_until(lambda: process.poll() is not None or condition(), log.read_text)
        assert process.poll() is None, log.read_text()

    try:
        yield process, until
    finally:
        process.kill()
        process.wait()


def work_done(out):
    return [worker["stats"]["tests"] for worker in workers(out)]


def test_a_campaign_resumes_after_kill_9_with_all_that_it_had(scratch):
    out = scratch / "out"
    with running(out) as (_, until):
        until(lambda: any(work_done(out)) and any(out.glob("findings/*")))
        assert "--resume" in nearmiss(*fuzz(out, "--tests", 1), status=2).stderr
        assert "still running" in nearmiss(*fuzz(out, "--resume", "--tests", 1), status=2).stderr
    nearmiss("report", out)
    before, files = summary(out), stored(out)

    nearmiss(*fuzz(out, "--resume", "--tests", 100), status=1)
    after = summary(out)
    assert files.items() <= stored(out).items()
    assert after["tests"] >= before["tests"] + 100 and after["workers"] == 1
    assert after["coverage"]["covered"] >= before["coverage"]["covered"] > 0
    assert after["states"] >= before["states"] > 0
    titles = [finding["title"] for finding in after["findings"]]
    assert len(set(titles)) == len(titles)


@pytest.fixture
def small_disk(scratch):
    """Runs commands where scratch/disk is a file system of 8 MB; gives it as we can see it."""
    (scratch / "disk").mkdir()
    if os.geteuid() != 0:
        pytest.skip("mounting a small disk needs root")
    script = 'mount -t tmpfs -o size=8m small "$0" && echo mounted && cat'
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, scratch / "disk"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield (["nsenter", "--target", str(holder.pid), "--mount"],
               Path(f"/proc/{holder.pid}/root{scratch}/disk"))


def test_a_full_disk_ends_the_campaign_in_plain_words_and_it_resumes(scratch, small_disk):
    enter, disk = small_disk

    def command(*options):
        return [*enter, NEARMISS, *fuzz(scratch / "disk/out", *options, server="smtp-clean")]

    process = subprocess.Popen(command(), stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: process.poll() is not None
                   or (any(work_done(disk / "out")) and (disk / "out/summary.json").exists()))
        with open(disk / "filler", "wb", buffering=0) as filler:
            # A file that is replaced frees its blocks, so go on taking them.
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    filler.write(bytes(8 << 20))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
        complaint = process.communicate()[1]
    finally:
        process.kill()
    assert process.returncode == 3 and "No space left" in complaint and "--resume" in complaint

    files, tests = stored(disk / "out"), summary(disk / "out")["tests"]
    (disk / "filler").unlink()
    done = subprocess.run(command("--resume", "--tests", "100"), capture_output=True, text=True,
                          timeout=180)
    assert done.returncode == 0 and "passed over" not in done.stderr, done.stderr
    assert files and files.items() <= stored(disk / "out").items()
    assert summary(disk / "out")["tests"] >= tests + 100


def test_a_killed_worker_is_replaced_and_the_user_sees_one_campaign(scratch):
    out = scratch / "out"
    with running(out, "-j", "2", server="smtp-clean") as (process, until):
        until(lambda: sum(map(bool, work_done(out))) == 2)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        files = stored(out)
        os.kill(int(children[-1]), signal.SIGKILL)
        until(lambda: sum(map(bool, work_done(out))) == 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(180) == 0

    assert files.items() <= stored(out).items()
    assert sorted(worker["finished"] for worker in workers(out)) == [False, True, True]
    assert workers(out)[-1]["stats"]["imported"] > 0
    assert summary(out)["workers"] == 2 and summary(out)["tests"] == sum(work_done(out))
    assert (out / "report.html").exists()


def test_merged_and_distilled_campaigns_resume_with_all_their_coverage(scratch):
    first, second, both, small = (scratch / name for name in ("1", "2", "both", "small"))
    for seed, out in enumerate((first, second)):
        nearmiss(*fuzz(out, "--rng", seed, "--tests", 1500, server="smtp-clean"))
    nearmiss("merge", first, second, "-o", both)
    nearmiss("merge", both, "--distil", "-o", small)
    assert stored(both) == {**stored(first), **stored(second)}
    assert summary(both)["tests"] == summary(first)["tests"] + summary(second)["tests"]
    assert stored(small).items() < stored(both).items()

    nearmiss(*fuzz(small, "--resume", "--tests", 1, server="smtp-clean"))
    files = workers(small)[-1]["stats"]["coverage"]["files"]
    reached = sum(int(file["reached"], 16).bit_count() for file in files)
    assert reached >= summary(both)["coverage"]["covered"]
