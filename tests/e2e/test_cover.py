"""The cover command, against programs whose coverage is known or measured by gcov."""
import json
import subprocess

import pytest

import stock
from harness import BUILD, ROOT, nearmiss

PROGRAMS = ROOT / "tests/e2e/programs"
EXAMPLES = ROOT / "examples"
SERVICE = [EXAMPLES / "service.c", EXAMPLES / "models.c"]
LOGIN = "USER fuzz\r\nPASS fuzz\r\n"
FTP_SESSION = LOGIN + "CWD dir\r\nMKD new\r\nPORT 1,2\r\nQUIT\r\n"


def compile_c(folder, name, *args):
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-pthread", "-o", name, *args], cwd=folder, check=True)
    return folder / name


def write_sessions(folder, sessions):
    (folder / "inputs").mkdir()
    for number, session in enumerate(sessions):
        (folder / "inputs" / f"{number:05}").write_bytes(session.encode())
    return folder / "inputs"


def cover(*args, **options):
    return json.loads(nearmiss("cover", "--json", *args, **options).stdout)


def covered(result):
    return [result[kind]["covered"] for kind in ("functions", "blocks", "edges")]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    compile_c(folder, "libknown.so", "-shared", "-nostdlib", "-s", PROGRAMS / "known_edges.s")
    compile_c(folder, "server", PROGRAMS / "known_edges_server.c", *SERVICE)
    (folder / "calls.nm").write_text(
        'protocol calls over tcp\nmessage call { what: text = "table 0" eol }\n')
    return folder


def cover_known(known, scratch, calls, *options, model="loop"):
    inputs = write_sessions(scratch, [f"{call}\r\n" for call in calls])
    result = cover(known / "calls.nm", inputs, "--cover-library", "libknown", *options, "--",
                   "env", f"LIBRARY={known}/libknown.so", known / "server", "--model", model)
    return result["binaries"][1]


@pytest.mark.parametrize("calls, blocks, edges", [
    (["long_tail 0"], 2, 1), (["long_tail 1"], 3, 2), (["long_tail 1", "long_tail 0"], 3, 3),
    (["short_tail 0"], 2, 1), (["short_tail 1"], 3, 2), (["short_tail 1", "short_tail 0"], 3, 3),
    (["odd_branch 0"], 2, 1), (["odd_branch 1"], 3, 2), (["odd_branch 1", "odd_branch 0"], 3, 3),
    (["table 2"], 2, 1), (["table 0"], 4, 3), (["table 0", "table 2"], 4, 4),
    (["calling 2", "calling 0"], 3, 2), (["calling 0", "calling 2", "calling 1"], 3, 3),
], ids=str)
def test_only_the_edges_really_taken_are_counted(known, scratch, calls, blocks, edges):
    assert covered(cover_known(known, scratch, calls)) == [1, blocks, edges]


@pytest.mark.parametrize("model, executor", [("fork", "reuse"), ("thread", "reuse"),
                                             ("epoll", "restart")])
def test_children_threads_and_new_servers_add_up_to_the_totals(known, scratch, model, executor):
    calls = [f"{function} {number}" for number in (2, 0, 1)
             for function in ("long_tail", "short_tail", "odd_branch", "table", "calling")]
    library = cover_known(known, scratch, calls, "--executor", executor, model=model)
    assert covered(library) == [5, 16, 17]
    assert [library[kind]["total"] for kind in ("functions", "blocks", "edges")] == [5, 16, 17]


def gcov_report(folder):
    text = subprocess.run(["gcov", "--json-format", "--stdout", *folder.glob("*.gcda")],
                          cwd=folder, check=True, capture_output=True, text=True).stdout
    return [file for line in text.splitlines() for file in json.loads(line)["files"]]


