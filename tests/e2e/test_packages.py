import re
import subprocess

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
