from itertools import dropwhile

from yoke_py.provider.request import Request
from yoke_py.provider.state import Laid, laid_out
from yoke_py.providers.endpoint import Call, Endpoint
from yoke_py.providers.shapes import (
    NEVER_THINK,
    arguments_text,
    bearer,
    declarations,
    effort,
    given,
    openai_url,
    text_or_parts,
)
from yoke_py.stream.messages import (
    AssistantMessage,
    Json,
    Said,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
)


def call(endpoint: Endpoint, request: Request) -> Call:
    tuning = request.tuning
    plain = endpoint.vendor.plain_responses
    level = effort(endpoint, tuning.thinking)
    summary = "auto" if level and tuning.thinking != "off" and not plain else None
    maker = f"{endpoint.vendor.name}/" if plain and "/" not in endpoint.model else ""
    reasons = not (plain or endpoint.model.startswith(NEVER_THINK))
    items = _input(request.messages)
    # Strict is the default here, and it would make every optional parameter required.
    tools = [{"type": "function", **function, "strict": False} for function in declarations(request)]
    body = {
        "model": maker + endpoint.model,
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"] if reasons else None,
        "reasoning": given({"effort": level, "summary": summary}),
        "temperature": tuning.temperature,
        "max_output_tokens": tuning.max_tokens,
        "tools": tools + [{"type": "web_search"}] * request.web_search,
        "instructions": request.system,
        "input": [_plain(item) for item in items] if plain else items,
    }
    return Call(f"{openai_url(endpoint)}/responses", bearer(endpoint), given(body))


def _plain(item: Json) -> Json:
    """Typed, and with no `detail` on its images."""
    lists = {
        field: [{key: value for key, value in part.items() if key != "detail"} for part in parts]
        for field in ("content", "output")
        if isinstance(parts := item.get(field), list)
    }
    return {"type": "message"} | item | lists


def _input(said: list[Said]) -> list[Json]:
    items: list[Json] = []
    used_ids: set[str] = set()
    for message in said:
        if isinstance(message, AssistantMessage):
            items += _assistant(message, used_ids)
        elif isinstance(message, ToolResultMessage):
            output = {"call_id": message.tool_call_id, "output": _content(message)}
            items.append({"type": "function_call_output"} | output)
        else:
            items.append({"role": "user", "content": _content(message)})
    return items


def _content(message: Said) -> str | list[Json]:
    return text_or_parts(message.content, "input_text", _image)


def _image(url: str) -> Json:
    return {"type": "input_image", "image_url": url, "detail": "auto"}


def _assistant(reply: AssistantMessage, used_ids: set[str]) -> list[Json]:
    laid = laid_out(reply)
    if any(block is None for block, _ in laid):
        items = _items(laid)
        ids = [str(item["id"]) for item in items if "id" in item]
        if _replayable(items) and used_ids.isdisjoint(ids):
            used_ids.update(ids)
            return items
    # An item's id ties it to the reasoning before it, so the two go together.
    plain = _items([(block, extra | {"id": None}) for block, extra in laid if block is not None])
    return sorted(plain, key=lambda item: item.get("type") == "function_call")


def _replayable(items: list[Json]) -> bool:
    """Reasoning must hold its content and lead to something. Some servers take no text after a call."""
    kinds = [item.get("type", "message") for item in items]
    reasoning = [item for item in items if item.get("type") == "reasoning"]
    return (
        all(item.get("encrypted_content") or item.get("content") for item in reasoning)
        and kinds[-1:] != ["reasoning"]
        and "message" not in dropwhile(lambda kind: kind != "function_call", kinds)
    )


def _items(laid: Laid) -> list[Json]:
    items: list[Json] = []
    thoughts: list[str] = []
    for block, extra in laid:
        named = {key: extra[key] for key in ("id", "phase") if isinstance(extra.get(key), str)}
        if isinstance(block, ThinkingBlock):
            thoughts.append(block.thinking)
        elif isinstance(block, ToolCall):
            function = {"call_id": block.id, "name": block.name, "arguments": arguments_text(block)}
            kept = {key: extra[key] for key in ("id", "thought_signature") if isinstance(extra.get(key), str)}
            items.append({"type": "function_call"} | function | kept)
        elif isinstance(block, TextBlock):
            _say(items, block.text, named)
        elif extra.get("type") == "reasoning":
            items.append(_reasoning(extra, thoughts))
            thoughts = []
        elif extra.get("type") == "web_search_call":
            items.append(extra)
    return items


def _say(items: list[Json], text: str, named: Json) -> None:
    if "id" in named:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append(
            {"type": "message", "role": "assistant", "status": "completed", "content": content} | named
        )
    elif items and items[-1].keys() == {"role", "content"} and not named:
        items[-1]["content"] += text
    else:
        items.append({"role": "assistant", "content": text} | named)


def _reasoning(kept: Json, thoughts: list[str]) -> Json:
    """OpenAI shows a summary. Open models show the reasoning itself, and want that back."""
    if "content" in kept:
        return kept | {"summary": [], "content": [{"type": "reasoning_text", "text": t} for t in thoughts]}
    return kept | {"summary": [{"type": "summary_text", "text": text} for text in thoughts]}
