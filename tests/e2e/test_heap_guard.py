"""Faults that raise no signal, in a plain -O2 build."""
import re
import shutil
import subprocess

import pytest

from campaigns import PROGRAMS, example, folder_of, fuzz, fuzz_until, titles
from harness import ROOT, json_lines, nearmiss

SHELF = ROOT / "examples/shelf.nm"
ECHO = PROGRAMS / "echo.nm"

# By the message that sets it off: a line that does, and the finding.
PLANTED = {
    "name": ("NAME " + "a" * 20, "memory", "heap-buffer-overflow in planted_off_by_one"),
    "trim": ("TRIM   ", "memory", "heap-buffer-underflow in planted_write_before"),
    "sum": ("SUM 33", "memory", "heap-buffer-overflow in planted_read_past"),
    "back": ("BACK 33", "memory", "heap-buffer-underflow in planted_read_before"),
    "drop": ("DROP 1001", "memory", "heap-use-after-free in planted_read_after_free"),
    "mark": ("MARK 0", "memory", "heap-use-after-free in planted_write_after_free"),
    "swap": ("SWAP %", "memory", "double-free in planted_double_free"),
    "split": ("SPLIT a/b", "memory", "invalid-free in planted_invalid_free"),
    "pad": ("PAD 5", "memory", "heap-bytes-in-reply in planted_unset_reply"),
    "read": ("READ 40", "memory", "heap-buffer-overflow in send_parts"),
    "room": ("ROOM 2000000000", "resource", "huge-allocation in planted_any_size"),
}


def replay(message, folder, *options, server, line=None):
    case = folder / "x.case"
    case.write_text(f'nearmiss case 1\nprotocol shelf tcp 7272\n'
                    f'send {message} "{line or PLANTED[message][0]}\\r\\n"\n')
    [shown] = json_lines(nearmiss("replay", case, "--protocol", SHELF, "--json", *options, "--",
                                  *server, status=(0, 1)))
    return shown["finding"], shown["title"]


def compiled(source, folder, *options):
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-g", "-w", "-fno-builtin", PROGRAMS / source, *options,
                    "-o", folder / "server"], check=True)
    return folder / "server"


def apart(result):
    """What is listed because valid sessions cause it too."""
    return re.findall(r"warning: valid sessions cause this too.*?: (.*)", result["printed"])


# libc itself aborts on the bad frees.
@pytest.mark.parametrize("message", sorted(set(PLANTED) - {"swap", "split"}))
def test_each_misuse_is_named_with_its_function(message, scratch):
    assert replay(message, scratch, server=example("shelf")) == PLANTED[message][1:]


def test_the_build_without_faults_shows_none_and_the_switch_turns_the_guard_off(scratch):
    for message in ("name", "pad"):
        assert replay(message, scratch, server=example("shelf-clean")) == (None, None)
    assert replay("name", scratch, "--no-heap-guard", server=example("shelf")) == (None, None)
    result = fuzz(SHELF, scratch / "clean", "--tests", 3000, server=example("shelf-clean"))
    assert result["findings"] == [] and apart(result) == []
    result = fuzz(SHELF, scratch / "off", "--tests", 300, "--only", "name", "--no-heap-guard",
                  server=example("shelf"))
    assert result["findings"] == []


def test_cases_that_damage_the_heap_do_not_count_against_stability(scratch):
    result = fuzz(SHELF, scratch / "out", "--tests", 1500, "--only", "name,mark,trim",
                  server=example("shelf"))
    assert "heap-buffer-overflow in planted_off_by_one" in titles(result)
    assert result["stability"] == 1 and result["stability_sample"] >= 20


@pytest.mark.parametrize("executor, model, message", [
    ("snapshot", "epoll", "sum"), ("fork", "loop", "swap"), ("reuse", "thread", "drop"),
    ("restart", "fork", "name"), ("snapshot", "loop", "pad"), ("snapshot", "fork", "split"),
])
def test_every_executor_has_the_guard(executor, model, message, scratch):
    out, title = scratch / "out", PLANTED[message][2]
    result = fuzz_until([title], SHELF, out, "--only", message, "--executor", executor,
                        server=example("shelf", "--model", model))
    assert result["status"] == 1 and all(finding["confirmed"] for finding in result["findings"])
    text = (folder_of(out, result, title) / "report.txt").read_text()
    if message == "drop":
        assert "A read at offset 31 of a freed block of 32 bytes" in text
        assert "allocated here:\n  #0  planted_" in text and "freed here:\n  #0  planted_" in text
    if shutil.which("valgrind"):
        assert "Memcheck, on the plain server, reports it too" in text


