"""What has no peer and no goal: each command and each tool, on a small and a large input."""

import re
import subprocess
import sys
from functools import partial

from benchmark_programs import Command, Yoker, blocks, jsonl, write
from benchmark_trials import Trial, confirm, prepared, prose

from tests.fakes import Call, Reply

SIZES = {"small": 20, "large": 2000}
LIBRARY = "import sys, yoke_py; print(yoke_py.Agent(model='mock', base_url=sys.argv[1]).process_sync('hi'))"


def markdown(seed):
    """About 2.5 KB, as a model would write it."""
    items = "".join(f"- **{prose(10, n)}** {prose(70, seed + n)}\n" for n in range(8))
    code = "".join(f"    value_{n} = read('{prose(20, seed + n)}', {seed})\n" for n in range(12))
    return f"## Part {seed}\n\n{prose(1100, seed)}\n\n{items}\n```python\ndef part():\n{code}```\n"


def session(count):
    usage = {"input": 9, "output": 1, "cache_read": 0, "cache_write": 0, "total_tokens": 10}
    reply = {"stopReason": "stop", "model": "gpt-4o", "provider": "openai", "usage": usage}
    return jsonl(
        {"role": "assistant", "content": blocks(markdown(n)), **reply, "timestamp": n + 1}
        if n % 2
        else {"role": "user", "content": blocks(prose(2500, n)), "timestamp": n + 1}
        for n in range(count)
    )


def commands_row(bench):
    flags = bench.server.flags()

    def trial(argv, proof, answers=0, count=0):
        def judge(run):
            confirm(proof in run.stdout, f"{proof!r} is not in the output")
            return {"ms": run.ms}

        home, saved = bench.home(), bench.home()
        write(saved / "session.jsonl", session(count))
        argv = [home / "session.jsonl" if word == "SESSION" else word for word in argv]
        replies = prepared(Yoker.api, [Reply("finished")] * answers)
        stdin = None if "--session" in argv else saved / "session.jsonl"
        return Trial(Command(argv, stdin), home, bench.workspace, bench.server, replies, judge, saved)

    def yoker(*words, proof="finished", answers=1, count=0):
        return partial(trial, [Yoker.path, *words], proof, answers, count)

    write(bench.workspace / "kit.py", 'def twice(n: int) -> int:\n    "Double it."\n    return 2 * n\n')
    for n in range(100):
        write(
            bench.workspace / f"skills/s{n}/SKILL.md",
            f"---\ndescription: {prose(200, n)}\n---\n{markdown(n)}",
        )
    trials = {
        "turn": yoker(*flags, "hi"),
        "--help": yoker("--help", proof="Usage", answers=0),
        "-o pretty": yoker(*flags, "-o", "pretty", "hi"),
        "--max-cost": yoker(*flags, "-m", "gpt-4o", "--max-cost", "1", "hi"),
        "--check": yoker(*flags, "--check", "true", "hi"),
        "a plugin": yoker(*flags, "--with", "kit.py", "hi", proof="kit__twice"),
        "100 skills": yoker(*flags, "--skills", "skills", "hi", proof="- s99:"),
        "library": partial(trial, [sys.executable, "-c", LIBRARY, bench.server.base_url()], "finished", 1),
    }
    for size, count in SIZES.items():
        last = f"Part {count - 1}"
        trials |= {
            f"--session {size}": yoker(*flags, "--session", "SESSION", "hi", count=count),
            f"compact {size}": yoker("compact", *flags, count=count),
            f"stats {size}": yoker("stats", proof=f'"steps":{count // 2}', answers=0, count=count),
            f"render {size}": yoker("render", proof=last, answers=0, count=count),
            f"render --html {size}": yoker("render", "--html", proof=last, answers=0, count=count),
        }
    return trials


def tools_row(bench):
    """The gap between two requests, which holds the whole of one call, its imports included."""

    def trial(name, arguments, proof):
        def judge(run):
            confirm(re.search(proof, run.requests[1].text), f"{name} gave {run.requests[1].text[-200:]!r}")
            return {"ms": run.exchange_ms}

        program = bench.program(bench.kinds[0])
        replies = [Reply(calls=[Call(name, arguments)]), Reply("finished")]
        return bench.trial(program, program.turn("--tools", "code"), replies, judge)

    trials = {}
    for size, count in SIZES.items():
        text = "".join(f"{prose(60, n % 50)} mark{n}\n" for n in range(count * 40))
        write(bench.workspace / f"{size}.txt", text)
        for n in range(count * 5):
            write(bench.workspace / f"{size}/package{n // 50}/module{n}.py", markdown(n % 50))
        last, path = f"mark{count * 40 - 1}", f"{size}.txt"
        calls = {
            "read_file": ({"path": path, "offset": count * 40}, last),
            "list_files": ({"path": size, "pattern": "**/module7.py"}, "module7.py"),
            "search": ({"path": size, "pattern": "Part 49"}, "module"),
            "write_file": ({"path": f"{size}.out", "content": text[: count * 250]}, f"{size}.out"),
            "bash": ({"command": f"cat {path}"}, last),
        }
        trials |= {f"{name} {size}": partial(trial, name, *each) for name, each in calls.items()}
    subprocess.run(["git", "init", "-q"], cwd=bench.workspace, check=True)
    return trials | {"git": partial(trial, "git", {"operation": "status"}, "large.txt")}
