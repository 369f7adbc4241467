"""Plays one plan through the real command, continues its output, and records what was left."""

import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from faults_plan import SIGNALS, TEXTS, Plan

from tests.fakes import Call, FakeProvider, Raw, Reply
from tests.fakes.received import PROTOCOLS
from tests.fakes.rules import Rules
from tests.fakes.wire import encode

COMMAND = Path(sys.executable).with_name("yoker")
KEY = "sk-campaign-5f0c1d7e9b3a4c26"
PROMPT, ANSWER = "the-prompt", ["the-answer ", *TEXTS, " the-end"]
TIME_LIMIT = 60
PLUGIN = '''
import time

def tally(mark: str) -> str:
    """Count a run."""
    with open("ran", "a") as file:
        file.write(mark + "\\n")
    time.sleep(0.01)
    return "counted"
'''


@dataclass
class Ended:
    code: int
    stdout: bytes
    stderr: bytes
    requests: list = field(repr=False)
    ran: list
    """The mark of each run of a tool so far."""


@dataclass
class Record:
    plan: Plan
    turn: Ended
    struck: int | None
    """How many requests had arrived when the blow fell, if it did."""
    session: bytes
    children: list
    follow_up: Ended


def play(plan):
    with tempfile.TemporaryDirectory(prefix="faults-") as directory:
        stage = Stage(plan, Path(directory).resolve())
        turn = stage.turn()
        children = survivors(str(stage.root))
        if turn.code == -9:  # A command that had begun goes on until the watcher has killed it.
            turn.ran = stage.ran()
        session = stage.file.read_bytes() if plan.keeping == "--session" else b""
        return Record(plan, turn, stage.struck, session, children, stage.follow_up(turn))


