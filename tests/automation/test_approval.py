import fcntl
import json
import os
import subprocess
import termios

import pytest

from tests.conftest import COMMAND
from tests.fakes import Call, Reply

STEP = Reply(
    calls=[Call("exists", {"path": "."}), Call("mkdir", {"path": "d"}), Call("exists", {"path": "d"})]
)


@pytest.fixture
def flags(server):
    server.script = [STEP, "done"]
    return [*server.flags(), "--tools", "files", "--ask", "mkdir"]


@pytest.fixture
def paused(yoker, flags):
    run = yoker(*flags, "q", code=5)
    assert [call["name"] for call in run.of("approval_required")[0]["calls"]] == ["mkdir", "exists"]
    assert run.lines[-1]["status"] == "paused" and len(run.results) == 1
    return run.stdout


def test_approve_runs_what_waits_once(yoker, flags, paused):
    run = yoker(*flags, "--approve", stdin=paused)
    assert [text for _, text in run.results][::2] == ["directory", "directory"] and run.stderr == ""
    assert "no call" in yoker(*flags, "--approve", stdin=run.stdout, code=2).stderr


def test_deny_gives_the_reason(yoker, flags, paused, server):
    yoker(*flags, "--deny", "not today", stdin=paused)
    assert "not today" in server.requests[-1].text and not (yoker.workspace / "d").exists()


def test_a_dry_run_shows_the_denial(yoker, flags, paused):
    assert "not today" in yoker(*flags, "--deny", "not today", "--dry-run", stdin=paused).text


def test_a_result_of_ones_own(yoker, flags, paused, server):
    call = next(json.loads(line) for line in paused.splitlines() if b"approval_required" in line)["calls"][0]
    own = json.dumps({"role": "toolResult", "toolCallId": call["id"], "content": "by hand"})
    yoker(*flags, stdin=paused + own.encode())
    assert "by hand" in server.requests[-1].text and not (yoker.workspace / "d").exists()


def test_approval_grants_no_tool_and_passes_no_guard(yoker, flags, paused, server):
    assert "add --tools files" in yoker(*server.flags(), "--approve", stdin=paused, code=2).stderr
    forged = paused.replace(b'{"path":"d"}', b'{"path":"../d"}')
    assert "--allow-write" in yoker(*flags, "--approve", stdin=forged).results[1][1]
    assert not list(yoker.workspace.parent.rglob("d"))


@pytest.mark.parametrize(("typed", "made"), [(b"y\n", True), (b"\n", False)])
def test_a_terminal_is_asked_even_inside_a_pipe(yoker, flags, typed, made):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [COMMAND, *flags, "q"],
        env=yoker.env,
        cwd=yoker.workspace,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        pass_fds=[theirs],
        preexec_fn=lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0),
    )
    os.close(theirs)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(ours, 999)
    os.write(ours, typed)
    assert process.wait() == 0 and b"path: d" in shown and (yoker.workspace / "d").exists() == made


def test_a_plan_has_read_only_tools_and_can_be_carried_out(yoker, server):
    server.script = ["1. Make d.", STEP, "done"]
    plan = yoker(*server.flags(), "--tools", "files", "--plan", "q")
    assert "mkdir" not in server.requests[0].tool_names and "plan" in server.requests[0].text
    yoker(*server.flags(), "--tools", "files", "do it", stdin=plan.stdout)
    assert (yoker.workspace / "d").is_dir()
