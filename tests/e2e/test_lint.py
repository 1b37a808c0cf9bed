"""The project's own checks pass what is right, and fail what is wrong."""
import subprocess

import pytest

from harness import ROOT


def check_structure(folder, order, files):
    (folder / "order.txt").write_text(order)
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if "acyclic" in order:
            subprocess.run(["cc", "-c", path, "-o", f"{path}.o"], check=True)
    done = subprocess.run([ROOT / "scripts/check_structure.py", folder, folder],
                          capture_output=True, text=True)
    assert done.returncode == (1 if done.stdout else 0), done.stderr
    return done.stdout


def calling(name, other):
    return f"int {other}(void);\nint {name}(void) {{ return {other}(); }}\n"


def test_a_folder_includes_only_those_before_it(scratch):
    order = "# two folders\nlow\nhigh\n"
    assert not check_structure(scratch, order, {"high/a.c": '#include "low/b.h"\n'})
    said = check_structure(scratch, order, {"low/deep/b.h": '\n#include "high/a.h"\n'})
    assert "b.h:2: low may not include high" in said


def test_a_new_folder_needs_a_place(scratch):
    assert "extra has no place" in check_structure(scratch, "low\n", {"extra/a.c": ""})


def test_a_circle_of_any_length_is_named(scratch):
    chain = {"loop/a.c": calling("a", "b"), "loop/b.c": calling("b", "c")}
    assert not check_structure(scratch, "loop acyclic\n", chain)
    said = check_structure(scratch, "loop acyclic\n", {"loop/deep/c.c": calling("c", "a")})
    assert all(f"{user}.c uses {used} of" in said for user, used in ("ab", "bc", "ca"))


@pytest.mark.parametrize("sheet, problem", [
    (":root { --ink: red; } a:hover { color: var(--ink); }", None),
    ("a { color red; }", "Expected ':'"),
    ("@media print { a { color: red\n margin: 0; } }", "a semicolon is missing after color"),
    ("a { color: var(--ink); }", "--ink is never set"),
])
def test_style_sheets_are_checked(scratch, sheet, problem):
    (scratch / "a.css").write_text(sheet)
    done = subprocess.run([ROOT / "scripts/lint_css.py", scratch / "a.css"], capture_output=True,
                          text=True)
    assert done.returncode == (1 if problem else 0), done.stderr
    assert (problem or "") in done.stdout
