"""write_file, edit_file and mkdir."""

import os
import re
import resource
import stat
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.conftest import COMMAND, Finished
from tests.fakes import Call, Reply
from tests.tools.turns import details, edit, errors, texts, write
from yoke_py.errors import ToolError
from yoke_py.tools.diff import unified
from yoke_py.tools.edit import edited

FILES = ["--tools", "files"]


def test_writing_makes_parents_and_needs_overwrite(yoker):
    calls = [write("a/b/c.txt", "é\r\n"), write("a/b/c.txt", "lost"), Call("mkdir", {"path": "d/e"})]
    calls += [Call("mkdir", {"path": "d/e"}), write("a/b/c.txt/x"), write("d", overwrite=True)]
    run = yoker.calls(*calls, Call("mkdir", {"path": "a/b/c.txt"}), flags=FILES)
    assert [failed for failed, _ in run.results] == [False, True, False, False, True, True, True]
    assert "overwrite: true" in run.results[1][1]
    assert "a file is in the way" in run.results[4][1]
    assert (yoker.workspace / "a/b/c.txt").read_bytes() == "é\r\n".encode()
    assert (yoker.workspace / "d/e").is_dir()
    assert details(run)[0] == {"diff": "--- /dev/null\n+++ b/a/b/c.txt\n@@ -0,0 +1,1 @@\n+é\r\n"}


def test_a_change_keeps_the_mode_and_the_symlink(yoker):
    script, private = yoker.write("run.sh", "old"), yoker.write("private", "old")
    script.chmod(0o755)
    private.chmod(0o600)
    (yoker.workspace / "link").symlink_to("run.sh")
    calls = [edit("link", "old", "new"), write("private", overwrite=True), write("fresh")]
    texts(yoker.calls(*calls, flags=FILES, umask=0o027))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in yoker.workspace.iterdir()}
    assert modes == {"run.sh": 0o755, "link": 0o755, "private": 0o600, "fresh": 0o640}
    assert (yoker.workspace / "link").is_symlink()
    assert script.read_text() == private.read_text() == "new"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_left_alone(yoker):
    yoker.write("a", "old").chmod(0o444)
    assert errors(yoker.calls(edit("a", "old", "new"), flags=FILES)) == ["a is read-only."]


