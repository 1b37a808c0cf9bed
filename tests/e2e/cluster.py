"""A real Slurm of two nodes, in network and process namespaces of its own. Nothing is installed."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

import stock
from folders import wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=cluster(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket,cred_expire=5
PluginDir={libraries}/slurm-wlm
PlugStackConfig=/dev/null
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
NodeName=node1 NodeHostname=cluster NodeAddr=127.0.0.1 Port=17001
NodeName=node2 NodeHostname=cluster NodeAddr=127.0.0.1 Port=17002
PartitionName=all Nodes=node1,node2 Default=YES
"""

# Slurm resolves no address at all on a machine whose only one is 127.0.0.1.
START = """\
set -e
echo cluster > /proc/sys/kernel/hostname
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mungekey --create --keyfile munge.key
munged --force --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" \\
    --pid-file "$PWD/munge.pid" --log-file "$PWD/munge.log" --seed-file "$PWD/munge.seed"
slurmctld-wlm -D &
for node in node1 node2; do
    slurmd-wlm -D -N $node -d "$(command -v slurmstepd-wlm)" &
done
touch started
wait
"""


class Cluster:
    def __init__(self, holder, home, environment):
        self.holder, self.home, self.environment = holder, home, environment

    def run(self, *command, check=True, cwd=None, **variables):
        done = subprocess.run(["nsenter", "--target", str(self.holder.pid), "--net", "--uts",
                               *map(str, command)], env={**self.environment, **variables}, cwd=cwd,
                              capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 or not check, done.stderr + self.log()
        return done.stdout.strip()

    def kill_task(self, index):
        """kill -9 for an array task's first process. scancel would send SIGTERM before it."""
        descendants = [Path(f"/proc/{self.holder.pid}")]
        for process in descendants:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if f"SLURM_ARRAY_TASK_ID={index}\0".encode() in (process / "environ").read_bytes():
                    return os.kill(int(process.name), signal.SIGKILL)
                for children in process.glob("task/*/children"):
                    descendants += [Path("/proc", pid) for pid in children.read_text().split()]
        raise AssertionError(f"task {index} is not running")

    def log(self):
        return (self.home / "log").read_text()


@contextlib.contextmanager
def two_nodes(home):
    if os.geteuid() != 0:
        pytest.skip("Slurm's node daemon needs root")
    tree = stock.unpacked("slurm")
    (libraries,) = (plugins.parent for plugins in tree.glob("usr/lib/*/slurm-wlm"))
    search = f"{libraries}:{libraries}/slurm-wlm"
    home.mkdir()
    (home / "slurm.conf").write_text(CONFIGURATION.format(home=home, libraries=libraries))
    environment = {"PATH": f"{tree}/usr/sbin:{tree}/usr/bin:{os.environ['PATH']}:/usr/sbin",
                   "LD_LIBRARY_PATH": search, "SLURM_CONF": str(home / "slurm.conf")}
    with open(home / "log", "w") as log:
        holder = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "unshare", "--net", "--uts", "--pid", "--mount-proc",
             "--kill-child", "sh", "-c", START], cwd=home, env=environment, stdout=log, stderr=log)
    try:
        cluster = Cluster(holder, home, environment)
        wait_until(lambda: (home / "started").exists() or holder.poll() is not None, cluster.log)
        assert holder.poll() is None, cluster.log()
        wait_until(lambda: cluster.run("sinfo", "-h", "-o", "%D %t", check=False) == "2 idle",
                   cluster.log)
        yield cluster
    finally:
        holder.kill()
        holder.wait()
