"""One measured run of one program, with the proof that it did the work."""

import os
import random
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmark_programs import PEER_BIN, Command

from tests.fakes import Raw, Received
from tests.fakes.received import PROTOCOLS
from tests.fakes.rules import Rules
from tests.fakes.server import LAST_CHUNK, events_of
from tests.fakes.wire import http_chunk

TIME_LIMIT = 120
WORDS = ["pipe", "turn", "model", "stream", "session", "tool", "guard", "line", "answer", "step", "file"]


class Failed(Exception):
    pass


def confirm(condition, problem):
    if not condition:
        raise Failed(problem)


def prose(size, seed):
    return " ".join(random.Random(seed).choices(WORDS, k=size // 4))[:size].strip()


def prepared(api, replies):
    """Each reply as the bytes of a chunked body, one event a chunk, so that serving it is a single write."""
    answers = []
    for step, reply in enumerate(replies):
        body = b'{"model":"mock","messages":[],"stream_options":{"include_usage":true},"step":%d}' % step
        request = Received(api, "/v1beta/models/mock:streamGenerateContent", {}, body)
        stream = b"".join(map(http_chunk, events_of(reply, request, Rules()))) + LAST_CHUNK
        answers.append(Raw(stream, 200, PROTOCOLS[api].CONTENT_TYPE, {"Transfer-Encoding": "chunked"}))
    return answers


@dataclass
class Run:
    ms: float
    stdout: str
    requests: list
    exchange_ms: float  # From the arrival of the first request to that of the last.
    connections: int


@dataclass
class Trial:
    """`judge` turns a run into figures, or raises Failed. Each run starts from `snapshot` as its home."""

    command: Command
    home: Path
    workspace: Path
    server: object
    answers: list = field(default_factory=list)
    judge: Callable = lambda run: {"ms": run.ms}
    snapshot: Path | None = None

    def measure(self):
        return self.judge(self.run())

    def run(self):
        if self.snapshot:
            shutil.rmtree(self.home)
            shutil.copytree(self.snapshot, self.home, symlinks=True)
        arrivals, answers = [], iter(self.answers)

        def answer(_):
            arrivals.append(time.perf_counter())
            return next(answers, Raw('{"error":{"message":"one request too many"}}', 400))

        self.server.script, self.server.requests, self.server.connections = answer, [], 0
        ms, stdout = self.execute()
        confirm(len(arrivals) == len(self.answers), f"{len(arrivals)} requests, not {len(self.answers)}")
        exchange = (arrivals[-1] - arrivals[0]) * 1000 if arrivals else 0
        return Run(ms, stdout, self.server.requests, exchange, self.server.connections)

    def execute(self):
        # A bare environment: no key or proxy leaks in, and Python is free to write its bytecode.
        env = {"HOME": str(self.home), "PATH": f"{PEER_BIN}:{os.defpath}", "LANG": "C.UTF-8"}
        out, err = self.home.with_suffix(".out"), self.home.with_suffix(".err")
        with (
            open(self.command.stdin or os.devnull) as stdin,
            out.open("w") as stdout,
            err.open("w") as stderr,
        ):
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            start = time.perf_counter()
            child = subprocess.Popen(
                self.command.argv,
                cwd=self.workspace,
                env=env | self.command.env,
                start_new_session=True,
                **streams,
            )
            # Popen.wait with a timeout polls, which would add its sleeps to the figure.
            watchdog = threading.Timer(TIME_LIMIT, os.killpg, (child.pid, signal.SIGKILL))
            watchdog.start()
            try:
                code = child.wait()
                ms = (time.perf_counter() - start) * 1000
            finally:
                watchdog.cancel()
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
        confirm(ms < TIME_LIMIT * 1000, f"not done after {TIME_LIMIT} s")
        confirm(code == 0, f"exit {code}: {err.read_text()[-300:].strip()}")
        return ms, out.read_text()
