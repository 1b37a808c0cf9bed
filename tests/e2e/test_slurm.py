from cluster import two_nodes
from folders import stored, wait_until, workers
from harness import BUILD, NEARMISS, ROOT, nearmiss, summary

SCRIPT = ROOT / "packaging/nearmiss-slurm.sh"
PLANTED = ["planted_long_address", "planted_long_domain", "planted_run_of_spaces"]


def test_a_campaign_on_two_nodes_outlives_a_killed_task_and_ends_in_one_report(scratch):
    out = scratch / "out"

    def logs():
        return [log.read_text() for log in sorted(scratch.glob("nearmiss-*.log"))]

    def until(condition):
        wait_until(lambda: condition() or slurm.run("squeue", "-h") == "", logs)
        assert condition(), logs()

    def figures(name):
        return [worker["stats"][name] for worker in workers(out)]

    with two_nodes(scratch / "cluster") as slurm:
        job = slurm.run("sbatch", "--parsable", "--array=1-2", "--hold", SCRIPT,
                        "smtp", "-o", out, "--", BUILD / "examples/smtp",
                        cwd=scratch, NEARMISS=str(NEARMISS))

        # The first task gets a head start, so that it is sure to have cases that the second lacks.
        slurm.run("scontrol", "release", f"{job}_1")
        until(lambda: any(figures("tests")))
        slurm.run("scontrol", "release", f"{job}_2")
        until(lambda: any(figures("imported_used")[1:]))
        assert sorted(slurm.run("squeue", "-h", "-o", "%N").split()) == ["node1", "node2"]
        nearmiss("report", out)
        assert "still running" in (out / "report.html").read_text()

        files, tests = stored(out), sum(figures("tests"))
        slurm.kill_task(1)
        until(lambda: slurm.run("squeue", "-h", "-o", "%K") == "2")
        slurm.run("scontrol", "requeue", f"{job}_1")
        until(lambda: sum(map(bool, figures("tests"))) == 3)
        until(lambda: len(list(out.glob("findings/*"))) >= len(PLANTED))
        slurm.run("scancel", job)
        until(lambda: slurm.run("squeue", "-h") == "")
        slurm.run(NEARMISS, "report", out)

    assert "restart 1" in logs()[0]
    assert sorted(worker["finished"] for worker in workers(out)) == [False, True, True]
    assert files.items() <= stored(out).items()
    assert summary(out)["tests"] == sum(figures("tests")) > tests
    assert summary(out)["workers"] == 2
    assert sorted(finding["title"].split()[-1] for finding in summary(out)["findings"]) == PLANTED
    assert "still running" not in (out / "report.html").read_text()
