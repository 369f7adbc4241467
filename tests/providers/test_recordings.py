"""Responses that real services gave, and requests that they accepted."""

import json
import os
import random
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from tests.conftest import text_of
from tests.fakes import APIS, Raw, Reply
from tests.fakes.rules import Rules
from tests.providers.adapters import Target, user
from yoke_py.providers.table import VENDORS
from yoke_py.stream.messages import TextBlock, ToolResultMessage

SHARED = os.environ.get("YOKER_TEST_SHARED")
BODIES = sorted(Path(SHARED, "streams").glob("*/*.body")) if SHARED else []
NEVER_ASKED_FOR = "json-array-no-sse"
recordings = pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=f"{path.parent.name}/{path.stem}")
        for path in BODIES
        if path.stem != NEVER_ASKED_FOR
    ],
)
FAILURES = {
    "overflow": r"context",
    "auth": r"401|bad-key",
    "rate_limited": r"429",
    "quota": r"quota",
    "not_found": r"404",
    "state_rejected": r"orphan-reasoning",
    "server_error": r"error-50[02]",
    "malformed_call": r"groq-midstream",
    "bad_request": r"error-4",
}


def case_of(path):
    return json.loads(path.with_suffix(".json").read_text())


def target_of(case):
    return Target(case["api"], vendor=case["provider"] if case["provider"] in VENDORS else None)


def assert_as_expected(reply, case):
    expect, blocks, usage = case["expect"], reply["content"], reply["usage"]
    text, thinking = expect["text"], expect["thinking"]
    if tagged := re.fullmatch(r"(?s)\s*<think>(.*?)(?:</think>\s*(.*))?", text):
        text, thinking = tagged[2] or "", thinking or tagged[1]
    assert text_of(reply) == text
    assert "".join(block.get("thinking", "") for block in blocks) == thinking
    calls = [block for block in blocks if block["type"] == "toolCall"]
    for call, wanted in zip(calls, expect["tool_calls"], strict=True):
        assert (call["name"], call["arguments"]) == (wanted["name"], wanted["arguments"] or {})
        assert call["id"] == (wanted.get("id") or call["id"])
        assert call.get("invalid_arguments") == (
            wanted["arguments_raw"] if wanted["arguments"] is None else None
        )
    assert usage["input"] + usage["cache_read"] + usage["cache_write"] == (expect["input_tokens_total"] or 0)
    apart = case["api"] == "openai-chat" and "grok" in (case["model"] or "")
    assert usage["output"] - apart * usage.get("thinking_tokens", 0) == (expect["output_tokens"] or 0)


@recordings
def test_through_the_command(yoker, server, path):
    case = case_of(path)
    server.script = [Raw(path.read_bytes(), case["status"], case["content_type"]), *["done"] * 2]
    server.validate = False
    flags = [*server.flags(case["api"]), "--retries", 0, "--max-turns", 1]
    run = yoker(*flags, "hi", code=None)
    if case["status"] == 200:
        assert_as_expected(run.of("assistant")[0], case)
    if case["expect"]["error"]:
        assert run.code in (1, 3, 75) and all(reply["stopReason"] == "error" for reply in run.of("assistant"))
    elif re.search("refusal|safety|blocked", path.stem):
        assert run.code == 4
    elif case["expect"]["tool_calls"] or re.search(
        "(?i)length|max_|pause|incomplete", case["stop_reason"] or ""
    ):
        assert run.code == 3
    else:
        assert run.code == (0 if run.answer else 4)


@recordings
def test_cut_at_random_bytes(path):
    case, body, chance = case_of(path), path.read_bytes(), random.Random(path.stem)
    for cuts in (1, 3, 10, 100, 1000, 4000):
        edges = [0, *sorted(chance.sample(range(1, len(body)), min(cuts, len(body) - 1))), len(body)]
        reply, _, error = target_of(case).read(
            *(body[a:b] for a, b in pairwise(edges)), status=case["status"]
        )
        assert bool(error) == case["expect"]["error"], error
        if case["status"] == 200:
            assert_as_expected(json.loads(reply.line), case)
        if wanted := error and next(
            (code for code, name in FAILURES.items() if re.search(name, path.stem)), None
        ):
            assert error.code == wanted, error


@recordings
def test_continues_on_every_protocol(path):
    case = case_of(path)
    source = target_of(case)
    reply, _, _ = source.read(path.read_bytes(), status=case["status"])
    results = [ToolResultMessage([TextBlock("fine")], call.id, call.name, False, 0) for call in reply.calls]
    source.rules = replace(source.rules, signatures=False)
    if case["provider"] not in VENDORS:
        source.rules = replace(source.rules, vendor=case["provider"])
    for target in [source, *(Target(api, "other") for api in APIS)]:
        target.accepted([user("hi"), reply, *results])
        target.accepted([user("hi"), reply, *results, user("more")])


@pytest.mark.parametrize(
    "path",
    [path for path in BODIES if re.search("(web|search)-(citations|grounding)", path.stem)],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_sources_are_noted(path):
    reply, _, _ = target_of(case_of(path)).read(path.read_bytes())
    assert reply.noted("sources")
    assert all(
        source.keys() == {"url", "title"} and "://" in source["url"] for source in reply.noted("sources")
    )


def letters(value):
    """The recorder straightened the quotes and dashes of its requests."""
    return re.sub(r"[^A-Za-z0-9]", "", json.dumps(value, sort_keys=True, ensure_ascii=False))


def test_a_paused_search_goes_back_as_it_was_accepted(yoker, server, shared):
    folder = shared / "streams/anthropic"
    server.script = [
        Raw((folder / f"{name}.body").read_bytes()) for name in ("pause-turn", "pause-turn-resumed")
    ]
    server.rules = Rules(signatures=False)
    yoker(*server.flags("anthropic"), "hi")
    accepted = json.loads((folder / "pause-turn-resumed.request.json").read_text())["messages"][-1]["content"]
    sent = server.requests[1].body["messages"][-1]["content"]
    for ours, theirs in zip(sent, accepted, strict=True):
        assert letters({key: ours[key] for key in theirs}) == letters(theirs)


def test_a_json_array_is_no_success(yoker, server, shared):
    server.script = [Raw((shared / f"streams/gemini/{NEVER_ASKED_FOR}.body").read_bytes()), Reply("unused")]
    assert "no gemini stream" in yoker(*server.flags("gemini"), "--retries", 0, "hi", code=75).stderr
