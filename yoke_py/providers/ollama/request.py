import msgspec

from yoke_py.provider.request import Request, Thinking
from yoke_py.providers.endpoint import Call, Endpoint
from yoke_py.providers.shapes import bearer, function_tools, given, images_in, ollama_url, thought_in
from yoke_py.stream.messages import (
    AssistantMessage,
    Json,
    Said,
    TextBlock,
    ToolResultMessage,
)

BYTES_A_TOKEN = 3
"""On the low side: a window that is too small costs a summary."""
IMAGE_TOKENS = 2048
ROOM_TO_ANSWER = 8192
_THINK: dict[Thinking, str | bool | None] = {"default": None, "off": False, "minimal": "low"}


def call(endpoint: Endpoint, request: Request) -> Call:
    tuning, tools = request.tuning, function_tools(request)
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    messages += map(_message, request.messages)
    options = {
        "num_ctx": endpoint.window or _window(messages, tools, tuning.max_tokens or 0),
        "num_predict": tuning.max_tokens,
        "temperature": tuning.temperature,
    }
    body = {
        "model": endpoint.model,
        "stream": True,
        # Without these two, the server drops whatever does not fit, and says nothing.
        "truncate": False,
        "shift": False,
        "think": _THINK.get(tuning.thinking, tuning.thinking),
        "options": given(options),
        "tools": tools,
        "messages": messages,
    }
    return Call(f"{ollama_url(endpoint)}/api/chat", bearer(endpoint), given(body))


def _window(messages: list[Json], tools: list[Json], max_tokens: int) -> int:
    """A power of two, since each change reloads the model. The server caps it at what the model can hold."""
    written = msgspec.json.encode([tools, [message | {"images": None} for message in messages]])
    images = sum(len(message.get("images", ())) for message in messages)
    needed = len(written) // BYTES_A_TOKEN + images * IMAGE_TOKENS + max(max_tokens, ROOM_TO_ANSWER)
    return 1 << (needed - 1).bit_length()


def _message(message: Said) -> Json:
    if isinstance(message, AssistantMessage):
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in message.calls]
        beside = given({"thinking": thought_in(message), "tool_calls": calls})
        return {"role": "assistant", "content": message.text} | beside
    text = "\n\n".join(block.text for block in message.content if isinstance(block, TextBlock))
    images = given({"images": [image.data for image in images_in(message)]})
    if isinstance(message, ToolResultMessage):
        answers = {"tool_name": message.tool_name, "tool_call_id": message.tool_call_id}
        return {"role": "tool", "content": text} | answers | images
    return {"role": "user", "content": text} | images
