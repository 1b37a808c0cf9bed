"""The sandbox and the server's start, through the command line, as root and as an ordinary user."""
import os
import select
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, NEARMISS, nearmiss, summary

ORDINARY_USER = 61234


class Bench:
    """A folder with the program and tests/servers/awkward in it, which its user owns."""

    def __init__(self, folder, user):
        self.folder = folder
        self.options = {"cwd": folder}
        shutil.copy(NEARMISS, folder)
        shutil.copy(BUILD / "tests" / "servers" / "awkward", folder)
        if user is not None:
            os.chown(folder, user, user)
            self.options.update(user=user, group=user, extra_groups=[])

    def command(self, lines, *options, server):
        """A campaign whose valid sessions send these lines to the server."""
        (self.folder / "p.nm").write_text(
            "protocol p over tcp\nreply numbered_lines { greets  accept 2yz  reject 5yz }\n"
            + "".join(f'message m{i} {{ command "{line}" fixed  eol fixed }}\n'
                      for i, line in enumerate(lines)))
        return ["./nearmiss", "fuzz", "p.nm", "-o", "out", "--rng", "1", *options, "--", *server]

    def fuzz(self, lines, *options, server=("./awkward",), status=0):
        command = self.command(lines, "--tests", "10", "--executor", "reuse", *options,
                               server=server)
        done = subprocess.run(command, capture_output=True, text=True, timeout=180, **self.options)
        assert done.returncode == status, done.stdout + done.stderr
        return summary(self.folder / "out")


@pytest.fixture(params=["caller", "ordinary user"])
def bench(request, scratch):
    if request.param == "caller":
        return Bench(scratch, None)
    if os.geteuid() != 0:
        pytest.skip("the caller is an ordinary user already")
    return Bench(scratch, ORDINARY_USER)


def test_a_campaign_writes_only_to_the_shared_folder(bench):
    subprocess.run("mkdir logs; echo ours > kept", shell=True, check=True, **bench.options)
    server = ["sh", "-c", "echo its > kept && touch new logs/new && exec ./awkward --drop-root"]
    assert bench.fuzz(["echo"], "--share", "logs", server=server)["tests"] > 0
    assert (bench.folder / "kept").read_text() == "ours\n"
    assert not (bench.folder / "new").exists()
    assert (bench.folder / "logs" / "new").exists()


SHOUTER = """
import os, socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
for host in ("239.1.2.3", "255.255.255.255", "192.0.2.255", "127.0.0.1"):
    s.sendto(b"inside", (host, 7102))
assert s.connect_ex(("10.9.9.9", 7102)) != 0
os.execv("./awkward", ["./awkward"])
"""

# It stands for the user's machine: a network of its own, with a cable and a route to everywhere.
LISTENER = """
import socket, subprocess, sys
subprocess.run("ip link set lo up; ip link add out type veth peer name far; ip link set far up;"
               "ip addr add 10.9.9.9/24 dev out; ip link set out up; ip route add default dev out",
               shell=True, check=True)
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("", 7102))
s.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("239.1.2.3") + bytes(4))
subprocess.run(sys.argv[1:], check=True)
s.sendto(b"outside", ("239.1.2.3", 7102))
print("first heard:", s.recv(100))
"""


def test_nothing_that_the_server_sends_leaves_the_sandbox(bench):
    command = bench.command(["echo"], "--tests", "10", "--executor", "reuse",
                            server=["/usr/bin/python3", "-c", SHOUTER])
    unshare = ["unshare", "--net"]
    if "user" in bench.options or os.geteuid() != 0:
        unshare += ["--user", "--map-current-user", "--keep-caps"]
    done = subprocess.run([*unshare, "/usr/bin/python3", "-c", LISTENER, *command],
                          capture_output=True, text=True, timeout=180, **bench.options)
    assert "first heard: b'outside'" in done.stdout, done.stdout + done.stderr


def test_a_daemon_that_listens_late_and_leaks_is_fuzzed_with_no_finding(bench):
    result = bench.fuzz(["leak_children", "leak_descriptors", "leak_memory"],
                        server=["./awkward", "--daemon", "--listen-after", "100"])
    assert result["tests"] > 0 and result["findings"] == []


def descendants(pid):
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [each for child in map(int, children) for each in [child, *descendants(child)]]


def watch_family(pid):
    """A descriptor for each descendant, by its name, that becomes readable when it ends."""
    family = {}
    for each in descendants(pid):
        try:
            name = Path(f"/proc/{each}/comm").read_text().strip()
            family[os.pidfd_open(each)] = name
        except OSError:
            continue
    return family


def test_no_process_is_left_after_kill_9(bench):
    command = bench.command(["echo"], "-t", "150s", server=["./awkward", "--daemon", "--fork"])
    family = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **bench.options) as fuzzer:
        out = bench.folder / "out"
        while not ((out / "summary.json").exists() and summary(out)["tests"] > 0):
            assert fuzzer.poll() is None
            time.sleep(0.05)
        while "awkward" not in family.values():
            assert fuzzer.poll() is None
            family.update(watch_family(fuzzer.pid))
        fuzzer.kill()
    for fd, name in family.items():
        ending = select.poll()
        ending.register(fd, select.POLLIN)
        assert ending.poll(60_000), f"{name} is still there"
        os.close(fd)


@pytest.mark.parametrize("options, words", [
    (["--share", "absent", "--", "true"], "--share absent: there is no such folder"),
    (["--forward", "70000", "--", "true"], "--forward 70000: expected a port"),
    (["--rate", "5", "--", "true"], "--rate needs --connect"),
    (["--connect", "127.0.0.1"], "expected HOST:PORT"),
    (["--connect", "127.0.0.1:1", "--rate", "0"], "--rate 0: expected"),
    (["--connect", "127.0.0.1:1", "--", "true"], "not both"),
    ([], "no server was given"),
])
def test_a_bad_target_is_refused(options, words, scratch):
    assert words in nearmiss("fuzz", "ftp", "-o", "out", *options, status=2, cwd=scratch).stderr


def test_a_sandbox_that_cannot_be_made_is_explained(scratch):
    # A user who has no id in their own namespace may not make another.
    done = subprocess.run(["unshare", "--user", NEARMISS, "fuzz", "ftp", "-o", "out", "--",
                           "touch", "ran"], capture_output=True, text=True, cwd=scratch)
    assert done.returncode == 3
    assert "cannot make the sandbox" in done.stderr and "--no-sandbox" in done.stderr
    assert not (scratch / "ran").exists()
