"""What the tests of whole campaigns share."""
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, NEARMISS, nearmiss, summary

LOGIN = ["--set", "user=fuzz", "--set", "password=fuzz"]
PROGRAMS = Path(__file__).parent / "programs"


def example(name, *options):
    return [BUILD / "examples" / name, *options]


def fuzz(protocol, out, *options, server, status=(0, 1), **more):
    """Runs a campaign to its end, and gives its summary with what it printed."""
    done = nearmiss("fuzz", protocol, "-o", out, "--rng", 1, *options, "--", *server,
                    status=status, **more)
    return {**summary(out), "status": done.returncode, "printed": done.stdout + done.stderr}


def titles(result):
    return sorted(finding["title"] for finding in result["findings"])


def fuzz_until(wanted, protocol, out, *options, server, patience=90):
    """Runs a campaign until each wanted word is in a finding's title, then interrupts it."""
    command = [NEARMISS, "fuzz", protocol, "-o", out, "--rng", 1, "-t", patience, *options,
               "--", *server]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.STDOUT, errors="replace") as process:
        while process.poll() is None:
            time.sleep(0.1)
            found = titles(summary(out)) if (out / "summary.json").exists() else []
            if all(any(word in title for title in found) for word in wanted):
                process.terminate()
                break
        printed = process.communicate()[0]
    assert process.returncode in (0, 1), printed
    result = {**summary(out), "status": process.returncode, "printed": printed}
    for word in wanted:
        assert any(word in title for title in titles(result)), f"{word} was not found:\n{printed}"
    return result


def folder_of(out, result, word):
    [finding] = [finding for finding in result["findings"] if word in finding["title"]]
    return out / finding["path"]


def in_own_network(script, *args):
    """Runs a shell script with only a loopback of its own, and ends all that it starts."""
    return subprocess.run(["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork",
                           "sh", "-c", "ip link set lo up\n" + script, "sh", *map(str, args)],
                          capture_output=True, text=True, errors="replace", timeout=150)


AWAIT_PORT = 'until ss -Hltn | grep -q .; do sleep 0.02; done\n'


def status_after_repro(finding, server, port):
    """How a plain server ends when repro.py is run against it: 128 plus a signal's number."""
    done = in_own_network('python=$1 script=$2 port=$3; shift 3; timeout 20 "$@" & server=$!\n'
                          + AWAIT_PORT + '"$python" "$script" 127.0.0.1 "$port"; wait $server',
                          sys.executable, finding / "repro.py", port, *server)
    return done.returncode
