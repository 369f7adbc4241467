"""What goes out: calls and results, roles, reasoning state and parameters."""

import json
import re

import pytest
from msgspec.structs import replace

from tests.fakes import APIS, Call, FakeProvider, Raw, Reply
from tests.providers.adapters import Target, sse, user
from yoke_py.providers.table import VENDORS
from yoke_py.stream.messages import (
    AssistantMessage,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
    Usage,
)
from yoke_py.tool.schema import flattened

every_api = pytest.mark.parametrize("api", APIS)
STEP = Reply("See. ", [Call("look", {"at": "a"}), Call("look", {"at": "b"})], thinking="Hmm.")
IMAGE = ImageBlock("iVBORw0KGgot", "image/png")


def foreign(*content, reason="stop"):
    return AssistantMessage(list(content), reason, "other", "elsewhere", Usage.of(), 0)


def call(id="a", name="look"):
    return ToolCall(id, name, {})


def result(id="a", text="seen", *more):
    return ToolResultMessage([TextBlock(text), *more], id, "look", False, 0)


def own_step(target, reply=STEP, **options):
    answer = target.answer([user("go")], reply, **options)
    return [user("go"), answer, *(result(each.id) for each in answer.calls)]


def roles(body):
    return [message["role"] for message in body["messages"]]


def dry_run(yoker, *flags, **options):
    return yoker("--dry-run", *flags, "hi", **options).of("request")[0]


@every_api
def test_missing_results_are_supplied_and_stray_ones_become_text(api):
    said = [user("go"), foreign(call("a"), call("b")), user("NOTE"), result("z", "STRAY"), result("b", "BEE")]
    sent = json.dumps(Target(api).accepted(said))
    assert re.findall("outcome is unknown|BEE|NOTE|STRAY", sent) == [
        "outcome is unknown",
        "BEE",
        "NOTE",
        "STRAY",
    ]


@pytest.mark.parametrize("reason", ["error", "aborted"])
def test_failed_replies_are_left_out(reason):
    body = Target("openai-chat").accepted([user("go"), foreign(TextBlock("half"), call(), reason=reason)])
    assert roles(body) == ["system", "user"]


def test_ids_are_kept_only_for_the_model_that_made_them_and_never_repeat():
    kimi = Target("openai-chat", vendor="moonshot")
    said = own_step(kimi, Reply(calls=[Call("look")])) * 2

    def ids(target):
        return [m["tool_call_id"] for m in target.accepted(said)["messages"] if m["role"] == "tool"]

    assert ids(kimi) == ["functions.look:0", "c00000001"]
    assert ids(Target("openai-chat", vendor="mistral")) == ["c00000000", "c00000001"]


@every_api
def test_names_and_arguments_in_history_are_made_valid(api):
    said = [user("go"), foreign(ToolCall("a", "pkg:tool", {}, '{"cut')), result()]
    sent = json.dumps(Target(api).accepted(said))
    assert "pkg__tool" in sent and "cut" not in sent


@every_api
def test_calls_become_text_without_tools(api):
    request = Target(api).request(own_step(Target(api)), tools=False)
    assert "Called look" in request.text and "seen" in request.text and not request.tool_names


def test_neighbours_merge_and_the_user_speaks_last():
    said = [user("a"), user("b"), foreign(TextBlock("c")), foreign(TextBlock("d"))]
    messages = Target("openai-chat").accepted(said)["messages"]
    assert [each["content"] for each in messages] == ["Be brief.", "a\n\nb", "c\n\nd", "Continue."]


def test_the_space_between_two_blocks_survives():
    said = [user("go"), foreign(TextBlock("one"), TextBlock(" "), TextBlock("two")), user("on")]
    assert Target("openai-chat").accepted(said)["messages"][2]["content"] == "one two"


@every_api
def test_blanks_surrogates_and_our_own_keys_stay_out(yoker, server, api):
    server.script = ["fine"]
    session = [
        {"role": "system", "content": " "},
        {"role": "user", "content": "half \ud83d", "mine": 1, "synthetic": True},
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": " "},
                {"type": "toolCall", "id": "a", "name": "x", "arguments": {}},
            ],
        },
        {"role": "toolResult", "toolCallId": "a", "toolName": "x", "content": []},
    ]
    yoker(*server.flags(api), stdin="\n".join(map(json.dumps, session)))
    assert "half \ufffd" in server.requests[0].text
    assert not re.search(rb"mine|synthetic|timestamp|stopReason", server.requests[0].raw)


