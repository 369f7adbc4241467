"""Any session continues on any model."""

import base64
import json
from dataclasses import replace as changed
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.fakes import APIS, Call, FakeProvider, Reply
from tests.fakes.anthropic import unmarked
from tests.providers.adapters import Target, user
from yoke_py.provider.request import Identity
from yoke_py.stream.messages import (
    AssistantMessage,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)
from yoke_py.turn.history import History

PIXELS = base64.b64encode(b"\x89PNG\r\n\x1a\n-").decode()
TARGETS = [
    *(Target(api) for api in APIS),
    Target("anthropic", "claude-haiku-4-5"),
    Target("gemini", "gemini-2.5-flash"),
    Target("openai-chat", "gemini-4-neon"),
    Target("openai-responses", "sonar", "perplexity"),
    *(
        Target("openai-chat", vendor=vendor)
        for vendor in ("mistral", "deepseek", "moonshot", "cerebras", "groq", "openrouter", "qwen", "zai")
    ),
]
STEP = Reply("Let me see. ", [Call("look", {"at": "a"}), Call("look", {"at": "b"})], thinking="Hmm.")


def results_for(reply):
    return [ToolResultMessage([TextBlock("seen")], call.id, call.name, False, 0) for call in reply.calls]


def turns_of(body):
    return unmarked(body.get("messages") or body.get("input") or body["contents"])


@pytest.mark.parametrize("source", APIS)
def test_every_pair_through_the_command(yoker, source):
    yoker.write("a.txt", "alpha")
    yoker.write("b.png", base64.b64decode(PIXELS))
    calls = [Call("read_file", {"path": name}) for name in ("a.txt", "b.png")]
    script = [Reply("Reading.", calls, thinking="SECRET THOUGHT"), Reply("It says alpha.", thinking="So.")]
    with FakeProvider(script, bind_thinking=True) as server:
        first = yoker(*server.flags(source), "--thinking", "low", "read them")
        assert [error for error, _ in first.results] == [False, False]
        server.script = lambda request: "next"
        mid_turn = "\n".join(map(json.dumps, first.messages[:-1]))
        for target in APIS:
            flags = [*server.flags(target), "--thinking", "low"]
            for run in (yoker(*flags, "and now?", stdin=first.stdout), yoker(*flags, stdin=mid_turn)):
                assert run.answer == "next" and not run.of("retry")
            for request in server.requests[-2:]:
                assert "alpha" in request.text and PIXELS.encode() in request.raw
                assert target == source or b"SECRET THOUGHT" not in request.raw
        assert server.rejections == []


@pytest.mark.parametrize("source", TARGETS, ids=repr)
def test_every_pair_of_dialects_at_every_point(source):
    said = [user("go")]
    for _ in range(2):
        said.append(reply := source.answer(said, STEP, thinking="high"))
        said += results_for(reply)
    said += [source.answer(said, Reply("Done.", thinking="Well."), thinking="high"), user("again")]
    for target in TARGETS:
        for end in range(1, len(said) + 1):
            target.accepted(said[:end], thinking="high")
        assert "seen" in json.dumps(target.accepted(said, tools=False, thinking="high"))


@pytest.mark.parametrize("target", TARGETS, ids=repr)
def test_each_request_begins_with_the_one_before(target):
    foreign = Target("gemini", "elsewhere").answer([user("first")], STEP)
    said, bodies = [user("first"), foreign, results_for(foreign)[1], user("go")], []
    bound = Target(target.endpoint.api, target.endpoint.model, target.rules.vendor)
    bound.rules = changed(bound.rules, bind_thinking=True)
    for reply in (STEP, STEP, Reply("Done.", thinking="Well."), STEP, Reply("Done again.")):
        bodies.append(bound.accepted(said))
        assert bound.request(said).raw == bound.request(said).raw
        said.append(answer := bound.answer(said, reply))
        said += results_for(answer) or [user("more")]
    for before, after in pairwise(bodies):
        assert turns_of(after)[: len(turns_of(before))] == turns_of(before)
        assert all(after[key] == before[key] for key in before.keys() - {"messages", "input", "contents"})


