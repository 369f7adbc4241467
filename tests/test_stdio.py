import json
import signal
import subprocess

import pytest

from tests.docs import examples
from tests.fakes import APIS, Call, Raw, Reply

HELLO = {"messages": [{"role": "user", "content": "hello"}]}
STREAM = HELLO | {"stream": True}


def rpc(params=HELLO, **fields):
    return {"jsonrpc": "2.0", "method": "chat", "params": params} | fields


def result(call_id, value):
    return {"jsonrpc": "2.0", "id": call_id, "result": value}


@pytest.fixture
def talk(yoker, server):
    def run(*requests, flags=(), api="openai-chat", **options):
        lines = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in requests]
        return yoker("stdio", *server.flags(api), *flags, stdin=b"\n".join(lines), **options).lines

    return run


@pytest.mark.parametrize("api", APIS)
def test_whole_and_streamed_answers(talk, server, api):
    server.script = ["whole", Reply(["in ", "pieces"], thinking="unseen")]
    assert talk(HELLO, STREAM, api=api) == [
        {"content": "whole", "done": True},
        {"content": "in "},
        {"content": "pieces"},
        {"done": True},
    ]
    assert server.connections == 1


def test_nothing_is_remembered(talk, server, yoker):
    server.script = ["one", "two"]
    talk(HELLO, HELLO, env={"YOKER_SESSION": "s.jsonl", "YOKER_RESUME": "1"})
    assert [request.text for request in server.requests] == ["hello", "hello"]
    assert not list(yoker.home.parent.rglob("*.jsonl"))


def test_messages_in_other_forms_and_lines_as_windows_writes_them(talk, server):
    server.script = ["ok"]
    call = {"id": "a", "type": "function", "function": {"name": "exists", "arguments": '{"path":"x"}'}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "User", "content": [{"type": "text", "text": "half \ud83d"}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "nothing"},
    ]
    line = b"\xef\xbb\xbf" + json.dumps({"messages": messages}).encode() + b"\r"
    assert talk(line, b"\r", b"") == [{"content": "ok", "done": True}]
    assert (server.requests[0].system, server.requests[0].text) == ("Be brief.", "half \ufffd\nnothing")


def test_a_bad_line_gets_an_error_and_the_loop_goes_on(talk, server):
    server.script = [Raw('{"error":{"message":"out of credit"}}', 400), "fine"]
    bad = [
        (b"hello", "not JSON"),
        (b'{"messages":[', "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "nested"),
        (b"x" * (2**28 + 2**18), "over 256 MiB"),
        (7, "expected an object"),
        ({"messages": "hello"}, "expected an object"),
        ({"messages": []}, "nothing to answer"),
        ({"messages": [{"role": "assistant", "content": "done"}]}, "nothing to answer"),
        ({"messages": [{"role": "wizard", "content": "x"}]}, "item 1: unknown role"),
        (HELLO | {"stream": "yes"}, "true or false"),
        (STREAM, "out of credit"),
    ]
    *errors, last = talk(*(line for line, _ in bad), HELLO)
    for (_, cause), error in zip(bad, errors, strict=True):
        assert list(error) == ["error"] and cause in error["error"]
    assert last == {"content": "fine", "done": True}


def test_json_rpc(talk, server):
    server.script = ["one", Reply(["t", "wo"]), "unheard", Reply(["th", "ree"]), "unheard", "null id"]
    batch = [rpc(STREAM, id=3), rpc()]
    assert talk(rpc(id=0), rpc(STREAM, id="b"), rpc(STREAM), batch, rpc(id=None)) == [
        result(0, {"content": "one", "done": True}),
        result("b", {"content": "t"}),
        result("b", {"content": "wo"}),
        result("b", {"done": True}),
        [result(3, {"content": "three", "done": True})],
        result(None, {"content": "null id", "done": True}),
    ]


def test_json_rpc_errors(talk, server):
    server.script = [Raw('{"error":{"message":"out of credit"}}', 400)]
    *lines, batch = talk(
        b'{"jsonrpc":"2.0","id":1,',
        rpc(id=2, jsonrpc="1.0"),
        rpc(id=True),
        rpc(id=4, method=None),
        rpc(id=5, method="other"),
        rpc(method="other"),
        rpc([], id=6),
        rpc([]),
        [rpc([])],
        rpc(id=7),
        [rpc(None, id=8), 1],
    )
    assert [(line["id"], line["error"]["code"]) for line in lines + batch] == [
        *((None, -32700), (2, -32600), (None, -32600), (4, -32600), (5, -32601), (6, -32602)),
        *((7, -32000), (8, -32602), (None, -32600)),
    ]
    assert "out of credit" in lines[-1]["error"]["message"]


def test_tools_run_and_a_request_grants_none(talk, server, yoker):
    yoker.write("a.txt", "the contents")
    calls = [Call("read_file", {"path": "a.txt"}), Call("write_file", {"path": "b", "content": ""})]
    server.script = [Reply("Looking.", calls=calls), "Found."]
    lines = talk(STREAM | {"tools": "all", "model": "other"})
    assert lines == [{"content": "Looking."}, {"content": "\n\nFound."}, {"done": True}]
    assert "the contents" in server.requests[1].text and server.requests[1].model == "mock"
    assert not (yoker.workspace / "b").exists()


def test_no_piece_is_sent_twice(talk, server):
    busy = Raw("{}", 503, headers={"Retry-After": "0"})
    server.script = [busy, "retried", Reply(["a", "b", "c", "d"], fault="cut"), "next"]
    first, done, *pieces, error, last = talk(STREAM, STREAM, HELLO)
    assert (first, done, last) == ({"content": "retried"}, {"done": True}, {"content": "next", "done": True})
    assert pieces and "abcd".startswith("".join(piece["content"] for piece in pieces))
    assert "broke off" in error["error"]


def test_an_answer_that_fails_its_schema_is_not_streamed(talk, server):
    server.script = ["no JSON", "[1]"]
    assert talk(STREAM, flags=["--schema", '{"type":"array"}']) == [{"content": "[1]"}, {"done": True}]


def test_it_answers_while_stdin_is_open_and_a_signal_ends_it(yoker, server):
    yoker.write("noisy.py", 'print("noise")\n\ndef nothing() -> str:\n    """Nothing."""\n    return ""\n')
    server.script = ["hi"]
    with yoker.start("stdio", *server.flags(), "--with", "noisy.py", stdin=subprocess.PIPE) as process:
        process.stdin.write(json.dumps(HELLO).encode() + b"\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline()) == {"content": "hi", "done": True}
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 143
        assert b"noise" in process.stderr.read()


def test_the_exchanges_in_the_manual(talk, server):
    server.script = lambda _: Reply(["Hello", " there."])
    shown = "".join(block for blocks in examples("docs/editors.md", "text").values() for block in blocks)
    sent, got = ([line[2:] for line in shown.splitlines() if line.startswith(mark)] for mark in "><")
    assert sent and talk(*map(str.encode, sent)) == list(map(json.loads, got))


@pytest.mark.parametrize("command", ["stdio", "batch"])
def test_a_closed_stdin_is_an_empty_one(yoker, server, command):
    shell = ["sh", "-c", '"$@" <&-', "sh", "yoker", command, *server.flags()]
    assert subprocess.run(shell, env=yoker.env, cwd=yoker.workspace, timeout=60).returncode == 0
