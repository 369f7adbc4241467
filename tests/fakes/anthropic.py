"""Anthropic Messages."""

import re
from itertools import groupby

from tests.fakes import chat
from tests.fakes import rules as check
from tests.fakes.rules import fields, need
from tests.fakes.script import halves
from tests.fakes.wire import bearer, fresh_id, json_response, sign, text_of, typed_sse

PATH = r"/v1/messages"
CONTENT_TYPE = chat.CONTENT_TYPE
GARBLED = b'event: content_block_delta\ndata: {"type":"content_block_delta","index":0,"delta":{"te\n\n'
OVERLOADED = typed_sse("error", error={"type": "overloaded_error", "message": "Overloaded"})

PARAMETERS = (
    "system stream tools tool_choice thinking temperature top_p top_k stop_sequences metadata output_config "
    "service_tier cache_control container"
)
BLOCKS = {  # The role that may send it, then its required and optional fields.
    "text": (None, "type text", "cache_control citations"),
    "image": ("user", "type source", "cache_control"),
    "document": ("user", "type source", "cache_control title context citations"),
    "tool_result": ("user", "type tool_use_id", "content is_error cache_control"),
    "tool_use": ("assistant", "type id name input", "cache_control caller"),
    "thinking": ("assistant", "type thinking signature", ""),
    "redacted_thinking": ("assistant", "type data", ""),
    "server_tool_use": ("assistant", "type id name input", "cache_control caller"),
    "web_search_tool_result": ("assistant", "type tool_use_id content", "cache_control caller"),
    "bash_code_execution_tool_result": ("assistant", "type tool_use_id content", "cache_control"),
}
THOUGHTS = ("thinking", "redacted_thinking")

streams = chat.streams


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def generation(model):
    """An unknown id counts as the newest."""
    found = re.match(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)\b)?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (9, 9)


def system(body):
    return text_of(body.get("system"))


def texts(body):
    return [
        text_of(block.get("content")) if block["type"] == "tool_result" else block.get("text")
        for message in body["messages"]
        for block in blocks(message["content"])
    ]


def tool_names(body):
    return [tool["name"] for tool in body.get("tools", [])]


def key(request):
    """The current SDK sends its key as a bearer token; earlier ones use x-api-key."""
    return request.headers.get("x-api-key") or bearer(request)


def error(status, message, rules=None):
    kind = {401: "authentication_error", 404: "not_found_error"}.get(status, "invalid_request_error")
    body = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_fake"}
    return json_response(body, status)


def bad_key(request):
    return error(401, "invalid x-api-key" if key(request) else "x-api-key header is required")


def overflow(request, tokens, window):
    return error(400, f"prompt is too long: {tokens} tokens > {window} maximum")


def unmarked(value):
    """Cache marks move from one request to the next without breaking a signature."""
    if isinstance(value, dict):
        return {name: unmarked(item) for name, item in value.items() if name != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


def signature(request, thinking, earlier, rules):
    if not rules.bind_thinking:
        return sign(request.model, thinking)
    history = [(message["role"], unmarked(blocks(message["content"]))) for message in earlier]
    return sign(request.model, thinking, system(request.body), unmarked(request.body.get("tools")), history)


def render(reply, request, rules):
    streamed = []
    # Under a budget the model always thinks before it calls a tool, and demands that block back.
    if reply.thinking or (reply.calls and request.body.get("thinking", {}).get("type") == "enabled"):
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(reply.thinking)]
        signed = signature(request, reply.thinking, request.body["messages"], rules)
        deltas.append({"type": "signature_delta", "signature": signed})
        streamed.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.deltas:
        streamed.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": t} for t in reply.deltas])
        )
    for index, call in enumerate(reply.calls):
        block = {"type": "tool_use", "id": call.id or "toolu_" + fresh_id(request, index), "name": call.name}
        pieces = ["", *halves(call.json if call.arguments else "")]
        streamed.append(
            (block | {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces])
        )

    usage = {
        "input_tokens": reply.usage[0] - reply.cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": reply.cached,
        "output_tokens": 1,
    }
    message = {"id": "msg_" + fresh_id(request, "reply"), "type": "message", "role": "assistant"}
    message |= {"model": request.model, "content": [], "stop_reason": None, "stop_sequence": None}
    events = [typed_sse("message_start", message=message | {"usage": usage}), typed_sse("ping")]
    for index, (block, deltas) in enumerate(streamed):
        events.append(typed_sse("content_block_start", index=index, content_block=block))
        events += [typed_sse("content_block_delta", index=index, delta=delta) for delta in deltas]
        events.append(typed_sse("content_block_stop", index=index))
    natural = "tool_use" if reply.calls else "end_turn"
    reason = {None: natural, "length": "max_tokens", "refusal": "refusal"}[reply.finish]
    stop = {"stop_reason": reason, "stop_sequence": None}
    ending = typed_sse("message_delta", delta=stop, usage={"output_tokens": reply.usage[1]})
    return events, [ending, typed_sse("message_stop")]