class Stage:
    def __init__(self, plan, root):
        self.plan, self.root, self.struck = plan, root, None
        self.dice = random.Random(plan.number)
        self.file, self.work = root / "session.jsonl", root / "work"
        self.given = b"".join(line + b"\n" for line in plan.history)
        self.server = FakeProvider(self.answer, KEY)
        self.over = threading.Event()
        for name in ("work", "home", "tmp"):
            (root / name).mkdir()
        (root / "counting.py").write_text(PLUGIN)
        (self.work / "notes.txt").write_text(f"the key is {KEY}\n")
        (self.work / "ran").touch()
        self.file.write_bytes(self.given)

    def turn(self):
        plan = self.plan
        flags = ["-o", plan.output, "--retries", plan.retries, *plan.flags, PROMPT]
        flags += ["--idle-timeout", 0.5] * ("stall" in plan.faults)
        with self.server, ExitStack() as files, ThreadPoolExecutor(3) as pool:
            stdin = files.enter_context(open(os.devnull if plan.keeping == "--session" else self.file, "rb"))
            sink, start, limit = self.disk()
            stdout = files.enter_context(sink.open("ab")) if sink else subprocess.PIPE
            process = files.enter_context(self.start(self.server, plan.api, flags, stdin, stdout, limit))
            out = pool.submit(self.read, process.stdout) if process.stdout else None
            err = pool.submit(process.stderr.read)
            pool.submit(self.strike, process)
            code = finish(process)
            self.over.set()
            written = out.result() if out else sink.read_bytes()[start:] if sink.is_file() else b""
            return Ended(code, written, err.result(), self.server.requests, self.ran())

    def disk(self):
        """The file for stdout if it is one, where this turn begins in it, and the limit on files."""
        plan, size = self.plan, len(self.given)
        limit = size + plan.room if plan.blow in ("full stdout", "full session") else None
        if plan.keeping == "append":
            return self.file, size, limit and limit + size
        if plan.blow != "full stdout":
            return None, 0, limit
        if plan.keeping == "--session" and os.path.exists("/dev/full"):
            return Path("/dev/full"), 0, None
        return self.root / "out.jsonl", 0, limit

    def start(self, server, api, flags, stdin, stdout, limit=None):
        def prepare():
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            if limit is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        argv = [COMMAND, *server.flags(api), "--key-env", "CAMPAIGN_KEY", "--tools", "read_file,bash"]
        argv += ["--with", self.root / "counting.py", *flags]
        argv += ["--session", self.file] * (self.plan.keeping == "--session")
        env = {"PATH": os.environ["PATH"], "HOME": self.root / "home", "TMPDIR": self.root / "tmp"}
        # On a full disk, Python before 3.13 would leave half a .pyc in the installation.
        env |= {"CAMPAIGN_KEY": KEY, "PYTHONDONTWRITEBYTECODE": "" if limit is None else "1"}
        streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            map(str, argv), cwd=self.work, env=env, start_new_session=True, preexec_fn=prepare, **streams
        )

    def strike(self, process):
        if self.plan.blow not in SIGNALS:
            return
        after, count, delay = self.plan.moment
        while len(self.ran() if after == "tool" else self.server.requests) < count:
            if self.over.wait(0.001):
                return
        if not self.over.wait(delay):
            process.send_signal(SIGNALS[self.plan.blow])
            self.struck = len(self.server.requests)

    def read(self, pipe):
        data, slow = b"", self.plan.blow == "slow reader"
        if self.plan.blow == "closing reader":
            while len(data) < self.plan.room and (chunk := pipe.read1(self.plan.room - len(data))):
                data += chunk
            pipe.close()
            self.struck = len(self.server.requests)
            return data
        while chunk := pipe.read1(4096 if slow else 2**16):
            data += chunk
            time.sleep(0.005 * slow)
        return data

    def answer(self, request):
        count = len(self.server.requests)
        if count > len(self.plan.exchanges):
            return refusal(400, "one request too many")
        exchange = self.plan.exchanges[count - 1]
        calls = [self.call(*each) for each in exchange.calls]
        reply = Reply(["working ", "on it"] if calls else ANSWER, calls, self.dice.choice(["", "let me see"]))
        if exchange.fault:
            return spoiled(reply, exchange.fault, request, self.dice)
        if exchange.ending == "401":
            return refusal(401, f"Incorrect API key provided: {KEY}")
        reply.finish = None if exchange.ending == "answer" else exchange.ending
        return reply

    def call(self, tool, mark):
        if tool == "tally":
            return Call("counting__tally", {"mark": mark})
        if tool == "read_file":
            return Call(tool, {"path": "notes.txt"})
        sleeper = f"(exec -a {self.root}/sleeper sleep 30) &"
        command = f"{sleeper} set -m; {sleeper} echo {mark} >> ran; cat notes.txt; env; sleep 0.03"
        return Call(tool, {"command": command})

    def ran(self):
        return (self.work / "ran").read_text().split()

    def follow_up(self, turn):
        """From the output alone if the echo is known to be whole, and otherwise as `>>` would leave it."""
        stdin = turn.stdout if PROMPT.encode() in turn.stdout else self.given + turn.stdout
        if self.plan.keeping != "pipe":
            stdin = self.file.read_bytes() if self.plan.keeping == "append" else b""
        if b"\n" not in stdin:
            stdin = b""  # Not one line was written, so there is nothing to continue.
        flags, pipe = ["--sandbox", "off", "go on"], subprocess.PIPE
        with (
            FakeProvider(["continued"], KEY) as server,
            self.start(server, self.plan.next_api, flags, pipe, pipe) as process,
        ):
            try:
                out, err = process.communicate(stdin, TIME_LIMIT)
            finally:
                process.kill()
        return Ended(process.returncode, out, err, server.requests, self.ran())


def finish(process):
    """The exit code, or None if the process hung."""
    hung = threading.Event()
    watchdog = threading.Timer(TIME_LIMIT, lambda: (hung.set(), process.kill()))
    watchdog.start()
    try:
        code = process.wait()
    finally:
        watchdog.cancel()
    return None if hung.is_set() else code


def refusal(status, message):
    return Raw(encode({"error": {"message": message}}), status, headers={"Retry-After": "0.01"})


def spoiled(reply, fault, request, dice):
    if fault in ("429", "5xx"):
        return refusal(429 if fault == "429" else dice.choice([500, 502, 503, 529]), f"not now, {KEY}")
    if fault == "page":
        return Raw(f"<html><title>Gateway</title>{KEY}</html>", dice.choice([200, 502]), "text/html")
    if fault not in ("cut at a byte", "hang-up"):
        reply.fault = fault
        return reply
    protocol = PROTOCOLS[request.api]
    whole = b"".join(protocol.render(reply, request, Rules())[0])
    promised = {"Content-Length": len(whole), "Connection": "close"} if fault == "hang-up" else {}
    return Raw(whole[: dice.randrange(len(whole.rstrip()))], 200, protocol.CONTENT_TYPE, promised)


def survivors(mark, patience=5):
    """The command lines that still hold the mark. After `kill -9`, clearing up takes a moment."""
    deadline = time.monotonic() + patience
    while (found := [line for line in command_lines() if mark in line]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def command_lines():
    if not os.path.exists("/proc/self"):
        yield from subprocess.check_output(["ps", "-Aww", "-o", "command="], text=True).splitlines()
        return
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            yield Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
