"""No command destroys a file: not an input, and no other without --force."""
import os
import shutil

import pytest

from harness import BUILD, ROOT, nearmiss

NOTES = ROOT / "examples/notes.nm"
FTP_CASE = 'nearmiss case 1\nprotocol ftp tcp 21\nsend noop "NOOP\\r\\n"\n'
FTP = BUILD / "examples/ftp"


def other_name(path, kind):
    """Another way to the same file."""
    other = path.with_name("other-" + path.name)
    if kind == "symbolic link":
        other.symlink_to(path.name)
    elif kind == "hard link":
        os.link(path, other)
    elif kind == "linked folder":
        other.symlink_to(".")
        return other / path.name
    else:
        return f"{path.parent}/../{path.parent.name}//./{path.name}" if kind == "dots" else path
    return other


@pytest.mark.parametrize("kind", ["same", "dots", "symbolic link", "hard link", "linked folder"])
def test_an_input_is_never_replaced(scratch, kind):
    capture = scratch / "session.pcap"
    shutil.copy(ROOT / "examples/session.pcap", capture)
    case = scratch / "a.case"
    case.write_text(FTP_CASE)
    for command, path, server in ("import", capture, ()), ("minimize", case, ("--", FTP)):
        before = path.read_bytes()
        done = nearmiss(command, path, "-o", other_name(path, kind), "--force", *server, status=2)
        assert "is an input" in done.stderr
        assert path.read_bytes() == before


def test_an_input_inside_a_folder_or_behind_extend_is_one_too(scratch):
    shutil.copy(ROOT / "examples/session.pcap", scratch)
    for words in (("import", scratch, "-o", scratch / "session.pcap"),
                  ("export", scratch, "--as", "pcap", "--conversation", 1, "-o", scratch)):
        assert "is an input" in nearmiss(*words, "--force", status=2).stderr

    nearmiss("gen", NOTES, "-n", 1, "-o", scratch / "cases")
    base = sorted((scratch / "cases").iterdir())[0]
    shutil.copy(NOTES, base)
    (scratch / "mine.nm").write_text(f'extend "cases/{base.name}"\n')
    done = nearmiss("gen", scratch / "mine.nm", "-n", 1, "-o", base.parent, "--force", status=2)
    assert "is an input" in done.stderr
    assert base.read_bytes() == NOTES.read_bytes()


@pytest.mark.parametrize("command", ["import", "minimize", "export", "gen"])
def test_a_file_is_replaced_only_with_force(scratch, command):
    (scratch / "a.case").write_text(FTP_CASE)
    out = scratch / "out"
    out.mkdir()
    words, server = {
        "import": ((ROOT / "examples/session.pcap", "-o", out / "mine.nm"), ()),
        "minimize": ((scratch / "a.case", "-o", out / "small.case"), ("--", FTP)),
        "export": ((scratch / "a.case", "--as", "raw", "-o", out), ()),
        "gen": ((NOTES, "-n", 1, "-o", out), ()),
    }[command]
    nearmiss(command, *words, *server)
    written = list(out.iterdir())
    for path in written:
        path.write_text("edited by hand")
    assert "--force" in nearmiss(command, *words, *server, status=2).stderr
    assert {path.read_text() for path in written} == {"edited by hand"}
    nearmiss(command, *words, "--force", *server)
    assert all(path.read_bytes() != b"edited by hand" for path in written)


def test_the_history_beside_an_output_is_not_removed_unasked(scratch):
    (scratch / "a.case").write_text(FTP_CASE)
    (scratch / "small.history-1").write_text("precious")
    nearmiss("minimize", scratch / "a.case", "-o", scratch / "small", "--", FTP, status=2)
    assert (scratch / "small.history-1").read_text() == "precious"


def test_a_device_needs_no_force():
    nearmiss("import", ROOT / "examples/session.pcap", "-o", "/dev/null")


@pytest.mark.parametrize("option", ["--lcov", "--growth"])
def test_a_measurement_replaces_only_an_earlier_one(scratch, option):
    (scratch / "a.case").write_text(FTP_CASE)
    (scratch / "notes").write_text("precious")
    for name, status in ("result", 0), ("result", 0), ("notes", 2), ("a.case", 2):
        nearmiss("cover", "ftp", scratch / "a.case", option, scratch / name, "--", FTP,
                 status=status)
    assert (scratch / "notes").read_text() == "precious"
