"""The workloads and their goals. Each row yields (name, function that builds its Trial)."""

import json
import operator
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmark_others import commands_row, tools_row
from benchmark_programs import PEERS, Command, Yoker, write
from benchmark_trials import Trial, confirm, prepared, prose

from tests.fakes import Call, Reply
from tests.fakes.wire import encode

STEPS, JOBS, FILES = 20, 1000, 10_000
FLOOR = "import click, anyio; anyio.run(anyio.sleep, 0)"
# A child's peak starts at its parent's size, so the parent has to be smaller than what it measures.
PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Bench:
    kinds: list
    server: object
    homes: Path
    workspace: Path

    def home(self):
        return Path(tempfile.mkdtemp(dir=self.homes))

    def program(self, kind):
        return kind(self.home(), self.server)

    def trial(self, program, command, replies, judge=lambda run: {"ms": run.ms}):
        """Every trial of a program must print the whole of the last reply."""

        def checked(run):
            confirm("".join(replies[-1].deltas) in run.stdout, "the answer is not in the output")
            return judge(run)

        answers = prepared(program.api, replies)
        return Trial(command, program.home, self.workspace, self.server, answers, checked)

    def plain(self, argv, **options):
        return Trial(Command(argv), self.home(), self.workspace, self.server, **options)

    def each(self, build, *arguments):
        return {kind.name: partial(build, self, self.program(kind), *arguments) for kind in self.kinds}


def answer(deltas=20):
    return Reply([f" w{number}" if number else "start" for number in range(deltas)])


def floor(bench):
    return {"floor": lambda: bench.plain([sys.executable, "-c", FLOOR])}


def one_turn(bench, program, deltas):
    return bench.trial(program, program.turn(), [answer(deltas)])


def steps(bench, program):
    marks = [f"contents-of-{step}-" for step in range(STEPS)]
    files = [
        write(bench.workspace / f"file{n}.txt", mark + prose(1000, n) + "\n") for n, mark in enumerate(marks)
    ]

    def judge(run):
        confirm(all(mark in run.requests[-1].text for mark in marks), "a file's text did not reach the model")
        return {"ms": run.ms, "step_ms": run.exchange_ms / STEPS, "connections": run.connections}

    replies = [Reply(calls=[program.read_call(file.name)]) for file in files]
    return bench.trial(program, program.tool_turn(), [*replies, answer()], judge)


def continued(bench, program, count):
    history = [(("user", "assistant")[n % 2], f"note{n}x {prose(2490, n % 100)}") for n in range(count)]

    def judge(run):
        sent = len(set(re.findall(rb"note\d+x", run.requests[0].raw)))
        confirm(sent == count and len(run.requests[0].raw) > count * 2490, f"{sent} of {count} messages sent")
        return {"ms": run.ms}

    seeded = bench.trial(program, program.seed(), [Reply("hello")]).run()
    trial = bench.trial(program, program.grow(history, seeded.stdout), [answer()], judge)
    trial.snapshot = shutil.copytree(program.home, bench.home() / "saved", symlinks=True)
    return trial


def batch(bench, program):
    def judge(run):
        # Two aichat processes interleave their words, so only the last word of each answer is counted.
        if isinstance(program, Yoker):
            results = map(json.loads, run.stdout.splitlines())
            done = len({r["id"] for r in results if r["status"] == "ok" and r["text"].endswith(" w19")})
        else:
            done = run.stdout.count(" w19")
        confirm(done == JOBS, f"{done} of {JOBS} answers")
        return {"ms": run.ms, "connections": run.connections}

    return bench.trial(program, program.batch(JOBS), [answer()] * JOBS, judge)


def batch_row(bench):
    able = [kind for kind in bench.kinds if hasattr(kind, "batch")]
    return {kind.name: partial(batch, bench, bench.program(kind)) for kind in able}


def search_row(bench):
    pattern, needles = r"needle_\d+", [f"needle_{n}" for n in range(500, FILES, 1000)]
    texts = ["".join(prose(63, f"{n}.{line}") + "\n" for line in range(64)) for n in range(100)]
    for n in range(FILES):
        needle = f"needle_{n}\n" if n % 1000 == 500 else ""
        write(bench.workspace / f"package{n // 100}/module{n}.py", texts[n % 100] + needle)

    def figures(ms, found):
        confirm(sorted(re.findall(pattern, found)) == sorted(needles), "the matches are wrong")
        return {"ms": ms}

    yoker = bench.program(bench.kinds[0])
    replies = [Reply(calls=[Call("search", {"pattern": pattern, "case_sensitive": True})]), answer()]
    # The gap between the two requests holds the whole call, however the program buffers its output.
    trials = {
        "yoker": lambda: bench.trial(
            yoker, yoker.turn(), replies, lambda run: figures(run.exchange_ms, run.requests[1].text)
        )
    }
    if rg := shutil.which("rg"):
        trials["rg"] = lambda: bench.plain(
            [rg, "-n", pattern, "."], judge=lambda run: figures(run.ms, run.stdout)
        )
    return trials


