from yoke_py.provider.request import Request
from yoke_py.provider.state import laid_out
from yoke_py.providers.anthropic import thinking
from yoke_py.providers.endpoint import Call, Endpoint
from yoke_py.providers.shapes import bearer, declarations, given, root_url
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Json,
    Said,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
)

VERSION = "2023-06-01"
"""The later version has no sampling parameters, and other vendors' servers know only this one."""
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
"""The later versions run through code execution, which not every model has."""
_CACHED = {"cache_control": {"type": "ephemeral"}}


def call(endpoint: Endpoint, request: Request) -> Call:
    tuning, messages = request.tuning, _messages(request.messages)
    # The mark before the last is where the previous request ended. A lookup goes back only 20 blocks.
    for message in [each for each in messages[-4:] if each["role"] == "user"]:
        message["content"][-1] |= _CACHED
    max_tokens = tuning.max_tokens or thinking.longest_reply(endpoint.model)
    body = {
        "model": endpoint.model,
        "stream": True,
        "max_tokens": max_tokens,
        "temperature": tuning.temperature,
        **thinking.settings(endpoint.model, tuning.thinking, max_tokens, messages),
        "tools": declarations(request, "input_schema") + [SEARCH] * request.web_search,
        "system": request.system.strip() and [{"type": "text", "text": request.system} | _CACHED],
        "messages": messages,
    }
    return Call(f"{root_url(endpoint)}/v1/messages", _headers(endpoint), given(body))


def _headers(endpoint: Endpoint) -> dict[str, str]:
    borrowed = bearer(endpoint) if endpoint.vendor.api != "anthropic" else {}
    return given({"anthropic-version": VERSION, "x-api-key": endpoint.key}) | borrowed


def _messages(said: list[Said]) -> list[Json]:
    turns = [
        ("assistant", _assistant(each)) if isinstance(each, AssistantMessage) else ("user", _user(each))
        for each in said
    ]
    whole = _whole_server_calls(turns)
    messages: list[Json] = []
    for role, blocks in turns:
        content = [block for block in blocks if (link := _server_id(block)) is None or link in whole]
        while content and content[-1]["type"] in ("thinking", "redacted_thinking"):
            content.pop()
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        elif content:
            messages.append({"role": role, "content": content})
    return messages


def _whole_server_calls(turns: list[tuple[str, list[Json]]]) -> set[str]:
    """The ids of those that have a result, or will get it now: after a pause, or after our own results."""
    answered: set[str] = set()
    waiting: set[str] = set()
    for role, blocks in turns:
        for block in blocks:
            if block["type"] == "server_tool_use":
                waiting.add(str(block.get("id")))
            elif (link := _server_id(block)) in waiting:
                answered.add(link)
            elif role == "user" and block["type"] != "tool_result":
                waiting.clear()
    return answered | waiting


def _server_id(block: Json) -> str | None:
    if block["type"] == "server_tool_use":
        return str(block.get("id"))
    return str(block.get("tool_use_id")) if block["type"].endswith("_tool_result") else None


def _user(message: Said) -> list[Json]:
    content = [_block(block) for block in message.content]
    if not isinstance(message, ToolResultMessage):
        return content
    result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content}
    # The API takes no image in an error.
    flagged = message.is_error and all(block["type"] == "text" for block in content)
    return [result | {"is_error": True} if flagged else result]


def _assistant(reply: AssistantMessage) -> list[Json]:
    content = []
    for block, extra in laid_out(reply):
        if block is None:
            content += [extra] if is_kept(extra.get("type")) else []
        elif isinstance(block, TextBlock) and isinstance(extra.get("citations"), list):
            content.append(_block(block) | {"citations": extra["citations"]})
        elif not isinstance(block, ThinkingBlock) or block.signature:
            content.append(_block(block))
    return content


def is_kept(kind: object) -> bool:
    """Whether blocks of this type, which a session has no block for, go back to the model."""
    return kind in ("redacted_thinking", "server_tool_use") or str(kind).endswith("_tool_result")


def _block(block: Block) -> Json:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
    if isinstance(block, ImageBlock):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": block.mime_type, "data": block.data},
        }
    return {"type": "thinking", "thinking": block.thinking, "signature": block.signature}
