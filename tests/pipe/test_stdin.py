import json
import subprocess
import time

import pytest

from tests.conftest import text_of
from tests.fakes import Call, Raw, Reply

USAGE = {"input": 3, "output": 2, "cache_read": 0, "cache_write": 0, "total_tokens": 5}
CALL = {"type": "toolCall", "id": "call_1", "name": "exists", "arguments": {"path": "a"}}


def text(words):
    return [{"type": "text", "text": words}]


def reply(content, reason, timestamp):
    who = {"model": "other", "provider": "openai", "usage": USAGE, "timestamp": timestamp}
    return {"role": "assistant", "content": content, "stopReason": reason} | who


FULL = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": text("Is a thére?"), "timestamp": 1},
    reply([CALL], "toolUse", 2),
    {"role": "toolResult", "toolCallId": "call_1", "toolName": "exists", "content": text("file")}
    | {"isError": False, "timestamp": 3},
    reply(text("Yes."), "stop", 4),
]
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": "Is a thére?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "call_1", "type": "function", "function": {"name": "exists", "arguments": '{"path":"a"}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": "file"},
    {"role": "assistant", "content": "Yes.", "refusal": None, "tool_calls": None},
]
ANTHROPIC = [
    {"role": "user", "content": "Is a thére?"},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "t", "name": "exists", "input": {"path": "a"}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "file"}]},
    {"role": "assistant", "content": text("Yes.")},
]


def jsonl(values, **options):
    return "".join(json.dumps(value, ensure_ascii=False, **options) + "\n" for value in values)


FORMS = {
    "bom": "\ufeff" + jsonl(FULL),
    "crlf": jsonl(FULL).replace("\n", "\r\n"),
    "blank lines": "\n \n" + jsonl(FULL).replace("\n", "\n\n"),
    "no final newline": jsonl(FULL).rstrip(),
    "glued files": jsonl(FULL[:2]).rstrip() + "\ufeff" + jsonl(FULL[2:]),
    "letter case": jsonl([each | {"role": each["role"].upper()} for each in FULL]),
    "sorted keys": jsonl(FULL, sort_keys=True),
    "pretty": jsonl(FULL, indent=2),
    "array": json.dumps([{"type": "agent_start"}, *FULL], indent=2),
    "request": json.dumps({"model": "x", "messages": OPENAI}),
    "openai": jsonl(OPENAI),
    "anthropic": json.dumps({"system": "Be brief.", "messages": ANTHROPIC}, indent=1),
    "camel usage": jsonl([*FULL[:4], FULL[4] | {"usage": {"input": 3, "cacheRead": 0, "totalTokens": 5}}]),
    "observations": jsonl([{"type": "turn_start"}, *FULL[:2], {"type": "from_the_future"}, *FULL[2:]]),
    "grown by yoke": jsonl([{"type": "agent_start"}, *FULL[:2], {"type": "agent_start"}, *FULL]),
    "replaced system": jsonl(
        [{"role": "system", "content": "Old."}, FULL[0] | {"replaces": True}, *FULL[1:]]
    ),
}


def request_for(yoker, stdin, *args):
    run = yoker("-m", "openai/mock", "--api", "openai-chat", "--dry-run", *args, stdin=stdin)
    return run.of("request")[0]["body"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_request(yoker, form):
    sent = request_for(yoker, FORMS[form], "next")["messages"]
    assert sent == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Is a thére?"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [OPENAI[2]["tool_calls"][0] | {"id": "c00000000"}],
        },
        {"role": "tool", "tool_call_id": "c00000000", "content": "file"},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "next"},
    ]


