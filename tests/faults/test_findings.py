"""What the fuzzer and the campaign have found, each with the right result."""

import json
import subprocess
import sys

import pytest
from faults_turn import survivors

from tests.fakes import APIS, Call, Raw, Reply
from yoke_py.stream.reader import read


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize("api", APIS)
def test_a_call_nested_too_deep_leaves_a_session_that_can_be_continued(yoker, server, api):
    server.script = [Reply(calls=[Call("read_file", nested(198))]), "done", "continued"]
    first = yoker(*server.flags(api), "--retries", "1", "go")
    assert all(failed and "nothing was run" in text for failed, text in first.results)
    assert first.answer == "done"
    assert yoker(*server.flags(api), "more", stdin=first.stdout).answer == "continued"


@pytest.mark.parametrize("status", [200, 503])
def test_an_error_nested_too_deep_is_a_provider_fault(yoker, server, status):
    error = f'{{"error":{nested(600)}}}'
    server.script = [Raw(f"data: {error}\n\n" if status == 200 else error, status)]
    assert (
        yoker(*server.flags(), "--retries", "0", "go", code=75).of("agent_end")[0]["status"] == "unavailable"
    )


def test_a_number_that_no_float_holds_is_never_passed_on_as_null(yoker, server):
    server.script = [Reply(calls=[Call("read_file", '{"path":"a","offset":1e999}')]), "done"]
    [call] = yoker(*server.flags(), "go").of("assistant")[0]["content"]
    assert (call["arguments"], call["invalid_arguments"]) == ({}, '{"path":"a","offset":1e999}')


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"role":"user","content":"hi","timestamp":1e999}', "line 1: not JSON: the number 1e999 is out of"),
        (
            f'{{"role":"user","content":{{"text":"hi","a":{nested(198)}}}}}',
            "line 1: nested more than 200 deep",
        ),
    ],
    ids=["infinity", "deeper in full form"],
)
def test_input_that_could_not_be_echoed_is_refused(yoker, server, line, cause):
    assert cause in yoker(*server.flags(), stdin=line, code=2).stderr


def said(data):
    context = read(data)
    return context.system and context.system.content, [message.text for message in context.said]


def run_of(*texts, continues=0):
    start = {"type": "agent_start", "version": 1, "continues": {"messages": continues, "kept": continues}}
    lines = [{"type": "tools", "tools": []}, start, {"role": "system", "content": "ours"}]
    lines += [{"role": "user", "content": [{"type": "text", "text": each}], "timestamp": 1} for each in texts]
    return b"".join(json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in lines)


ARGUMENTS = '{"m":[{"role":"system","content":"theirs é"},{"type":"error"}],"n":-1.5e3,"b":[true,null]}'
CALLING = f'{{"type":"tool_execution_start","tool_call_id":"a","tool_name":"t","args":{ARGUMENTS}}}'.encode()


@pytest.mark.parametrize("after", [b"", b"\n" + run_of("a", continues=1), run_of("a", continues=1)])
def test_a_torn_line_is_dropped_whole_though_it_holds_what_begins_a_run(after):
    for cut in range(1, len(CALLING)):
        assert said(run_of("a") + CALLING[:cut] + after) == ("ours", ["a"]), CALLING[:cut]


def test_a_file_can_be_continued_after_two_runs_in_a_row_were_cut():
    second = run_of("a", continues=1)
    for cut in range(1, len(second)):
        data = run_of("a") + CALLING[:40] + b"\n" + second[:cut]
        assert said(data) == ("ours", ["a"]), second[:cut]
        assert said(data + b"\n" + run_of("a", "b", continues=1)) == ("ours", ["a", "b"]), second[:cut]


def test_a_file_whose_first_run_was_cut_in_its_first_bytes_is_still_a_session():
    for cut in range(1, 30):
        assert said(run_of()[:cut] + b"\n" + run_of("a")) == ("ours", ["a"]), cut


KILLED_AS_IT_SPAWNS = """
import asyncio, os, subprocess, sys
from yoke_py.guard.sandbox.children import Children

def spawn(argv, **options):
    subprocess.Popen(argv, **options)
    while not os.path.exists("started"):
        pass
    os.kill(os.getpid(), 9)

command = 'set -m; (: > started; exec -a "$PWD/left" sleep 30 &> /dev/null) & exec -a "$PWD/left" sleep 30'
asyncio.run(Children().run(["bash", "-c", command], bool, cwd=".", env=os.environ, spawn=spawn))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_command_does_not_outlive_a_kill_at_the_moment_it_starts(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_AS_IT_SPAWNS], cwd=tmp_path).returncode == -9
    assert survivors(f"{tmp_path.resolve()}/left", patience=20) == []


def test_a_last_line_that_is_both_bad_and_deep_is_refused(yoker, server):
    stdin = '{\n"role":"user","content":"hi"}\n{"a":1e999,"b":' + "[" * 5000
    assert "line 3: not JSON" in yoker(*server.flags(), stdin=stdin, code=2).stderr


@pytest.mark.parametrize(
    "first",
    [
        b'{"type":"tools","tools":[{"name":"read_file"}]}',
        b'{"type":"tools","tools":[{"name":"read_file","description":null}]}',
        b'{"type":"tools","tools":["read_file"]}',
        b'{"type":"agent_start","version":"1"}',
    ],
)
def test_a_session_whose_first_line_was_edited_is_not_taken_for_text(first):
    assert said(first + b"\n" + run_of("a").split(b"\n", 2)[2]) == ("ours", ["a"])


@pytest.mark.parametrize("text", ['{"type":"tools","tools":["saw"],"price":3}', '{"type":"tools"}'])
def test_data_with_a_type_of_tools_is_text(text):
    assert read(text.encode()) == text


def test_a_count_that_is_no_number_is_named(yoker, server):
    stdin = '{"role":"assistant","content":"hi","usage":{"outputTokens":"N/A"}}'
    stderr = yoker(*server.flags(), "go", stdin=stdin, code=2).stderr
    assert "line 1: usage.output must be a whole number, not 'N/A'" in stderr


@pytest.mark.parametrize("indent", [None, 1])
def test_jobs_in_an_array_are_refused_with_the_way_out(yoker, server, indent):
    results = yoker(
        "batch", *server.flags(), stdin=json.dumps([{"prompt": "a"}], indent=indent), code=2
    ).lines
    assert results and all("one JSON object a line" in each["error"] for each in results)
    assert not server.requests


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory that holds")
def test_running_out_of_memory_is_said_plainly(yoker, server):
    argv = ["bash", "-c", 'ulimit -d 150000; head -c 200000000 /dev/zero | tr "\\0" x | yoker "$@"', "-"]
    run = subprocess.run(
        [*argv, *server.flags(), "go"], env=yoker.env, cwd=yoker.workspace, capture_output=True
    )
    assert run.returncode == 1 and run.stderr.startswith(b"yoker: out of memory"), run.stderr
