"""OpenAI Responses."""

import re

from tests.fakes import chat
from tests.fakes import rules as check
from tests.fakes.rules import fields, need
from tests.fakes.script import halves
from tests.fakes.wire import fresh_id, sign, text_of, typed_sse

PATH = r"/v1/responses"
CONTENT_TYPE = chat.CONTENT_TYPE
GARBLED = b'event: response.output_text.delta\ndata: {"type":"response.output_text.delta","delta":"lo\n\n'
OVERLOADED = typed_sse(
    "error",
    error={
        "type": "service_unavailable_error",
        "code": "server_is_overloaded",
        "message": "Our servers are currently overloaded. Please try again later.",
        "param": None,
    },
)

PARAMETERS = (
    "instructions stream store include tools tool_choice parallel_tool_calls reasoning text temperature "
    "top_p max_output_tokens max_tool_calls metadata previous_response_id prompt_cache_key "
    "prompt_cache_retention safety_identifier service_tier stream_options top_logprobs truncation user"
)
ITEMS = {
    "message": ("role content", "type id status phase"),
    "reasoning": ("type summary", "id encrypted_content content status"),
    "function_call": ("type call_id name arguments", "id status thought_signature"),
    "function_call_output": ("type call_id output", "id status"),
    "web_search_call": ("type id", "status action"),
}
ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "web_search_call": "ws"}

key, bad_key, streams = chat.key, chat.bad_key, chat.streams