@pytest.mark.parametrize(
    "piped",
    [
        "diff --git a/x b/x\n+ one\n",
        '{"level":"info","msg":"up"}\n{"level":"error"}\n',
        '{"type":"error","code":"E1","message":"disk","host":"a"}\n',
        '{"role":"user","name":"ann"}\n{"role":"admin","name":"bo"}\n',
        'A session looks like this:\n{"role":"user","content":"hi"}\n',
        "[INFO] started\n",
        '{"broken": \n',
        "[1, 2]\n",
    ],
)
def test_anything_else_is_text_and_joins_the_prompt_whole(yoker, piped):
    assert request_for(yoker, piped, "read this")["messages"][1:] == [
        {"role": "user", "content": f"read this\n\n{piped}"}
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("not json", "not JSON"),
        ('{"role":"user","content":"a",}', "not JSON"),
        ('{"role":"user","content":"cut', "not JSON"),
        ('{"role":"narrator","content":"a"}', "unknown role"),
        ('{"role":"user"}', "no content"),
        ('{"role":"user","content":[{"type":"audio"}]}', "audio"),
        ('{"role":"user","content":[{"type":"text","text":5}]}', "str"),
        ('{"role":"assistant","content":"a","stopReason":"bored"}', "stopReason"),
        ("42", "object"),
        ('{"role":"user","content":"a","x":' + "[" * 201 + "]" * 201 + "}", "200 deep"),
        ("[" * 100_000, "200 deep"),
        ('{"type":"agent_start","version":2}', "newer"),
    ],
)
def test_a_bad_line_is_exit_2_with_its_number(yoker, server, line, cause):
    run = yoker(*server.flags(), "go", stdin=f"{jsonl(FULL[:2])}{line}\n{jsonl(FULL[2:])}", code=2)
    [error] = run.lines
    assert error["type"] == "error" and "line 3" in error["message"] and cause in error["message"]
    assert error["message"] in run.stderr and not server.requests


@pytest.mark.parametrize(
    ("stdin", "args", "cause"),
    [
        (b'{"role":"user","content":"cut', [], "line 1"),
        (b'{"role":"user",oops}\n', [], "line 1"),
        (b'{"role":"user","content":"caf\xe9"}\n', [], "UTF-8"),
        (jsonl(FULL).encode("utf-16"), [], "UTF-16"),
        (b'{"type":"error","code":"usage","message":"no key"}\n', [], "no key"),
        (b"", ["--input", "context"], "empty"),
        (b"\n", ["--input", "text"], "empty"),
        (b"words\n", ["--input", "context"], "line 1"),
    ],
)
def test_input_that_cannot_be_used(yoker, server, stdin, args, cause):
    assert cause in yoker(*server.flags(), *args, "go", stdin=stdin, code=2).stderr


def test_input_past_the_limit_is_refused_unread(yoker, server):
    with open(yoker.write("big", b""), "r+b") as big:
        big.truncate(2**28 + 1)
        process = yoker.start(*server.flags(), "go", stdin=big)
        assert b"256 MiB" in process.communicate()[1] and process.returncode == 2
        assert big.tell() == 0


def test_input_text_and_none(yoker):
    assert jsonl(FULL) in request_for(yoker, jsonl(FULL), "--input", "text", "x")["messages"][1]["content"]
    assert request_for(yoker, jsonl(FULL), "-n", "x")["messages"][1:] == [{"role": "user", "content": "x"}]


def test_a_full_line_is_echoed_byte_for_byte_and_unknown_keys_survive(yoker, server):
    server.script = ["ok"]
    exact = (
        '{ "timestamp": 5, "role":"user","mine":1.50, "content":[{"type":"text","text":"a\\ud83d\u2028b"}]}'
    )
    short = '{"role":"assistant","content":[{"type":"text","text":"b","tag":1}],"mine":[2]}'
    run = yoker(*server.flags(), "go", stdin=f'{exact}\n{short}\n{{"other":1}}\n')
    assert exact.replace("\u2028", "\\u2028") in run.text.split("\n")
    echoed = run.of("assistant")[0]
    assert (echoed["mine"], echoed["content"][0]["tag"], echoed["stopReason"]) == ([2], 1, "stop")
    assert "a\ufffd\u2028b" in server.requests[0].text and "line 3" in run.stderr


def test_system_lines_are_joined_into_one(yoker, server):
    server.script = ["ok"]
    run = yoker(*server.flags(), "go", stdin=jsonl([{"role": "system", "content": each} for each in "AB"]))
    assert run.of("system") == [{"role": "system", "content": "A\n\nB"}]


@pytest.mark.parametrize("output", ["jsonl", "context"])
def test_a_file_grown_in_place_stays_right(yoker, server, output):
    server.script = ["a1", "a2", "a3", "a3 again", "a4"]
    path = yoker.write("s.jsonl", '{"role":"user","content":"q1"}')
    for args in [[], ["q2"], ["-s", "New.", "q3"], ["--rewind"], ["q4"]]:
        with open(path, "rb") as source, open(path, "ab") as sink:
            assert yoker.start(*server.flags(), "-o", output, *args, stdin=source, stdout=sink).wait() == 0
    sent = [message["content"] for message in server.requests[-1].body["messages"]]
    assert sent == ["New.", "q1", "a1", "q2", "a2", "q3", "a3 again", "q4"]
    assert all(json.loads(line) for line in path.read_text().splitlines())


