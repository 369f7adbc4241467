"""The pieces of a request that several protocols have in common."""

import re
from collections.abc import Callable, Sequence

import msgspec

from yoke_py.provider.request import Request, Thinking
from yoke_py.providers.endpoint import Endpoint
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Json,
    Said,
    TextBlock,
    ThinkingBlock,
    ToolCall,
)

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes in place of its signature, on a call that it did not make."""
IMAGE_FOLLOWS = "The image follows."
NEVER_THINK = ("gpt-3", "gpt-4", "chatgpt-")
_LADDER = ("none", "minimal", "low", "medium", "high")
_EFFORTS = (
    (r"^gpt-5-pro", "high"),
    (r"^gpt-[\d.]+-pro", "medium high"),
    (r"^o\d|gpt-oss|codex|^gpt-[\d.]+-astra|^gpt-6\.\d+-sol", "low medium high"),
    (r"^gpt-5(-|$)", "minimal low medium high"),
    (r"^grok-(?!4[.-]3)|^gemini-(?!2.5-flash)|^mistral-large", "low medium high"),
    (r"glm-(5[.p-][3-9]|[6-9])(?!\d)|kimi-k[3-9]", "low high"),
)
"""The models that cannot stop thinking, wherever they are served."""


def root_url(endpoint: Endpoint) -> str:
    """The base URL without the version that people add out of habit."""
    return re.sub(r"(?<!/)/v1(beta)?$", "", endpoint.base_url)


def ollama_url(endpoint: Endpoint) -> str:
    return root_url(endpoint).removesuffix("/api")


def openai_url(endpoint: Endpoint) -> str:
    """Where OpenAI's protocols are served, also by a vendor that has one of its own."""
    bare_host = endpoint.base_url.count("/") == 2
    return endpoint.base_url + (endpoint.vendor.openai_path if bare_host else "")


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def declarations(request: Request, schema_field: str = "parameters") -> list[Json]:
    return [
        {"name": tool.wire_name, "description": tool.description, schema_field: tool.parameters}
        for tool in request.tools
    ]


def function_tools(request: Request) -> list[Json]:
    return [{"type": "function", "function": function} for function in declarations(request)]


def images_in(message: Said) -> list[ImageBlock]:
    return [block for block in message.content if isinstance(block, ImageBlock)]


def introduced(images: Sequence[ImageBlock]) -> list[Block]:
    """For a protocol whose results hold text only, so that their images follow in a user message."""
    return [TextBlock("The images from those results:"), *images] if images else []


def thought_in(reply: AssistantMessage) -> str:
    return "".join(block.thinking for block in reply.content if isinstance(block, ThinkingBlock))


def arguments_text(call: ToolCall) -> str:
    return msgspec.json.encode(call.arguments).decode()


def text_or_parts(blocks: list[Block], text_type: str, image: Callable[[str], Json]) -> str | list[Json]:
    """Content as OpenAI's protocols take it. `image` makes a part of a data URL."""
    texts = [block.text for block in blocks if isinstance(block, TextBlock)]
    if len(texts) == len(blocks):
        return "\n\n".join(texts)
    return [
        image(f"data:{block.mime_type};base64,{block.data}")
        if isinstance(block, ImageBlock)
        else {"type": text_type, "text": block.text}
        for block in blocks
        if isinstance(block, TextBlock | ImageBlock)
    ]


def version_in(model: str, pattern: str) -> tuple[int, int]:
    """The major and minor number that the pattern's groups find. An unknown model counts as the newest."""
    found = re.search(pattern, model)
    return (int(found[1]), int(found[2] or 0)) if found else (99, 0)


def given(fields: Json) -> Json:
    """Without what is None or empty. Zero and False are values."""
    return {name: value for name, value in fields.items() if value or isinstance(value, int | float)}


def effort(endpoint: Endpoint, level: Thinking) -> str | None:
    """OpenAI's word for the level, or for the next one up that the model has."""
    model = endpoint.model.rpartition("/")[2].lower()
    if level == "default" or (level == "off" and model.startswith(NEVER_THINK)):
        return None
    offered = next((had for ids, had in _EFFORTS if re.search(ids, model)), endpoint.vendor.efforts)
    wanted = _LADDER[_LADDER.index("none" if level == "off" else level) :]
    return next(each for each in wanted if each in offered.split())
