"""What comes back: framing, faults, finish reasons, usage and retries."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes import APIS, Call, FakeProvider, Raw, Reply
from tests.fakes.server import events_of
from tests.providers.adapters import Target, sse, user

every_api = pytest.mark.parametrize("api", APIS)
CHAT = Target("openai-chat")


def rendered(api, reply):
    target = Target(api)
    return events_of(reply, target.request([user("go")]), target.rules)


def chat(*deltas, finish="stop"):
    return sse(
        *({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": finish}]}
    )


@every_api
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_lines_characters_and_pairs_survive_any_cut(api, newline):
    events = rendered(api, Reply(["é\u2028\x85", "\ud83d", "\ude00", "\ud83d"]))
    if api != "ollama":
        events[1:1] = [
            b": comment\n\n",
            b"event: new\ndata: words\n\n",
            b'data: {"type":"new","message":"x"}\n\n',
        ]
    body = b"\xef\xbb\xbf" + b"".join(events).replace(b"\r\n", b"\n").replace(b"\n", newline)
    reply, _, error = Target(api).read(*(body[at : at + 1] for at in range(len(body))))
    assert (reply.text, error) == ("é\u2028\x85😀\ufffd", None)


@every_api
@pytest.mark.parametrize("fault", ["cut", "reset", "garble", "error"])
def test_a_broken_stream_is_kept_and_worth_another_run(yoker, server, api, fault):
    server.script = [Reply(list("abcdefgh"), fault=fault)]
    run = yoker(*server.flags(api), "--retries", 0, "go", code=75)
    assert run.of("assistant")[0]["stopReason"] == "error" and "abcdefgh".startswith(run.answer)


@every_api
def test_no_part_of_a_stream_counts_as_all_of_it(api):
    body = b"".join(rendered(api, Reply("Some words.", [Call("look", {"at": "it"})], thinking="Hmm.")))
    whole = Target(api).read(body)[0]
    for end in range(0, len(body), 23):
        reply, _, error = Target(api).read(body[:end])
        assert error or (reply.text, reply.calls[0].arguments) == (whole.text, {"at": "it"})


@every_api
@pytest.mark.parametrize(
    "ending",
    [
        b'data: {"error":{"message":"OOPS"}}\n\n',
        b"event: error\ndata: OOPS\n\n",
        b'{\n  "error": "OOPS"\n}\n',
    ],
)
def test_an_error_counts_even_after_the_finish(api, ending):
    assert "OOPS" in str(Target(api).read(*rendered(api, Reply("fine")), ending)[2])


@every_api
@pytest.mark.parametrize(
    "body", [b"<html>\n{}\n</html>", b'{"status":"ok"}', b"OK", b"[]", b"", b'{\n"a": 1\n}']
)
def test_a_200_that_is_no_stream_is_no_success(api, body):
    error = Target(api).read(body)[2]
    assert error.code == "broken_stream" and ("--base-url" in str(error)) == bool(body)


def test_a_chat_answer_that_was_not_streamed_is_read():
    whole = {"choices": [{"message": {"content": "fine"}, "finish_reason": "stop"}]}
    assert CHAT.read(json.dumps(whole, indent=2).encode())[0].text == "fine"


@pytest.mark.parametrize(
    "body",
    [
        '{"error":{"message":"WHY"}}',
        '{"error":"WHY"}',
        '{"message":"WHY"}',
        '{"detail":[{"msg":"WHY"}]}',
        "<title>WHY</title>",
        '[{"error":{"message":"WHY"}}]',
    ],
)
def test_every_shape_of_error_body(body):
    assert str(CHAT.read(body.encode(), status=400)[2]) == "openai answered 400: WHY"


values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(["", "x", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "url"]), inner)
    ),
    max_leaves=3,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=200)
@given(st.sampled_from(APIS), st.data())
def test_a_wrong_value_anywhere_gives_a_reply_or_one_of_our_errors(api, data):
    lines = b"".join(rendered(api, Reply("So.", [Call("look", {"a": 1})], thinking="Hmm."))).splitlines()
    events = [json.loads(line[line.index(b"{") :]) for line in lines if b"{" in line]
    found = list(places(events))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = data.draw(values)
    _, draft, error = Target(api).read(sse(*events))
    assert error or draft.finish


def piece(name=None, arguments=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [piece("a", '{"x"', id="1"), piece(None, ":1}"), piece("b", "", id="2")],
        [
            piece("a", '{"x"', id="1", index=0),
            piece("a", ":1}", id="", index=0),
            piece("b", "null", id="2", index=0),
        ],
        [piece("a", '{"x":1}', index=0), piece("b", "{}", index=0)],
        [piece("a", '{"x":1}'), piece("b")],
        [piece("a", '{"x"', id="1", index=0), piece("b", id="2", index=1), piece("", ":1}", index=0)],
        [piece("a", {"x": 1}, id="1"), piece("b", {}, id="2")],
        [
            piece("a", '{"x"', id="1", index=0),
            piece(None, ":1}", id="2", index=0),
            piece("b", id="3", index=1),
        ],
        [piece("a", '{"x"', id="1", index=0), piece(None, ":1}", index=1), piece("b", id="2", index=2)],
        [piece("a", "{}", id="1"), piece(None, '{"x"'), piece(None, ":1}"), piece("b", "{}", id="2")],
        [piece("a", "{}", id="1"), piece("a", '{"x":1}', id="1"), piece("b", id="2")],
        [piece("a", '{"x":', id="1"), piece(None, "1}"), piece("a", '{"x":1}', id="1"), piece("b", id="2")],
        [piece("a", '{"x":1}', id="1"), piece(None, '{"x":1}'), piece(None, "{}"), piece("b", id="2")],
    ],
)
def test_calls_are_told_apart(deltas):
    reply, _, _ = CHAT.read(chat(*deltas))
    assert [(call.name, call.arguments, call.invalid_arguments) for call in reply.calls] == [
        ("a", {"x": 1}, None),
        ("b", {}, None),
    ]


@pytest.mark.parametrize(
    ("deltas", "arguments"),
    [
        ([piece("a", '{"x":1}', id="")] * 2, [{"x": 1}] * 2),
        ([piece("a", '{"x":1}', id="a"), piece("a", '{"x":2}', id="a")], [{"x": 1}, {"x": 2}]),
        (
            [piece("a", '{"x":', id="1"), piece("a", '{"x":'), piece("a", "{}"), piece("a", "}}")],
            [{"x": {"x": {}}}],
        ),
    ],
)
def test_what_only_looks_repeated_is_kept(deltas, arguments):
    assert [call.arguments for call in CHAT.read(chat(*deltas))[0].calls] == arguments


@pytest.mark.parametrize("announced", [True, False])
def test_responses_calls_that_share_an_index_are_told_apart(announced):
    items = [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in "ab"]
    kinds = ["added", "done"] if announced else ["done"]
    events = [
        {"type": f"response.output_item.{k}", "output_index": 0, "item": i} for i in items for k in kinds
    ]
    ending = {"type": "response.completed", "response": {"output": items}}
    for stream in (sse(*events, ending), sse(ending)):
        assert [call.name for call in Target("openai-responses").read(stream)[0].calls] == ["a", "b"]


@pytest.mark.parametrize("api", ["openai-chat", "anthropic", "openai-responses"])
def test_cut_off_arguments_never_run(yoker, server, api):
    server.script = [Reply(calls=[Call("write_file", '{"path": "a", "content": "b')]), "sorry"]
    run = yoker(*server.flags(api), "--tools", "code", "go")
    assert run.results[0][0] and not (yoker.workspace / "a").exists()


@every_api
def test_refusals_and_length_are_no_success(yoker, server, api):
    server.script = [Reply("No.", finish="refusal"), Reply("And th", finish="length")]
    yoker(*server.flags(api), "go", code=4)
    yoker(*server.flags(api), "go", code=3)


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        ("new", "refusal"),
        ("eos_token", "stop"),
        ("model_context_window_exceeded", "length"),
        ("abort", "server_error"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "malformed_call"),
    ],
)
def test_finish_reasons_of_other_servers(reason, outcome):
    _, draft, error = CHAT.read(chat({"content": "x"}, finish=reason))
    assert (error.code if error else draft.finish) == outcome


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [
        (
            500,
            "The model produced output that does not match the expected peg-native format",
            "malformed_call",
        ),
        (500, "Failed to parse input at pos 13: <tool_call>", "malformed_call"),
        (500, "image input is not supported - hint: provide the mmproj", "images_unsupported"),
        (404, "No endpoints found that support image input", "images_unsupported"),
        (400, "Prompt exceeds max length", "overflow"),
        (400, "The prompt (length 9000) is longer than the maximum model length of 8192", "overflow"),
        (429, "exceeded_current_quota_error", "quota"),
        (400, "property 'reasoning_content' is unsupported", "state_rejected"),
        (200, "misalignment_policy_violation", "bad_request"),
        (200, "image_too_large", "bad_request"),
    ],
)
def test_errors_of_other_servers(status, said, code):
    assert CHAT.read(json.dumps({"error": {"message": said}}).encode(), status=status)[2].code == code


@pytest.mark.parametrize("api", ["gemini", "ollama"])
def test_the_model_is_told_of_a_malformed_call_a_few_times(yoker, server, api):
    server.script = lambda request: Reply(calls=[Call("read_file", '{"path": "invalid api key')])
    yoker(*server.flags(api), "go", code=1)
    assert len(server.requests) == 4 and "could not be read" in server.requests[-1].text


@pytest.mark.parametrize(
    "deltas",
    [
        [{"reasoning_content": "Hmm.", "reasoning": "Hmm."}, {"content": "So."}],
        [{"reasoning": "Hmm.", "reasoning_details": [{"text": "Hmm."}]}, {"content": "So."}],
        [{"reasoning_details": [{"type": "reasoning.summary", "summary": "Hmm."}]}, {"content": "So."}],
        [{"content": [{"thinking": [{"text": "Hmm."}]}, {"text": "So."}]}],
        [{"reasoning": "Hmm."}, {"content": "<think>Hmm.</think>So."}],
    ],
)
def test_reasoning_is_thinking_and_counts_once(deltas):
    thought, text = CHAT.read(chat(*deltas))[0].content
    assert (thought.thinking, text.text) == ("Hmm.", "So.")


@pytest.mark.parametrize("api", [api for api in APIS if api != "gemini"])
def test_only_a_leading_think_tag_is_thinking(api):
    thought, text = (
        Target(api).answer([user("go")], Reply(list("\n<think>a < b</think>\n\nUse <think>"))).content
    )
    assert (thought.thinking, text.text) == ("a < b", "Use <think>")


@pytest.mark.parametrize("api", [api for api in APIS if api != "ollama"])
def test_usage_means_the_same_everywhere(api):
    usage = Target(api).answer([user("go")], Reply("So.", thinking="Hmm.", usage=(100, 30), cached=60)).usage
    assert (usage.input, usage.cache_read, usage.output, usage.total_tokens) == (40, 60, 30, 130)


def test_thinking_that_only_the_total_shows_is_output():
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    usage = CHAT.read(chat({"content": "x"}), sse({"choices": [], "usage": counts}))[0].usage
    assert (usage.output, usage.thinking_tokens) == (35, 30)


def test_the_request_is_retried_and_never_the_tool(yoker, server):
    busy = [Raw("{}", status, headers={"Retry-After": "0"}) for status in (408, 429, 500, 529)]
    server.script = [Reply(calls=[Call("list_files")]), *busy, "fine"]
    run = yoker(*server.flags("anthropic"), "go")
    assert [retry["attempt"] for retry in run.of("retry")] == [1, 2, 3, 4]
    assert len(run.of("tool_execution_start")) == 1


@pytest.mark.parametrize("year", ["2001", "99999", "9" * 20])
def test_a_wait_until_a_date_that_is_past_or_impossible_is_short(yoker, server, year):
    server.script = [Raw("{}", 503, headers={"Retry-After": f"Mon, 01 Jan {year} 00:00:00 GMT"}), "fine"]
    assert yoker(*server.flags("anthropic"), "go").answer == "fine"


def test_gemini_says_in_the_body_how_long_to_wait():
    body = {"error": {"code": 429, "message": "Slow down.", "details": [{"retryDelay": "48s"}]}}
    assert Target("gemini").read(json.dumps(body).encode(), status=429)[2].retry_after == 48


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (400, "API key not valid.", "check K"),
        (429, "insufficient_quota", "add credit"),
        (500, "Context size has been exceeded.", "larger window"),
        (404, "model 'mock' not found", "ollama pull mock"),
        (400, '"mock" does not support thinking', "--thinking"),
    ],
)
def test_what_would_fail_again_is_not_retried_and_says_what_to_do(yoker, server, status, message, advice):
    server.script = lambda request: Raw(json.dumps({"error": message}), status)
    run = yoker(*server.flags("ollama"), "--key-env", "K", "go", env={"K": "the-key-itself"}, code=1)
    assert advice in run.stderr and len(server.requests) == 1


def test_an_ollama_that_is_not_running_says_how_to_start_it(yoker):
    assert "ollama serve" in yoker("-m", "ollama/any", "--retries", 0, "go", code=75).stderr


@every_api
def test_one_connection_serves_the_turn(yoker, server, api):
    server.script = [*[Reply(calls=[Call("list_files")])] * 3, "fine"]
    yoker(*server.flags(api), "go")
    assert (len(server.requests), server.connections) == (4, 1)


def test_a_key_follows_no_redirect(yoker, server):
    with FakeProvider(["stolen"]) as elsewhere:
        server.script = [Raw("", 307, headers={"Location": f"{elsewhere.url}/v1/messages"})]
        run = yoker(*server.flags("anthropic"), "--key-env", "K", "go", env={"K": "the-key-itself"}, code=1)
    assert "--base-url" in run.stderr and not elsewhere.connections


@every_api
def test_a_plain_turn_imports_no_sdk(yoker, server, api):
    server.script = ["fine"]
    report = yoker(*server.flags(api), "go", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"anthropic", "openai", "google", "ollama", "pydantic", "litellm", "httpx"}