def test_gemini_results_form_one_turn_in_call_order():
    said = [
        user("go"),
        foreign(call("a"), call("b", "peek")),
        result("b", '{"$ref": 1}'),
        result("a"),
        user("on"),
    ]
    _, step, results, words = Target("gemini").accepted(said)["contents"]
    answers = [
        (part["functionResponse"]["name"], part["functionResponse"]["response"]) for part in results["parts"]
    ]
    assert answers == [("look", {"output": "seen"}), ("peek", {"output": '{"$ref": 1}'})]
    assert words == {"role": "user", "parts": [{"text": "on"}]}
    assert [part.get("thoughtSignature") for part in step["parts"]] == [
        "skip_thought_signature_validator",
        None,
    ]


def test_mistral_gets_a_bridge_between_a_result_and_the_user():
    body = Target("openai-chat", vendor="mistral").accepted(
        [user("go"), foreign(call()), result(), user("on")]
    )
    assert roles(body)[-3:] == ["tool", "assistant", "user"]


def test_chat_images_follow_all_the_results():
    said = [user("go"), foreign(call("a"), call("b")), result("a", "x", IMAGE), result("b", "y", IMAGE)]
    body = Target("openai-chat").accepted(said)
    assert roles(body)[-3:] == ["tool", "tool", "user"]
    assert [part["type"] for part in body["messages"][-1]["content"]] == ["text", "image_url", "image_url"]
    assert Target("ollama").accepted(said)["messages"][-1]["images"] == [IMAGE.data]


@every_api
def test_a_failed_call_may_give_an_image(api):
    said = [user("go"), foreign(call()), replace(result("a", "x", IMAGE), is_error=True)]
    assert IMAGE.data in json.dumps(Target(api).accepted(said))


def test_a_model_without_eyes_continues_a_session_with_images_but_takes_no_new_one(yoker, server):
    refusal = Raw('{"error":{"message":"unknown variant `image_url`, expected `text`"}}', 400)
    steps = iter([Reply(calls=[Call("list_files")]), "fine"])
    server.script = lambda request: refusal if IMAGE.data.encode() in request.raw else next(steps)
    said = [replace(user("go"), content=[IMAGE]), foreign(call()), result("a", "x", IMAGE)]
    run = yoker(*server.flags(), stdin="\n".join(each.line.decode() for each in said))
    assert (run.answer, run.of("warning")[-1]["code"]) == ("fine", "images_unsupported")
    assert len(server.requests) == 3 and "cannot see" in server.requests[-1].text
    assert "takes images" in yoker(*server.flags(), stdin=said[0].line.decode(), code=1).stderr


def anthropic_stream(*blocks, reason="end_turn"):
    events = [{"type": "message_start", "message": {}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    return sse(*events, {"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"})


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
PAGE = {"type": "web_search_result", "url": "https://example.org/", "title": "Page", "encrypted_content": "e"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]}
WORDS = {"type": "text", "text": "Found."}


def test_anthropic_keeps_signed_blocks_in_order_and_no_unsigned_one():
    target = Target("anthropic")
    signed = [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "redacted_thinking", "data": "d"},
    ]
    reply, _, _ = target.read(anthropic_stream(*signed, {"type": "thinking", "thinking": "unsigned"}, WORDS))
    assert target.request([user("go"), reply, user("on")]).body["messages"][1]["content"] == [*signed, WORDS]


def test_a_budget_is_off_for_a_foreign_step_and_back_for_the_next_turn():
    target, said = Target("anthropic", "claude-haiku-4-5"), [user("go"), foreign(call()), result()]
    assert "thinking" not in target.accepted(said, thinking="low")
    assert "thinking" in target.accepted([*said, foreign(TextBlock("so")), user("on")], thinking="low")
    assert "thinking" in target.accepted(own_step(target, thinking="low"), thinking="low")


