import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.fakes import FakeProvider, Reply

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

COMMAND = str(Path(sys.executable).with_name("yoker"))


class Finished:
    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr.decode(errors="replace")
        assert "Traceback" not in self.stderr, self.stderr

    def __repr__(self):
        return f"exit {self.code}\nstderr: {self.stderr}\nstdout: {self.stdout[-2000:]}"

    @property
    def text(self):
        return self.stdout.decode()

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def messages(self):
        return [line for line in self.lines if "role" in line]

    def of(self, kind):
        """The lines with this role or type."""
        return [line for line in self.lines if line.get("role", line.get("type")) == kind]

    @property
    def results(self):
        """(is_error, text) of each tool result."""
        return [(line["isError"], text_of(line)) for line in self.of("toolResult")]

    @property
    def answer(self):
        return text_of(self.of("assistant")[-1])


def text_of(message):
    return "".join(block.get("text", "") for block in message["content"])


class Yoker:
    """The real command, with a scratch home and workspace, no keys and no terminal."""

    def __init__(self, root, closed_port):
        self.home, self.workspace = root / "home", root / "work"
        self.home.mkdir()
        self.workspace.mkdir()
        self.env = {
            "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "OLLAMA_HOST": f"127.0.0.1:{closed_port}",
        }

    def start(self, *args, env=None, cwd=None, **popen):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [COMMAND, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.workspace,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes | popen,
        )

    def __call__(self, *args, stdin=b"", code=0, **options):
        """Runs to the end. `code` is the exit code to insist on, or None for any."""
        with self.start(*args, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, 120)
            finally:
                process.kill()
        finished = Finished(process.returncode, out, err)
        assert code is None or finished.code == code, finished
        return finished

    def write(self, name, content):
        """A file in the workspace, or with `~/` in the home."""
        path = self.home / name[2:] if name.startswith("~/") else self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def calls(self, *calls, flags=(), **options):
        """A whole turn in which the model makes these calls in one step."""
        with FakeProvider([Reply(calls=calls), "done"]) as server:
            return self(*server.flags(), *flags, "go", **options)


@pytest.fixture(scope="session")
def closed_port():
    """A loopback port that is ours and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def yoker(tmp_path, closed_port):
    return Yoker(tmp_path.resolve(), closed_port)


@pytest.fixture
def server():
    """A fake provider. Set its `script`."""
    with FakeProvider([]) as fake:
        yield fake


@pytest.fixture(scope="session")
def shared():
    if not (path := os.environ.get("YOKER_TEST_SHARED")):
        pytest.skip("YOKER_TEST_SHARED is not set")
    return Path(path)
