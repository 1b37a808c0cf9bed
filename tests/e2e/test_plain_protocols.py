"""The built-in protocols that have no layer, on stock servers and real captures."""
import subprocess

import pytest

import stock
from campaigns import LOGIN, PROGRAMS, fuzz
from harness import json_lines, nearmiss, shared

NAMES = ["dns", "http", "http2", "imap", "modbus", "mqtt", "sip", "snmp"]


def modbus_device(folder):
    tree = stock.unpacked("libmodbus")
    [library] = tree.glob("usr/lib/*/libmodbus.so.?")
    subprocess.run(["cc", "-O1", f"-I{tree}/usr/include", PROGRAMS / "modbus_device.c", library,
                    f"-Wl,-rpath,{library.parent}", "-o", folder / "device"], check=True)
    return [folder / "device", 1502]


def server_of(name, folder):
    if name == "libmodbus":
        return modbus_device(folder)
    if name == "nginx-http2":
        return ["env", "LISTEN=http2", *stock.command("nginx", folder)]
    return stock.command(name, folder)


def broken(*args):
    lines = json_lines(nearmiss("check", *args, "--json", status=(0, 1)))
    assert lines
    return [rule for line in lines for rule in line["violated"] + line.get("reply_violated", [])]


# What is accepted is a fault of that server: dnsmasq takes two OPT records, and Net-SNMP a
# GetBulk of version 1.
@pytest.mark.parametrize("protocol, server, options, lacking, accepted", [
    ("http", "nginx", ["--set", "path=index.html", *LOGIN],
     ["upgraded", "fragmented", "closed"], None),
    ("http2", "nginx-http2", ["--set", "path=/index.html"], [], None),
    ("dns", "dnsmasq", ["--set", "name=host.fuzz.test"], ["updated"], "edns-single"),
    ("dns", "dnsmasq", ["--transport", "tcp"], ["updated"], "edns-single"),
    ("mqtt", "mosquitto", LOGIN, [], None),
    ("sip", "kamailio", LOGIN, [], None),
    ("snmp", "snmpd", ["--set", "community=fuzz"], [], "pdus-of-version-2"),
    ("modbus", "libmodbus", [], [], None),
])
def test_a_campaign_reaches_the_states_and_covers_the_rules(protocol, server, options, lacking,
                                                            accepted, scratch):
    result = fuzz(protocol, scratch / "out", "--tests", 400, "--executor", "snapshot", *options,
                  server=server_of(server, scratch), status=0)
    assert result["unreached_states"] == lacking
    assert result["svcov"]["covered"] >= 0.9 * result["svcov"]["rules"]
    rules = {finding["title"].split()[-1] for finding in result["findings"]}
    assert rules <= {accepted}


def test_a_timeout_that_a_short_message_starts_runs_out_in_snapshots_too(scratch):
    result = fuzz("modbus", scratch / "out", "--tests", 3000, "--executor", "snapshot",
                  server=modbus_device(scratch), status=0)
    assert result["stability"] >= 0.95


def test_imap_reaches_every_state_of_a_server_with_no_tls(scratch):
    only = "starttls,login,authenticate,sasl_response,append,select,examine,fetch,idle,done,logout"
    result = fuzz("imap", scratch / "out", "--tests", 1, "--executor", "reuse", "--only", only,
                  *LOGIN, server=server_of("dovecot", scratch), status=0)
    assert result["unreached_states"] == ["secured"]
    assert result["findings"] == []


def test_http2_asks_for_itself_inside_tls(scratch):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost",
                    "-keyout", scratch / "key", "-out", scratch / "certificate"],
                   check=True, capture_output=True)
    listen = f"http2 ssl; ssl_certificate {scratch}/certificate; ssl_certificate_key {scratch}/key"
    result = fuzz("http2", scratch / "out", "--tls", "--tests", 1, "--executor", "reuse",
                  "--only", "preface,request", status=0,
                  server=["env", f"LISTEN={listen}", *stock.command("nginx", scratch)])
    assert "used" not in result["unreached_states"]


@pytest.mark.parametrize("protocol", NAMES)
def test_every_rule_that_needs_no_server_has_a_witness(protocol, tmp_path):
    options = ["--transport", "tcp"] if protocol == "dns" else []
    printed = nearmiss("gen", protocol, *options, "-n", 1, "-o", tmp_path).stdout
    assert "Wrote" in printed and "no witness" not in printed


@pytest.mark.parametrize("protocol, capture, options", [
    ("http", "servers/nginx/session.pcap", []), ("http", "servers/apache2/session.pcap", []),
    ("http2", "servers/nginx-h2c/session.pcap", []), ("dns", "servers/named/session.pcap", []),
    ("dns", "captures/dns-tcp.pcap", ["--transport", "tcp"]),
    ("mqtt", "servers/mosquitto/session.pcap", []), ("mqtt", "captures/mqtt-no-handshake.pcap", []),
    ("imap", "servers/dovecot-imap/session.pcap", []), ("sip", "servers/kamailio/session.pcap", []),
    ("snmp", "servers/snmpd/session.pcap", []),
])
def test_real_clients_break_no_rule_and_auto_knows_them(protocol, capture, options, tmp_path):
    assert broken(protocol, shared(capture), *options) == []
    nearmiss("import", shared(capture), "-o", tmp_path / "x.nm")
    assert f"\nextend {protocol}\n" in (tmp_path / "x.nm").read_text()


def test_the_transport_is_chosen_only_where_a_protocol_has_a_choice():
    assert nearmiss("describe", "dns", "--transport", "tcp").stdout.startswith("dns over tcp 53")
    assert nearmiss("describe", "http", "--transport", "tcp").stdout.startswith("http over tcp 80")
    assert "tcp only" in nearmiss("describe", "http", "--transport", "udp", status=2).stderr
    assert "tcp, udp or tls" in nearmiss("describe", "dns", "--set", "transport=x", status=2).stderr


@pytest.mark.parametrize("default, sent", [
    ('labels("ab.c")', b"\2ab\1c\0"), ('labels("ab.c.", 1)', b"\1c\0"), ('labels(".")', b"\0"),
    ('labels("a", 5)', b"\0"), ('rooted("a")', b"/a"), ('rooted("/a")', b"/a"),
    ('rooted("")', b"/"),
])
def test_constants_for_names_and_paths(default, sent, tmp_path):
    (tmp_path / "p.nm").write_text(f"protocol p over udp\nmessage m {{ v: bytes = {default} }}\n"
                                   f"rule r \"x\" v == x\"{sent.hex()}\"\n"
                                   f"rule s \"x\" v == {default}\n")
    (tmp_path / "sent").write_bytes(sent)
    assert broken(tmp_path / "p.nm", tmp_path / "sent") == []


@pytest.mark.parametrize("name", ["a..b", ".a", "a" * 64])
def test_a_name_that_has_no_wire_form_is_refused(name):
    refusal = nearmiss("describe", "dns", "--set", f"name={name}", status=2).stderr
    assert "between its dots" in refusal
