import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes import Call, Raw, Reply
from yoke_py.errors import UsageError
from yoke_py.extensions.mcp.config import read_servers

SDK = {"command": sys.executable, "args": [str(Path(__file__).with_name("sdk_server.py"))]}
SCRIPTED = {"command": sys.executable, "args": [str(Path(__file__).with_name("scripted_server.py"))]}
SECRET = "s3cr3t-s3cr3t-s3cr3t"


def configured(yoker, **servers):
    return ["--mcp", yoker.write("~/mcp.json", json.dumps({"mcpServers": servers}))]


def test_a_stdio_server_on_the_sdk(yoker):
    flags = configured(yoker, s=SDK | {"env": {"DB_PASS": SECRET, "PLAIN": "${GREETING}", "PORT": 80}})
    done = yoker.calls(
        Call("s__add", {"point": {"x": 1, "y": 2}, "scale": None}),
        Call("s__add", {"point": {"x": 1}}),
        *(Call("s__variable", {"name": name}) for name in ("DB_PASS", "PLAIN", "PORT", "OPENAI_API_KEY")),
        *(Call(f"s__{name}") for name in ("flood", "picture", "refuse", "hang", "crash", "flood")),
        flags=[*flags, "--tool-timeout", "2"],
        env={"GREETING": "hello", "OPENAI_API_KEY": "sk-0123456789abcdef"},
    )
    added, invalid, *variables, flood, _, refused, hung, crashed, after = done.results
    assert added == (False, "3") and done.of("progress_message")[0]["text"] == "halfway"
    assert invalid == (True, "Invalid arguments: $.point: 'y' is a required property.")
    assert [text for _, text in variables] == ["[redacted]", "hello", "80", "unset"]
    assert "[Cut: 1999 of" in flood[1]
    assert done.of("toolResult")[7]["content"][0]["mimeType"] == "image/png"
    assert refused[0] and "not today" in refused[1] and "Timed out" in hung[1]
    for failed, text in (crashed, after):
        assert failed and "exited with code 7" in text and "out of cheese" in text
    assert done.answer == "done" and done.stderr == ""


