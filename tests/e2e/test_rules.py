"""check, svcov, gen and plan, and the rules in a campaign."""
import json

import pytest

import stock
from harness import BUILD, ROOT, json_lines, nearmiss, shared, summary

LOGIN = ["--set", "user=fuzz", "--set", "password=fuzz"]
TABLE_1 = ROOT / "bench/sfsnp.paths"


def result(*args):
    return json.loads(nearmiss(*args, "--json").stdout)


def raw(folder, name, *lines):
    path = folder / name
    path.write_bytes("".join(line + "\r\n" for line in lines).encode())
    return path


@pytest.mark.parametrize("marking, fuzzed", [("none", 64), ("paper", 32), ("pair", 19)])
def test_plan_gives_the_papers_figures_on_its_table_1(marking, fuzzed, tmp_path):
    deliver = "rcpt s5 data s6 dot s7"
    middles = [f"mail s2 {deliver}", f"saml s3 {deliver}",
               f"soml s4 rcpt s5 rset s1 mail s2 {deliver}",
               f"mail s2 {deliver} rset s1 mail s2 {deliver}"]
    paths = raw(tmp_path, "paths", *(f"s0 {greeting} s1 {middle} quit s8"
                                     for middle in middles for greeting in ("helo", "ehlo")))
    plan = result("plan", "--paths", paths, "--marking", marking)
    steps = [step for path in plan["paths"] for step in path["steps"]]
    assert (plan["steps"], plan["fuzzed"]) == (64, fuzzed)
    assert (len(steps), sum(step["fuzz"] for step in steps)) == (64, fuzzed)


def test_plan_refuses_a_path_that_leaves_the_machine(tmp_path):
    paths = raw(tmp_path, "my paths", "start helo greeted", "start helo greeted data mail_data")
    done = nearmiss("plan", "smtp", "--paths", paths, status=2)
    assert "my paths:2: in smtp, data does not lead from greeted to mail_data" in done.stderr


def test_plan_leaves_out_skipped_messages():
    plan = result("plan", "ftp", "--only", "user,pass,cwd,quit")
    sent = {step["message"] for path in plan["paths"] for step in path["steps"]}
    assert sent == {"user", "pass", "cwd", "quit"}


def test_check_names_the_message_and_the_rule(tmp_path):
    session = raw(tmp_path, "session", "HELO a", "RCPT TO:<\x1b@b>", "QUIT")
    lines = json_lines(nearmiss("check", "smtp", session, "--json", status=1))
    assert [(line["index"], line["type"], line["violated"]) for line in lines] == [
        (0, "helo", []), (1, "rcpt", ["local-part-syntax", "rcpt-after-mail"]), (2, "quit", [])]
    assert bytes.fromhex("".join(line["hex"] for line in lines)) == session.read_bytes()
    text = nearmiss("check", "smtp", session, status=1).stdout
    assert "breaks rcpt-after-mail (RFC 5321 3.3)" in text and "\x1b" not in text


def test_svcov_takes_the_papers_generalisations(tmp_path):
    raw(tmp_path, "one", "HELO a_b")
    raw(tmp_path, "two", "HELO a_b", "RSET x")
    assert result("svcov", "smtp", tmp_path)["covered"] == ["domain-syntax"]
    assert {"id": "nothing-surplus", "cause": "violated only together with domain-syntax"} in \
        result("svcov", "smtp", tmp_path)["uncovered"]
    assert len(result("svcov", "smtp", tmp_path, "-k", 2)["covered"]) == 2
    assert result("svcov", "smtp", tmp_path, "-j", 2)["covered"] == []
    assert result("svcov", "smtp", tmp_path, "-k", 2, "-j", 2)["covered"] == ["domain-syntax"]


@pytest.mark.parametrize("protocol", ["ftp", "smtp"])
def test_each_generated_case_breaks_its_rule_alone_as_raw_bytes(protocol, tmp_path):
    rules = result("describe", protocol)["rules"]
    expected = {rule["id"] for rule in rules if not rule["implied_by"] and not rule["live"]}
    assert len(rules) >= 50 and len(expected) >= 0.95 * len(rules)

    nearmiss("gen", protocol, "-o", tmp_path / "cases")
    nearmiss("export", tmp_path / "cases", "--as", "raw", "-o", tmp_path / "raw")
    violated = {}
    for line in json_lines(nearmiss("check", protocol, tmp_path / "raw", "--json", status=1)):
        violated.setdefault(line["input"], set()).update(line["violated"])
        assert line["blocked"] == [], line
    assert len(violated) == len(list((tmp_path / "cases").iterdir()))
    for path, ids in violated.items():
        assert len(ids) == 1 and min(ids) in path, (path, ids)
    assert set(result("svcov", protocol, tmp_path / "raw")["covered"]) == expected


@pytest.mark.parametrize("protocol, capture, messages", [
    ("ftp", "captures/ftp-ipv4.pcap", 15), ("ftp", "captures/ftp-ipv6.pcap", 22),
    ("smtp", "captures/smtp-bdat.pcap", 5), ("smtp", "captures/smtp-data-client-only.pcap", 5),
    ("ftp", "servers/proftpd/session.pcap", 8), ("smtp", "servers/exim4/session.pcap", 7),
    ("smtp", "servers/opensmtpd/session.pcap", 6)])
def test_real_clients_break_no_rule(protocol, capture, messages):
    lines = json_lines(nearmiss("check", protocol, shared(capture), "--json"))
    assert len(lines) == messages
    assert not any(line["blocked"] for line in lines)


def test_sfsnp_finds_the_papers_three_faults_and_ends(tmp_path):
    nearmiss("fuzz", "smtp", "--method", "sfsnp", "--paths", TABLE_1, "--marking", "pair",
             "-o", tmp_path / "out", "--", BUILD / "examples/smtp", "--model", "fork", status=1)
    titles = " ".join(finding["title"] for finding in summary(tmp_path / "out")["findings"])
    for fault in ("planted_long_domain", "planted_long_address", "planted_run_of_spaces"):
        assert fault in titles


@pytest.mark.parametrize("protocol, server, out_of_reach",
                         [("ftp", "proftpd", 2), ("smtp", "exim", 2)])
def test_a_campaign_covers_every_rule_that_a_stock_server_lets_it_reach(protocol, server,
                                                                        out_of_reach, scratch):
    """Both hang up at QUIT. ProFTPD refuses CCC, and Exim a MAIL that declares a binary body."""
    nearmiss("fuzz", protocol, "--tests", 600, "--rng", 1, "--executor", "snapshot", *LOGIN,
             "-o", scratch / "out", "--", *stock.command(server, scratch), status=(0, 1))
    figures = summary(scratch / "out")
    assert figures["svcov"]["covered"] >= figures["svcov"]["rules"] - out_of_reach
    assert [finding for finding in figures["findings"] if finding["kind"] == "accepted"] == []