@pytest.mark.parametrize("api", APIS)
def test_an_edit_of_the_content_is_what_gets_sent(api):
    target = Target(api)
    reply = target.answer([user("go")], STEP)
    thought, _, first, _ = reply.content
    for content in (
        [thought, TextBlock("EDITED"), *reply.calls],
        [TextBlock("EDITED"), first],
        [thought, first, TextBlock("EDITED")],
    ):
        edited = replace(reply, content=content)
        sent = json.dumps(target.accepted([user("go"), edited, *results_for(edited)]))
        assert "EDITED" in sent and "Let me see" not in sent
    assert "Let me see" not in json.dumps(reply.metadata) and "Hmm" not in json.dumps(reply.metadata)


ids = st.sampled_from(["", "a", "a", "functions.bash:0", "c00000001", "x" * 70, "abcDEF123", "é\n"])
names = st.sampled_from(["look", "", "pkg:tool", "9 lives", "n" * 80])
texts = st.builds(TextBlock, st.sampled_from(["", " \n", "words", '{"$ref": "#/x"}', "é\u2028"]))
images = st.builds(ImageBlock, st.sampled_from([PIXELS, ""]), st.sampled_from(["image/png", "image/bmp"]))
thoughts = st.builds(ThinkingBlock, st.sampled_from(["", "hm"]), st.sampled_from([None, "", "c2ln"]))
calls = st.builds(ToolCall, ids, names, st.sampled_from([{}, {"$ref": 1}]), st.sampled_from([None, '{"a']))
blocks = st.lists(texts | calls | thoughts | images, max_size=4)
junk = st.recursive(
    st.none()
    | st.integers(-1, 3)
    | st.sampled_from(["", "text", "tool_call", "reasoning", "server_tool_use"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["at", "kind", "fields", "item", "resume", "type", "id", "call", "detail", "phase"]
            ),
            inner,
            max_size=4,
        )
    ),
    max_leaves=8,
)


@st.composite
def histories(draw, states):
    target = draw(st.sampled_from(TARGETS))
    who = target.endpoint
    real = [target.answer([user("go")], reply) for reply in (STEP, Reply("Done.", thinking="Well."))]
    replies = st.builds(
        AssistantMessage,
        blocks,
        st.sampled_from(["stop", "toolUse", "toolUse", "length", "error", "aborted"]),
        st.sampled_from([who.model, "other"]),
        st.just(who.vendor.name),
        st.just(Usage.of()),
        st.just(0),
        metadata=st.none() | st.fixed_dictionaries({"paused": st.booleans(), "state": states}),
    )
    edits = st.builds(replace, st.sampled_from(real), content=blocks)
    answers = st.builds(ToolResultMessage, blocks, ids, names, st.booleans(), st.just(0))
    messages = st.one_of(
        st.sampled_from([*real, *results_for(real[0])]),
        replies,
        edits,
        answers,
        st.builds(UserMessage, blocks, st.just(0)),
    )
    return target, draw(st.lists(messages, max_size=8))


@settings(max_examples=250)
@given(histories(st.sampled_from([None, "x", [7], [{"at": 99, "item": {}}]])), st.booleans(), st.booleans())
def test_no_damaged_history_is_rejected(history, tools, state):
    target, said = history
    lenient = Target(target.endpoint.api, target.endpoint.model, target.rules.vendor)
    lenient.rules = changed(lenient.rules, signatures=not state)  # A forged one is mended by the retry.
    lenient.accepted(said, tools=tools, state=state, thinking="low")


@settings(max_examples=150)
@given(histories(st.just([{"at": 0, "resume": "t"}])), st.booleans(), st.data())
def test_a_history_that_is_kept_from_step_to_step_equals_a_fresh_one(history, tools, data):
    target, said = history
    who = Identity(provider=target.endpoint.vendor.name, model=target.endpoint.model, api=target.endpoint.api)
    dropped = replace(target.answer([user("go")], STEP), metadata={"state_dropped": True})
    said.insert(data.draw(st.integers(0, len(said))), data.draw(st.sampled_from([dropped, user("u")])))
    kept = History(who, tools)
    for part in [*(said[:end] for end in range(len(said) + 1)), said[1:], said[::-1], said[:1]]:
        assert kept.prepare(part) == History(who, tools).prepare(part)


@settings(max_examples=100)
@given(histories(junk))
def test_damaged_state_breaks_nothing_that_a_retry_cannot_mend(history):
    target, said = history
    assert turns_of(target.request(said).body)
    target.accepted(said, state=False)
