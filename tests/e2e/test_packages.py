import re
import shutil
import subprocess

import pytest

from harness import BUILD, nearmiss


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def commands():
    return re.findall(r"^  ([a-z]+)  +\S", nearmiss("--help").stdout, re.MULTILINE)


def options(command):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", nearmiss(command, "--help").stdout, re.MULTILINE)


def completions(line):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _nearmiss; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return output("bash", "-c", script, BUILD / "packaging/nearmiss.bash", *line.split(" ")).split()


def test_the_man_page_and_the_completion_know_every_command_and_option():
    manual = (BUILD / "packaging/nearmiss.1").read_text().replace("\\&", "").replace("\\-", "-")
    assert {"merge", "report"} <= set(commands()) <= set(completions("nearmiss "))
    for command in commands():
        section = manual.split(f".SS nearmiss {command} ")[1].split(".SS")[0]
        assert all(option in section for option in options(command))
        assert set(completions(f"nearmiss {command} --")) == {*options(command), "--help"}


def test_completion_offers_protocols_and_choices_and_leaves_the_rest_to_the_shell():
    assert completions("nearmiss fuzz sm") == ["smtp"]
    assert completions("nearmiss fuzz ftp --executor re") == ["reuse", "restart"]
    assert completions("nearmiss fuzz ftp -o ") == []
    assert completions("nearmiss fuzz ftp -- ./server --") == []


def check_installation(prefix, folder):
    """The installed program finds a planted fault with its shim, from a folder of its own."""
    for name in ("bin/nearmiss-slurm", "share/man/man1/nearmiss.1.gz",
                 "share/bash-completion/completions/nearmiss", "share/nearmiss/protocols/ftp.nm",
                 "share/doc/nearmiss/copyright"):
        assert (prefix / name).is_file()
    done = subprocess.run(
        [prefix / "bin/nearmiss", "fuzz", "smtp", "--method", "sfsnp", "--only", "helo",
         "--executor", "fork", "-o", "out", "--", prefix / "lib/nearmiss/examples/smtp"],
        cwd=folder, capture_output=True, text=True, timeout=180)
    assert done.returncode == 1, done.stderr
    assert "planted_long_domain" in (folder / "out/summary.json").read_text()


def test_an_installation_works_outside_the_checkout(scratch):
    output("cmake", "--install", BUILD, "--prefix", scratch / "my prefix")
    check_installation(scratch / "my prefix", scratch)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this system makes no .deb")
def test_the_deb_names_its_libraries_and_works_where_it_is_unpacked(scratch):
    output("cpack", "-G", "DEB", "-B", scratch, cwd=BUILD)
    (package,) = scratch.glob("nearmiss_*.deb")
    assert "libjansson" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, scratch / "root")
    check_installation(scratch / "root/usr", scratch)
