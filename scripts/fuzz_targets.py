"""What the fuzzer holds the parsers to, and where it starts. Only the driver needs atheris."""

import asyncio
import json
import random
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from tests.fakes import APIS, Call, FakeProvider, Reply
from tests.fakes.server import events_of
from tests.providers.adapters import LOOK, Canned, Target, user
from yoke_py.errors import YokerError
from yoke_py.guard.redact import Redactor
from yoke_py.provider.request import Request
from yoke_py.providers.endpoint import wire_of
from yoke_py.providers.remote import Remote
from yoke_py.stream.messages import Message
from yoke_py.stream.observations import ErrorLine
from yoke_py.stream.reader import read, read_context, read_lines
from yoke_py.stream.spending import spending
from yoke_py.stream.writer import encode
from yoke_py.turn.limits import Budget
from yoke_py.turn.model import Model
from yoke_py.turn.transcript import shortened

CALLS = [Call("look", {"path": "é", "n": [1.5, None]}), Call("look")]
REPLIES = [
    Reply(["a ", "\ud83d", "\ude00", "<think>b</think>"], thinking="hm", cached=3),
    Reply("a", CALLS, "hm"),
    Reply(calls=[Call("look", '{"a":')], finish="length"),
    Reply("no", finish="refusal"),
    Reply(["a", "b"], fault="error"),
]
FOREIGN = [
    {"role": "developer", "content": [{"type": "text", "text": "s"}]},
    {"role": "User", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]},
    {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "a", "content": "r", "timestamp": "2026-01-01T00:00:00Z"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "b", "name": "look", "input": {"a": 1}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": "r"}, "more"]},
    {"role": "assistant", "content": "a", "reasoning": "hm", "usage": {"inputTokens": 1}, "timestamp": 1.5},
]
ODD = [
    *(b"null", b"true", b"0", b"-1", b"1.5", b"1e999", b"NaN", b"9" * 30, b"9" * 400, b"[]", b"{}", b"[{}]"),
    *(b'""', b'"\\ud83d"', b'"\\udc00"', b'"\\u0000"', b'"\xff"', b'{"\\ud83d":1}', b"[" * 197 + b"]" * 197),
    *(b'{"a":' * depth + b"1" + b"}" * depth for depth in (170, 197, 600)),
    json.dumps('{"a":' * 300 + "1" + "}" * 300).encode(),
    json.dumps('{"a":1e999}').encode(),
]
STRING = rb'"(?:[^"\\\n]|\\.)*"'
TARGET_OF = {api: Target(api) for api in APIS}
# The parsers are imported on first use, which would be too late to instrument them.
WIRES = [wire_of(api) for api in APIS]
LOOP = asyncio.new_event_loop()


def grafted(data, seed):
    """The data with an odd value in place of one field's, or with one more field or line."""
    dice = random.Random(seed)
    if not (
        fields := list(re.finditer(rb"(%b):\s*(%b|[-\w.]+|\[[^][]*\]|\{[^{}]*\})?" % (STRING, STRING), data))
    ):
        return b""
    found, other = dice.choice(fields), dice.choice(fields)
    value = dice.choice(ODD) if dice.random() < 0.8 or not other[2] else other[2]
    if found[2] and dice.random() < 0.8:
        return data[: found.start(2)] + value + data[found.end(2) :]
    return data[: found.start()] + b"%b:%b," % (other[1], value) + data[found.start() :]


def ask(api, said, chunks):
    """Every line of one model call."""
    lines = []
    provider = Remote(TARGET_OF[api].endpoint, Canned(chunks), 1)
    model = Model(provider, Request("", [], [LOOK]), lambda *new: lines.extend(new), Budget(), Redactor(), 0)
    with suppress(YokerError):
        LOOP.run_until_complete(model.ask(said, lines.append))
    return lines


def reads_back(messages):
    written = encode(messages)
    again = read_context(written).messages
    assert encode(again) == written
    assert msgspec.json.encode(again) == msgspec.json.encode(messages)


def check_stream(api, data):
    size = len(data) % 97 + 1 if len(data) % 3 == 0 else len(data) or 1
    lines = ask(api, [user("hi")], [data[at : at + size] for at in range(0, len(data), size)])
    assert encode(list(read_lines(encode(lines)))) == encode(lines)
    said = [user("hi"), *(line for line in lines if isinstance(line, Message))]
    reads_back(said)
    for each in (api, APIS[len(data) % len(APIS)]):
        ask(each, said, [])


def check_stdin(data):
    try:
        context = read(data)
    except YokerError as error:
        encode([ErrorLine(error.code, str(error))])
        return
    if isinstance(context, str):
        context.encode()
        return
    encode(context.warnings)
    reads_back(context.messages)
    list(spending(context.said))
    ask(APIS[len(data) % len(APIS)], shortened(context.said), [])


def streams(api):
    target = TARGET_OF[api]
    return [b"".join(events_of(reply, target.request([user("hi")]), target.rules)) for reply in REPLIES]


def sessions():
    seeds = [
        json.dumps(each, indent=indent).encode()
        for each in (FOREIGN, {"messages": FOREIGN})
        for indent in (None, 1)
    ]
    seeds.append("\n".join(map(json.dumps, FOREIGN)).encode())
    for api in APIS:
        grown = b""
        with FakeProvider([REPLIES[1], "done", REPLIES[4]]) as server, tempfile.TemporaryDirectory() as home:
            argv = [
                Path(sys.executable).with_name("yoker"),
                *server.flags(api, "mock"),
                "--retries=0",
                "-s=s",
            ]
            for output in ("jsonl", "context"):
                options = {"input": grown, "cwd": home, "env": {"HOME": home}, "capture_output": True}
                grown += subprocess.run([*argv, "--tools=none", "-o", output, "hi"], **options).stdout
                seeds += [grown, grown[:-30]]
    return seeds


TARGETS = {"stdin": (check_stdin, sessions)} | {
    api: (partial(check_stream, api), partial(streams, api)) for api in APIS
}
