"""Short ways to make tool calls in a whole turn."""

import os
import subprocess
import sys

from tests.conftest import COMMAND, Finished
from tests.fakes import Call, FakeProvider, Reply

# A child's peak memory starts from its parent's, so a small process stands between pytest and yoker.
_MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


def read(path, **more):
    return Call("read_file", {"path": str(path), **more})


def write(path, content="new", **more):
    return Call("write_file", {"path": str(path), "content": content, **more})


def edit(path, old, new, **more):
    return Call("edit_file", {"path": str(path), "old_text": old, "new_text": new, **more})


def search(pattern, **more):
    return Call("search", {"pattern": pattern, **more})


def listing(**arguments):
    return Call("list_files", arguments)


def fetch(url, **more):
    return Call("web_fetch", {"url": url, **more})


def texts(run):
    """The results, which must all have succeeded."""
    assert not [text for failed, text in run.results if failed]
    return [text for _, text in run.results]


def errors(run):
    """The results, which must all have failed, in a turn that went on."""
    assert not [text for failed, text in run.results if not failed]
    assert run.answer == "done"
    return [text for _, text in run.results]


def details(run):
    return [line["result"].get("details") for line in run.of("tool_execution_end")]


def with_peak(yoker, *calls, flags=()):
    """The turn, and the most MiB that it held."""
    with FakeProvider([Reply(calls=calls), "done"]) as server:
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, COMMAND, *server.flags(), *flags, "go"],
            env=yoker.env,
            cwd=yoker.workspace,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    run = Finished(done.returncode, done.stdout, done.stderr)
    assert run.code == 0, run
    return run, int(run.stderr.split()[-1]) >> (20 if os.uname().sysname == "Darwin" else 10)
