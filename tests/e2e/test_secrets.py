"""A password stays out of what is published and of cases, and a case still logs in with it."""
import base64
import html
import json
import os
import shutil
import subprocess

import pytest

from campaigns import PROGRAMS, folder_of, fuzz, fuzz_until
from harness import ROOT, json_lines, nearmiss

SECRET = 'Xq7&"zK9\\w-Tr0mb4Lp'
PUBLISHED = {"report.html", "findings.sarif", "junit.xml", "summary.json"}
LONG_LINE = "x" * 300
QUICK = ["--without", "rules", "--executor", "snapshot"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program = tmp_path_factory.mktemp("indiscreet") / "indiscreet"
    subprocess.run(["cc", "-g", "-o", program, PROGRAMS / "indiscreet.c"], check=True)
    return program


def login_of(protocol, secret):
    return secret if protocol == "ftp" else base64.b64encode(f"\0fuzz\0{secret}".encode()).decode()


def shows_secret(path):
    """By pieces that no way of escaping changes, and by their base64 at each alignment."""
    content = path.read_bytes().lower()
    encoded = [base64.b64encode(b"x" * lead + SECRET.encode())[4:-4] for lead in range(3)]
    return any(piece.lower() in content for piece in [b"Tr0mb4Lp", b"Xq7&", *encoded])


@pytest.fixture(scope="module", params=["ftp", "smtp"])
def campaign(request, server, tmp_path_factory):
    protocol, out = request.param, tmp_path_factory.mktemp("campaign") / "out"
    only = "user,pass,cwd,noop" if protocol == "ftp" else "ehlo,auth_plain,noop,vrfy"
    result = fuzz(protocol, out, *QUICK, "--tests", 1500, "--only", only,
                  "--set", f"password={SECRET}", server=[server, login_of(protocol, SECRET)],
                  status=1, umask=0o022)
    [finding] = [out / each["path"] for each in result["findings"] if each["kind"] == "crash"]
    return protocol, out, finding


def assert_private(out):
    files = [path for path in out.rglob("*") if path.is_file()]
    holders = [path for path in files if shows_secret(path)]
    assert out / "campaign.json" in holders
    assert {path.name for path in holders} <= {"campaign.json", "session.pcap", "repro.py"}
    assert [path for path in holders if path.stat().st_mode & 0o077] == []


def test_only_files_for_the_owner_alone_hold_the_secret(campaign):
    _, out, _ = campaign
    assert_private(out)
    for name in PUBLISHED:
        assert (out / name).stat().st_mode & 0o044 == 0o044
    for name in PUBLISHED - {"summary.json"}:
        assert "<password>" in html.unescape((out / name).read_text())


def test_merging_and_exporting_keep_it_so(campaign, scratch):
    _, out, finding = campaign
    nearmiss("merge", out, "-o", scratch / "merged", umask=0o022)
    assert_private(scratch / "merged")
    nearmiss("export", finding, "--as", "raw", "-o", scratch, umask=0o022)
    assert shows_secret(scratch / "case.raw")
    assert (scratch / "case.raw").stat().st_mode & 0o077 == 0


def test_a_case_gets_the_secret_from_its_campaign_or_from_the_user(campaign, server, scratch):
    protocol, out, finding = campaign
    nearmiss("replay", finding, status=1)
    case = shutil.copy(finding / "case", scratch)
    command = ["--", server, login_of(protocol, SECRET)]
    for words in (["replay", case, *command], ["minimize", case, "-o", scratch / "a", *command],
                  ["export", case, "--as", "raw", "-o", scratch],
                  ["cover", protocol, case, *command],
                  ["fuzz", protocol, "-i", scratch, "-o", scratch / "out", *command]):
        assert "--set password=" in nearmiss(*words, status=2).stderr
    nearmiss("check", protocol, case, status=(0, 1))

    (scratch / "pass word").write_bytes(b"\xef\xbb\xbf" + SECRET.encode() + b"\r\n\r\n")
    for words in (["--set", f"password={SECRET}"], ["--set-env", "password=PW"],
                  ["--set-file", f"password={scratch}/pass word"]):
        nearmiss("replay", case, *words, *command, status=1, env={**os.environ, "PW": SECRET})


def test_a_refused_login_is_no_pass_and_set_gives_the_new_one(campaign, server):
    protocol, out, finding = campaign
    changed = ["--", server, login_of(protocol, "other")]
    assert "--set" in nearmiss("replay", finding, *changed, status=3).stderr
    nearmiss("replay", finding, "--set", "password=other", *changed, status=1)
    nearmiss("replay", finding, "--", server, login_of(protocol, SECRET), "fixed")


@pytest.mark.parametrize("words", [["--set-env", "password=NOT_SET_ANYWHERE"],
                                   ["--set-file", "password=/dev/null"], ["--set-env", "password"]])
def test_a_source_with_no_value_is_an_error(words):
    assert words[0] in nearmiss("describe", "ftp", *words, status=2).stderr


def test_a_short_secret_is_masked_in_its_field_and_the_arguments_are_left_out(server, scratch):
    out = scratch / "out"
    fuzz_until(["SIGSEGV"], "ftp", out, *QUICK, "--only", "user,pass,cwd",
               "--set", "password=k9z", server=[server, "k9z", "", "--token=argument"])
    for name in PUBLISHED:
        assert "> PASS k9z" not in html.unescape((out / name).read_text())
        assert "--token" not in (out / name).read_text()
    assert "PASS <password>" in (out / "findings.sarif").read_text()


def test_the_reports_of_a_campaign_in_format_1_are_masked_too(server, scratch):
    out = scratch / "out"
    unmarked = (ROOT / "protocols/ftp.nm").read_text().replace('" secret', '"')
    (scratch / "ftp.nm").write_text(unmarked)
    result = fuzz_until(["SIGSEGV"], scratch / "ftp.nm", out, *QUICK, "--only", "user,pass,cwd",
                        "--set", f"password={SECRET}", server=[server, SECRET])
    case = folder_of(out, result, "SIGSEGV") / "case"
    assert case.read_text().startswith("nearmiss case 1") and shows_secret(case)
    nearmiss("report", out)
    assert [name for name in PUBLISHED if shows_secret(out / name)] == []

    nearmiss("replay", case, status=1)
    nearmiss("fuzz", "-o", out, "--resume", "--tests", 100, status=1)
    assert json.loads((out / "campaign.json").read_text())["campaign"]["is_private"]
    for name in "campaign.json", "corpus", "findings":
        assert (out / name).stat().st_mode & 0o077 == 0


def test_a_case_in_format_2_opens(server):
    case = ROOT / "tests/fixtures/case-format-2"
    nearmiss("replay", case, "--set", f"password={SECRET}", "--", server, login_of("smtp", SECRET),
             status=1)


def ftp_case(scratch, *lines, header=""):
    steps = "".join(f'send {line.split()[0].lower()} "{line}\\r\\n"\n' for line in lines)
    (scratch / "case").write_text(f"nearmiss case 1\nprotocol ftp tcp 21\n{header}{steps}")
    return scratch / "case"


@pytest.mark.parametrize("header, password", [("", "fuzz@example.org"),
                                              ('set password "old"\n', "old")])
def test_set_takes_effect_in_a_case_that_holds_the_old_values(server, scratch, header, password):
    case = ftp_case(scratch, "USER anonymous", f"PASS {password}", f"CWD {LONG_LINE}",
                    header=header)
    [result] = json_lines(nearmiss("replay", case, "--json", "--", server, "new", status=3))
    assert result["refused_at"] == 1
    done = nearmiss("replay", case, "--set", "password=new", "--set", "user=alice",
                    "--", server, "new", status=1)
    assert "> USER alice" in done.stdout


@pytest.mark.parametrize("lines, fault, status", [
    (["RNFR upload.txt", f"RNTO {LONG_LINE}"], "closed", 3),
    ([f"RNFR {LONG_LINE}", "RNTO upload.txt"], "fixed", 0),
    (["NOOP", f"CWD {LONG_LINE}"], "fixed", 0),
])
def test_a_case_is_barred_only_by_refusing_a_valid_step(server, scratch, lines, fault, status):
    case = ftp_case(scratch, "USER anonymous", "PASS fuzz@example.org", *lines)
    nearmiss("replay", case, "--", server, "fuzz@example.org", fault, status=status)


@pytest.mark.parametrize("protocol", ["ftp", "smtp", "http", "imap", "mqtt"])
def test_show_masks_a_secret_in_json_too(protocol, tmp_path):
    def all_bytes(node):
        return bytes.fromhex(node.get("hex", "")) + b"".join(map(all_bytes, node.get("fields", [])))

    lines = json_lines(nearmiss("show", protocol, "--set", f"password={SECRET}", "--json"))
    (tmp_path / "shown").write_bytes(b"".join(map(all_bytes, lines)))
    assert not shows_secret(tmp_path / "shown")
    assert any(line.get("masked") for line in lines)
