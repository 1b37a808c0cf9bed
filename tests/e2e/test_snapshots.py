"""Snapshots on builds and runtimes that the unit tests lack."""
import os
import shutil
import subprocess
import sys

import pytest

from campaigns import LOGIN, fuzz
from harness import ROOT

# Its workers are older than the connection, and are woken through a socket pair and a lock.
ASYNCIO_SERVER = """
import asyncio

async def converse(reader, writer):
    writer.write(b"220 hello\\r\\n")
    while line := await reader.readline():
        verb = await asyncio.to_thread(line[:4].upper)
        writer.write(b"250 ok\\r\\n" if verb in (b"HELO", b"NOOP") else b"500 no\\r\\n")
    writer.close()

async def main():
    await asyncio.to_thread(print)
    server = await asyncio.start_server(converse, "127.0.0.1", 2525, limit=1 << 22)
    await server.serve_forever()

asyncio.run(main())
"""


@pytest.mark.parametrize("executor", ["snapshot", "reuse"])
def test_an_afl_build_gives_its_map(executor, scratch):
    compiler = shutil.which("afl-clang-fast") or pytest.skip("AFL++ is not installed")
    sources = [ROOT / "examples" / name for name in ("ftp.c", "service.c", "models.c")]
    subprocess.run([compiler, "-D_GNU_SOURCE", "-DPLANTED=0", "-pthread", *sources,
                    "-o", scratch / "ftp"], check=True, env={**os.environ, "AFL_QUIET": "1"})
    result = fuzz("ftp", scratch / "out", *LOGIN, "--tests", 300, "--executor", executor,
                  server=[scratch / "ftp", "--model", "fork"], status=0)
    coverage = result["coverage"]
    assert coverage["source"] == "afl"
    assert 50 < coverage["from_valid_sessions"] <= coverage["covered"] < coverage["total"]


def test_an_interpreter_with_threads_is_rewound_and_not_covered(scratch):
    result = fuzz("smtp", scratch / "out", "--tests", 200, "--executor", "snapshot",
                  "--only", "helo,noop", server=[sys.executable, "-c", ASYNCIO_SERVER])
    assert result["coverage"]["source"] == "none"
    assert result["states"] >= 2 and result["stability"] >= 0.95
    assert not [finding for finding in result["findings"] if finding["kind"] != "accepted"]
