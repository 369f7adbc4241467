import json

from hypothesis import given
from hypothesis import strategies as st

from yoke_py.errors import InputError
from yoke_py.stream.observations import AgentEnd, AgentStart, Continues, TurnStart
from yoke_py.stream.reader import read, read_context
from yoke_py.stream.writer import encode

words = st.text(max_size=12) | st.sampled_from(['{"type":"agent_start"}', "\u2028\x85", '\\"[{', "\ud83d"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
texts = st.fixed_dictionaries({"type": st.just("text"), "text": words}, optional={"extra": values})
calls = st.fixed_dictionaries(
    {
        "type": st.just("toolCall"),
        "id": words,
        "name": words,
        "arguments": st.dictionaries(st.text(max_size=4), values, max_size=2),
    }
)
usage = dict.fromkeys(["input", "output", "cache_read", "cache_write", "total_tokens"], 1)
shapes = [
    ("user", texts, {}),
    ("assistant", texts | calls, {"stopReason": "stop", "model": "m", "provider": "p", "usage": usage}),
    ("toolResult", texts, {"toolCallId": "i", "toolName": "t", "isError": False}),
]
messages = st.one_of(
    st.fixed_dictionaries(
        {"role": st.just(role), "content": st.lists(blocks, max_size=3)}
        | {key: st.just(value) for key, value in fixed.items()},
        optional={"mine": values},
    )
    for role, blocks, fixed in shapes
)
sessions = st.lists(messages, min_size=1, max_size=5).map(
    lambda said: [message | {"timestamp": at} for at, message in enumerate(said, 1)]
)


def jsonl(session, **options):
    return "".join(json.dumps(message, **options) + "\n" for message in session).encode()


def run_over(context):
    continues = Continues(len(context.said), len(context.said))
    return encode([AgentStart(1, "p", "m", continues), TurnStart(), *context.said, AgentEnd("ok", 0)])


@given(sessions)
def test_any_session_survives_being_read_and_echoed(session):
    data = jsonl(session)
    assert encode(read(data).messages) == data


@given(sessions, st.sampled_from([{"indent": 2}, {"sort_keys": True}, {"separators": (",", ":")}]))
def test_layout_does_not_change_the_meaning(session, layout):
    context = read(jsonl(session, **layout))
    assert context.said == read(jsonl(session)).said == read(encode(context.messages)).said


@given(sessions, st.data())
def test_output_cut_at_any_byte_keeps_every_whole_message(session, data):
    context = read(jsonl(session))
    output = run_over(context)
    cut = output[: data.draw(st.integers(output.index(b"\n"), len(output)))]
    whole = sum(message.line in cut for message in context.said)
    assert read(cut).said == context.said[:whole]
    # A killed run in the middle of a grown file loses nothing either.
    assert read(output + cut).said == read(output + cut + output).said == context.said


@given(
    st.binary(max_size=40) | values.map(lambda value: json.dumps({"role": "user", "content": value}).encode())
)
def test_any_bytes_are_read_or_refused_by_line(junk):
    try:
        context = read_context(b'{"role":"user","content":"a"}\n' + junk)
    except InputError as error:
        assert str(error).startswith("line ")
    else:
        assert read(encode(context.messages)).said == context.said
