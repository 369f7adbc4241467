"""The fake provider is only useful while it accepts and refuses what real servers do."""

import copy
import http.client
import json
import os
import re
import ssl
from contextlib import closing
from pathlib import Path

import pytest
import trustme

from tests.fakes import APIS, Call, FakeProvider, Raw, Received, Reply
from tests.fakes.gemini import SKIP
from tests.fakes.received import PROTOCOLS
from tests.fakes.rules import Rejected, Rules

HEADERS = {"content-type": "application/json", "anthropic-version": "2023-06-01"}
PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/mock:streamGenerateContent?alt=sse",
    "ollama": "/api/chat",
}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
FUNCTION = {"name": "read", "parameters": SCHEMA}
USER = {"role": "user", "content": "ask"}
ASSISTANT = {"role": "assistant", "content": "said"}
SYSTEM = {"role": "system", "content": "rules"}

# One valid request for each protocol: a prompt, a call and its result.
BODIES = {
    "openai-chat": {
        "model": "mock",
        "stream": True,
        "tools": [{"type": "function", "function": FUNCTION}],
        "messages": [
            SYSTEM,
            USER,
            {
                "role": "assistant",
                "tool_calls": [
                    {"id": "abcdefghi", "type": "function", "function": {"name": "read", "arguments": "{}"}}
                ],
            },
            {"role": "tool", "tool_call_id": "abcdefghi", "content": "found"},
        ],
    },
    "openai-responses": {
        "model": "mock",
        "stream": True,
        "store": False,
        "instructions": "rules",
        "tools": [{"type": "function", **FUNCTION}],
        "input": [
            USER,
            {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "found"},
        ],
    },
    "anthropic": {
        "model": "mock",
        "stream": True,
        "max_tokens": 2000,
        "system": "rules",
        "tools": [{"name": "read", "input_schema": SCHEMA}],
        "messages": [
            USER,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "read", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "found"}]},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "rules"}]},
        "tools": [{"functionDeclarations": [{"name": "read", "parametersJsonSchema": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": "ask"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "read"}, "thoughtSignature": SKIP}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "read", "response": {"output": "found"}}}],
            },
        ],
    },
    "ollama": {
        "model": "mock",
        "truncate": False,
        "tools": [{"type": "function", "function": FUNCTION}],
        "messages": [
            SYSTEM,
            USER,
            {"role": "assistant", "tool_calls": [{"function": {"name": "read", "arguments": {}}}]},
            {"role": "tool", "tool_name": "read", "content": "found"},
        ],
    },
}
GONE = object()


def edited(api, edits):
    """Keys are dotted paths into the valid request; "+N" inserts before item N."""
    body = json.loads(json.dumps(BODIES[api]))
    for path, value in edits.items():
        *parents, last = [int(step) if step.isdigit() else step for step in path.split(".")]
        holder = body
        for step in parents:
            holder = holder[step]
        if value is GONE:
            del holder[last]
        elif str(last).startswith("+"):
            holder.insert(int(last), copy.deepcopy(value))
        else:
            holder[last] = copy.deepcopy(value)
    return body


def connect(server, timeout=10):
    return closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=timeout))


def ask(connection, api, edits=None, headers=HEADERS, path=None):
    connection.request("POST", path or PATHS[api], json.dumps(edited(api, edits or {})), headers)
    return connection.getresponse()


def post(server, api, edits=None, **options):
    with connect(server) as connection:
        response = ask(connection, api, edits, **options)
        return response.status, response.read().decode()


def events(stream):
    lines = [line.removeprefix("data: ") for line in stream.splitlines()]
    return [json.loads(line) for line in lines if line.startswith("{")]


@pytest.mark.parametrize("api", APIS)
def test_a_valid_request_is_answered_and_recorded(api):
    with FakeProvider([Reply(["héllo", " there"], [Call("lookup", {"path": "x"})], "hmm")]) as server:
        status, stream = post(server, api)
    assert (status, server.rejections) == (200, [])
    assert all(
        word in json.dumps(events(stream), ensure_ascii=False) for word in ("héllo", " there", "lookup")
    )
    [request] = server.requests
    assert (request.api, request.model, request.body) == (api, "mock", BODIES[api])
    assert (request.system, request.text, request.tool_names) == ("rules", "ask\nfound", ["read"])