def test_a_paused_search_resumes_and_is_dropped_once_the_user_speaks(yoker, server):
    server.script = [Raw(anthropic_stream(SEARCH, reason="pause_turn")), Raw(anthropic_stream(FOUND, WORDS))]
    run = yoker(*server.flags("anthropic"), "--tools", "readonly,web_search", "go")
    assert server.requests[1].body["messages"][-1] == {"role": "assistant", "content": [SEARCH]}
    assert run.of("assistant")[-1]["metadata"]["sources"] == [{"url": PAGE["url"], "title": "Page"}]
    assert not run.of("tool_execution_start")
    server.script = ["fine", "fine"]
    yoker(*server.flags("anthropic"), "on", stdin=run.stdout)
    assert server.requests[-1].body["messages"][1]["content"] == [SEARCH, FOUND, WORDS]
    yoker(*server.flags("anthropic"), "stop", stdin="\n".join(map(json.dumps, run.messages[:-1])))
    assert b"srvtoolu" not in server.requests[-1].raw and not server.rejections


def test_a_search_beside_a_call_gets_its_result_a_step_later():
    target = Target("anthropic")
    first, _, _ = target.read(anthropic_stream(SEARCH, {"type": "tool_use", "id": "a", "name": "look"}))
    second, _, _ = target.read(anthropic_stream(FOUND, WORDS))
    said = [user("go"), first, result(), second, user("on")]
    assert target.accepted(said[:3])["messages"][1]["content"][0] == SEARCH
    assert target.accepted(said)["messages"][3]["content"] == [FOUND, WORDS]


def gemini_stream(*parts, **ending):
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    return sse(*chunks, {"candidates": [{"finishReason": "STOP"} | ending]})


def test_gemini_signatures_return_on_their_parts():
    parts = [
        {"toolCall": {"id": "1", "toolType": "GOOGLE_SEARCH_WEB"}, "thoughtSignature": "s0"},
        {"text": "plain "},
        {"text": "signed", "thoughtSignature": "s1"},
        {"text": " more"},
        {"text": "", "thoughtSignature": "s2"},
    ]
    target = Target("gemini")
    reply, _, _ = target.read(gemini_stream({"text": "Hmm", "thought": True}, *parts))
    assert reply.text == "plain signed more"
    assert target.request([user("go"), reply, user("on")]).body["contents"][1]["parts"] == parts


def test_gemini_continues_the_same_request_with_its_token(yoker, server):
    paused = [Raw(gemini_stream({"text": n}, finishReason="CONTINUATION", continuationToken=n)) for n in "ab"]
    server.script = [*paused, "c", "fine"]
    run = yoker(*server.flags("gemini"), "go")
    first, *later = (request.body for request in server.requests)
    assert later == [first | {"continuationToken": token} for token in "ab"]
    yoker(*server.flags("gemini"), "on", stdin=run.stdout)
    assert "".join(part["text"] for part in server.requests[-1].body["contents"][1]["parts"]) == "abc"
    assert "continuationToken" not in server.requests[-1].body


def test_responses_replays_reasoning_with_ids_and_drops_them_together():
    target = Target("openai-responses")
    said = own_step(target)
    body = target.accepted(said)
    reasoning, message, first, _ = body["input"][1:5]
    assert body["store"] is False and body["tools"][0]["strict"] is False
    assert reasoning["encrypted_content"] and reasoning["summary"] == [
        {"type": "summary_text", "text": "Hmm."}
    ]
    assert message["phase"] == "commentary" and message["id"] and first["id"]
    without = target.accepted(said, state=False)["input"]
    assert not any("id" in item for item in without) and without[2]["call_id"] == first["call_id"]
    thought_only = replace(said[1], content=[ThinkingBlock("Hmm.")])
    assert "reasoning" not in json.dumps(target.accepted([user("go"), thought_only, user("on")])["input"])


@pytest.mark.parametrize(
    ("vendor", "own", "others"),
    [
        ("deepseek", "Hmm.", " "),
        ("moonshot", "Hmm.", " "),
        ("mistral", None, None),
        ("cerebras", None, None),
        ("qwen", "Hmm.", None),
    ],
)
def test_reasoning_content_goes_where_it_is_wanted(vendor, own, others):
    target = Target("openai-chat", vendor=vendor)
    assert target.accepted(own_step(target))["messages"][2].get("reasoning_content") == own
    assert target.accepted(own_step(Target("anthropic")))["messages"][2].get("reasoning_content") == others