def validate(request, rules):
    body, version = request.body, request.headers.get("anthropic-version")
    need(version, "anthropic-version: header is required")
    check.one_of(version, "anthropic-version", "2023-06-01 2026-10-21")
    fields(body, "body", "model messages max_tokens", PARAMETERS)
    if version != "2023-06-01":
        for name in ("temperature", "top_p", "top_k"):
            need(name not in body, f"{name}: Extra inputs are not permitted")
    validate_parameters(body)
    validate_thinking(body)
    validate_tools(body)
    for block in blocks(body.get("system") or []):
        check.one_of(block["type"], "system.type", "text")
        validate_block(block, "system", "user")
    check.filled_list(body["messages"], "messages")
    for index, message in enumerate(body["messages"]):
        validate_message(message, index, request, rules)
    turns = [
        (role, [block for message in group for block in blocks(message["content"])])
        for role, group in groupby(body["messages"], lambda message: message["role"])
    ]
    validate_pairs(turns, body)
    validate_server_calls(turns)
    validate_last_turn(turns, body)
    validate_cache_marks(turns, body)


def validate_parameters(body):
    check.in_range(body, "max_tokens", 1, kind=int)
    check.in_range(body, "temperature", 0, 1)
    check.in_range(body, "top_p", 0, 1)
    output = body.get("output_config", {})
    fields(output, "output_config", optional="effort format")
    if "effort" in output:
        age = generation(body["model"])
        need(
            age >= (4, 6) or "opus-4-5" in body["model"], "This model does not support the effort parameter."
        )
        check.one_of(
            output["effort"], "output_config.effort", "low medium high max" + " xhigh" * (age > (4, 6))
        )
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        thinks = body.get("thinking", {}).get("type", "disabled") != "disabled"
        need(not thinks, "Thinking may not be enabled when tool_choice forces tool use.")
        need(
            generation(body["model"]) < (5, 0),
            "tool_choice: forced tool use is not supported for this model.",
        )


