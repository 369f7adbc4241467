"""What a tool returns, as content blocks within the limits."""

from typing import Any

import msgspec

from yoke_py.errors import ToolError
from yoke_py.guard.redact import Redactor
from yoke_py.stream.images import image_block
from yoke_py.stream.messages import Block, ImageBlock, Json, TextBlock, well_formed
from yoke_py.stream.observations import ToolOutput
from yoke_py.stream.values import mended

MAX_BYTES = 50 * 1024
MAX_LINES = 2000
MAX_LINE = 2000
NOTE_ROOM = 512
"""Bytes that a tool which bounds its own output leaves for its note on how to get the rest."""


class Result(msgspec.Struct):
    """Return this to add `details` for those who watch, or to fail with output of your own."""

    content: Any
    details: Json = {}
    is_error: bool = False


def to_output(result: Result, redact: Redactor) -> ToolOutput:
    content = result.content
    mixed = isinstance(content, list) and any(isinstance(x, bytes | TextBlock | ImageBlock) for x in content)
    blocks = [_block(item) for item in (content if mixed else [content])]
    texts = [block.text for block in blocks if isinstance(block, TextBlock)]
    text: list[Block] = [TextBlock(bounded(redact(well_formed("\n".join(texts)))))] if texts else []
    details = redact.json(mended(result.details)) if result.details else {}
    return ToolOutput(text + [block for block in blocks if isinstance(block, ImageBlock)], details)


def clip(line: str, width: int = MAX_LINE) -> str:
    return line if len(line) <= width else f"{line[:width]}… [line clipped]"


def bounded(text: str) -> str:
    if len(text) <= MAX_BYTES and len(text.encode()) <= MAX_BYTES and text.count("\n") < MAX_LINES:
        return text
    kept: list[str] = []
    room, start = MAX_BYTES - NOTE_ROOM, 0
    while start < len(text) and len(kept) < MAX_LINES - 1:
        end = text.find("\n", start) + 1 or len(text) + 1
        line = clip(text[start : min(end - 1, start + MAX_LINE + 1)])
        if (room := room - len(line.encode()) - 1) < 0:
            break
        kept.append(line)
        start = end
    total = text.count("\n") + 1
    return "\n".join(
        [*kept, f"[Cut: {len(kept)} of {total} lines shown. Ask for a smaller part to see more.]"]
    )


def _block(value: Any) -> TextBlock | ImageBlock:
    if isinstance(value, TextBlock | ImageBlock):
        return value
    if isinstance(value, bytes):
        try:
            return image_block(value)
        except ValueError as error:
            raise ToolError(f"the tool returned bytes, but {error}") from None
    if value is None or isinstance(value, str):
        return TextBlock("Done." if value is None else value)
    encoded = msgspec.json.encode(value, enc_hook=_plain)
    return TextBlock(
        (msgspec.json.format(encoded, indent=1) if len(encoded) > MAX_BYTES else encoded).decode()
    )


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
