import json
import os
import signal
import subprocess
import threading
import time

import pytest

from tests.conftest import Finished
from tests.fakes import Raw, Reply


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
        ("a", "mock"): (0, "mock one"),
        (2, "mock"): (1, ""),
        (3, "mock"): (2, ""),
        ("empty", "mock"): (2, ""),
        ("x", "m1"): (0, "m1 shared"),
        ("x", "m2"): (0, "m2 shared"),
    }
    assert results["a", "mock"]["usage"]["total_tokens"] == 15 and "3 of 6" in run.stderr
    assert yoker(*server.flags(), "two", stdin=json.dumps(results["a", "mock"])).answer == "mock two"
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


def test_a_job_is_done_only_for_the_model_that_did_it(yoker, server):
    server.script = echo
    given = jobs({"id": 1, "prompt": "q", "sytem": "typo"})
    first = yoker("batch", *server.flags(), stdin=given)
    assert "'sytem'" in first.stderr
    yoker.write("done", first.stdout)
    assert not yoker("batch", *server.flags(), "--skip-done", "done", stdin=given).lines
    other = yoker("batch", *server.flags(model="m2"), "--skip-done", "done", stdin=given)
    assert other.lines[0]["text"] == "m2 q"
    unnamed = yoker("batch", *server.flags(), "--skip-done", "done", stdin=jobs({"prompt": "q"}), code=2)
    assert "no id" in unnamed.lines[0]["error"]


def test_a_failed_result_does_not_go_on_blind(yoker, server):
    failed = yoker("batch", *server.flags(), stdin="not json", code=2)
    assert "holds an error" in yoker(*server.flags(), "why?", stdin=failed.stdout, code=2).stderr


def test_a_command_after_the_options_is_pointed_out(yoker, server):
    assert "a command goes first" in yoker(*server.flags(), "--dry-run", "batch").stderr
    assert yoker(*server.flags(), "--dry-run", "--", "batch").stderr == ""


@pytest.mark.parametrize(("cut", "asked"), [(1, 0), (2, 1), (40, 1)])
def test_a_resumed_file_holds_only_whole_results(yoker, server, cut, asked):
    server.script = echo
    given = jobs({"id": 1, "prompt": "a"}, {"id": 2, "prompt": "b"})
    path = yoker.write("out.jsonl", yoker("batch", *server.flags(), stdin=given).stdout[:-cut])
    with open(path, "ab") as out:
        yoker("batch", *server.flags(), "--skip-done", path, stdin=given, stdout=out)
    assert sorted(json.loads(line)["id"] for line in path.read_text().splitlines()) == [1, 2]
    assert len(server.requests) == 2 + asked and yoker("stats", path).lines[0]["steps"] == 2


def test_a_file_that_skips_nothing_is_pointed_out(yoker, server):
    yoker.write("pretty.json", json.dumps({"id": 1, "status": "ok"}, indent=2))
    assert "no whole result" in yoker("batch", *server.flags(), "--skip-done", "pretty.json").stderr
    assert "does not exist" in yoker("batch", *server.flags(), "--skip-done", "absent").stderr


def test_stderr_names_a_cause_once_for_each_exit_code(yoker, server):
    run = yoker("batch", *server.flags(), "--schema", "absent.json", stdin=jobs({"prompt": "q"}) * 3, code=2)
    assert run.stderr.count("absent.json") == 1 and "3 of 3" in run.stderr


@pytest.mark.parametrize("command", ["batch", "compact"])
def test_a_filter_does_not_append_to_its_own_input(yoker, server, command):
    given = jobs({"id": 1, "messages": [{"role": "user", "content": "q"}]})
    path = yoker.write("both.jsonl", given)
    with open(path) as source, open(path, "a") as out:
        process = yoker.start(command, *server.flags(), stdin=source, stdout=out)
    assert b"same file" in process.communicate()[1]
    assert process.returncode == 2 and path.read_text() == given