def test_unrelated_sessions_are_both_kept(yoker, server):
    server.script = ["same", "same", "end"]
    both = b"".join(yoker(*server.flags(), "same").stdout for _ in range(2))
    run = yoker(*server.flags(), "next", stdin=both)
    assert [text_of(each) for each in run.messages[1:]] == ["same"] * 4 + ["next", "end"]
    assert run.of("system")[0]["content"].count("You are yoker") == 1


def test_a_torn_line_is_dropped_at_the_end_and_before_the_next_run(yoker, server):
    server.script = ["é one", "two", "three"]
    first = yoker(*server.flags(), "q1").stdout
    torn = first[: first.rindex("é".encode()) + 1]
    second = yoker(*server.flags(), stdin=torn)
    assert "torn" in second.stderr and second.answer == "two"
    third = yoker(*server.flags(), "q2", stdin=torn + second.stdout)
    assert [text_of(each) for each in third.messages[1:]] == ["q1", "two", "q2", "three"]


def test_with_no_prompt_only_an_unfinished_context_goes_on(yoker, server):
    assert "--rewind" in yoker(*server.flags(), stdin=jsonl(FULL), code=2).stderr
    server.script = [Reply("half", finish="length"), "whole"]
    cut = yoker(*server.flags(), "q", code=3)
    assert yoker(*server.flags(), stdin=cut.stdout).answer == "whole"
    assert server.requests[0].body == server.requests[1].body


def test_a_call_in_the_input_is_never_run(yoker, server):
    server.script = ["ok"]
    call = CALL | {"name": "write_file", "arguments": {"path": "x", "content": ""}}
    yoker(*server.flags(), "--tools", "files", stdin=jsonl([FULL[1], reply([call], "toolUse", 2)]))
    assert "outcome is unknown" in server.requests[0].text and not (yoker.workspace / "x").exists()


def test_slow_stdin_is_waited_for_with_one_remark(yoker, server):
    server.script = ["ok"]
    process = yoker.start(*server.flags(), "go", stdin=subprocess.PIPE)
    assert b"--input none" in process.stderr.readline()
    time.sleep(0.1)
    assert process.communicate(b"late")[1] == b"" and "late" in server.requests[0].text


def test_output_cut_at_any_line_continues(yoker, server):
    server.script = [Reply("Look.", [Call("exists", {"path": "a"}), Call("exists", {"path": "b"})]), "done"]
    lines = yoker(*server.flags(), "q").stdout.splitlines(keepends=True)
    server.script = lambda _: "more"
    for end in [at + 1 for at, line in enumerate(lines) if b'"delta"' not in line]:
        run = yoker(*server.flags(), "next", stdin=b"".join(lines[:end]))
        kept = [json.loads(line) for line in lines[:end] if line.startswith(b'{"role"')]
        assert run.messages[: len(kept)] == kept and run.answer == "more"


def test_yokes_sessions_continue(yoker, server, shared):
    server.script = lambda _: "more"
    paths = list((shared / "sessions").glob("*.jsonl"))
    assert paths
    for path in paths:
        run = yoker(*server.flags(), "next", stdin=path.read_bytes())
        theirs = [line for line in path.read_bytes().splitlines() if line.startswith(b'{"role"')]
        assert [line for line in run.stdout.splitlines() if line in theirs] == theirs


def test_a_coloured_log_is_text_however_many_brackets_it_opens(yoker, server):
    server.script = ["ok"]
    yoker(*server.flags(), "why?", stdin="[build] " + "\x1b[32mok\x1b[0m\n" * 300)
    assert "[build]" in server.requests[0].text


def test_context_output_carries_an_error_that_came_before_any_message(yoker, server):
    for mistake in (["--tools", "nope"], ["--no-such-flag"]):
        failed = yoker(*server.flags(), "-o", "context", *mistake, "q", code=2)
        assert "holds an error" in yoker(*server.flags(), "go on", stdin=failed.stdout, code=2).stderr


def test_a_log_that_begins_like_a_warning_of_ours_is_text(yoker, server):
    server.script = ["ok"]
    yoker(*server.flags(), "why?", stdin='{"type":"warning","code":"W1","message":"disk is slow"}\n')
    assert "disk is slow" in server.requests[0].text


def test_a_file_of_messages_alone_tells_that_its_last_run_failed(yoker, server):
    server.script = [Raw('{"error":"no credit"}', status=400), "ok"]
    yoker(*server.flags(), "--session", "s", "q", code=1)
    assert "no credit" in yoker(*server.flags(), "--session", "s").of("warning")[0]["message"]
