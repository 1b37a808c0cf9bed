"""Servers that are not reached by a plain connection to 127.0.0.1."""
import subprocess
import sys

import pytest

import stock
from campaigns import PROGRAMS, example, folder_of, fuzz, fuzz_until, in_own_network
from harness import ROOT, nearmiss

RELAY = ROOT / "examples" / "relay.nm"
ECHO = PROGRAMS / "echo.nm"


@pytest.fixture
def doorway(scratch):
    subprocess.run(["cc", "-O1", PROGRAMS / "doorway.c", "-o", scratch / "doorway"], check=True)
    return scratch / "doorway"


def over_udp(scratch, more=""):
    path = scratch / "echo.nm"
    path.write_text(ECHO.read_text().replace("over tcp 7100", f"over udp 7100 {more}"))
    return path


def check_found_and_replayed(result, out):
    assert result["states"] >= 1 and result["coverage"]["covered"] > 0
    nearmiss("replay", folder_of(out, result, "SIGSEGV") / "case", status=1)


@pytest.mark.parametrize("way", ["deferred", "address", "device", "group", "joined", "broadcast"])
def test_a_server_is_reached_with_no_option(way, doorway, scratch):
    protocol = ECHO if way in ("deferred", "address", "device") else over_udp(scratch)
    result = fuzz_until(["SIGSEGV"], protocol, scratch / "out", server=[doorway, way])
    assert result["executor"] == "snapshot"
    check_found_and_replayed(result, scratch / "out")


@pytest.mark.parametrize("way, described", [("only-from", False), ("reply-to", True)])
def test_our_port_is_fixed_by_an_option_or_the_description(way, described, doorway, scratch):
    done = nearmiss("fuzz", over_udp(scratch), "-o", scratch / "no", "--", doorway, way, status=3)
    assert "--from-port" in done.stderr
    protocol = over_udp(scratch, "from 7101" if described else "")
    result = fuzz_until(["SIGSEGV"], protocol, scratch / "out",
                        *([] if described else ["--from-port", 7101]), server=[doorway, way])
    check_found_and_replayed(result, scratch / "out")


def test_a_unix_socket_is_found_and_the_script_reaches_it(scratch):
    server = example("relay", "socket", scratch / "its socket")
    result = fuzz_until(["planted_in_greeter"], RELAY, scratch / "out", server=server)
    assert result["executor"] == "snapshot"
    script = folder_of(scratch / "out", result, "planted_in_greeter") / "repro.py"
    done = in_own_network('timeout 20 "$3" "$4" "$5" & until [ -S "$5" ]; do sleep 0.02; done\n'
                          '"$1" "$2" "$5"; wait $!', sys.executable, script, *server)
    assert done.returncode == 128 + 11


def test_a_program_on_standard_input_is_named_as_one_and_then_served(scratch):
    server = example("relay", "stdio")
    assert "--stdio" in nearmiss("fuzz", RELAY, "-o", scratch / "no", "--", *server,
                                 status=3).stderr
    result = fuzz_until(["planted_in_greeter", "planted_in_keeper"], RELAY, scratch / "out",
                        "--stdio", server=server)
    assert result["executor"] == "snapshot"
    folder = folder_of(scratch / "out", result, "planted_in_greeter")
    nearmiss("replay", folder / "case", status=1)
    done = in_own_network('"$@"', sys.executable, folder / "repro.py", "--", *server)
    assert "status: -11" in done.stdout


def test_a_start_script_that_insists_on_loopback_alone_gets_that(scratch):
    server = ["sh", "-c", '! grep -q eth0 /proc/net/dev && exec "$@"', "sh", *example("relay")]
    fuzz_until(["planted_in_keeper"], RELAY, scratch / "out", server=server)


def test_a_socket_that_we_cannot_call_is_named(doorway, scratch):
    done = nearmiss("fuzz", ECHO, "-o", scratch / "out", "--", doorway, "raw", status=3)
    assert "of the kind RAW" in done.stderr


@pytest.mark.parametrize("protocol", ["http", "auto"])
def test_a_client_inside_tls_gives_its_plain_text(protocol, scratch):
    client = "curl -sk --noproxy '*' https://127.0.0.1:$NEARMISS_PORT/from-curl"
    fuzz(protocol, scratch / "out", "--tests", 1, "--client", client,
         server=stock.command("openssl", scratch, "-www"))
    assert any("/from-curl" in path.read_text() for path in (scratch / "out" / "corpus").iterdir())
