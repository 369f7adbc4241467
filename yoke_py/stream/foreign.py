"""Brings messages in short form, or in OpenAI's or Anthropic's, to full form. Unknown keys are kept."""

from typing import Any

import msgspec

from yoke_py.stream.messages import Json, Message, Usage
from yoke_py.stream.values import MAX_DEPTH, MAX_INNER_DEPTH, is_deeper, loads

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "toolResult",
    "toolresult": "toolResult",
    "tool_result": "toolResult",
}
_STOP_REASONS = {
    "stop": "stop",
    "endturn": "stop",
    "stopsequence": "stop",
    "length": "length",
    "maxtokens": "length",
    "tooluse": "toolUse",
    "toolcalls": "toolUse",
    "error": "error",
    "aborted": "aborted",
}
_TEXT_TYPES = ("text", "input_text", "output_text")


def full_form(message: Json) -> list[Message]:
    """The messages that one foreign message holds. Raises ValueError with the cause."""
    fields = dict(message)
    role = ROLES.get(str(fields["role"]).lower())
    if role is None:
        raise ValueError(f"unknown role {fields['role']!r}; use system, user, assistant or toolResult")
    if "content" not in fields and not fields.get("tool_calls"):
        raise ValueError(f"the {role} message has no content")
    fields |= {"role": role, "content": _blocks(fields.get("content"))}
    shaped = {"system": _system, "user": _user, "assistant": _assistant, "toolResult": _result}[role](fields)
    return [_typed(each) for each in shaped]


def parse_arguments(written: Any) -> tuple[Json, str | None]:
    """A call's arguments, and the text that stood for them if that was no JSON object."""
    value = written
    if isinstance(written, str):
        try:
            value = loads(written, MAX_INNER_DEPTH) if written.strip() else None
        except ValueError:
            return {}, written
    if value is None or isinstance(value, dict):
        return value or {}, None
    return {}, written if isinstance(written, str) else msgspec.json.encode(written).decode()


def _typed(fields: Json) -> Message:
    if fields["role"] != "system":
        # A fixed stand-in, so that the same input always gives the same output.
        fields["timestamp"] = _timestamp(fields.get("timestamp") or 0)
    message: Message = msgspec.convert(fields, Message)
    message.__dict__["line"] = msgspec.json.encode({"role": None} | fields)
    if is_deeper(message.line, MAX_DEPTH):
        raise ValueError(f"nested more than {MAX_DEPTH} deep in full form")
    return message


def _timestamp(value: Any) -> Any:
    if isinstance(value, str) and not value.isdigit():
        from datetime import UTC, datetime

        moment = datetime.fromisoformat(value)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
    return int(value) if isinstance(value, str | float) else value


def _system(fields: Json) -> list[Json]:
    if any(block["type"] != "text" for block in fields["content"]):
        raise ValueError("a system message holds only text")
    return [fields | {"content": "\n\n".join(str(block["text"]) for block in fields["content"])}]


def _user(fields: Json) -> list[Json]:
    results = [block for block in fields["content"] if block["type"] == "tool_result"]
    rest = [block for block in fields["content"] if block["type"] != "tool_result"]
    messages = []
    for block in results:
        del block["type"]
        inner = {"role": "toolResult", "content": _blocks(block.get("content"))}
        messages += _result((block if rest else fields | block) | inner)
    return messages + ([fields | {"content": rest}] if rest or not results else [])


def _result(fields: Json) -> list[Json]:
    call_id = _take(fields, "toolCallId", "tool_call_id", "tool_use_id") or ""
    name = _take(fields, "toolName", "tool_name", "name") or ""
    failed = _take(fields, "isError", "is_error") or False
    return [fields | {"toolCallId": call_id, "toolName": name, "isError": failed}]