@pytest.mark.parametrize("model", ["fork", "thread"])
def test_functions_and_lines_agree_with_gcov(scratch, model):
    """Unaided it would write no counts: its children call _exit, and it never ends."""
    server = compile_c(scratch, "ftp", "-O0", "-g", "--coverage", "-DPLANTED=0",
                       EXAMPLES / "ftp.c", *SERVICE)
    result = cover("ftp", write_sessions(scratch, [FTP_SESSION]), "--share", scratch,
                   "--lcov", scratch / "lines.info", "--", server, "--model", model)

    files = gcov_report(scratch)
    entered = {f["name"]: f["execution_count"] > 0 for file in files for f in file["functions"]}
    never_entered = set(result["binaries"][0]["never_entered"])
    assert entered["on_mkd"] and entered["main"] and not entered["on_allo"]
    assert entered == {name: name not in never_entered for name in entered}

    record = (scratch / "lines.info").read_text().split(f"SF:{EXAMPLES}/ftp.c\n")[1]
    record = record.split("end_of_record")[0].splitlines()
    ours = dict(map(int, line[3:].split(",")) for line in record if line.startswith("DA:"))
    theirs = {line["line_number"]: min(line["count"], 1)
              for file in files if file["file"].endswith("ftp.c") for line in file["lines"]}
    both = ours.keys() & theirs.keys()  # gcov starts a function at its name, DWARF at its brace
    assert len(both) > 100 and [number for number in both if ours[number] != theirs[number]] == []
    assert "FNDA:1,on_mkd" in record and "FNDA:0,on_allo" in record


def test_a_gcov_build_keeps_its_counts_through_a_crash(scratch):
    server = compile_c(scratch, "ftp", "--coverage", "-DPLANTED=1", EXAMPLES / "ftp.c", *SERVICE)
    inputs = write_sessions(scratch, [LOGIN + "MKD a\r\n", LOGIN + "RNTO a\r\n", "QUIT\r\n"])
    done = nearmiss("cover", "ftp", inputs, "--share", scratch, "--", server)
    assert "00001 made the server fail" in done.stderr
    counts = {f["name"]: f["execution_count"]
              for file in gcov_report(scratch) for f in file["functions"]}
    assert (counts["on_mkd"], counts["on_rnto"], counts["on_quit"]) == (1, 1, 1)


@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pie"], ["-static"]], ids=lambda f: f[0])
def test_stripping_changes_no_figure(scratch, flags):
    server = compile_c(scratch, "ftp", "-O2", "-DPLANTED=0", *flags, EXAMPLES / "ftp.c", *SERVICE)
    inputs = write_sessions(scratch, [FTP_SESSION])
    with_symbols = cover("ftp", inputs, "--", server)
    subprocess.run(["strip", server], check=True)
    stripped = cover("ftp", inputs, "--", server)
    assert covered(stripped) == covered(with_symbols)
    assert {"on_mkd", "on_allo"} & set(with_symbols["binaries"][0]["never_entered"]) == {"on_allo"}


def test_stock_proftpd_is_measured_through_its_wrapper_over_many_inputs(scratch):
    inputs = write_sessions(scratch, ["QUIT\r\n"] * 200 + [FTP_SESSION])
    result = cover("ftp", inputs, "--growth", scratch / "growth", "--",
                   *stock.command("proftpd", scratch))
    growth = [json.loads(line) for line in (scratch / "growth").read_text().splitlines()]
    assert result["binaries"][0]["path"].endswith("/proftpd") and len(growth) == 201
    assert result["edges"]["total"] > result["blocks"]["total"] > 20000
    assert result["edges"]["covered"] > growth[-2]["edges"]["covered"] + 500


@pytest.mark.parametrize("flags", [["-O2"], ["-Os"], ["-Os", "-no-pie", "-fno-pie"]], ids=" ".join)
def test_a_stripped_build_without_unwinding_tables_gives_much_the_same_figures(scratch, flags):
    server = compile_c(scratch, "ftp", "-fno-asynchronous-unwind-tables", "-DPLANTED=0", *flags,
                       EXAMPLES / "ftp.c", *SERVICE)
    inputs = write_sessions(scratch, [FTP_SESSION])
    _, blocks, edges = covered(cover("ftp", inputs, "--", server))
    subprocess.run(["strip", server], check=True)
    _, bare_blocks, bare_edges = covered(cover("ftp", inputs, "--", server))
    assert (bare_blocks, bare_edges) == pytest.approx((blocks, edges), rel=0.1)


@pytest.mark.parametrize("options, status, words", [
    ([], 0, "Never entered, of the named functions in ftp:"),
    (["--cover-library", "libnone"], 2, "loaded no library of that name"),
    (["--program", "/bin/cat"], 2, "never ran the program"),
    (["--program", "/etc/passwd"], 2, "/etc/passwd: not an ELF file"),
    (["--connect", "127.0.0.1:2121"], 2, "has to start the server itself"),
], ids=lambda value: value[0] if isinstance(value, list) and value else "")
def test_it_says_what_it_could_not_measure(scratch, options, status, words):
    done = nearmiss("cover", "ftp", write_sessions(scratch, ["QUIT\r\n"]), *options,
                    "--", BUILD / "examples/ftp", status=status)
    assert words in done.stdout + done.stderr
