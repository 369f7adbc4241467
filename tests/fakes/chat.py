"""OpenAI Chat Completions, and the dialects of the vendors that copy it."""

from dataclasses import dataclass

from tests.fakes import rules as check
from tests.fakes.rules import fields, need
from tests.fakes.script import halves
from tests.fakes.wire import bearer, fresh_id, json_response, sign, sse, text_of

PATH = r"/v1/chat/completions"
CONTENT_TYPE = "text/event-stream; charset=utf-8"
GARBLED = b'data: {"choices":[{"index":0,"delta":{"content":"lo\n\n'
OVERLOADED = sse(
    {"error": {"message": "The server is overloaded.", "type": "server_error", "param": None, "code": None}}
)

COMMON = (
    "stream max_tokens temperature top_p stop n tools tool_choice parallel_tool_calls response_format "
    "presence_penalty frequency_penalty reasoning_effort"
)
OPENAI = "stream_options max_completion_tokens seed user logprobs top_logprobs logit_bias service_tier"
STORAGE = "store metadata prompt_cache_key"


@dataclass(frozen=True)
class Dialect:
    parameters: str = f"{OPENAI} {STORAGE}"
    reasoning_in: str = "reasoning_content reasoning"  # The fields that an assistant message may carry.
    reasoning_out: str | None = "reasoning_content"
    needs_reasoning: bool = False
    call_id: str = r".{1,40}"


DIALECTS = {
    "openai": Dialect(f"{OPENAI} {STORAGE} verbosity web_search_options", "", None),
    "mistral": Dialect("random_seed safe_prompt prompt_mode", "", None, call_id=r"[a-zA-Z0-9]{9}"),
    "deepseek": Dialect(f"{OPENAI} thinking", "reasoning_content", needs_reasoning=True, call_id=".+"),
    "moonshot": Dialect(f"{OPENAI} thinking", "reasoning_content", needs_reasoning=True, call_id=".+"),
    "cerebras": Dialect(OPENAI, "reasoning", "reasoning", call_id=".+"),
    "groq": Dialect(f"{OPENAI} reasoning_format include_reasoning", "reasoning", "reasoning", call_id=".+"),
    "openrouter": Dialect(
        f"{OPENAI} {STORAGE} reasoning include_reasoning usage provider plugins top_k cache_control",
        "reasoning reasoning_content reasoning_details",
        "reasoning",
        call_id=".+",
    ),
    "perplexity": Dialect(f"{OPENAI} return_images return_related_questions disable_search"),
    "cohere": Dialect("seed"),
    "qwen": Dialect(f"{OPENAI} enable_thinking thinking_budget", call_id=".+"),
    "ollama": Dialect(f"{OPENAI} enable_thinking", reasoning_out="reasoning"),
    "zai": Dialect(f"{OPENAI} thinking", call_id=".+"),
}
PARTS = {"text": "text", "image_url": "image_url", "file": "file", "input_audio": "input_audio"}

key = bearer


def dialect_of(rules):
    return DIALECTS.get(rules.vendor, Dialect())


def streams(request):
    return request.body.get("stream") is True


def system(body):
    return "\n".join(text_of(m["content"]) for m in body["messages"] if m["role"] in ("system", "developer"))


def texts(body):
    return [text_of(m.get("content")) for m in body["messages"] if m["role"] not in ("system", "developer")]


def tool_names(body):
    return [
        tool["function"]["name"] if "function" in tool else tool["type"] for tool in body.get("tools", [])
    ]


def openai_error(status, message, param=None, code=None):
    detail = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return json_response({"error": detail}, status)


def error(status, message, rules):
    if rules.vendor == "mistral":
        return json_response({"object": "error", "message": message, "type": "invalid_request_error"}, status)
    if rules.vendor == "cerebras":
        return json_response({"message": message, "type": "invalid_request_error"}, status)
    if rules.vendor == "openrouter":
        return json_response({"error": {"message": message, "code": status}}, status)
    return openai_error(status, message)


def bad_key(request):
    if not key(request):
        return openai_error(401, "You didn't provide an API key.")
    return openai_error(401, "Incorrect API key provided.", code="invalid_api_key")


def overflow(request, tokens, window):
    message = (
        f"This model's maximum context length is {window} tokens. However, your messages resulted in "
        f"{tokens} tokens. Please reduce the length of the messages."
    )
    return openai_error(400, message, "messages", "context_length_exceeded")


