import json
import os
import signal
import subprocess
import threading
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.conftest import Finished
from tests.fakes import Call, Raw, Reply


def jobs(*items):
    return "".join((item if isinstance(item, str) else json.dumps(item)) + "\n" for item in items)


def echo(request):
    asked = request.body["messages"][-1]["content"]
    return Raw('{"error":"bad"}', status=400) if asked == "fail" else f"{request.body['model']} {asked}"


def test_each_job_gets_a_result_and_a_failure_stops_no_other(yoker, server):
    server.script = echo
    context = [{"role": "user", "content": "shared"}]
    given = jobs(
        {"id": "a", "prompt": "one"},
        {"id": 2, "prompt": "fail"},
        "not json",
        "",
        {"id": "empty"},
        {"id": "x", "messages": context, "model": "m1"},
        {"id": "x", "messages": context, "model": "m2"},
    )
    run = yoker("batch", *server.flags(), stdin="\ufeff" + given.replace("\n", "\r\n"), code=1)
    results = {(each["id"], each.get("model")): each for each in run.lines}
    assert {key: (each["exit_code"], each["text"]) for key, each in results.items()} == {
        ("a", None): (0, "mock one"),
        (2, None): (1, ""),
        (3, None): (2, ""),
        ("empty", None): (2, ""),
        ("x", "m1"): (0, "m1 shared"),
        ("x", "m2"): (0, "m2 shared"),
    }
    assert results["a", None]["usage"]["total_tokens"] == 15 and "3 of 6" in run.stderr
    assert yoker(*server.flags(), "two", stdin=json.dumps(results["a", None])).answer == "mock two"
    assert sum(row["total_tokens"] for row in yoker("stats", stdin=run.stdout).lines) == 45


def test_jobs_run_side_by_side_on_shared_connections(yoker, server):
    together = threading.Barrier(4, timeout=60)
    server.script = lambda _: str(together.wait())
    run = yoker(
        "batch", *server.flags(), "--jobs", "4", stdin=jobs(*({"id": n, "prompt": "q"} for n in range(40)))
    )
    assert sorted(each["id"] for each in run.lines) == list(range(40)) and server.connections == 4


def test_a_429_holds_every_job_back(yoker, server):
    arrivals = []

    def limited(request):
        arrivals.append(time.monotonic())
        return (
            Raw("{}", status=429, headers={"Retry-After": "1"})
            if len(arrivals) == 1
            else Reply("ok", delay=0.3)
        )

    server.script = limited
    yoker("batch", *server.flags(), "-j", "2", stdin=jobs(*({"prompt": "q"} for _ in range(4))))
    assert len(arrivals) == 5 and arrivals[2] >= arrivals[0] + 1


def test_an_interrupted_batch_resumes(yoker, server):
    server.script = lambda request: Reply(["a "] * 9, fault="stall" if "q1" in request.text else None)
    given = jobs(*({"id": n, "prompt": f"q{n}"} for n in range(3))).encode()
    process = yoker.start("batch", *server.flags(), stdin=subprocess.PIPE)
    process.stdin.write(given)
    process.stdin.flush()
    seen = process.stdout.readline() + process.stdout.readline()
    process.send_signal(signal.SIGINT)
    run = Finished(process.wait(), seen + process.stdout.read(), process.stderr.read())
    assert run.code == 130 and (run.lines[-1]["id"], run.lines[-1]["status"]) == (1, "aborted")
    server.script = ["finished"]
    path = yoker.write("out.jsonl", run.stdout + b'{"id":1,"sta')
    with open(path, "ab") as out:
        resumed = yoker.start(
            "batch", *server.flags(), "--skip-done", path, stdin=subprocess.PIPE, stdout=out
        )
    resumed.communicate(given)
    assert resumed.returncode == 0 and json.loads(path.read_text().splitlines()[-1])["text"] == "finished"


def test_a_terminal_gets_a_progress_bar(yoker, server):
    server.script = ["a", "b"]
    ours, theirs = os.openpty()
    with open(yoker.write("jobs", jobs({"prompt": "1"}, {"prompt": "2"}))) as source:
        process = yoker.start("batch", *server.flags(), stdin=source, stderr=theirs, env={"TERM": "xterm"})
    assert len(process.communicate()[0].splitlines()) == 2 and b"2/2" in os.read(ours, 2**16)


CASE = """---
tools: files
calls:
  - write_file: {path: out.txt}
never_calls: read_file
matches: (?i)done
command: cmp out.txt in/put.txt
---
Copy it.

## File: in/put.txt

````text
```
````
"""


def test_eval_runs_each_case_on_each_model(yoker, server):
    def model(request):
        if request.body["model"] == "lazy":
            return "no \x1b<way>"
        wrote = Reply(calls=[Call("write_file", {"path": "out.txt", "content": "```\n"})])
        return "Done." if request.body["messages"][-1]["role"] == "tool" else wrote

    server.script = model
    yoker.write("copy.md", "\ufeff" + CASE.replace("\n", "\r\n"))
    assert "pass" in yoker("eval", "copy.md", *server.flags()).text
    run = yoker("eval", "copy.md", *server.flags(), "-m", "lazy", "--junit", "r.xml", code=1)
    assert "FAIL" in run.text and "1 of 2" in run.stderr and "\x1b" not in run.text
    report = ET.parse(yoker.workspace / "r.xml").getroot()
    assert report.attrib == {"tests": "2", "failures": "1", "errors": "0"}
    assert all(word in report.find(".//failure").text for word in ("write_file", "done", "cmp"))
    assert sorted(each.name for each in yoker.workspace.iterdir()) == ["copy.md", "r.xml"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("in/put.txt\n\n", "../x\n\n", "outside"),
        ("matches:", "match:", "match"),
        ("(?i)done", "(done", "missing )"),
        ("Copy it.", "", "no prompt"),
        (CASE, "Just a prompt.", "checks nothing"),
    ],
)
def test_a_bad_case_is_exit_2(yoker, server, old, new, cause):
    yoker.write("case.md", CASE.replace(old, new))
    assert cause in yoker("eval", "case.md", *server.flags(), code=2).stderr


def test_no_shipped_case_passes_on_an_idle_model(yoker, server):
    server.script = lambda _: "Hm."
    cases = list((Path(__file__).parents[2] / "fixtures/cases").glob("*.md"))
    assert f"{len(cases)} of {len(cases)} failed" in yoker("eval", *cases, *server.flags(), code=1).stderr
