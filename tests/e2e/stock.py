"""Commands that start Debian's own servers, unpacked into the build folder and never installed.

    nearmiss("fuzz", "ftp", ..., "--", *stock.command("proftpd", scratch))
"""
import fcntl
import os
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, download_failed

# A name's port and packages. The libraries that they need, and the system lacks, come with them.
SERVERS = {
    "proftpd": (2121, ["proftpd-core"]),
    "exim": (2525, ["exim4-daemon-light"]),
    "opensmtpd": (2525, ["opensmtpd"]),
    "dnsmasq": (5353, ["dnsmasq-base"]),
    "mosquitto": (1883, ["mosquitto"]),
    "nginx": (8080, ["nginx"]),
    "dovecot": (1143, ["dovecot-core", "dovecot-imapd"]),
    "kamailio": (5060, ["kamailio"]),
    "snmpd": (1161, ["snmpd"]),
    "openssl": (4433, ["openssl"]),
    "openssl-dtls": (4433, ["openssl"]),
    "sshd": (2222, ["openssh-server", "openssh-client"]),
    "dropbear": (2222, ["dropbear-bin"]),
    "strongswan": (500, ["strongswan-charon", "strongswan-swanctl", "strongswan-libcharon",
                         "libstrongswan"]),
    # Only ever unpacked: these have no script.
    "libmodbus": (1502, ["libmodbus-dev", "libmodbus5"]),
    "slurm": (6817, ["slurmctld", "slurmd", "slurm-client", "slurm-wlm-basic-plugins", "munge"]),
}
CACHE = BUILD / "stock"


def command(name, folder, *options, port=None):
    """The server's command line. It keeps its files in folder/name."""
    return ["env", f"UNPACKED={unpacked(name)}", str(ROOT / "examples/servers" / f"{name}.sh"),
            str(folder / name), str(port or SERVERS[name][0]), *options]


def unpacked(name):
    """The tree that holds the server's packages, such as unpacked("exim") / "usr/sbin/exim4"."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        pytest.skip(f"{name} comes from a Debian package, and this system has no apt")
    tree = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            _unpack(SERVERS[name][1], tree)
    return tree


def _apt(*args, cwd=None):
    return subprocess.run(["apt-get", "-o", "Acquire::Retries=3", *args], cwd=cwd, check=True,
                          capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}).stdout


def _download(packages, folder, *options):
    plan = _apt(*options, "--simulate", "--no-install-recommends", "install", *packages)
    libraries = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst lib")]
    _apt(*options, "download", *{*packages, *libraries}, cwd=folder)


def _download_with_own_index(packages, folder):
    """For a system whose index is missing or stale, and which is not ours to change."""
    (CACHE / "index/partial").mkdir(parents=True, exist_ok=True)
    options = ["-o", f"Dir::State::Lists={CACHE / 'index'}", "-o", f"Dir::Cache={CACHE}"]
    _apt(*options, "update")
    _download(packages, folder, *options)


def _unpack(packages, tree):
    work = CACHE / "work"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    try:
        try:
            _download(packages, work)
        except subprocess.CalledProcessError:
            _download_with_own_index(packages, work)
    except subprocess.CalledProcessError as failure:
        download_failed(f"cannot download {' '.join(packages)}: {failure.stderr.strip()}")
    for package in list(work.glob("*.deb")):
        subprocess.run(["dpkg-deb", "--extract", package, work / "tree"], check=True)
    # Exim comes setuid root, which has no place in a build folder.
    subprocess.run(["chmod", "-R", "ug-s", work / "tree"], check=True)
    (work / "tree").rename(tree)
    shutil.rmtree(work)
