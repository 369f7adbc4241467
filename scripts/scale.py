"""CPU time and peak memory at the usual size and at ten times it, and each stated limit under a memory cap.

Run it with the Python of the environment that holds yoker and its dev extra. Exit 1 means that a run gave the
wrong result, or that ten times the work cost more than fifteen times as much.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from benchmark_programs import WINDOW, Yoker, blocks, jsonl
from benchmark_rows import answer, prose
from benchmark_trials import Failed, confirm, prepared

from tests.fakes import APIS, Call, FakeProvider, Raw, Reply
from tests.fakes.wire import sse

MIB = 2**20
WORST_GROWTH = 15
# A child's peak starts at its parent's size, so a small process has to stand between.
MEASURE = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("\\n", os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, peak, file=sys.stderr)
"""


class Rig:
    def __init__(self, root, server, cap):
        self.root, self.server, self.cap = root, server, cap

    def file(self, name, content):
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def run(self, *args, replies=None, stdin="", api=APIS[0], code=0, says=" w19"):
        """Seconds of CPU, and MiB. `says` must be in the end of stdout, or in stderr."""
        replies = replies or [answer()]
        answers = iter(replies if isinstance(replies[0], Raw) else prepared(api, replies))
        self.server.script, self.server.requests = lambda _: next(answers), []
        argv = [sys.executable, "-I", "-S", "-c", MEASURE, str(self.cap * MIB), Yoker.path, *args]
        argv += [*self.server.flags(api), "--context-window", str(WINDOW * 10), "--retries", "0"]
        env = {"HOME": str(self.root), "PATH": os.defpath}
        with (self.root / self.file("in", stdin)).open() as given, (self.root / "out").open("w") as out:
            streams = {"stdin": given, "stdout": out, "stderr": subprocess.PIPE}
            stderr = subprocess.run(argv, cwd=self.root, env=env, text=True, timeout=600, **streams).stderr
        ended, seconds, peak = stderr.split()[-3:]
        confirm(int(ended) == code, f"exit {ended}, not {code}: {stderr[-300:]}")
        confirm(says in stderr or says.encode() in self.stdout[-MIB:], f"no {says!r}: {stderr[-300:]}")
        return float(seconds), float(peak)

    @property
    def stdout(self):
        return (self.root / "out").read_bytes()


def messages(count):
    usage = dict.fromkeys(["input", "output", "cache_read", "cache_write", "total_tokens"], 0)
    reply = {"role": "assistant", "stopReason": "stop", "model": "mock", "provider": "openai", "usage": usage}
    texts = [prose(2400, n) + " é" for n in range(100)]
    return [
        (reply if n % 2 else {"role": "user"})
        | {"content": blocks(f"note{n}x {texts[n % 100]}"), "timestamp": n + 1}
        for n in range(count)
    ]


def grown(said):
    """Runs of two messages, each of which echoes all before it, up to as many lines as `said` has."""
    lines, count = [], 0
    while len(lines) < len(said):
        start = {"type": "agent_start", "version": 1, "continues": {"messages": count, "kept": count}}
        count += 2
        lines += [start, {"role": "system", "content": "s"}, *said[:count]]
    return jsonl(lines), count


def unrelated(said):
    """Sessions of two messages, one after the other, as the results of a batch are."""
    sessions = (
        [{"role": "system", "content": f"s{at}"}, *said[at : at + 2]] for at in range(0, len(said), 2)
    )
    return jsonl(line for each in sessions for line in each)


def whole(lay_out):
    return lambda said: (lay_out(said), len(said))


def in_openai_form(said):
    return [{"role": each["role"], "content": each["content"][0]["text"]} for each in said]


def context(lay_out, rig, count):
    text, count = lay_out(messages(count))
    figures = rig.run("hi", stdin=text)
    sent = rig.server.requests[0].raw.count(b'"note')
    confirm(sent == count, f"{sent} of {count} messages were sent")
    return figures


def session(rig, count):
    figures = rig.run("hi", "--session", rig.file("s.jsonl", jsonl(messages(count))))
    confirm(rig.server.requests[0].raw.count(b'"note') == count, "messages are missing")
    return figures


def deltas(api, rig, count):
    return rig.run("hi", api=api, replies=[answer(count)], says=f" w{count - 1}")


def steps(rig, count):
    read = Reply(calls=[Call("read_file", {"path": rig.file("file.txt", prose(1000, 0))})])
    figures = rig.run("hi", "--max-turns", "unlimited", replies=[read] * count + [answer()])
    confirm(rig.stdout.count(b'"isError":false') == count, "results are missing")
    return figures


def batch(rig, count):
    jobs = jsonl({"id": n, "prompt": "hi"} for n in range(count))
    figures = rig.run("batch", stdin=jobs, replies=prepared(APIS[0], [answer()]) * count)
    confirm(rig.stdout.count(b'"status":"ok"') == count, "results are missing")
    return figures


