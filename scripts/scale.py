"""CPU time and peak memory at the usual size and at ten times it, and each stated limit under a memory cap.

Run it with the Python of the environment that holds yoker and its dev extra. Exit 1 means that a run gave the
wrong result, or that its cost grew faster than the work.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from benchmark_programs import jsonl
from benchmark_rows import answer
from benchmark_trials import Failed, confirm, prepared, prose
from scale_limits import LIMITS
from scale_rig import Rig, messages

from tests.fakes import APIS, Call, FakeProvider, Reply

WORST_GROWTH = 15
WORST_GROWTH_IN_STEPS = 30
"""Each step sends all that came before, so ten times the steps send nearly a hundred times the bytes."""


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


def shown(figures):
    return "{:.2f} s, {:.0f} MiB".format(*figures)


def growth(measure, size, rig):
    small, large = (min(measure(rig, count) for _ in range(2)) for count in (size, 10 * size))
    ratios = [b / a for a, b in zip(small, large, strict=True)]
    row = f"{size:,} | {shown(small)} | {shown(large)} | {ratios[0]:.1f}x, {ratios[1]:.1f}x"
    worst = WORST_GROWTH_IN_STEPS if measure is steps else WORST_GROWTH
    confirm(max(ratios) <= worst, f"more than {worst}x: {row}")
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