def _assistant(fields: Json) -> list[Json]:
    content = fields["content"]
    for key in ("reasoning_content", "reasoning"):
        if isinstance(fields.get(key), str):
            content.insert(0, {"type": "thinking", "thinking": fields.pop(key)})
    if isinstance(fields.get("refusal"), str):
        content.append({"type": "text", "text": fields.pop("refusal")})
    for call in msgspec.convert(fields.pop("tool_calls", None) or [], list[Json]):
        function = msgspec.convert(call.pop("function", {}), Json)
        content.append(_call(call | function, "arguments"))
    natural = "toolUse" if any(block["type"] == "toolCall" for block in content) else "stop"
    given = _take(fields, "stopReason", "stop_reason") or natural
    if not (reason := _STOP_REASONS.get(str(given).lower().replace("_", ""))):
        raise ValueError(f"unknown stopReason {given!r}; use stop, length, toolUse, error or aborted")
    fields |= {
        "stopReason": reason,
        "model": fields.get("model") or "",
        "provider": fields.get("provider") or "",
        "usage": _usage(msgspec.convert(fields.get("usage") or {}, Json)),
    }
    return [fields]


def _usage(fields: Json) -> Json:
    usage = Usage.of(
        _count(fields, "input", "input_tokens", "inputTokens", "prompt_tokens"),
        _count(fields, "output", "output_tokens", "outputTokens", "completion_tokens"),
        _count(fields, "cache_read", "cacheRead", "cache_read_input_tokens"),
        _count(fields, "cache_write", "cacheWrite", "cache_creation_input_tokens"),
    )
    _take(fields, "total_tokens", "totalTokens")
    thinking = _take(fields, "thinking_tokens", "thinkingTokens")
    known: Json = msgspec.to_builtins(msgspec.structs.replace(usage, thinking_tokens=thinking))
    return known | fields


def _count(usage: Json, *names: str) -> int:
    count = _take(usage, *names) or 0
    try:
        return msgspec.convert(count, int, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"usage.{names[0]} must be a whole number, not {count!r:.40}") from None


def _blocks(content: Any) -> list[Json]:
    items = [] if content is None else content if isinstance(content, list) else [content]
    return [_block(item) for item in items]


def _block(item: Any) -> Json:
    if isinstance(item, str):
        return {"type": "text", "text": item}
    if not isinstance(item, dict):
        raise ValueError(f"content must be text or blocks, not {item!r}")
    block = dict(item)
    kind = block.get("type", "text" if "text" in block else None)
    if kind in _TEXT_TYPES or kind == "refusal":
        return {"type": None, "text": _take(block, "text", "refusal")} | block | {"type": "text"}
    if kind in ("image", "image_url", "input_image"):
        return _image(block)
    if kind in ("toolCall", "tool_use"):
        return _call(block, "arguments" if kind == "toolCall" else "input")
    if kind == "redacted_thinking":
        return block | {"type": "thinking", "thinking": ""}
    if kind in ("thinking", "tool_result"):
        return block
    raise ValueError(f"unknown content block type {kind!r}")


def _call(block: Json, key: str) -> Json:
    arguments, invalid = parse_arguments(block.pop(key, None))
    call = {"type": "toolCall", "id": block.get("id") or "", "name": block.get("name")}
    return block | call | {"arguments": arguments} | ({"invalid_arguments": invalid} if invalid else {})


def _image(block: Json) -> Json:
    source = _take(block, "image_url", "source") or {}
    source = {"url": source} if isinstance(source, str) else msgspec.convert(source, Json)
    if url := source.get("url"):
        head, _, data = str(url).partition(";base64,")
        if not head.startswith("data:"):
            # Input never makes yoker fetch anything, so a remote image travels as its address.
            return block | {"type": "text", "text": f"[image: {url}]"}
        source = {"data": data, "media_type": head.removeprefix("data:")}
    mime_type = _take(block, "mimeType", "mime_type") or source.get("media_type")
    return block | {"type": "image", "data": block.get("data") or source.get("data"), "mimeType": mime_type}


def _take(fields: Json, *names: str) -> Any:
    """Remove every spelling of a key, and give the first that had a value."""
    found = [fields.pop(name, None) for name in names]
    return next((value for value in found if value is not None), None)