LAYOUTS = {
    "JSONL": whole(jsonl),
    "pretty-printed": whole(lambda said: "\n".join(json.dumps(each, indent=2) for each in said)),
    "one array": whole(partial(json.dumps, indent=2)),
    "OpenAI request": whole(lambda said: json.dumps({"messages": in_openai_form(said)})),
    "grown by >>": grown,
    "many sessions": whole(unrelated),
}
SIZES = {
    **{f"context, {name}": (partial(context, each), 2000) for name, each in LAYOUTS.items()},
    "context, --session": (session, 2000),
    **{f"deltas, {api}": (partial(deltas, api), 20_000) for api in APIS},
    "steps": (steps, 50),
    "batch jobs": (batch, 1000),
}


def ending(over, code, says):
    return {"code": code, "says": says} if over else {}


def padded(text, size):
    return text.encode().ljust(size)


def input_size(rig, over):
    return rig.run(
        "hi", stdin=padded(jsonl(messages(100_000)), 256 * MIB + over), **ending(over, 2, "256 MiB")
    )


def text_size(rig, over):
    return rig.run("hi", stdin=b"a line of a log\n" * (16 * MIB) + b"x" * over, **ending(over, 2, "256 MiB"))


def depth(rig, over):
    line = '{"role":"user","content":"hi","extra":%s}' % ("[" * (199 + over) + "]" * (199 + over))
    return rig.run(stdin=line, **ending(over, 2, "200 deep"))


def event_size(rig, over):
    def event(text):
        return sse({"choices": [{"delta": {"content": text + " w19"}, "finish_reason": "stop"}]})

    # The limit is applied to what has arrived, which comes in pieces of up to 1.25 MiB.
    body = event("x" * ((66 if over else 64) * MIB - len(event(""))))
    return rig.run("hi", replies=[Raw(body)], **ending(over, 75, "64 MiB"))


def result_size(rig, over):
    source = f'def big() -> str:\n    "Big."\n    return ("x" * 99 + "\\n") * 512 + "x" * {over}'
    call = Reply(calls=[Call("big__big")])
    figures = rig.run("hi", "--with", rig.file("big.py", source), replies=[call, answer()])
    result = rig.server.requests[1].body["messages"][-1]["content"]
    confirm(len(result) <= 50 * 1024 and "xxx" in result and ("[Cut:" in result) == over, result[-100:])
    return figures


def shell_output(rig, over):
    command = f"yes | head -c {256 * MIB + over}"
    figures = rig.run(
        "hi", "--tools", "bash", replies=[Reply(calls=[Call("bash", {"command": command})]), answer()]
    )
    result = rig.server.requests[1].body["messages"][-1]["content"]
    confirm(len(result) <= 50 * 1024 and "y\ny\n" in result, result[-200:])
    confirm(("256 MiB" in result) == over, result[-200:])
    return figures


def image_size(rig, over):
    image = rig.file("a.png", b"\x89PNG\r\n\x1a\n".ljust(15 * MIB // 4 + over))
    return rig.run("hi", "-f", image, **ending(over, 2, "3.75 MiB"))


def config_size(rig, over):
    return rig.run("hi", "--config", rig.file("a.toml", padded("#", MIB + over)), **ending(over, 2, "1 MiB"))


LIMITS = {
    "256 MiB of context": input_size,
    "256 MiB of text": text_size,
    "200 deep": depth,
    "64 MiB event": event_size,
    "50 KiB tool result": result_size,
    "256 MiB of shell output": shell_output,
    "3.75 MiB image": image_size,
    "1 MiB of configuration": config_size,
}


def shown(figures):
    return "{:.2f} s, {:.0f} MiB".format(*figures)


def growth(measure, size, rig):
    small, large = (min(measure(rig, count) for _ in range(2)) for count in (size, 10 * size))
    ratios = [b / a for a, b in zip(small, large, strict=True)]
    row = f"{size:,} | {shown(small)} | {shown(large)} | {ratios[0]:.1f}x, {ratios[1]:.1f}x"
    confirm(max(ratios) <= WORST_GROWTH, f"worse than linear: {row}")
    return row


def limit(measure, rig):
    return f"at it: {shown(measure(rig, False))} | over it: {shown(measure(rig, True))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the rows whose names hold one of these words")
    parser.add_argument("--cap", type=int, default=2048, help="MiB of memory for the command (default 2048)")
    options = parser.parse_args()
    rows = {name: partial(growth, *row) for name, row in SIZES.items()}
    rows |= {f"limit, {name}": partial(limit, measure) for name, measure in LIMITS.items()}
    failed = False
    for name, row in rows.items():
        if options.only and not any(word in name for word in options.only):
            continue
        with tempfile.TemporaryDirectory() as root, FakeProvider(validate=False) as server:
            try:
                print(f"{name} | {row(Rig(Path(root), server, options.cap))}", flush=True)
            except Failed as failure:
                failed = True
                print(f"{name} | FAILED: {failure}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
