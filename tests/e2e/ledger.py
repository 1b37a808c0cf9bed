"""Builds programs/ledger.c, as edited by a test."""
import subprocess

from campaigns import PROGRAMS

SOURCE = (PROGRAMS / "ledger.c").read_text()
DESCRIPTION = PROGRAMS / "ledger.nm"


def edited(*changes, source=SOURCE):
    """Each change is a text that stands in the source, and what takes its place."""
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    return source


def build(folder, source=SOURCE, flags=("-g",), compiler="gcc", name="ledger"):
    (folder / "src").mkdir(parents=True, exist_ok=True)
    (folder / "src/ledger.c").write_text(source)
    subprocess.run([compiler, *flags, "-o", name, "src/ledger.c"], cwd=folder, check=True)
    return folder / name


def write_case(path, line):
    path.write_text('nearmiss case 1\nprotocol ledger tcp 7100\nsend login "LOGIN sesame\\r\\n"\n'
                    f'send add "{line}\\r\\n"\n')
    return path