def validate_thinking(body):
    thinking, age = body.get("thinking", {"type": "disabled"}), generation(body["model"])
    check.one_of(thinking["type"], "thinking.type", "enabled adaptive disabled between_tools")
    if thinking["type"] in ("disabled", "between_tools"):
        fields(thinking, "thinking.disabled", "type")
        always = re.search(r"fable|mythos|(opus|sonnet)-5-[5-9]", body["model"])
        takes = "sonnet-5-5" in body["model"] if thinking["type"] == "between_tools" else not always
        need(takes or "thinking" not in body, f"thinking.type.{thinking['type']} is not supported here.")
        return
    need(body.get("temperature", 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.")
    need("top_k" not in body, "`top_k` must be unset when thinking is enabled.")
    need(body.get("top_p", 1) >= 0.95, "`top_p` must be at least 0.95 or unset when thinking is enabled.")
    if thinking["type"] == "adaptive":
        fields(thinking, "thinking.adaptive", "type", "display")
        need(age >= (4, 6), "adaptive thinking is not supported on this model")
        return
    fields(thinking, "thinking.enabled", "type budget_tokens", "display")
    need(
        age <= (4, 6),
        '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".',
    )
    check.in_range(thinking, "budget_tokens", 1024, kind=int)
    need(
        body["max_tokens"] > thinking["budget_tokens"],
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
    )


def validate_tools(body):
    for index, tool in enumerate(body.get("tools", [])):
        where = f"tools.{index}.custom"
        if tool.get("type", "custom") == "custom":
            fields(
                tool,
                where,
                "name input_schema",
                "type description cache_control strict eager_input_streaming",
            )
            check.matches(tool["name"], f"{where}.name", check.TOOL_NAME)
            check.tool_schema(tool["input_schema"], f"{where}.input_schema")
        else:
            check.matches(tool["type"], f"tools.{index}.type", re.escape(tool["name"]) + r"_\d{8}")
    check.unique_tools(tool_names(body))


def validate_message(message, index, request, rules):
    where = f"messages.{index}"
    fields(message, where, "role content")
    check.one_of(message["role"], f"{where}.role", "user assistant")
    need(message["content"], f"{where}: all messages must have non-empty content")
    content = blocks(message["content"])
    calls = any(block["type"] == "tool_use" for block in content)
    for position, block in enumerate(content):
        if calls and block == {"type": "text", "text": " "}:
            continue  # The one blank block that the real service is on record as accepting.
        validate_block(block, f"{where}.content.{position}", message["role"])
        if block["type"] in THOUGHTS and rules.signatures:
            issued = signature(request, block.get("thinking"), request.body["messages"][:index], rules)
            name = "signature" if block["type"] == "thinking" else "data"
            need(
                block[name] == issued,
                f"{where}.content.{position}: Invalid `{name}` in `{block['type']}` block",
            )
    need(
        content[-1]["type"] != "thinking",
        f"{where}: The final block in an assistant message cannot be `thinking`.",
    )


def validate_block(block, where, role):
    kind = block["type"]
    check.one_of(kind, f"{where}.type", " ".join(BLOCKS))
    owner, required, optional = BLOCKS[kind]
    need(owner in (None, role), f"{where}: `{kind}` blocks can only be in `{owner}` messages")
    fields(block, f"{where}.{kind}", required, optional)
    if kind == "text":
        need(block["text"].strip(), f"{where}: text content blocks must contain non-whitespace text")
    elif kind == "thinking":
        need(block["signature"], f"{where}: Invalid `signature` in `thinking` block")
    elif kind == "image" and block["source"]["type"] == "base64":
        check.matches(
            block["source"]["media_type"], f"{where}.source.media_type", "image/(jpeg|png|gif|webp)"
        )
        check.base64_data(block["source"]["data"], f"{where}.source.data")
    elif kind == "tool_use":
        check.matches(block["id"], f"{where}.tool_use.id", "[a-zA-Z0-9_-]+")
        check.matches(block["name"], f"{where}.tool_use.name", check.TOOL_NAME)
        need(isinstance(block["input"], dict), f"{where}.tool_use.input: Input should be a valid dictionary")
    elif kind == "tool_result":
        need(block.get("content"), f"{where}.tool_result: content cannot be empty")
        for inner in blocks(block["content"]):
            check.one_of(inner["type"], f"{where}.content.type", "text image document")
            validate_block(inner, f"{where}.content", role)


def validate_pairs(turns, body):
    waiting, used = [], set()
    for index, (_, content) in enumerate([*turns, ("user", [])]):
        for position, block in enumerate(content):
            if block["type"] == "tool_result":
                need(
                    block["tool_use_id"] in waiting,
                    f"messages.{index}.content.{position}: unexpected `tool_use_id` found in `tool_result` "
                    f"blocks: {block['tool_use_id']}. Each must have one `tool_use` in the previous message.",
                )
                waiting.remove(block["tool_use_id"])
                if block.get("is_error"):
                    kinds = {inner["type"] for inner in blocks(block["content"])}
                    need(kinds <= {"text"}, "all content must be type `text` if `is_error` is true")
            elif waiting:
                break
        need(
            not waiting,
            f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks right after: "
            + ", ".join(waiting),
        )
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        for call_id in waiting:
            need(call_id not in used, f"messages.{index}: `tool_use` ids must be unique")
            used.add(call_id)
    need(
        not used or body.get("tools"),
        "Requests which include `tool_use` or `tool_result` blocks must define `tools`.",
    )


def validate_server_calls(turns):
    """One that was paused, or made beside a client call, gets its result in the next reply."""
    waiting = set()
    for index, (role, content) in enumerate(turns):
        for block in content:
            if block["type"] == "server_tool_use":
                waiting.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                need(block["tool_use_id"] in waiting, f"messages.{index}: no `server_tool_use` for a result")
                waiting.remove(block["tool_use_id"])
            elif role == "user" and block["type"] != "tool_result":
                need(not waiting, f"messages.{index}: `server_tool_use` without a result")


def validate_last_turn(turns, body):
    role, content = turns[-1]
    if role == "assistant":
        paused = any(block["type"] == "server_tool_use" for block in content)
        need(
            paused,
            "This model does not support assistant message prefill. End with a user message.",
        )
    elif content[0]["type"] == "tool_result" and body.get("thinking", {}).get("type") == "enabled":
        # Without interleaving, only the first step of a tool loop carries thinking.
        start = len(turns) - 2
        while start >= 2 and turns[start - 1][1][-1]["type"] == "tool_result":
            start -= 2
        need(
            any(step[0]["type"] in THOUGHTS for _, step in turns[start::2]),
            f"messages.{start}.content.0.type: Expected `thinking` or `redacted_thinking`. When `thinking` "
            "is enabled, a final `assistant` message must start with a thinking block.",
        )


def validate_cache_marks(turns, body):
    holders = [body, *body.get("tools", []), *blocks(body.get("system") or [])]
    for _, content in turns:
        holders += content
        holders += [
            i for block in content if block["type"] == "tool_result" for i in blocks(block["content"])
        ]
    marks = [holder["cache_control"] for holder in holders if holder.get("cache_control")]
    for mark in marks:
        fields(mark, "cache_control", "type", "ttl")
        check.one_of(mark["type"], "cache_control.type", "ephemeral")
    need(len(marks) <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}.")
