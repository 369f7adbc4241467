"""What a whole turn cannot reach here: Seatbelt's profile, older kernels, and properties of the parts."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoke_py.guard.gate import Guard
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import Redactor
from yoke_py.guard.sandbox import Shell
from yoke_py.guard.sandbox.capture import Capture
from yoke_py.guard.sandbox.landlock import Landlock
from yoke_py.guard.sandbox.layout import Access, Layout
from yoke_py.guard.sandbox.seatbelt import profile
from yoke_py.guard.sandbox.secrets import secrets_in
from yoke_py.guard.sandbox.tree import Listing, Tree

SECRET = "ZQXJ-ZQXJ-ZQXJ-ZQXJ"


def test_seatbelt_profile():
    work = '/Users/me/w") (allow default'
    rules = {"/Users/me/.ssh": Access.NONE, work: Access.WRITE, f"{work}/.git/config": Access.READ}
    text, paths = profile(Layout(rules))
    assert text.startswith("(version 1)\n(deny default)\n") and text.count("(") == text.count(")")
    assert text.splitlines()[-6:] == [
        '(deny file-read-data file-write* (subpath (param "P0")))',
        '(allow file-read-data file-write* (subpath (param "P1")))',
        '(allow file-read-data (subpath (param "P2")))',
        '(deny file-write* (subpath (param "P2")))',
        '(deny file-write-unlink (literal (param "A0")))',
        '(deny file-write-unlink (literal (param "A1")))',
    ]
    assert list(paths.values()) == [*rules, work, f"{work}/.git"]
    assert "network" not in text and "allow default" not in text
    assert '(allow network-outbound (remote ip "*:*")' in profile(Layout(rules, network=True))[0]


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
@pytest.mark.parametrize("version", [2, 4, 6])
def test_landlock_with_only_what_older_kernels_offer(tmp_path, version):
    sandbox = Landlock(Policy(workspace=str(tmp_path), home=str(tmp_path)))
    sandbox.version = min(version, sandbox.version)
    (tmp_path / "in").mkdir()
    layout = Layout({f"{tmp_path}/in": Access.WRITE})

    def passes(code):
        argv, spawn = sandbox.confine([sys.executable, "-ISc", f"from _socket import *; {code}"], layout)
        return spawn(argv, cwd=tmp_path, stderr=subprocess.DEVNULL).wait() == 0

    assert passes("open('in/a', 'w'); socketpair()")
    refused = ["open('a', 'w')", "socket()", "socket(AF_INET6, SOCK_DGRAM)", "socket(AF_UNIX)"]
    assert not list(filter(passes, refused))


def test_commands_side_by_side_do_not_vouch_for_each_other(tmp_path):
    shell = Shell(Guard(Policy(workspace=str(tmp_path.resolve()), home="/nonexistent"), Redactor()))

    async def both():
        script = "touch yoker.toml; echo made; until [ -e go ]; do sleep .01; done"
        made = asyncio.Event()
        first = asyncio.create_task(
            shell.run(["sh", "-c", script], timeout=30, on_output=lambda _: made.set())
        )
        await made.wait()
        return await shell.run(["touch", "go"], timeout=30), await first

    try:
        finished = asyncio.run(both())
    finally:
        shell.close()
    assert [each.code for each in finished] == [0, 0] and os.listdir(tmp_path) == ["go"]
    [kept] = {word[:-1] for each in finished for word in each.output.split() if "yoker-kept-" in word}
    subprocess.run(["rm", "-r", kept], check=True)


@given(
    st.lists(
        st.tuples(st.sampled_from([SECRET, "x", "é", "\n", f"{SECRET}\n"]), st.integers(1, 20_000)),
        max_size=5,
    ),
    st.integers(1000, 70_000),
)
def test_output_is_bounded_and_no_cut_leaves_part_of_a_secret(runs, size):
    text, live = "".join(piece * count for piece, count in runs), []
    capture, data = Capture(Redactor([SECRET]), live.append), text.encode()
    for start in range(0, len(data), size):
        capture.take(data[start : start + size])
    output = capture.finish()
    assert len(output.encode()) <= 48 * 1024 and output.count("\n") < 1990
    assert not set("ZQXJ") & set(output + "".join(live))
    assert "[Cut:" in output or output == text.replace(SECRET, "[redacted]")


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("DEBUG=true\nAPP=my-application\nMODEL=claude-sonnet-4-5\nKEY_FILE=/etc/some/long/path", []),
        ("AUTHOR=Somebody-Else-Entirely\nDATABASE_CONNECTION_2=postgres://localhost/db", []),
        ("\ufeffexport API_KEY='two words here'\r\nDB_PASS=hunter2-hunter2 # old\r\n", None),
        ('{"auths": {"auth": "two words here", "token":"hunter2-hunter2"}}', None),
        ("machine a login b password hunter2-hunter2", ["hunter2-hunter2"]),
        ("URL=postgres://me:hunter2-hunter2@db/x", ["hunter2-hunter2"]),
        ("HOOK=https://example.test/T0/a1B2c3D4e5F6g7H8i9", ["a1B2c3D4e5F6g7H8i9"]),
    ],
)
def test_which_values_of_a_hidden_file_are_secrets(text, secrets):
    assert set(secrets_in(text)) == set(["two words here", "hunter2-hunter2"] if secrets is None else secrets)


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
CHANGES = st.tuples(st.sampled_from(["make", "move", "remove"]), PATHS, PATHS)


@pytest.mark.parametrize("inotify", [True, False])
@given(st.lists(st.lists(CHANGES, max_size=4), max_size=4))
def test_a_refreshed_tree_equals_a_fresh_walk(tmp_path_factory, inotify, rounds):
    root = tmp_path_factory.mktemp("tree")

    def look(folder):
        entries = list(os.scandir(folder))
        return Listing({each.path: 1 for each in entries}, {each.path: each.inode() for each in entries})

    tree = Tree(look)
    if not inotify:
        tree.close()
    tree.add(str(root))
    for changes in rounds:
        for change, one, other in changes:
            with suppress(OSError):
                if change == "make":
                    os.makedirs(root / one)
                elif change == "move":
                    os.rename(root / one, root / other)
                else:
                    shutil.rmtree(root / one)
        tree.refresh()
        assert tree.found.keys() == set(map(str, root.rglob("*")))
    tree.close()
