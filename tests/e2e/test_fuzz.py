"""Campaigns on the example servers and on Debian's."""
import json
import shutil
import signal
import subprocess

import pytest

import stock
from campaigns import (LOGIN, example, folder_of, fuzz, fuzz_until, status_after_repro, titles)
from harness import ROOT, json_lines, nearmiss, summary

NOTES = ROOT / "examples" / "notes.nm"
FTP_CRASHES = ["planted_long_user", "planted_format_in_path", "planted_rename_without_source",
               "planted_port_assertion", "planted_hidden_site_verb"]


@pytest.mark.parametrize("model", ["loop", "fork", "thread", "epoll"])
def test_each_planted_fault_is_found_once_under_each_process_model(model, scratch):
    # A hang takes seconds to confirm, so one model stands for all.
    hang = ["planted_endless_rounding"] if model == "loop" else []
    wanted = FTP_CRASHES + hang + ["dele accepted", "planted_heap_off_by_one"]
    out = scratch / "out"
    result = fuzz_until(wanted, "ftp", out, *LOGIN, *([] if hang else ["--skip", "allo"]),
                        server=example("ftp", "--model", model))
    assert len(result["findings"]) == len(wanted), titles(result)
    assert all(finding["confirmed"] for finding in result["findings"])
    assert result["status"] == 1
    assert result["executor"] == "snapshot"
    if model == "loop":
        for name in FTP_CRASHES:
            status = status_after_repro(folder_of(out, result, name), example("ftp"), 2121)
            assert status - 128 in (signal.SIGSEGV, signal.SIGABRT), name


def test_an_asan_build_needs_no_settings_and_shows_its_own_fault(scratch):
    result = fuzz_until(["planted_heap_off_by_one"], "ftp", scratch / "out", *LOGIN,
                        "--only", "user,pass,mkd", server=example("ftp-asan"))
    [finding] = [one for one in result["findings"] if "planted_heap_off_by_one" in one["title"]]
    assert finding["kind"] == "memory"
    assert "heap-buffer-overflow" in (scratch / "out" / finding["path"] / "report.txt").read_text()


def test_the_fault_free_build_gives_no_finding(scratch):
    result = fuzz("ftp", scratch / "out", *LOGIN, "--tests", 20000, server=example("ftp-clean"),
                  status=0)
    assert result["findings"] == []
    assert result["tests"] == 20000
    assert result["stability"] >= 0.95
    assert result["corpus"] == len(list((scratch / "out" / "corpus").iterdir()))
    assert result["coverage"]["covered"] > result["coverage"]["from_valid_sessions"] > 0


def test_a_campaign_ends_at_its_count_of_tests_in_any_stage(scratch):
    for tests in range(1000, 6000, 311):
        result = fuzz("ftp", scratch / str(tests), *LOGIN, "--tests", tests, "--rng", 1,
                      "--executor", "snapshot", server=example("ftp-clean"), status=0)
        assert result["tests"] == tests


@pytest.mark.parametrize("executor,tests", [("snapshot", 6000), ("reuse", 1500)])
def test_a_seed_repeats_the_corpus(executor, tests, scratch):
    def corpus(name, seed):
        fuzz("smtp", scratch / name, "--executor", executor, "--tests", tests, "--rng", seed,
             server=example("smtp-clean"))
        return sorted(path.name for path in (scratch / name / "corpus").iterdir())

    assert corpus("a", 7) == corpus("b", 7) != corpus("c", 8)


@pytest.mark.parametrize("name,protocol,options,executor", [
    ("proftpd", "ftp", LOGIN, "snapshot"),
    ("exim", "smtp", [], "snapshot"),
    ("opensmtpd", "smtp", ["--executor", "snapshot"], "snapshot"),
])
def test_a_stock_server_is_fuzzed_past_its_valid_sessions(name, protocol, options, executor,
                                                          scratch):
    result = fuzz(protocol, scratch / "out", *options, "--tests", 700,
                  server=stock.command(name, scratch))
    assert result["executor"] == executor, result["printed"]
    assert result["coverage"]["source"] == "breakpoints"
    assert result["coverage"]["covered"] > result["coverage"]["from_valid_sessions"]
    assert result["stability"] >= 0.8


LEVEL_FAULTS = {"head": "planted_version_zero", "content": "planted_format_in_pattern",
                "sequence": "planted_second_commit"}


@pytest.mark.parametrize("level", LEVEL_FAULTS)
def test_a_fault_of_one_level_is_found_by_it_and_missed_without_it(level, scratch):
    wanted = [LEVEL_FAULTS[level]] + (["planted_behind_checksum"] if level == "content" else [])
    alone = fuzz_until(wanted, NOTES, scratch / "alone", "--method", "spfuzz", "--levels", level,
                       server=example("notes"))
    without = fuzz(NOTES, scratch / "without", "--method", "spfuzz", "--without", level,
                   "--tests", 5000, server=example("notes"))
    assert alone["status"] == 1
    assert not any(word in title for word in wanted for title in titles(without))