OLD_CLAUDE = {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
FAULTS = {
    "openai-chat": [
        ({"messages.3": GONE}, "did not have response"),
        ({"messages.+3": USER}, "did not have response"),
        ({"messages.2": ASSISTANT}, "must be a response"),
        ({"messages.+4": ASSISTANT}, "Expected last role"),
        ({"messages.+1": USER}, "alternate"),
        ({"messages.+2": SYSTEM}, "at the beginning"),
        ({"messages.1.timestamp": 1}, "timestamp: Extra"),
        ({"messages.1.content": "\ud83d"}, "surrogate"),
        ({"messages.2.tool_calls": []}, "minimum length"),
        ({"messages.2.tool_calls": GONE}, "either content or tool_calls"),
        ({"messages.2.tool_calls.0.id": "x" * 41}, "tool_calls.id"),
        ({"messages.2.tool_calls.0.function.name": "pkg:tool"}, "function.name"),
        ({"messages.2.tool_calls.0.function.arguments": '{"a'}, "valid JSON"),
        ({"messages.3.content": [IMAGE]}, "role 'user'"),
        ({"tools": []}, "minimum length"),
        ({"tools.0.function.parameters.anyOf": []}, "top level"),
        ({"tools.0.function.parameters.properties": GONE}, "missing properties"),
        ({"tools.0.function.strict": True}, "additionalProperties"),
        ({"tools": GONE, "tool_choice": "none"}, "only allowed when"),
        ({"messages": [7]}, "wrong shape"),
    ],
    "openai-responses": [
        ({"input.2": GONE}, "No tool output"),
        ({"input.1": GONE}, "No tool call"),
        ({"input.+3": ASSISTANT}, "must not end"),
        ({"input.+0": REASONING}, "required following item"),
        ({"input.+1": REASONING}, "not persisted"),
        ({"input.+1": REASONING | {"encrypted_content": "forged"}}, "could not be verified"),
        ({"input.1.id": "toolu_1"}, "input[1].id"),
        ({"input.0.content": [{"type": "text", "text": "x"}]}, "input_text"),
        ({"max_tokens": 100}, "max_tokens: Extra"),
        ({"max_output_tokens": 5}, "max_output_tokens"),
        ({"tools.0.strict": True}, "additionalProperties"),
    ],
    "anthropic": [
        ({"messages.2": USER}, "without `tool_result`"),
        ({"messages.2.content.+0": MARKED}, "without `tool_result`"),
        ({"messages.1": ASSISTANT}, "unexpected `tool_use_id`"),
        ({"messages": BODIES["anthropic"]["messages"] * 2}, "must be unique"),
        ({"messages.+3": ASSISTANT}, "prefill"),
        ({"messages.0.content": " \n"}, "non-whitespace"),
        ({"messages.1.content.+0": {"type": "text", "text": ""}}, "non-whitespace"),
        ({"messages.2.content.0.content": ""}, "cannot be empty"),
        ({"messages.1.content.0.id": "functions.bash:0"}, "tool_use.id"),
        ({"messages.1.content.+0": {"type": "thinking", "thinking": "x"}}, "signature: Field required"),
        ({"messages.1.content.+0": {"type": "redacted_thinking", "data": "x"}}, "Invalid `data`"),
        ({"messages.+0": SYSTEM}, "role"),
        ({"tools": GONE}, "must define `tools`"),
        ({"max_tokens": GONE}, "max_tokens: Field required"),
        ({"system": [MARKED] * 5}, "maximum of 4"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        (OLD_CLAUDE, "must start with a thinking block"),
        (OLD_CLAUDE | {"thinking.budget_tokens": 1023}, "budget_tokens"),
        (OLD_CLAUDE | {"max_tokens": 1024}, "must be greater"),
        (OLD_CLAUDE | {"temperature": 0}, "temperature"),
        (OLD_CLAUDE | {"thinking": {"type": "adaptive"}}, "adaptive thinking is not"),
        (OLD_CLAUDE | {"model": "claude-sonnet-5-6"}, "thinking.type.adaptive"),
    ],
    "gemini": [
        ({"contents.2": GONE}, "number of function response parts"),
        ({"contents.1": GONE}, "function response turn comes"),
        ({"contents.0": GONE}, "function call turn comes"),
        ({"contents.2.parts.+1": {"text": "note"}}, "holds no text"),
        ({"contents.2.parts.0.functionResponse.name": "other"}, "does not match"),
        ({"contents.2.parts.0.functionResponse.response": {"a": [{"$ref": "#"}]}}, "referenced name"),
        ({"contents.1.parts.0.thoughtSignature": GONE}, "missing a thought_signature"),
        ({"contents.1.parts.0.thoughtSignature": "forged"}, "Corrupted"),
        ({"contents.+3": {"role": "model", "parts": [{"text": "x"}]}}, "ending with a model turn"),
        ({"contents.0.parts.0.text": ""}, "oneof"),
        ({"contents.1.role": "assistant"}, "valid role"),
        ({"tools.0.functionDeclarations.0": {"name": "a", "parameters": {"$defs": {}}}}, "$defs: Extra"),
        ({"tools.+1": {"googleSearch": {}}}, "include_server_side"),
        ({"generationConfig": {"thinkingConfig": {"thinkingLevel": "low", "thinkingBudget": 1}}}, "only one"),
    ],
    "ollama": [
        ({"messages.3": GONE}, "without a result"),
        ({"messages.2": ASSISTANT}, "without a call"),
        ({"messages.1.content": [{"type": "text", "text": "x"}]}, "cannot unmarshal array"),
        ({"messages.2.tool_calls.0.function.arguments": "{}"}, "cannot unmarshal string"),
        ({"messages.1.images": ["data:image/png;base64,AAAA"]}, "base64"),
        ({"options": {"max_tokens": 5}}, "max_tokens: Extra"),
        ({"think": "minimal"}, "think"),
    ],
}
DIALECT_FAULTS = [
    ("mistral", {"messages.+4": USER}, "after role 'tool'"),
    ("mistral", {"messages.2.tool_calls.0.id": "call_1", "messages.3.tool_call_id": "call_1"}, "{9}"),
    ("mistral", {"max_completion_tokens": 5}, "Extra"),
    ("mistral", {"store": False}, "Extra"),
    ("mistral", {"messages.2.reasoning_content": "x"}, "Extra"),
    ("cerebras", {"messages.2.reasoning_content": "x"}, "Extra"),
    ("deepseek", {}, "reasoning_content is missing"),
    ("moonshot", {}, "reasoning_content is missing"),
    ("openai", {"max_tokens": 5}, "Unsupported parameter"),
    ("openai", {"reasoning_effort": "low"}, "/v1/responses"),
]


@pytest.mark.parametrize(("api", "edits", "why"), [(api, *case) for api in APIS for case in FAULTS[api]])
def test_a_broken_rule_is_refused_for_that_reason(api, edits, why):
    with FakeProvider(["unused"]) as server:
        status, answer = post(server, api, edits)
    assert status == (404 if why == "not persisted" else 400)
    assert why in server.rejections[0] and "error" in json.loads(answer)
    assert server.script == ["unused"]


@pytest.mark.parametrize(("vendor", "edits", "why"), DIALECT_FAULTS)
def test_a_vendor_refuses_what_the_generic_dialect_takes(vendor, edits, why):
    with FakeProvider(["fine"]) as generic, FakeProvider(vendor=vendor) as server:
        assert post(generic, "openai-chat", edits)[0] == 200
        assert post(server, "openai-chat", edits)[0] == 400
    assert why in server.rejections[0]


def test_anthropic_needs_its_version_header():
    with FakeProvider(["unused"]) as server:
        assert post(server, "anthropic", headers={"content-type": "application/json"})[0] == 400
    assert "anthropic-version" in server.rejections[0]


def signed_edits(api):
    """Edits that replay the reasoning state that another fake provider issued."""
    with FakeProvider([Reply(calls=[Call("read")], thinking="hmm")]) as server:
        _, stream = post(server, api)
    if api == "anthropic":
        signature = re.findall(r'"signature":"([^"]+)"', stream)[0]
        return {"messages.1.content.+0": {"type": "thinking", "thinking": "hmm", "signature": signature}}
    if api == "gemini":
        return {"contents.1.parts.0.thoughtSignature": re.findall(r'"thoughtSignature":"([^"]+)"', stream)[0]}
    reasoning, call = events(stream)[-1]["response"]["output"]
    return {"input.1.id": call["id"], "input.+1": reasoning}


@pytest.mark.parametrize("api", ["anthropic", "gemini", "openai-responses"])
def test_signatures_hold_on_any_server_but_for_one_model(api):
    edits = signed_edits(api)
    with FakeProvider(["one", "two"]) as server:
        assert post(server, api, edits)[0] == 200
        other = edits if api == "gemini" else edits | {"model": "other"}
        assert post(server, api, other, path=PATHS[api].replace("mock", "other"))[0] == 400
    assert re.search("signature|verified", server.rejections[0])


def test_a_call_keeps_its_item_id_only_beside_its_reasoning():
    with FakeProvider() as server:
        post(server, "openai-responses", {"input.1.id": signed_edits("openai-responses")["input.1.id"]})
    assert "required 'reasoning' item" in server.rejections[0]


def test_bound_thinking_breaks_when_the_system_prompt_changes():
    with FakeProvider(lambda _: Reply("x", thinking="hmm"), bind_thinking=True) as server:
        _, stream = post(server, "anthropic", {"messages": [USER]})
        signature = re.findall(r'"signature":"([^"]+)"', stream)[0]
        edits = {"messages.1.content.+0": {"type": "thinking", "thinking": "hmm", "signature": signature}}
        assert post(server, "anthropic", edits)[0] == 200
        assert post(server, "anthropic", edits | {"system": "changed"})[0] == 400


@pytest.mark.parametrize("api", APIS)
def test_the_key_counts_only_in_the_protocols_own_header(api):
    own = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(api, "authorization")
    everywhere = {"x-api-key": "k", "x-goog-api-key": "k", "authorization": "Bearer k"}
    with FakeProvider(["hi"], key="k") as server:
        wrong, _ = post(server, api, headers=HEADERS | everywhere | {own: "Bearer wrong"})
        right, _ = post(server, api, headers=HEADERS | {own: everywhere[own]})
    assert (wrong, right) == (400 if api == "gemini" else 401, 200)


@pytest.mark.parametrize("api", APIS)
def test_a_request_over_the_window_overflows(api):
    tokens = len(json.dumps(BODIES[api])) // 4
    with FakeProvider(["hi"], window=tokens - 1) as server:
        status, answer = post(server, api)
        server.window = tokens
        assert (status, post(server, api)[0]) == (400, 200)
    assert re.search("context|too long|token count", answer)


FINISHES = r'"finish_reason":"|response\.completed|message_delta|finishReason|"done":true'


@pytest.mark.parametrize("api", APIS)
def test_faults_strike_before_the_finish(api):
    faults = (None, "cut", "error", "garble", "reset", "stall")
    with FakeProvider([Reply(["one", "two"], fault=fault) for fault in faults]) as server:
        whole, cut, failed, garbled = (post(server, api)[1] for _ in range(4))
        with pytest.raises(ConnectionResetError):
            post(server, api)
        with connect(server) as connection:
            response = ask(connection, api)
            connection.sock.settimeout(0.1)
            with pytest.raises(TimeoutError):
                response.read()
    assert re.search(FINISHES, whole) and not re.search(FINISHES, cut)
    assert cut and whole.startswith(cut)
    assert failed == cut + PROTOCOLS[api].OVERLOADED.decode()
    with pytest.raises(json.JSONDecodeError):
        events(garbled)


def test_one_connection_serves_raw_bytes_routes_and_the_end_of_the_script():
    script = [Raw([b"a", b"", b"b"], 429, headers={"Retry-After": "3"}), Raw("whole")]
    with FakeProvider(script) as server, connect(server) as connection:
        server.routes["/v1/models"] = lambda request: Raw(request.path)
        first = ask(connection, "ollama")
        assert (first.status, first.headers["retry-after"], first.read()) == (429, "3", b"ab")
        assert ask(connection, "ollama").read() == b"whole"
        assert b"exhausted" in ask(connection, "ollama").read()
        connection.request("GET", "/v1/models?after=x")
        assert connection.getresponse().read() == b"/v1/models?after=x"
        assert ask(connection, "ollama", path="/nowhere").status == 404
    assert (server.connections, len(server.requests), len(server.other_requests)) == (1, 3, 2)


def test_tls():
    authority, serving = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trusting)
    with (
        FakeProvider(["secret"], tls=serving) as server,
        closing(http.client.HTTPSConnection("127.0.0.1", server.port, context=trusting)) as connection,
    ):
        assert b"secret" in ask(connection, "ollama").read()
    assert server.url.startswith("https://")


# The other refusals on record are about keys, quotas, unknown models and size.
MALFORMED = {
    "anthropic/error-400-effort": "xhigh",
    "anthropic/error-400-tool-schema": "input_schema.type",
    "openai-chat/mistral-error-422": "should be 'function'",
    "openai-chat/openai-error-400-param": "'stop'",
    "openai-chat/openai-error-400-role": "role",
    "openai-responses/deepseek-error-400-tool-output": "No tool output",
    "openai-responses/error-400-orphan-reasoning": "required following item",
}


def recorded_verdicts():
    """For each recorded request: its case, what the real server did, and why the fake refuses it, if so."""
    for file in sorted(Path(os.environ["YOKER_TEST_SHARED"], "streams").glob("*/*.request.json")):
        name = file.name.removesuffix(".request.json")
        if file.parent.name == "accepted-requests":
            about = {"api": next(api for api in APIS if name.startswith(api)), "request": "accepted"}
        else:
            about = json.loads(file.with_name(f"{name}.json").read_text())
        path = PATHS[about["api"]].replace("mock", about.get("model") or "mock")
        request, why = Received(about["api"], path, HEADERS, file.read_bytes()), None
        try:
            request.validate(Rules(about.get("provider"), signatures=False))
        except Rejected as rejection:
            why = str(rejection)
        yield f"{file.parent.name}/{name}", about["request"], why


@pytest.mark.skipif("YOKER_TEST_SHARED" not in os.environ, reason="needs the recorded requests")
def test_recorded_requests_get_the_verdict_that_the_real_server_gave():
    verdicts = list(recorded_verdicts())
    refused = {case: why for case, _, why in verdicts if why}
    assert refused.keys() == MALFORMED.keys(), refused
    assert all(MALFORMED[case] in why for case, why in refused.items()), refused
    assert all(real == "rejected" for _, real, why in verdicts if why)
    assert sum(real != "rejected" for _, real, _ in verdicts) >= 80
