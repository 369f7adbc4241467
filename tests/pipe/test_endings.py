import json
import signal
import subprocess
import sys

import jsonschema
import pytest

from tests.conftest import Finished, text_of
from tests.fakes import Call, FakeProvider, Raw, Reply

KEY = "sk-test-0123456789abcdef"
BUSY = Raw('{"error":{"message":"busy"}}', status=503, headers={"Retry-After": "0"})
LONG = [f"word{n} " for n in range(20)]


def assert_continues(yoker, output):
    with FakeProvider(["resumed"]) as server:
        run = yoker(*server.flags(), stdin=output)
    assert run.answer == "resumed" and text_of(run.of("user")[0]) == "q"


def read_until(process, word):
    seen = b""
    while word not in seen:
        seen += (line := process.stdout.readline())
        assert line, seen
    return seen


def test_the_lines_of_a_turn_in_order_and_within_their_schema(yoker, server):
    server.script = [Reply("a\u2028b", [Call("exists", {"path": "."})], thinking="hm"), Reply("ok", cached=4)]
    run = yoker(*server.flags(), "two", "words")
    kinds = [line.get("role", line.get("type")) for line in run.lines]
    assert [kind for kind in kinds if kind != "delta"] == [
        *("tools", "agent_start", "system", "turn_start", "user", "assistant"),
        *("tool_execution_start", "tool_execution_end", "toolResult", "turn_end"),
        *("turn_start", "assistant", "turn_end", "agent_end"),
    ]
    assert {line["kind"] for line in run.of("delta")} == {"text", "thinking", "tool_call"}
    assert text_of(run.of("user")[0]) == "two words" and "\u2028" not in run.text
    end = run.lines[-1]
    assert (end["status"], end["exit_code"], end["steps"]) == ("ok", 0, 2)
    assert end["usage"] == {"input": 16, "output": 10, "cache_read": 4, "cache_write": 0, "total_tokens": 30}
    validator = jsonschema.Draft202012Validator(json.loads(yoker("schema").text))
    assert all(map(validator.is_valid, run.lines)) and not validator.is_valid({"role": "user"})
    assert (run.stderr, server.connections) == ("", 1)


@pytest.mark.parametrize(
    ("script", "args", "code", "status", "hint"),
    [
        ([Raw('{"error":"no such parameter"}', status=400)], [], 1, "error", "no such parameter"),
        ([Raw(b"", status=307, headers={"Location": "/elsewhere"})], [], 1, "error", "redirect"),
        ([Reply("half", finish="length")], [], 3, "limit", "--max-tokens"),
        ([Reply(calls=[Call("exists", {"path": "."})])] * 2, ["--max-turns", "2"], 3, "limit", "--max-turns"),
        ([Reply("no", finish="refusal")], [], 4, "rejected", "did not answer"),
        ([Reply(" ")], [], 4, "rejected", "empty"),
        ([BUSY] * 3, ["--retries", "2"], 75, "unavailable", "busy"),
        *(
            ([Reply(LONG, fault=fault)], ["--retries", "0", "--idle-timeout", "1"], 75, "unavailable", "")
            for fault in ("cut", "reset", "garble", "error", "stall")
        ),
    ],
)
def test_one_outcome_drives_the_exit_code_the_last_line_and_stderr(
    yoker, server, script, args, code, status, hint
):
    server.script = list(script)
    run = yoker(*server.flags(), *args, "q", code=code)
    error, end = run.lines[-2:]
    assert (end["status"], end["exit_code"], len(server.requests)) == (status, code, len(script))
    assert hint in error["message"] and error["message"] in run.stderr
    if deltas := [line["delta"] for line in run.of("delta") if line["kind"] == "text"]:
        assert run.answer == "".join(deltas)
    assert_continues(yoker, run.stdout)


def test_a_refused_key_names_its_variable_and_is_never_shown(yoker, server):
    server.script = [Raw(json.dumps({"error": {"message": f"Incorrect API key: {KEY}"}}), status=401)]
    run = yoker(
        *server.flags(), "--key-env", "MINE", "-v", "q", stdin=f"log {KEY}", env={"MINE": KEY}, code=1
    )
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}" and "check MINE" in run.stderr
    assert KEY not in run.text + run.stderr + server.requests[0].text
    assert "last run failed" in yoker(*server.flags(), "--dry-run", stdin=run.stdout, code=None).stderr


def test_a_retry_discards_the_broken_reply(yoker, server):
    server.script = [Reply(LONG, fault="cut"), BUSY, "whole"]
    run = yoker(*server.flags(), "q")
    assert [line["attempt"] for line in run.of("retry")] == [1, 2]
    assert [text_of(each) for each in run.of("assistant")] == ["whole"]