def test_a_write_that_fails_half_way_leaves_the_old_file(yoker, server):
    path = yoker.write("a.txt", "old")
    server.script = [Reply(calls=[write("a.txt", "x" * 100_000, overwrite=True)]), "done"]
    done = subprocess.run(
        [COMMAND, *server.flags(), *FILES, "-n", "go"],
        env=yoker.env | {"PYTHONDONTWRITEBYTECODE": "1"},
        cwd=yoker.workspace,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert errors(Finished(0, done.stdout, done.stderr)) == ["a.txt was not written: File too large."]
    assert (os.listdir(yoker.workspace), path.read_text()) == (["a.txt"], "old")


def test_an_edit_keeps_the_files_own_form(yoker):
    cases = [
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\nb\n", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\nc\nd\r\n", "b\nc", "x\ny", b"a\r\nx\ny\nd\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"\xef\xbb\xbfa\nb", "a\n", "", b"\xef\xbb\xbfb"),
        (b"caf\xe9 = 1\n\xa9\n", "café = 1", "thé = 2", b"th\xe9 = 2\n\xa9\n"),
        (b"\xc3\xa9 \xff a", "a", "é", b"\xc3\xa9 \xff \xc3\xa9"),
        (b"caf\xe9 = 1\r\n", r"caf\xe9 = 1", r"th\xe9 = 2", b"th\xe9 = 2\r\n"),
        (b"\x93a\x94 \xc3\xa9", r"\x93a", r"\x93b", b"\x93b\x94 \xc3\xa9"),
        (b"'\\xe9' \xe9", r"\xe9", r"\xe8", b"'\\xe8' \xe9"),
        (b"", "", "first\n", b"first\n"),
    ]
    paths = [yoker.write(str(index), case[0]) for index, case in enumerate(cases)]
    texts(
        yoker.calls(*(edit(path, *case[1:3]) for path, case in zip(paths, cases, strict=True)), flags=FILES)
    )
    assert [path.read_bytes() for path in paths] == [case[3] for case in cases]


def test_replace_all_and_the_diff(yoker):
    path = yoker.write("a", "".join(f"{'x' if n in (10, 30) else n}\n" for n in range(1, 100_000)))
    run = yoker.calls(edit("a", "x", "y", replace_all=True), flags=FILES)
    assert texts(run) == ["Edited a in 2 places."]
    assert path.read_text().count("y") == 2
    assert details(run)[0]["diff"] == (
        "--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-x\n+y\n 11\n 12\n 13\n"
        "@@ -27,7 +27,7 @@\n 27\n 28\n 29\n-x\n+y\n 31\n 32\n 33\n"
    )


def test_a_failed_edit_tells_how_to_do_better(yoker):
    source = "import os\n\ndef total(items):\n\treturn sum(items)\n\naaa = os\n"
    path = yoker.write("a.py", source)
    yoker.write("old.txt", b"caf\xe9")
    yoker.write("new.txt", "é")
    yoker.write("wide.txt", "a".encode("utf-16"))
    near = "from line 3:\ndef total(items):\n\treturn sum(items)"
    causes = {
        near: edit("a.py", "def total(items):\n    return sum(items)", "x"),
        "from line 4:\n\treturn sum(items)": edit("a.py", "return sum(item)", "x"),
        "Leave out the line numbers": edit("a.py", "1\timport os", "x"),
        "nor anything like it": edit("a.py", "????", "x"),
        "2 times, first at lines 1 and 6": edit("a.py", "os", "x"),
        "2 times, first at lines 6 and 6": edit("a.py", "aa", "x"),
        "old_text is empty": edit("a.py", "", "x"),
        "the same": edit("a.py", "import", "import"),
        "does not exist": edit("gone", "a", "b"),
        "Latin-1 has no '→'": edit("old.txt", "caf", "→"),
        "line 1:\ncaf\\xe9": edit("old.txt", "cafe", "x"),
        "not found": edit("new.txt", r"\xa9", "x"),
        "UTF-16": edit("wide.txt", "a", "b"),
    }
    for cause, text in zip(causes, errors(yoker.calls(*causes.values(), flags=FILES)), strict=True):
        assert cause in text
    assert path.read_text() == source


def test_large_edits_are_answered_or_refused(yoker):
    path = yoker.write("a", "ab ab ab\n" * 500_000)
    calls = [edit("a", "ab ab ba\n" * 5000, "x"), edit("a", "ab", "x" * 10_000, replace_all=True)]
    run = yoker.calls(*calls, edit("a", "b", "c", replace_all=True), flags=FILES)
    assert "nearest text" in run.results[0][1]
    assert "larger than 16 MiB" in run.results[1][1]
    assert "is not shown" in details(run)[2]["diff"]
    assert path.read_text() == "ac ac ac\n" * 500_000


pieces = st.sampled_from([b"a", b"b", b" ", b"\n", b"\r\n", b"\r", b"\xe9", b"\xc3\xa9", b"\xef\xbb\xbf"])
contents = st.lists(pieces, max_size=40).map(b"".join)


@settings(max_examples=400)
@given(st.lists(contents, min_size=2, max_size=4), st.text("XY\n", min_size=1), st.text("Z\n"), st.booleans())
def test_an_edit_changes_no_byte_outside_its_match(around, old, new, crlf):
    old = f"<{old}>"
    match = old.replace("\n", "\r\n" if crlf else "\n").encode()
    arguments = {"limit": 2**20, "redact": str}
    result, count = edited(match.join(around), old, f"({new})", every=True, **arguments)
    assert count == len(around) - 1
    assert re.split(rb"\([Z\r\n]*\)", result) == around
    assert {each.replace(b"\r", b"") for each in re.findall(rb"\((.*?)\)", result, re.DOTALL)} == {
        new.encode()
    }
    if count > 1:
        with pytest.raises(ToolError, match="matches"):
            edited(match.join(around), old, new, every=False, **arguments)


@settings(max_examples=400)
@given(contents, st.text("ab\n", min_size=1, max_size=3))
def test_a_deletion_takes_out_what_a_regex_would(data, old):
    expected, count = re.subn(old.replace("\n", "\r?\n").encode(), b"", data)
    assume(count)
    assert edited(data, old, "", every=True, limit=2**20, redact=str) == (expected, count)


lines = st.lists(st.sampled_from(["a\n", "b\n", "\n", "c\r\n", "d"]), max_size=25).map("".join)


@settings(max_examples=100)
@given(lines, lines, lines, lines)
def test_git_can_apply_every_diff(tmp_path_factory, head, old, new, tail):
    assume(old != new)
    path = tmp_path_factory.mktemp("diff") / "f"
    before, after = (head + old + tail).encode(), (head + new + tail).encode()
    path.write_bytes(before)
    command = ["git", "apply", "--whitespace=nowarn"]
    env = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(path.parent.parent)}
    subprocess.run(command, input=unified("f", before, after).encode(), cwd=path.parent, env=env, check=True)
    assert path.read_bytes() == after
