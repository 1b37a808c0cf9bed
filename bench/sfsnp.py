#!/usr/bin/env python3
"""SFSNP against boofuzz, over the paper's eight SMTP paths, on the example server.

boofuzz runs in a network namespace of its own, against the server's forking model, so that a crash
costs it no restart. It shares the paths' common starts, and mutates one field at a time.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import BUILD, campaign, table

PATHS = Path(__file__).with_suffix(".paths")
PORT = 2525
SERVER = [str(BUILD / "examples/smtp"), "--model", "fork", "--port", str(PORT)]

# What comes before a message's one argument, the argument, and what comes after.
MESSAGES = {
    "helo": ("HELO ", "client.example", "\r\n"),
    "ehlo": ("EHLO ", "client.example", "\r\n"),
    "mail": ("MAIL FROM:<", "sender@client.example", ">\r\n"),
    "soml": ("SOML FROM:<", "sender@client.example", ">\r\n"),
    "saml": ("SAML FROM:<", "sender@client.example", ">\r\n"),
    "rcpt": ("RCPT TO:<", "postmaster@localhost", ">\r\n"),
    "data": ("DATA", None, "\r\n"),
    "body": ("Subject: hello\r\n\r\n", "Hello.", "\r\n.\r\n"),
    "rset": ("RSET", None, "\r\n"),
    "quit": ("QUIT", None, "\r\n"),
}


def boofuzz_session(boofuzz: Any) -> Any:
    connection = boofuzz.TCPSocketConnection("127.0.0.1", PORT, recv_timeout=0.2)
    session = boofuzz.Session(target=boofuzz.Target(connection=connection), web_port=None,
                              fuzz_loggers=[], fuzz_db_keep_only_n_pass_cases=1,
                              pre_send_callbacks=[lambda target, *_, **__: target.recv()])
    requests: dict[tuple[str, ...], Any] = {(): session.root}
    for line in PATHS.read_text().splitlines():
        names = () if line.startswith("#") else tuple(line.split()[1::2])
        for length in range(1, len(names) + 1):
            if names[:length] in requests:
                continue
            before, argument, after = MESSAGES[names[length - 1]]
            middle = [boofuzz.String(default_value=argument)] if argument else []
            request = boofuzz.Request("-".join(names[:length]), children=[
                boofuzz.Static(default_value=before), *middle, boofuzz.Static(default_value=after)])
            session.connect(requests[names[:length - 1]], request)
            requests[names[:length]] = request
    return session


def run_boofuzz_here(limit: float) -> None:
    """Inside the namespace: prints its count of cases, how many it ran, and the time."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    session = boofuzz_session(__import__("boofuzz"))
    cases = session.num_mutations(max_depth=1)
    with subprocess.Popen(SERVER, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        time.sleep(0.5)
        start = time.monotonic()

        def stop_at_limit(*_: object, **__: object) -> None:
            if time.monotonic() - start > limit:
                raise KeyboardInterrupt

        session.register_post_test_case_callback(stop_at_limit)
        try:
            session.fuzz(max_depth=1)
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()
        print(json.dumps([cases, session.num_cases_actually_fuzzed, time.monotonic() - start]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boofuzz", type=Path, help="the folder that holds the boofuzz package")
    parser.add_argument("--limit", type=float, default=3600,
                        help="stop boofuzz after so many seconds")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        run_boofuzz_here(args.limit)
        return

    with tempfile.TemporaryDirectory() as scratch:
        start = time.monotonic()
        ours = campaign("smtp", Path(scratch) / "out", ["--method", "sfsnp", "--paths", PATHS],
                        SERVER)
        our_time = time.monotonic() - start
        output = subprocess.run(
            ["unshare", "--map-root-user", "--net", sys.executable, Path(__file__).resolve(), ".",
             "--inside", "--limit", str(args.limit)],
            env={**os.environ, "PYTHONPATH": str(args.boofuzz.resolve())}, cwd=scratch, check=True,
            stdout=subprocess.PIPE, text=True).stdout
    cases, ran, their_time = json.loads(output.splitlines()[-1])

    stopped = f", stopped after {ran} cases" if their_time > args.limit else ""
    print(table(["", "Cases", "Seconds"], [
        ["boofuzz", cases, f"{their_time:.1f}{stopped}"],
        ["nearmiss --method sfsnp, start to end", ours["tests"], f"{our_time:.1f}"],
        ["share", f"{ours['tests'] / cases:.1%}",
         f"{'under ' if stopped else ''}{our_time / their_time:.1%}"]]))
    print("\nnearmiss found:", *(finding["title"] for finding in ours["findings"]), sep="\n  ")


if __name__ == "__main__":
    main()