def test_an_unreachable_server_is_worth_running_again(yoker, closed_port):
    run = yoker("--base-url", f"http://127.0.0.1:{closed_port}", "-m", "m", "--retries", "0", "q", code=75)
    assert str(closed_port) in run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_output_that_continues(yoker, server, number):
    server.script = [Reply(LONG, fault="stall")]
    process = yoker.start(*server.flags(), "q")
    seen = read_until(process, b'"delta"')
    process.send_signal(number)
    run = Finished(process.wait(), seen + process.stdout.read(), process.stderr.read())
    if number != signal.SIGKILL:
        assert run.code == run.lines[-1]["exit_code"] == 128 + number and run.lines[-1]["status"] == "aborted"
        assert run.of("assistant")[0]["stopReason"] == "aborted" and run.answer.startswith("word0")
    assert_continues(yoker, run.stdout)


def test_a_signal_closes_running_and_waiting_calls(yoker, server):
    server.script = [
        Reply(calls=[Call("bash", {"command": "echo up; sleep 60"}), Call("mkdir", {"path": "x"})])
    ]
    process = yoker.start(*server.flags(), "--tools", "code", "--sandbox", "off", "q")
    seen = read_until(process, b"progress_message")
    process.terminate()
    run = Finished(process.wait(), seen + process.stdout.read(), process.stderr.read())
    assert run.code == 143 and [failed for failed, _ in run.results] == [True, True]
    assert not (yoker.workspace / "x").exists()


def test_a_closed_stdout_ends_the_run_quietly_before_anything_changes(yoker, server):
    server.script = [Reply(calls=[Call("mkdir", {"path": "x"})], delay=0.5), "done"]
    process = yoker.start(*server.flags(), "--tools", "files", "q")
    seen = read_until(process, b'"user"')
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")
    assert not (yoker.workspace / "x").exists()
    assert_continues(yoker, seen)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("output", ["jsonl", "text"])
def test_a_full_disk_is_no_success(yoker, server, output):
    server.script = ["ok"]
    with open("/dev/full", "wb") as full:
        process = yoker.start(*server.flags(), "-o", output, "q", stdout=full)
    assert b"No space" in process.communicate()[1] and process.returncode == 1


def test_a_signal_while_stdin_is_awaited(yoker, server):
    process = yoker.start(*server.flags(), "q", stdin=subprocess.PIPE)
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and b"Traceback" not in process.stderr.read()


def test_output_formats(yoker, server):
    server.script = ["the answer", Reply("half", finish="length"), "again", "**shown**"]
    assert yoker(*server.flags(), "-o", "text", "q").text == "the answer\n"
    assert yoker(*server.flags(), "-o", "text", "q", code=3).text == ""
    assert [line["role"] for line in yoker(*server.flags(), "-o", "context", "q").lines] == [
        "system",
        "user",
        "assistant",
    ]
    assert "shown" in yoker(*server.flags(), "-o", "pretty", "q").text


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--nope"], "--nope"),
        (["--max-turns", "0"], "--max-turns"),
        (["--temperature", "warm"], "--temperature"),
        (["--thinking", "lots"], "minimal"),
        (["--tools", "red_file"], "read_file"),
        (["--param", "x={"], "not JSON"),
        (["-f", "absent.txt"], "absent.txt"),
        (["-s", "@absent.txt"], "absent.txt"),
        (["--rewind"], "0 prompts"),
        (["--base-url", "localhost:1"], "http://"),
    ],
)
def test_a_usage_error_is_one_error_line(yoker, server, args, cause):
    run = yoker(*server.flags(), *args, "q", code=2)
    assert [line["type"] for line in run.lines] == ["error"] and cause in run.stderr
    assert yoker(*server.flags(), "-o", "text", *args, "q", code=2).text == ""


def test_the_answer_includes_the_paused_replies_that_it_resumed(yoker, server):
    def piece(text, **more):
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}} | more
        return Raw(f"data: {json.dumps({'candidates': [candidate]})}\n\n", content_type="text/event-stream")

    paused = {"finishReason": "CONTINUATION", "continuationToken": "dA=="}
    server.script = [piece("one ", **paused), piece("two", **paused), piece("", finishReason="STOP")]
    assert yoker(*server.flags("gemini"), "-o", "text", "q").text == "one two\n"


@pytest.mark.parametrize(("headers", "advice"), [({}, "again later"), ({"Retry-After": "900"}, "in 900 s")])
def test_an_unavailable_provider_says_when_to_try_again(yoker, server, headers, advice):
    server.script = [Raw("{}", status=429, headers=headers)]
    run = yoker(*server.flags(), "--retries", "0", "q", code=75)
    assert advice in run.stderr and advice in run.of("error")[0]["message"]


def test_a_prompt_that_begins_with_a_dash(yoker, server):
    server.script = ["ok"]
    assert "put -- before" in yoker(*server.flags(), "- a list", code=2).stderr
    assert text_of(yoker(*server.flags(), "--", "- a list").of("user")[0]) == "- a list"


@pytest.mark.parametrize(("mode", "code"), [("w", 2), ("a", 0)])
def test_a_session_that_the_shell_emptied_is_not_continued_blind(yoker, server, mode, code):
    server.script = ["ok"]
    path = yoker.write("s.jsonl", "")
    with open(path) as source, open(path, mode) as out:
        process = yoker.start(*server.flags(), "go on", stdin=source, stdout=out)
    assert (b"use >>" in process.communicate()[1]) == bool(code) and process.returncode == code
