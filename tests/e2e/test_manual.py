"""The manual's commands run as they are written and show what it says, and its links hold."""
import functools
import os
import re
import subprocess

import pytest

import manual
from harness import BUILD, ROOT, nearmiss
from manual import PAGES

GUIDES = [page for page in PAGES if page.parent.name == "guides" and any(manual.steps(page))]
BENCHMARKS = sorted({name for page in PAGES
                     for name in re.findall(r"bench/\w+\.py", page.read_text(encoding="utf-8"))})


def name_of(page):
    return str(page.relative_to(ROOT))


def follow(guide, folder):
    """Does what the guide says, in a folder that looks like the checkout."""
    (folder / "build").symlink_to(BUILD.resolve())
    (folder / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "PATH": f"{BUILD.resolve()}:{os.environ['PATH']}", "LC_ALL": "C"}
    ids = {}
    status = 0
    for step in manual.steps(guide):
        if isinstance(step, manual.File):
            with open(folder / step.name, "a" if step.append else "w", encoding="utf-8") as file:
                file.write(step.text)
            continue
        line = re.sub(manual.FINDING_ID, lambda shown: ids.get(shown[0], shown[0]), step.line)
        done = subprocess.run(["bash", "-c", f"(exit {status}); {line}"], cwd=folder,
                              env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace", timeout=180)
        status = done.returncode
        ran = f"$ {line}\n{done.stdout}(exit status {status})"
        missing = [each for each in step.shown if not manual.is_shown(each, done.stdout, ids)]
        assert not missing, ran
        # A command may fail only where the page shows what it then says.
        assert step.shown or status == 0, ran


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.stem)
def test_a_guides_commands_show_what_it_says(guide, scratch):
    follow(guide, scratch)


@pytest.mark.parametrize("transcript", [
    "$ echo findings none\nfindings 6 confirmed\n",
    "$ echo 10 broken\n0 broken\n",
    "$ true\n$ echo $?\n1\n",
    "$ false\n",
    "$ echo found 0123abcd\nfound 845d34e6\n$ echo found 4567abcd\nfound 845d34e6\n"])
def test_a_guide_that_shows_something_else_fails(transcript, tmp_path):
    guide = tmp_path / "guide.md"
    guide.write_text(f"```console\n{transcript}```\n")
    with pytest.raises(AssertionError):
        follow(guide, tmp_path)


@functools.cache
def options_of(command):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", nearmiss(command, "--help").stdout))


def test_the_commands_that_are_not_run_have_only_real_options():
    checked = 0
    for page in PAGES:
        text = "".join(text for info, text in manual.blocks(page) if info == "sh")
        for command, rest in re.findall(r"^nearmiss (\w+)(.*)", text.replace("\\\n", ""), re.M):
            ours = re.split(r" -- | #|'[^']*$| \|", re.sub(r"'[^']*'", "", rest))[0]
            used = set(re.findall(r" (--?[a-z][\w-]*)", ours))
            assert used <= options_of(command), f"{name_of(page)}: nearmiss {command}{rest}"
            checked += 1
    assert checked > 0


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in manual.links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in manual.anchors(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert not broken, "\n".join(broken)


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        targets = {(page.parent / link.partition("#")[0]).resolve() for link in manual.links(page)}
        reached.extend(targets.intersection(PAGES).difference(reached))
    assert [name_of(page) for page in ROOT.glob("docs/**/*.md") if page not in reached] == []


def test_the_pages_that_the_source_names_exist():
    folders = ("bench", "examples", "packaging", "protocols", "scripts", "shim", "src")
    named = {(name_of(file), page.decode())
             for folder in folders for file in (ROOT / folder).rglob("*")
             if file.is_file() and file.suffix != ".pyc"
             for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())}
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_a_named_benchmark_runs_as_a_command(benchmark):
    result = subprocess.run([ROOT / benchmark, "--help"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("usage:")
