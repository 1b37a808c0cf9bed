"""Memcheck as the oracle: `-- valgrind SERVER`, with no other setting."""
import subprocess

from campaigns import PROGRAMS, folder_of, fuzz_until
from harness import json_lines, nearmiss


def test_a_report_is_a_finding_of_its_case_unless_valid_sessions_cause_it_too(scratch):
    # Every PUT reads past a block, and a long one also writes past one. Valgrind 3.19 cannot read
    # the DWARF 5 that clang writes.
    server, out = scratch / "moody", scratch / "out"
    subprocess.run(["cc", "-gdwarf-4", "-pthread", "-o", server, PROGRAMS / "moody.c"], check=True)
    result = fuzz_until(["write_past_block"], PROGRAMS / "moody.nm", out,
                        server=["valgrind", server, "sloppy"])

    assert result["status"] == 1
    assert [(one["kind"], one["title"], one["confirmed"]) for one in result["findings"]] == [
        ("memory", "invalid-write in write_past_block", True)]
    folder = folder_of(out, result, "write_past_block")
    assert "0 bytes after a block of size 4" in (folder / "report.txt").read_text()

    [replayed] = json_lines(nearmiss("replay", "--json", folder / "case", status=1))
    assert (replayed["finding"], replayed["id"]) == ("memory", result["findings"][0]["id"])

    assert ("1 report, of Memcheck or of leaks, that valid sessions cause too</summary>"
            "<pre>invalid-read in read_past_block\n</pre>") in (out / "report.html").read_text()