def memory(bench, program):
    command = program.turn()
    command.argv = [sys.executable, "-I", "-S", "-c", PEAK, *command.argv]
    return bench.trial(program, command, [answer()], lambda run: {"MiB": float(run.stdout.split()[-1])})


def prompt(bench, program, *options):
    def judge(run):
        [request] = run.requests
        tools = encode(request.body["tools"]) if request.body.get("tools") else b""
        return {"KB": (len(request.system.encode()) + len(tools)) / 1000}

    return bench.trial(program, program.turn(*options), [answer()], judge)


def prompt_row(bench):
    code = partial(prompt, bench, bench.program(bench.kinds[0]), "--tools", "code")
    return bench.each(prompt) | {"yoker code": code}


@dataclass
class Goal:
    """`value` gets this row's medians and those of all rows; a KeyError means that it was not measured."""

    label: str
    value: Callable
    sign: str
    limit: float

    def met(self, value):
        return {"<=": operator.le, ">=": operator.ge, ">": operator.gt}[self.sign](value, self.limit)


def at_most(label, figure, limit, name="yoker"):
    return Goal(label, lambda row, _: row[name][figure], "<=", limit)


def within(other, limit):
    return Goal(f"yoker / {other}", lambda row, _: row["yoker"]["ms"] / row[other]["ms"], "<=", limit)


def faster_than(other, limit, sign=">="):
    return Goal(f"{other} / yoker", lambda row, _: row[other]["ms"] / row["yoker"]["ms"], sign, limit)


def lead(row, _):
    times = [row[peer.name]["ms"] for peer in PEERS if peer.name in row]
    if not times:
        raise KeyError("no peer")
    return min(times) / row["yoker"]["ms"]


def growth(row, rows):
    return row["yoker"]["ms"] / rows["continue"]["yoker"]["ms"]


@dataclass
class Row:
    title: str
    trials: Callable
    goals: list
    latency: float = 0


AHEAD = Goal("fastest peer / yoker", lead, ">=", 2)
ROWS = {
    "short": Row(
        "Short turn, 20 deltas",
        lambda bench: bench.each(one_turn, 20) | floor(bench),
        [within("floor", 1.4), faster_than("llm", 8), faster_than("pi", 5), faster_than("codex", 1, ">")],
    ),
    "deltas": Row("20,000 deltas", lambda bench: bench.each(one_turn, 20_000) | floor(bench), [AHEAD]),
    "steps": Row(
        "20 steps that each read a 1 KB file",
        lambda bench: bench.each(steps),
        [at_most("ms a step", "step_ms", 1.5), at_most("connections", "connections", 1)],
    ),
    "link": Row("20 steps over a 40 ms link", lambda bench: bench.each(steps), [AHEAD], latency=0.04),
    "continue": Row(
        "Continuing 2,000 messages, 5 MB",
        lambda bench: bench.each(continued, 2000),
        [faster_than("codex", 2)],
    ),
    "continue50": Row(
        "Continuing 20,000 messages, 50 MB",
        lambda bench: bench.each(continued, 20_000),
        [Goal("yoker, 50 MB / 5 MB", growth, "<=", 10)],
    ),
    "batch": Row(
        "1,000 short turns: yoker batch, and xargs -P2 aichat", batch_row, [faster_than("aichat", 2)]
    ),
    "search": Row("Search of 10,000 files, 41 MB: the tool call alone", search_row, [within("rg", 4)]),
    "memory": Row("Peak memory, short turn", lambda bench: bench.each(memory), [at_most("MiB", "MiB", 45)]),
    "prompt": Row(
        "System prompt and tool schemas",
        prompt_row,
        [at_most("KB by default", "KB", 3), at_most("KB with code", "KB", 5, "yoker code")],
    ),
    "commands": Row("Other commands; a session has 20 or 2,000 messages of 2.5 KB", commands_row, []),
    "tools": Row("A turn's first tool call; 100 or 10,000 files, a file of 55 KB or 5.5 MB", tools_row, []),
}
