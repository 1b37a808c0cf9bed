"""The example servers do what their README says, checked with no help from nearmiss."""
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "examples"))
import notes_client as notes  # noqa: E402

LOGIN = b"USER fuzz\r\nPASS fuzz\r\n"


@contextmanager
def connected(name, *options):
    # While this socket is bound, the system gives its port to nobody else, but the server may
    # still take it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = reserved.getsockname()
        command = [BUILD / "examples" / name, "--port", str(address[1]), *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                with wait_for(server, address) as client:
                    yield server, client
            finally:
                server.kill()


def wait_for(server, address):
    while server.poll() is None:
        try:
            return socket.create_connection(address, timeout=60)
        except ConnectionRefusedError:
            time.sleep(0.01)
    pytest.fail(server.stderr.read())


def last_replies(client, request):
    client.sendall(request)
    client.shutdown(socket.SHUT_WR)
    return client.makefile("rb").read()


def notes_request(client, function):
    token = notes.ask(client, notes.HELLO, b"alice")
    return {
        "long_note": notes.request(notes.PUT, token + b"a" * 257),
        "behind_checksum": notes.request(notes.IMPORT, token + notes.with_checksum(b"\x80")),
        "version_zero": notes.request(notes.HELLO, b"a", version=0),
        "format_in_pattern": notes.request(notes.FIND, token + b"%n"),
        "second_commit": notes.request(notes.COMMIT, b"DONE" + token) * 2,
    }[function]


FAULTS = [
    ("ftp", "long_user", b"USER " + b"a" * 129 + b"\r\n", signal.SIGSEGV),
    ("ftp", "format_in_path", LOGIN + b"CWD %n\r\n", signal.SIGSEGV),
    ("ftp", "rename_without_source", LOGIN + b"RNTO a\r\n", signal.SIGSEGV),
    ("ftp", "port_assertion", LOGIN + b"PORT 127,0,0,1,256,1\r\n", signal.SIGABRT),
    ("ftp", "heap_off_by_one", LOGIN + b"MKD " + b"a" * 32 + b"\r\n", None),
    ("ftp", "hidden_site_verb", LOGIN + b"SITE DUMPSTATE\r\n", signal.SIGSEGV),
    ("smtp", "long_domain", b"HELO " + b"a" * 256 + b"\r\n", signal.SIGSEGV),
    ("smtp", "long_address", b"HELO a\r\nMAIL FROM:<" + b"a" * 255 + b"@b>\r\n", signal.SIGSEGV),
    ("smtp", "run_of_spaces", b"VRFY a" + b" " * 33 + b"\r\n", signal.SIGSEGV),
    ("notes", "long_note", None, signal.SIGSEGV),
    ("notes", "behind_checksum", None, signal.SIGSEGV),
    ("notes", "version_zero", None, signal.SIGFPE),
    ("notes", "format_in_pattern", None, signal.SIGSEGV),
    ("notes", "second_commit", None, signal.SIGSEGV),
]


@pytest.mark.parametrize("name, function, trigger, death", FAULTS, ids=[f[1] for f in FAULTS])
def test_a_fault_is_in_its_function_and_not_in_the_clean_build(name, function, trigger, death,
                                                               monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "handle_abort=1")
    for build, expected in ((name, death and -death), (f"{name}-clean", None), (f"{name}-asan", 1)):
        with connected(build) as (server, client):
            last_replies(client, trigger or notes_request(client, function))
            assert (server.wait(60) if expected else server.poll()) == expected
            if expected == 1:
                assert f" in planted_{function} " in server.stderr.read()


@pytest.mark.parametrize("build, reply", [("ftp", b"250"), ("ftp-clean", b"530")])
def test_only_the_faulty_build_deletes_before_login(build, reply):
    with connected(build) as (_, client):
        assert last_replies(client, b"DELE a\r\n").splitlines()[-1].startswith(reply)


@pytest.mark.parametrize("model", ["loop", "fork", "thread", "epoll"])
def test_each_model_serves_a_session_and_counts_its_messages(model, scratch):
    with connected("notes", "--model", model, "--count", scratch / "count") as (_, first):
        port = first.getpeername()[1]
        first.close()
        notes.main(port)
    assert (scratch / "count").read_text() == "1\n" * 7