def test_only_and_skip_hold_even_for_a_mutated_command(scratch):
    out = scratch / "out"
    fuzz("ftp", out, *LOGIN, "--only", "user,pass,cwd,dele", "--skip", "dele", "--tests", 5000,
         server=example("ftp-clean"))
    sent = {line["type"] for line in json_lines(nearmiss("check", "ftp", out / "corpus", "--json",
                                                         status=None))}
    assert sent == {"user", "pass", "cwd", "unknown"}


def test_satfuzz_keeps_its_test_file_and_reads_it_back(scratch):
    def selections(out):
        newest = max(out.glob("workers/*/testfile.xml")).read_text()
        assert "<GuidingMesNum>" in newest and "<OptimSeqName>" in newest
        return sum(int(part.split("<")[0]) for part in newest.split("<SelectedNum>")[1:])

    out = scratch / "out"
    fuzz("ftp", out, *LOGIN, "--method", "satfuzz", "--tests", 5000, server=example("ftp-clean"))
    before = selections(out)
    result = json.loads(nearmiss("fuzz", "-o", out, "--resume", "--tests", 200, "--json").stdout)
    assert result["method"] == "satfuzz" and result["tests"] == 5200
    assert before < selections(out) < 2 * before


def test_a_dictionary_word_reaches_the_server(scratch):
    words = scratch / "my words.dict"
    words.write_bytes(b'\xef\xbb\xbfverb="DUMPSTATE"\r\n')
    fuzz_until(["planted_hidden_site_verb"], "ftp", scratch / "out", *LOGIN, "-x", words,
               "--method", "spfuzz", "--only", "user,pass,site", server=example("ftp"))


@pytest.mark.parametrize("arguments,words", [
    (["ftpp", "--", "true"], "ftp"),
    (["ftp", "-t", "soon", "--", "true"], "90s"),
    (["ftp", "--methd", "auto", "--", "true"], "did you mean --method"),
    (["ftp", "--set", "usr=a", "--", "true"], "user"),
    (["ftp", "--fail-on", "bugs", "--", "true"], "crash"),
    (["ftp", "--levels", "deep", "--", "true"], "content"),
    (["ftp", "./server"], "goes after --"),
    (["auto", "--", "true"], "-i"),
])
def test_a_bad_command_line_is_refused_and_leaves_no_folder(arguments, words, scratch):
    done = nearmiss("fuzz", "-o", scratch / "out", *arguments, status=2)
    assert words in done.stderr
    assert not (scratch / "out").exists()


def test_an_afl_build_gives_its_edge_map(scratch):
    sources = [ROOT / "examples" / name for name in ("smtp.c", "service.c", "models.c")]
    subprocess.run(["afl-clang-fast", "-D_GNU_SOURCE", "-DPLANTED=0", "-pthread", "-o",
                    scratch / "smtp", *sources], check=True, capture_output=True)
    result = fuzz("smtp", scratch / "out", "--tests", 2000, server=[scratch / "smtp"], status=0)
    assert result["coverage"]["source"] == "afl"
    assert result["coverage"]["covered"] > result["coverage"]["from_valid_sessions"] > 0


@pytest.mark.parametrize("opener,reply", [("pasv", "227"), ("port", "200")])
def test_fuzzed_transfers_move_data_with_stock_proftpd(opener, reply, scratch):
    files = scratch / "proftpd" / "files"
    files.mkdir(parents=True)
    fuzz("ftp", scratch / "out", *LOGIN, "--only", f"user,pass,{opener},stor,retr", "--tests", 4000,
         "--executor", "snapshot", "--share", files, server=stock.command("proftpd", scratch))
    [stats] = (scratch / "out").glob("workers/*/stats.json")
    completed = {row["message"]: row["hits"]
                 for row in json.loads(stats.read_text())["stats"]["transitions"]
                 if (row["from"], row["to"]) == (reply, "226")}
    assert completed["stor"] > 20 and completed["retr"] > 5
    uploads = [path for path in files.iterdir() if path.is_file() and path.stat().st_size > 0]
    assert len(uploads) > 10


def test_a_conversation_shows_what_was_uploaded(scratch):
    fuzz("ftp", scratch / "out", *LOGIN, "--only", "user,pass,pasv,stor", "--tests", 1,
         server=example("ftp-clean"))
    assert "bytes for the second connection: " in nearmiss("replay", scratch / "out/corpus").stdout


def test_a_campaign_of_format_1_resumes_and_its_findings_replay(scratch):
    out = scratch / "out"
    shutil.copytree(ROOT / "tests" / "fixtures" / "campaign-format-1-satfuzz", out)
    before, cases = summary(out), set((out / "corpus").iterdir())
    done = nearmiss("fuzz", "-o", out, "--resume", "--tests", 50, "--", *example("smtp-clean"))
    assert {finding["state"] for finding in summary(out)["findings"]} == {"fixed"}
    assert "warning" not in done.stderr
    assert summary(out)["tests"] == before["tests"] + 50
    assert titles(summary(out)) == titles(before) and cases <= set((out / "corpus").iterdir())
    replayed = json_lines(nearmiss("replay", out / "findings", "--json", "--", *example("smtp"),
                                   status=1))
    assert sorted(line["title"] for line in replayed) == titles(before)