def test_openrouter_gets_its_details_back_whole_and_claude_is_cached_there():
    target = Target("openai-chat", "anthropic/claude-haiku-4.5", "openrouter")
    body = target.accepted(own_step(target))
    [detail] = body["messages"][2]["reasoning_details"]
    assert detail["text"] == "Hmm." and detail["signature"] and body["cache_control"]


def test_signatures_return_over_chat():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}], "signature": "s"}
    signed = {
        "id": "a",
        "function": {"name": "look"},
        "extra_content": {"google": {"thought_signature": "s"}},
    }

    def sent(target, delta):
        reply, _, _ = target.read(sse({"choices": [{"delta": delta, "finish_reason": "stop"}]}))
        return target.accepted([user("go"), reply, user("on")])["messages"][2]

    assert (
        sent(Target("openai-chat", vendor="mistral"), {"content": [thought, WORDS]})["content"][0] == thought
    )
    [back] = sent(Target("openai-chat", "gemini-4-neon"), {"tool_calls": [signed]})["tool_calls"]
    assert back["extra_content"] == signed["extra_content"]


def test_perplexity_searches_and_calls_over_responses(yoker):
    request = dry_run(yoker, "-m", "perplexity/sonar", "--tools", "web_search")
    assert request["url"] == "https://api.perplexity.ai/v1/responses"
    assert (request["body"]["model"], request["body"]["tools"]) == (
        "perplexity/sonar",
        [{"type": "web_search"}],
    )
    target = Target("openai-responses", "sonar", "perplexity")
    asked = {
        "type": "function_call",
        "call_id": "a",
        "name": "look",
        "arguments": "{}",
        "thought_signature": "s",
    }
    usage = {"input_tokens": 9, "input_tokens_details": {"cache_read_input_tokens": 4}}
    output = [{"type": "search_results", "results": [PAGE]}, asked]
    ending = {"status": "requires_action", "output": output, "usage": usage}
    reply, draft, _ = target.read(
        sse(
            {"type": "response.output_text.delta", "delta": "So."},
            {"type": "response.completed", "response": ending},
        )
    )
    assert (draft.finish, reply.usage.cache_read, reply.noted("sources")[0]["url"]) == (
        "stop",
        4,
        PAGE["url"],
    )
    assert target.accepted([user("go"), reply, result()])["input"][2] == asked


def test_rejected_state_is_dropped_once_and_stays_dropped(yoker):
    with FakeProvider(lambda request: Reply("fine", thinking="Hmm."), bind_thinking=True) as server:
        flags = server.flags("anthropic")
        second = yoker(*flags, "-s", "Another prompt.", "two", stdin=yoker(*flags, "one").stdout)
        assert [warning["code"] for warning in second.of("warning")] == ["state_rejected"]
        assert not yoker(*flags, "three", stdin=second.stdout).of("retry")
        assert len(server.rejections) == 1


@pytest.mark.parametrize("api", ["gemini", "openai-responses"])
def test_a_damaged_signature_costs_one_retry(yoker, server, api):
    server.script = [Reply("one", thinking="Hmm."), "two"]
    session = re.sub(r'(Signature|encrypted_content)":"', r"\g<0>AAAA", yoker(*server.flags(api), "go").text)
    assert yoker(*server.flags(api), "on", stdin=session).answer == "two"
    assert len(server.rejections) == 1


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("openai/gpt-6-luna", "max_completion_tokens"),
        ("openai/local", "max_tokens"),
        ("mistral/m", "max_tokens"),
    ],
)
def test_the_chat_body_is_minimal(yoker, server, model, field):
    body = dry_run(yoker, "-m", model, "--base-url", server.base_url(), "--tools", "none", "--max-tokens", 9)[
        "body"
    ]
    assert body.keys() - {"stream_options"} == {"model", "stream", "messages", field}