def items(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def is_system(item):
    return item.get("role") in ("system", "developer")


def system(body):
    prompts = [body.get("instructions"), *(text_of(i["content"]) for i in items(body) if is_system(i))]
    return "\n".join(filter(None, prompts))


def texts(body):
    spoken = [item for item in items(body) if not is_system(item) and item.get("type") != "reasoning"]
    return [text_of(item.get("content") or item.get("output")) for item in spoken]


def tool_names(body):
    return [tool.get("name", tool["type"]) for tool in body.get("tools", [])]


def error(status, message, rules):
    return chat.openai_error(status, message)


def overflow(request, tokens, window):
    message = "Your input exceeds the context window of this model. Please adjust your input and try again."
    return chat.openai_error(400, message, "input", "context_length_exceeded")


def render(reply, request, rules):
    # An id that ends in "_after_<stem>" lets the validator find the item's reasoning without keeping state.
    stem = fresh_id(request, "reasoning")
    link = f"_after_{stem}" if reply.thinking else ""
    streamed = [reasoning_item(reply, request, f"rs_{stem}")] if reply.thinking else []
    if reply.deltas or reply.finish == "refusal":
        streamed.append(message_item(reply, f"msg_{fresh_id(request, 'text')}{link}"))
    for index, call in enumerate(reply.calls):
        own = fresh_id(request, index)
        streamed.append(call_item(call, f"fc_{own}{link}", call.id or f"call_{own}"))
    if reply.finish == "length" and streamed:
        streamed[-1][2]["status"] = "incomplete"

    response = {
        "id": "resp_" + fresh_id(request, "reply"),
        "object": "response",
        "created_at": 1767225600,
        "model": request.model,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }
    events = [("created", {"response": response}), ("in_progress", {"response": response})]
    for index, (added, steps, done) in enumerate(streamed):
        place = {"output_index": index}
        events.append(("output_item.added", place | {"item": added}))
        events += [(kind, {"item_id": done["id"]} | place | data) for kind, data in steps]
        events.append(("output_item.done", place | {"item": done}))
    final = response | outcome(reply) | {"output": [done for _, _, done in streamed]}
    events.append((final["status"], {"response": final}))
    framed = [
        typed_sse(f"response.{kind}", sequence_number=n, **data) for n, (kind, data) in enumerate(events)
    ]
    return framed[:-1], framed[-1:]


def outcome(reply):
    usage = {
        "input_tokens": reply.usage[0],
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": reply.usage[1],
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": sum(reply.usage),
    }
    if reply.finish == "length":
        return {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "usage": usage}
    return {"status": "completed", "usage": usage}


def reasoning_item(reply, request, item_id):
    added = {"id": item_id, "type": "reasoning", "summary": []}
    part, place = {"type": "summary_text", "text": reply.thinking}, {"summary_index": 0}
    done = added | {"summary": [part]}
    if request.body.get("store") is False or "reasoning.encrypted_content" in request.body.get("include", []):
        added["encrypted_content"] = sign("unfinished")  # Only the finished item's value can be replayed.
        done["encrypted_content"] = sign(request.model, "reasoning")
    steps = [
        ("reasoning_summary_part.added", place | {"part": part | {"text": ""}}),
        *(("reasoning_summary_text.delta", place | {"delta": piece}) for piece in halves(reply.thinking)),
        ("reasoning_summary_text.done", place | {"text": reply.thinking}),
        ("reasoning_summary_part.done", place | {"part": part}),
    ]
    return added, steps, done


def message_item(reply, item_id):
    added = {"id": item_id, "type": "message", "role": "assistant", "status": "in_progress", "content": []}
    added["phase"] = "commentary" if reply.calls else "final_answer"
    if reply.finish == "refusal":
        kind, name, empty, place = "refusal", "refusal", {}, {"content_index": 0}
    else:
        kind, name, empty, place = (
            "output_text",
            "text",
            {"annotations": []},
            {"content_index": 0, "logprobs": []},
        )
    whole = "".join(reply.deltas)
    part = {"type": kind, name: whole} | empty
    steps = [
        ("content_part.added", {"content_index": 0, "part": part | {name: ""}}),
        *((f"{kind}.delta", place | {"delta": text}) for text in reply.deltas),
        (f"{kind}.done", place | {name: whole}),
        ("content_part.done", {"content_index": 0, "part": part}),
    ]
    return added, steps, added | {"status": "completed", "content": [part]}


def call_item(call, item_id, call_id):
    added = {"id": item_id, "type": "function_call", "call_id": call_id, "name": call.name}
    steps = [("function_call_arguments.delta", {"delta": piece}) for piece in halves(call.json)]
    steps.append(("function_call_arguments.done", {"name": call.name, "arguments": call.json}))
    done = added | {"status": "completed", "arguments": call.json}
    return added | {"status": "in_progress", "arguments": ""}, steps, done


def validate(request, rules):
    body = request.body
    fields(body, "body", "model input", PARAMETERS)
    validate_parameters(body)
    if rules.vendor == "perplexity":
        validate_perplexity(body)
    for index, tool in enumerate(body.get("tools", [])):
        validate_tool(tool, f"tools[{index}]")
    check.unique_tools(tool_names(body))
    check.filled_list(items(body), "input")
    for index, item in enumerate(items(body)):
        validate_item(item, f"input[{index}]", rules)
    validate_pairs(items(body))
    validate_reasoning(request, rules)
    need(items(body)[-1].get("role") != "assistant", "The input must not end with an assistant message.")


def validate_parameters(body):
    check.in_range(body, "temperature", 0, 2)
    check.in_range(body, "top_p", 0, 1)
    check.in_range(body, "max_output_tokens", 16, kind=int)
    reasoning = body.get("reasoning") or {}
    fields(reasoning, "reasoning", optional="effort summary context mode")
    check.one_of(reasoning.get("effort", "low"), "reasoning.effort", "none minimal low medium high xhigh max")
    text = body.get("text") or {}
    fields(text, "text", optional="format verbosity")
    if text.get("format", {}).get("type") == "json_schema":
        fields(text["format"], "text.format", "type name schema", "strict description")
        if text["format"].get("strict"):
            check.strict_schema(text["format"]["schema"], "text.format.schema")


def validate_perplexity(body):
    need("/" in body["model"], f"model {body['model']!r} is not supported")
    need("include" not in body, 'json: unknown field "include"')
    fields(body.get("reasoning", {}), "reasoning", optional="effort")
    for item in items(body):
        need("type" in item, "input: type is required")
        parts = item.get("content") or item.get("output")
        need(
            not isinstance(parts, list) or all("detail" not in p for p in parts),
            'json: unknown field "detail"',
        )


def validate_tool(tool, where):
    check.one_of(tool["type"], f"{where}.type", "function web_search web_search_preview code_interpreter")
    if tool["type"] == "function":
        fields(tool, where, "type name", "description parameters strict")
        check.matches(tool["name"], f"{where}.name", check.TOOL_NAME)
        if tool.get("parameters"):
            check.tool_schema(tool["parameters"], f"{where}.parameters", tool.get("strict"))


def validate_item(item, where, rules):
    kind = item.get("type", "message")
    check.one_of(kind, f"{where}.type", " ".join(ITEMS))
    fields(item, where, *ITEMS[kind])
    if item.get("id") is not None and kind in ID_PREFIXES and rules.vendor in (None, "openai"):
        check.matches(item["id"], f"{where}.id", ID_PREFIXES[kind] + r"[a-zA-Z0-9_-]{1,62}")
    if kind == "message":
        check.one_of(item["role"], f"{where}.role", "system developer user assistant")
        need(item["role"] == "assistant" or "phase" not in item, f"Unknown parameter: '{where}.phase'.")
        validate_content(item["content"], f"{where}.content", item["role"] == "assistant")
    elif kind == "function_call":
        check.matches(item["call_id"], f"{where}.call_id", ".{1,64}")
        check.matches(item["name"], f"{where}.name", check.TOOL_NAME)
        check.object_arguments(item["arguments"], f"{where}.arguments")
    elif kind == "function_call_output":
        validate_content(item["output"], f"{where}.output", False)


def validate_content(content, where, from_model):
    if isinstance(content, str):
        return
    for part in content:
        kinds = "output_text refusal" if from_model else "input_text input_image input_file"
        check.one_of(part["type"], f"{where}.type", kinds)
        if part["type"].endswith("_text"):
            fields(part, where, "type text", "annotations logprobs" * from_model)
        elif part["type"] == "input_image":
            fields(part, where, "type image_url", "detail")
            check.image_url(part["image_url"], f"{where}.image_url")


def validate_pairs(history):
    waiting, ids = [], set()
    for item in [*history, {"role": "end"}]:
        if item.get("id"):
            need(item["id"] not in ids, f"Duplicate item found with id {item['id']}.")
            ids.add(item["id"])
        if item.get("type") == "function_call":
            need(item["call_id"] not in waiting, f"Duplicate function call with call_id {item['call_id']}.")
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            need(
                item["call_id"] in waiting,
                f"No tool call found for function call output with call_id {item['call_id']}.",
            )
            waiting.remove(item["call_id"])
        elif "role" in item:
            need(not waiting, f"No tool output found for function call {', '.join(waiting)}.")


def validate_reasoning(request, rules):
    history, seen = items(request.body), set()
    for item, following in zip(history, [*history[1:], {}], strict=True):
        name = item.get("id") or ""
        if linked := re.search(r"_after_(\w+)", name):
            need(
                f"rs_{linked[1]}" in seen,
                f"Item '{name}' was provided without its required 'reasoning' item: 'rs_{linked[1]}'.",
            )
        if item.get("type") != "reasoning":
            continue
        seen.add(name)
        # A stored item must be followed by its own successor, which only its id can show.
        stored = request.body.get("store") is not False and rules.vendor in (None, "openai")
        from_model = following.get("role") == "assistant" or following.get("type") in ID_PREFIXES.keys() - {
            "message"
        }
        need(
            from_model and (following.get("id") or not stored),
            f"Item '{name}' of type 'reasoning' was provided without its required following item.",
        )
        if not rules.signatures:
            continue
        if item.get("encrypted_content"):
            need(
                item["encrypted_content"] == sign(request.model, "reasoning"),
                f"The encrypted content for item {name} could not be verified.",
            )
        else:
            need(
                stored,
                f"Item with id '{name}' not found. Items are not persisted when `store` is false.",
                404,
            )