@pytest.mark.parametrize("build", ["shelf", "shelf-asan"])
def test_leaks_are_found_and_are_fixed_with_the_server(build, scratch):
    out = scratch / "out"
    wanted = ["descriptor-leak in planted_lost_file", "memory-leak in planted_lost_copy"]
    result = fuzz_until(wanted, SHELF, out, "--only", "find,page", server=example(build))
    assert titles(result) == wanted and result["status"] == 0
    assert {finding["kind"] for finding in result["findings"]} == {"resource"}
    assert ("steps aside for the server's sanitizer" in result["printed"]) == ("asan" in build)
    assert "loses 100 bytes" in (folder_of(out, result, "memory-leak") / "report.txt").read_text()
    if build == "shelf":
        shown = json_lines(nearmiss("replay", out / "findings", "--json", status=1))
        assert sorted(one["id"] for one in shown) == sorted(f["id"] for f in result["findings"])
        nearmiss("replay", out / "findings", "--", *example("shelf-clean"))


def test_a_leak_is_seen_in_the_first_case_that_shows_it(scratch):
    result = fuzz(SHELF, scratch / "out", "--tests", 3000, "--only", "find",
                  "--executor", "snapshot", server=example("shelf"))
    assert titles(result) == ["memory-leak in planted_lost_copy"]


def test_what_a_connections_own_child_leaves_is_no_leak(scratch):
    result = fuzz(SHELF, scratch / "out", "--tests", 1000, "--only", "find,page",
                  server=example("shelf", "--model", "fork"))
    assert result["findings"] == []


@pytest.mark.parametrize("habit", ["pointers", "pool", "timer", "libc", "leak"])
def test_a_healthy_habit_is_no_fault_and_a_leak_of_valid_sessions_is_listed_apart(habit, scratch):
    result = fuzz(ECHO, scratch / "out", "-t", 2, "--only", "drop", "--executor", "snapshot",
                  server=[compiled("hoarder.c", scratch), habit])
    assert result["findings"] == []
    listed = [line[:55] for line in apart(result)]
    assert listed == (["memory-leak in main. Each such session loses 500 bytes:"] if habit == "leak"
                      else [])


def test_a_random_bit_that_follows_the_filling_for_a_while_is_no_finding(scratch):
    case, starts = scratch / "x.case", scratch / "shared/starts"
    starts.parent.mkdir()
    case.write_text('nearmiss case 1\nprotocol echo tcp 7100\nsend say "SAY hello\\r\\n"\n')
    nearmiss("replay", case, "--protocol", ECHO, "--share", starts.parent,
             "--", compiled("lucky.c", scratch), starts)
    assert starts.stat().st_size > 12


def test_the_guard_steps_aside_for_another_allocator_and_says_so(scratch):
    server = compiled("echo.c", scratch, "-DSTALE", "-rdynamic", PROGRAMS / "early_allocator.c")
    result = fuzz(ECHO, scratch / "out", "--tests", 50, "--executor", "snapshot", server=[server])
    assert "the heap guard steps aside, since the program has an allocator" in result["printed"]
    assert result["findings"] == []


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
@pytest.mark.parametrize("message, sign", [("sum", "SIGSEGV"), ("swap", "SIGTRAP")])
def test_gdb_stops_at_the_fault(message, sign, scratch):
    out = scratch / "out"
    result = fuzz_until([PLANTED[message][2]], SHELF, out, "--only", message,
                        server=example("shelf"))
    done = nearmiss("replay", folder_of(out, result, PLANTED[message][2]), "--gdb", status=None,
                    input="bt\nkill\nquit\n")
    assert sign in done.stdout and "handle_line" in done.stdout, done.stdout + done.stderr
