"""The compilers, libraries, mounts and limits of the machines that people have."""
import os
import re
import shutil
import subprocess

import pytest

from campaigns import PROGRAMS, fuzz, titles
from harness import BUILD, NEARMISS, download_failed

ECHO = PROGRAMS / "echo.nm"


def build(compiler, out, *options, **variables):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    subprocess.run([compiler, "-D_GNU_SOURCE", "-o", out, *options], check=True,
                   env={**os.environ, "AFL_QUIET": "1", **variables})
    return out


@pytest.fixture
def server(scratch):
    return build("gcc", scratch / "echo", PROGRAMS / "echo.c")


@pytest.mark.parametrize("compiler", ["clang-16", "clang-19"])
def test_an_asan_build_starts_and_reports(compiler, scratch):
    echo = build(compiler, scratch / "echo", "-g", "-fsanitize=address", "-DSTALE",
                 PROGRAMS / "echo.c")
    result = fuzz(ECHO, scratch / "out", "--tests", 5, "--executor", "snapshot", server=[echo])
    assert titles(result) == ["heap-use-after-free in drop"]


def test_no_hook_turns_to_the_loader_from_inside_an_allocator(scratch):
    echo = build("gcc", scratch / "echo", "-fno-builtin", "-rdynamic", PROGRAMS / "echo.c",
                 PROGRAMS / "early_allocator.c")
    result = fuzz(ECHO, scratch / "out", "--tests", 20, "--executor", "snapshot", server=[echo],
                  status=0)
    assert result["coverage"]["covered"] > 0


@pytest.mark.parametrize("unused_edges", [70_000, 9_000_000])
def test_an_afl_map_counts_the_edges_of_a_library(unused_edges, scratch):
    """The library registers its guards as instrumented code does, and so before the program."""
    (scratch / "wide.c").write_text(f"""
        void __sanitizer_cov_trace_pc_guard_init(unsigned *start, unsigned *stop);
        static unsigned guards[{unused_edges}];
        __attribute__((constructor)) static void count(void)
        {{ __sanitizer_cov_trace_pc_guard_init(guards, guards + {unused_edges}); }}""")
    library = build("gcc", scratch / "libwide.so", "-shared", "-fPIC", scratch / "wide.c")
    echo = build("afl-clang-fast", scratch / "echo", PROGRAMS / "echo.c", "-Wl,--no-as-needed",
                 library)
    result = fuzz(ECHO, scratch / "out", "--tests", 20, "--executor", "snapshot", server=[echo])
    assert result["coverage"]["source"] == "afl"
    assert result["coverage"]["covered"] > 3 and result["coverage"]["total"] > unused_edges


def test_nothing_needs_a_glibc_after_2_34():
    for binary in (NEARMISS, BUILD / "shim/libshim.so", BUILD / "shim/ids/libids.so"):
        needs = subprocess.check_output(["nm", "--dynamic", binary], text=True)
        # A later glibc renames these two by itself.
        names = re.findall(r"(\w+)@GLIBC_2\.(\d+)", re.sub(r"(__isoc23_|fmod)\S*", "", needs))
        assert names and [name for name, minor in names if int(minor) > 34] == []


SEES_DEEP_MOUNT = """
import errno, os, socket, sys
assert open("deep/page").read() == "text\\n"
assert os.statvfs("deep").f_flag & os.ST_RDONLY
assert socket.socket(socket.AF_UNIX).connect_ex("deep/door") in (errno.ECONNREFUSED, errno.EROFS)
os.execv(sys.argv[1], sys.argv[1:])
"""

OPENS_SOCKET = """
import os, socket, subprocess, sys
door = socket.socket(socket.AF_UNIX)
door.bind(os.path.abspath("deep/door"))
door.listen()
sys.exit(subprocess.call(sys.argv[1:]))
"""


@pytest.mark.parametrize("user", [[], ["--map-root-user"]], ids=["root", "user namespace"])
def test_a_mount_that_fits_under_no_overlay_is_shown_read_only(user, server, scratch):
    """The kernel stacks file systems two deep at most."""
    if os.geteuid() != 0:
        pytest.skip("the stack of mounts needs root")
    script = """set -e; mkdir base once deep; mount -t tmpfs none base; cd base
        mkdir lower u1 w1 u2 w2; echo text > lower/page
        mount -t overlay none -o lowerdir=lower,upperdir=u1,workdir=w1 ../once
        mount -t overlay none -o lowerdir=../once,upperdir=u2,workdir=w2 ../deep
        cd ..; exec "$@" """
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", "python3", "-c",
                           OPENS_SOCKET, "unshare", *user, NEARMISS, "fuzz", ECHO, "-o", "out",
                           "--tests", "5", "--executor", "reuse", "--", "python3", "-c",
                           SEES_DEEP_MOUNT, server], cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def fuzz_under(limit, server, scratch, *options):
    return subprocess.run(["bash", "-c", f'ulimit {limit}; exec "$@"', "bash", NEARMISS, "fuzz",
                           ECHO, "-o", scratch / "out", "--tests", "20", *options, "--", server],
                          capture_output=True, text=True)


@pytest.mark.parametrize("limit", ["-n 24", "-n 900", "-v 100000", "-v 600000"])
def test_a_limit_that_is_too_low_is_named_before_any_test(limit, server, scratch):
    done = fuzz_under(limit, server, scratch)
    assert done.returncode == 3 and f"ulimit {limit}" in done.stderr, done.stderr
    assert not list(scratch.glob("out/**/*.case"))


def test_a_server_that_needs_more_address_space_has_the_limit_named(scratch):
    echo = build("gcc", scratch / "echo", "-fsanitize=address", PROGRAMS / "echo.c")
    done = fuzz_under("-v 8000000", echo, scratch)
    assert done.returncode == 3 and "ulimit -v 8000000" in done.stderr, done.stderr


@pytest.mark.parametrize("limit", ["-S -n 64", "-v 2000000"])
def test_a_limit_that_leaves_room_keeps_snapshots(limit, server, scratch):
    done = fuzz_under(limit, server, scratch, "--executor", "snapshot")
    assert done.returncode == 0, done.stderr


def test_a_malformed_dictionary_line_is_skipped_with_a_warning(server, scratch):
    (scratch / "words").write_text('"one"\nno quotes\n"two"\n')
    result = fuzz(ECHO, scratch / "out", "--tests", 5, "--executor", "snapshot", "--dictionary",
                  scratch / "words", server=[server], status=0)
    assert result["printed"].count("words:2: skipped") == 1


def test_a_long_chain_of_states_is_planned_in_little_memory(scratch):
    count = 300
    (scratch / "chain.nm").write_text(
        "protocol chain over tcp 7100\n"
        + "".join(f'message m{i} {{ command "C{i}" eol }}\n' for i in range(count))
        + "states {\n" + "".join(f"s{i} -> s{i + 1} on m{i}\n" for i in range(count)) + "}\n")
    printed = subprocess.check_output(["bash", "-c", 'ulimit -v 100000; exec "$@"', "bash",
                                       NEARMISS, "plan", scratch / "chain.nm"], text=True)
    assert int(re.search(r"runs (\d+) cases", printed)[1]) >= count * (count - 1)


def test_a_failed_download_fails_only_in_ci(monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception):
        download_failed("no mirror")
    monkeypatch.delenv("CI")
    with pytest.raises(pytest.skip.Exception):
        download_failed("no mirror")