def test_a_server_that_refuses_the_handshake_is_asked_for_the_newer_protocol(yoker):
    refusal = json.dumps({"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "no handshake"}})
    args = ["-c", 'read -r _; echo "$0"; exec "$@"', refusal, sys.executable, *SDK["args"]]
    flags = configured(yoker, s={"command": "sh", "args": args})
    assert yoker.calls(Call("s__add", {"point": {"x": 1, "y": 2}}), flags=flags).results == [(False, "3")]


def test_an_http_server_on_the_sdk(yoker):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([sys.executable, *SDK["args"], str(fd)], pass_fds=[fd], env=yoker.env)
    try:
        headers = {"Authorization": f"Bearer {SECRET}", "X-Team": "blue"}
        done = yoker.calls(
            Call("h__add", {"point": {"x": 2, "y": 3}}),
            *(Call("h__header", {"name": name}) for name in headers),
            Call("h__crash"),
            flags=configured(yoker, h={"type": "http", "url": url, "headers": headers}),
        )
    finally:
        process.kill()
        process.wait()
    assert done.results[:3] == [(False, "5"), (False, "[redacted]"), (False, "blue")]
    assert done.results[3][0] and "MCP server h" in done.results[3][1] and done.stderr == ""


def test_servers_start_side_by_side_and_odd_tools_are_repaired_or_skipped(yoker):
    def shaped(name, **schema):
        return {"name": name, "inputSchema": {"type": "object", **schema}}

    either = [
        {"properties": {key: {"type": "string", "pattern": r"\p{L}"}}, "required": [key]} for key in "ab"
    ]
    tools = [
        shaped("my.choice", oneOf=either),
        shaped("my_choice"),
        shaped("remote", properties={"a": {"$ref": "other.json"}}),
        shaped("invalid", properties={"a": {"type": "text"}}),
    ]
    flags = configured(
        yoker,
        a=SCRIPTED | {"env": {"MINE": "a", "OTHER": "b", "TOOLS": json.dumps(tools)}},
        b=SCRIPTED | {"env": {"MINE": "b", "OTHER": "a"}},
        off={"command": "absent", "disabled": True},
    )
    done = yoker.calls(Call("a__my_choice", {"b": "x"}), Call("b__echo", {"n": 1}), flags=flags)
    assert done.results == [(False, '{"b":"x"}'), (False, '{"n":1}')]
    skipped = [line["message"].split()[4] for line in done.of("warning")]
    assert skipped == ["a:remote:", "a:invalid:", "a:my_choice:"]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"command": "no-such-program"}, "no-such-program: No such file"),
        (
            {"command": "sh", "args": ["-c", "echo bad $API_KEY >&2; exit 3"], "env": {"API_KEY": SECRET}},
            "exited with code 3; its stderr ends: bad [redacted]",
        ),
        ({"command": "sleep", "args": [60], "startupTimeout": 0.1}, "no answer within 0.1 s"),
        ({"url": "/mcp"}, "HTTP 401"),
    ],
)
def test_a_server_that_does_not_start_is_exit_2(yoker, server, entry, expected):
    server.routes["/mcp"] = Raw("no", 401, "text/plain")
    entry = {"url": server.url + entry["url"]} if "url" in entry else entry
    done = yoker(*server.flags(), *configured(yoker, bad=entry), "go", code=2)
    assert "the MCP server bad did not start" in done.stderr and expected in done.stderr
    assert len(done.stderr.splitlines()) == 1 and server.requests == []


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_a_stubborn_server_and_its_children_die_with_the_run(yoker, server, ending):
    os.mkfifo(fifo := yoker.workspace / "alive")
    script = 'trap "" TERM; exec 3>alive; sleep 300 & "$@"; sleep 300'
    flags = configured(
        yoker, s={"command": "sh", "args": ["-c", script, "-", sys.executable, *SCRIPTED["args"]]}
    )
    server.script = [Reply("hi", fault="stall" if ending else None)]
    with yoker.start(*server.flags(), *flags, "go") as process, open(fifo) as held:
        assert any(b"turn_start" in line for line in process.stdout)
        if ending:
            process.send_signal(ending)
        assert held.read() == ""  # It ends only when every process that holds it is gone.
        assert process.wait() == {None: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[ending]


def test_a_repository_cannot_start_a_server_untrusted(yoker, server):
    yoker.write("mcp.json", json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["ran"]}}}))
    yoker.write("yoker.toml", 'mcp = ["mcp.json"]')
    assert "yoker trust" in yoker(*server.flags(), "go", code=2).stderr
    assert not (yoker.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": {},}', "not JSON"),
        ("[]", "mcpServers"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "a stands twice"),
        ('{"mcpServers": {"a": {}}}', "server a: give either command or url"),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', "args"),
        ('{"mcpServers": {"a": {"command": "${UNSET}"}}}', "UNSET"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "http://host"}}}', "type sse"),
        ('{"mcpServers": {"a": {"url": "host/mcp"}}}', "http://"),
        ('{"mcpServers": {"a": {"url": "http://host", "headers": {"A": "b\\nc"}}}}', "one line"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "mcp.json").write_text(text)
    with pytest.raises(UsageError, match=f"mcp.json: .*{cause}"):
        read_servers([str(path)], {})


def test_a_file_as_other_clients_write_it(tmp_path):
    args = [
        "${env:A}",
        "${B:-b}",
        "--token",
        SECRET,
        "--api-key=another-long-value",
        "keyboard",
        "a-long-plain-value",
    ]
    entry = {
        "type": "stdio",
        "command": "x",
        "args": args,
        "env": None,
        "cwd": "sub",
        "autoApprove": ["${C}"],
    }
    (path := tmp_path / "mcp.json").write_text(json.dumps({"servers": {"s": entry}}), "utf-8-sig")
    server = read_servers([str(path)], {"A": "a"})["s"]
    assert (server.args[:2], server.cwd) == (["a", "b"], str(tmp_path / "sub"))
    assert set(server.secrets()) == {SECRET, "another-long-value"}