def render(reply, request, rules):
    envelope = {
        "id": "chatcmpl-" + fresh_id(request, "reply"),
        "object": "chat.completion.chunk",
        "created": 1767225600,
        "model": request.model,
    }

    def chunk(delta, finish=None):
        return sse(envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    deltas = [{"role": "assistant", "content": ""}, *thinking_deltas(reply, request, rules)]
    deltas += [{"content": text} for text in reply.deltas]
    for index, call in enumerate(reply.calls):
        opening = {"id": call.id or call_id(call, index, request, rules), "type": "function"}
        pieces = [opening | {"function": {"name": call.name, "arguments": ""}}]
        pieces += [{"function": {"arguments": piece}} for piece in halves(call.json)]
        deltas += [{"tool_calls": [{"index": index} | piece]} for piece in pieces]
    natural = "tool_calls" if reply.calls else "stop"
    ending = [chunk({}, {None: natural, "length": "length", "refusal": "content_filter"}[reply.finish])]
    usage = {
        "prompt_tokens": reply.usage[0],
        "completion_tokens": reply.usage[1],
        "total_tokens": sum(reply.usage),
        "prompt_tokens_details": {"cached_tokens": reply.cached},
    }
    asked = (request.body.get("stream_options") or {}).get("include_usage")
    if asked or rules.vendor not in (None, "openai"):
        ending.append(sse(envelope | {"choices": [], "usage": usage}))
    return [chunk(delta) for delta in deltas], [*ending, b"data: [DONE]\n\n"]


def call_id(call, index, request, rules):
    if rules.vendor == "mistral":
        return fresh_id(request, index, 9)
    if rules.vendor == "moonshot":
        return f"functions.{call.name}:{index}"
    return "call_" + fresh_id(request, index)


def thinking_deltas(reply, request, rules):
    pieces = halves(reply.thinking)
    if rules.vendor == "mistral":
        return [
            {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": p}]}]} for p in pieces
        ]
    if rules.vendor == "openrouter" and pieces:
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        deltas = [{"reasoning": p, "reasoning_details": [detail | {"text": p}]} for p in pieces]
        return [*deltas, {"reasoning_details": [detail | {"signature": sign(request.model, reply.thinking)}]}]
    name = dialect_of(rules).reasoning_out
    return [{name: piece} for piece in pieces] if name else []


def validate(request, rules):
    body = request.body
    fields(body, "body", "model messages", f"{COMMON} {dialect_of(rules).parameters}")
    validate_parameters(body, rules)
    if "tools" in body:
        validate_tools(body, rules)
    check.filled_list(body["messages"], "messages")
    for index, message in enumerate(body["messages"]):
        validate_message(message, f"messages[{index}]", request, rules)
    validate_order(body["messages"], rules)


def validate_parameters(body, rules):
    check.matches(body["model"], "model", ".+")
    check.in_range(body, "temperature", 0, 2)
    check.in_range(body, "top_p", 0, 1)
    for name in ("max_tokens", "max_completion_tokens"):
        check.in_range(body, name, 1, kind=int)
    for name in ("tool_choice", "parallel_tool_calls"):
        need(name not in body or "tools" in body, f"'{name}' is only allowed when 'tools' are specified.")
    if "stream_options" in body:
        need(body.get("stream"), "The 'stream_options' parameter is only allowed when 'stream' is enabled.")
    if "reasoning_effort" in body:
        check.one_of(body["reasoning_effort"], "reasoning_effort", "none minimal low medium high xhigh max")
    if output := body.get("response_format"):
        check.one_of(output["type"], "response_format.type", "text json_object json_schema")
        if output["type"] == "json_schema":
            fields(output["json_schema"], "response_format.json_schema", "name", "schema strict description")
            if output["json_schema"].get("strict"):
                check.strict_schema(output["json_schema"]["schema"], "response_format")
    if rules.vendor == "openai" and not body["model"].startswith(("gpt-3", "gpt-4")):
        validate_reasoning_model(body)


def validate_reasoning_model(body):
    for name in ("max_tokens", "stop"):
        need(name not in body, f"Unsupported parameter: '{name}' is not supported with this model.")
    need(
        not body.get("tools") or body.get("reasoning_effort", "none") == "none",
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.",
    )
    if body["model"].startswith("o1-mini"):
        need(not system(body), "Unsupported value: 'messages[0].role' is not supported with this model.")


def validate_tools(body, rules):
    check.filled_list(body["tools"], "tools")
    need(len(body["tools"]) <= 128, "Invalid 'tools': array too long. Expected maximum length 128.")
    for index, tool in enumerate(body["tools"]):
        where = f"tools[{index}]"
        if rules.vendor == "openrouter" and tool["type"].startswith("openrouter:"):
            continue
        need(tool["type"] == "function", f"{where}.type: Input should be 'function'")
        fields(tool, where, "type function", "cache_control" if rules.vendor == "openrouter" else "")
        function = tool["function"]
        check.matches(function["name"], f"{where}.function.name", check.TOOL_NAME)
        if "parameters" in function:
            check.tool_schema(function["parameters"], f"{where}.function.parameters", function.get("strict"))
    check.unique_tools(tool_names(body))


def validate_message(message, where, request, rules):
    role = message.get("role")
    check.one_of(
        role, f"{where}.role", "system user assistant tool" + " developer" * (rules.vendor == "openai")
    )
    if role == "assistant":
        validate_assistant(message, where, request, rules)
    else:
        fields(message, where, "role content" + " tool_call_id" * (role == "tool"), "name")
    content = message.get("content")
    if content is None or isinstance(content, str):
        return
    check.filled_list(content, f"{where}.content")
    for part in content:
        kind = part["type"]
        if kind == "thinking" and (role, rules.vendor) == ("assistant", "mistral"):
            continue
        need(kind in PARTS, f"{where}.content: Invalid value: {kind!r}")
        need(
            kind == "text" or role == "user", f"{where}: {kind} is only allowed for messages with role 'user'"
        )
        fields(part, f"{where}.content", f"type {kind}", "cache_control" * (rules.vendor == "openrouter"))
        if kind == "image_url":
            check.image_url(part["image_url"]["url"], f"{where}.content.image_url.url")


def validate_assistant(message, where, request, rules):
    dialect = dialect_of(rules)
    fields(message, where, "role", f"content name refusal tool_calls {dialect.reasoning_in}")
    if rules.signatures:
        validate_details(message.get("reasoning_details") or [], where, request.model)
    if message.get("tool_calls") is None:
        need(message.get("content"), f"{where}: Assistant message must have either content or tool_calls.")
        return
    check.filled_list(message["tool_calls"], f"{where}.tool_calls")
    if dialect.needs_reasoning and request.body.get("thinking") != {"type": "disabled"}:
        need(
            message.get("reasoning_content"),
            f"thinking is enabled but reasoning_content is missing in assistant tool call message at {where}",
        )
    signs = request.model.startswith("gemini-")
    need(
        not signs or message["tool_calls"][0].get("extra_content"),
        "Function call is missing a thought_signature",
    )
    for call in message["tool_calls"]:
        fields(call, f"{where}.tool_calls", "id type function", "index" + " extra_content" * signs)
        fields(call["function"], f"{where}.tool_calls.function", "name arguments")
        check.one_of(call["type"], f"{where}.tool_calls.type", "function")
        check.matches(call["id"], f"{where}.tool_calls.id", dialect.call_id)
        check.matches(call["function"]["name"], f"{where}.tool_calls.function.name", check.TOOL_NAME)
        check.object_arguments(call["function"]["arguments"], f"{where}.tool_calls.function.arguments")


def validate_details(details, where, model):
    """OpenRouter takes a signed block whole, or in the pieces that it streamed."""
    text = ""
    for detail in details:
        text += detail.get("text") or ""
        if detail.get("signature"):
            need(
                detail["signature"] == sign(model, text), f"{where}: Invalid `signature` in `thinking` block"
            )
            text = ""


def validate_order(messages, rules):
    waiting, previous = [], None
    for index, message in enumerate([*messages, {"role": "end"}]):
        role = message["role"]
        if role == "tool":
            need(
                message["tool_call_id"] in waiting,
                f"messages[{index}]: messages with role 'tool' must be a response to a preceding message "
                "with 'tool_calls'.",
            )
            waiting.remove(message["tool_call_id"])
        else:
            need(
                not waiting,
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. The following tool_call_ids did not have response messages: {waiting}",
            )
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            need(len(set(waiting)) == len(waiting), f"messages[{index}]: Duplicate tool call id in {waiting}")
        if rules.vendor not in ("openai", "openrouter"):
            # Chat templates of open models enforce these; the two large services do not.
            need(role != "system" or index == 0, "System message must be at the beginning.")
            need(role != previous or role == "tool", "Conversation roles must alternate user/assistant.")
        if rules.vendor == "mistral":
            need((previous, role) != ("tool", "user"), "Unexpected role 'user' after role 'tool'")
        previous = role
    last = messages[-1]["role"]
    need(last in ("user", "tool"), f"Expected last role User or Tool but got {last}")