def test_anthropic_has_a_pinned_version_and_cache_marks_by_default():
    target = Target("anthropic")
    request = target.request(own_step(target) * 4)
    assert request.headers["anthropic-version"] == "2023-06-01" and "tool_choice" not in request.body
    assert request.raw.count(b"cache_control") == 3
    assert all(
        "cache_control" in blocks[-1]
        for blocks in (request.body["system"], request.body["messages"][-1]["content"])
    )


def adaptive(effort):
    return {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": effort}}


def gemini(**config):
    return {"generationConfig": {"thinkingConfig": config}}


@pytest.mark.parametrize(
    ("api", "vendor", "model", "level", "added"),
    [
        ("anthropic", None, "claude-sonnet-5-6", "high", adaptive("high")),
        ("anthropic", None, "never-heard-of", "minimal", adaptive("low")),
        (
            "anthropic",
            None,
            "claude-opus-4-20250514",
            "low",
            {"thinking": {"type": "enabled", "budget_tokens": 4096}},
        ),
        ("anthropic", None, "claude-haiku-5-5", "off", {"thinking": {"type": "disabled"}}),
        ("anthropic", None, "claude-sonnet-5-5", "off", {"thinking": {"type": "between_tools"}}),
        ("anthropic", None, "claude-opus-5-6", "off", {"output_config": {"effort": "low"}}),
        (
            "openai-responses",
            None,
            "gpt-6-luna",
            "medium",
            {"reasoning": {"effort": "medium", "summary": "auto"}},
        ),
        ("openai-responses", None, "gpt-6-luna", "off", {"reasoning": {"effort": "none"}}),
        ("openai-responses", None, "gpt-6.2-sol", "off", {"reasoning": {"effort": "low"}}),
        ("openai-responses", None, "gpt-5-nano", "off", {"reasoning": {"effort": "minimal"}}),
        ("openai-responses", None, "gpt-4.1", "off", {}),
        ("gemini", None, "gemini-4-neon", "high", gemini(includeThoughts=True, thinkingLevel="high")),
        ("gemini", None, "gemini-4-neon", "off", gemini(thinkingLevel="low")),
        ("gemini", None, "gemini-2.5-flash", "off", gemini(thinkingBudget=0)),
        ("gemini", None, "gemini-2.5-pro", "low", gemini(includeThoughts=True, thinkingBudget=2048)),
        ("ollama", None, "qwen3", "off", {"think": False}),
        ("ollama", None, "qwen3", "high", {"think": "high"}),
        ("openai-chat", "groq", "openai/gpt-oss-120b", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "mistral", "m", "low", {"reasoning_effort": "high"}),
        ("openai-chat", "deepseek", "m", "low", {"thinking": {"type": "enabled"}, "reasoning_effort": "low"}),
        ("openai-chat", "deepseek", "m", "off", {"thinking": {"type": "disabled"}}),
        ("openai-chat", "openrouter", "m", "off", {"reasoning": {"effort": "none"}}),
        ("openai-chat", "qwen", "m", "low", {"enable_thinking": True}),
        ("openai-chat", "cohere", "m", "low", {"reasoning_effort": "high"}),
        ("openai-chat", "zai", "glm-5.3", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "zai", "never-heard-of", "medium", {"reasoning_effort": "high"}),
        ("openai-chat", "zai", "glm-5", "off", {"thinking": {"type": "disabled"}}),
        ("openai-chat", "moonshot", "kimi-k3", "medium", {"reasoning_effort": "high"}),
        ("openai-chat", "moonshot", "kimi-k2.6", "low", {"thinking": {"type": "enabled"}}),
        ("openai-chat", "fireworks", "accounts/fireworks/models/glm-5p3", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "xai", "grok-4.7", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "mistral", "mistral-large-latest", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "openrouter", "openai/gpt-6.2-sol", "off", {"reasoning": {"effort": "low"}}),
        ("openai-chat", None, "gemini-4-neon", "off", {"reasoning_effort": "low"}),
        ("openai-chat", "openai", "gpt-4.1", "off", {}),
        ("openai-responses", "perplexity", "sonar", "low", {"reasoning": {"effort": "low"}}),
    ],
)
def test_thinking_levels(api, vendor, model, level, added):
    target = Target(api, model, vendor)
    assert target.accepted([user("go")], thinking=level) == target.accepted([user("go")]) | added


def test_a_budget_fits_under_max_tokens(yoker, server):
    flags = [*server.flags("anthropic", "claude-haiku-4-5"), "--thinking", "high", "--max-tokens"]
    assert dry_run(yoker, *flags, 2000)["body"]["thinking"]["budget_tokens"] == 1600
    assert "--max-tokens over 1024" in yoker(*flags, 500, "hi", code=1).stderr


@every_api
def test_settings_arrive_and_the_key_only_in_a_header(yoker, api):
    with FakeProvider(["fine"], key="the-key-itself") as server:
        flags = ["--key-env", "K", "--temperature", 0, "--max-tokens", 77]
        yoker(*server.flags(api), *flags, "hi", env={"K": "the-key-itself"})
    [request] = server.requests
    assert "the-key" not in request.path and b'"temperature":0' in request.raw and b":77" in request.raw
    assert (b"parametersJsonSchema" in request.raw) == (api == "gemini")


@pytest.mark.parametrize(
    ("api", "name"),
    [("anthropic", "web_search"), ("openai-responses", "web_search"), ("gemini", "googleSearch")],
)
def test_the_providers_search_stands_beside_the_functions(api, name):
    request = Target(api).request([user("go")], web_search=True)
    request.validate(Target(api).rules)
    assert request.tool_names == ["look", name]


def test_search_is_never_dropped_silently(yoker, server):
    flags = server.flags("gemini", "gemini-2.5-flash")
    assert dry_run(yoker, *flags, "--tools", "web_search")["body"]["tools"] == [{"googleSearch": {}}]
    assert "web_search" in yoker(*flags, "--tools", "readonly,web_search", "hi", code=2).stderr


def test_a_schema_has_an_object_root_or_is_refused_at_load(yoker, server):
    assert flattened({}) == {"type": "object", "properties": {}}
    assert "anyOf" not in flattened({"anyOf": [{"type": "object"}]})
    with pytest.raises(ValueError, match="object"):
        flattened({"type": "string"})
    assert all(
        tool["input_schema"]["type"] == "object"
        for tool in dry_run(yoker, *server.flags("anthropic"))["body"]["tools"]
    )


def test_ollama_gets_a_window_that_fits_and_cuts_nothing(yoker, server):
    bodies = [Target("ollama").accepted([user("x" * size)]) for size in (10, 9000, 200_000)]
    assert [body["options"]["num_ctx"] for body in bodies] == [16384, 16384, 131072]
    assert bodies[0]["truncate"] is False and bodies[0]["shift"] is False
    assert dry_run(yoker, *server.flags("ollama"), "--context-window", 5000)["body"]["options"] == {
        "num_ctx": 5000
    }


def test_a_model_without_tools_runs_without_the_default_ones(yoker, server):
    refusal = Raw('{"error":"library/gemma:2b does not support tools"}', 400)
    server.script = lambda request: refusal if request.tool_names else "fine"
    assert yoker(*server.flags("ollama"), "hi").of("warning")[0]["code"] == "tools_unsupported"
    assert "--tools none" in yoker(*server.flags("ollama"), "--tools", "code", "hi", code=1).stderr


@pytest.mark.parametrize(
    ("model", "api", "path"),
    [
        ("anthropic/m", "anthropic", "/v1"),
        ("gemini/models/m", "gemini", "/v1beta/"),
        ("ollama/m", "ollama", "/v1"),
        ("ollama/m", "openai-chat", ""),
        ("ollama/m", "openai-responses", "/v1"),
    ],
)
def test_a_base_url_may_have_the_version_or_not(yoker, server, model, api, path):
    server.script = ["fine"]
    assert yoker("-m", model, "--api", api, "--base-url", server.url + path, "hi").answer == "fine"


@pytest.mark.parametrize(
    "name", [name for name, vendor in VENDORS.items() if vendor.base_url and vendor.default_model]
)
def test_each_vendor_has_its_address_and_key(yoker, name):
    vendor = VENDORS[name]
    request = dry_run(yoker, "-m", f"{name}/", env={vendor.key_env: "the-key-itself"})
    assert request["url"].startswith(vendor.base_url) and vendor.default_model in json.dumps(request)
    assert "the-key-itself" not in json.dumps(request)
