"""What a tool returns, as content blocks within the limits."""

from collections.abc import Iterator, Set, ValuesView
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
_BLOCKS = (bytes, bytearray, TextBlock, ImageBlock)


class Result(msgspec.Struct):
    """Return this to add `details` for those who watch, or to fail with output of your own."""

    content: Any
    details: Json = {}
    is_error: bool = False


def to_output(result: Result, redact: Redactor) -> ToolOutput:
    content = result.content
    mixed = isinstance(content, list | tuple) and any(isinstance(x, _BLOCKS) for x in content)
    blocks = [_block(item, redact) for item in (content if mixed else [content])]
    texts = [block.text for block in blocks if isinstance(block, TextBlock)]
    text: list[Block] = [TextBlock(bounded(redact(well_formed("\n".join(texts)))))] if texts else []
    if not isinstance(details := _data(result.details, redact) if result.details else {}, dict):
        raise ToolError("its details must be a dictionary")
    return ToolOutput(text + [block for block in blocks if isinstance(block, ImageBlock)], details)


def clip(line: str, width: int = MAX_LINE) -> str:
    return line if len(line) <= width else f"{line[:width]}… [line clipped]"


def bounded(text: str) -> str:
    if len(text) <= MAX_BYTES and len(text.encode()) <= MAX_BYTES and text.count("\n") < MAX_LINES:
        return text
    kept: list[str] = []
    room, start, total = MAX_BYTES - NOTE_ROOM, 0, text.count("\n") + 1
    # Few lines share the room, as a whole document may be one string of JSON.
    width = max(MAX_LINE, (room // total - 20) // (1 if text.isascii() else 4))
    while start < len(text) and len(kept) < MAX_LINES - 1:
        end = text.find("\n", start) + 1 or len(text) + 1
        line = clip(text[start : min(end - 1, start + width + 1)], width)
        if (room := room - len(line.encode()) - 1) < 0:
            break
        kept.append(line)
        start = end
    return "\n".join(
        [*kept, f"[Cut: {len(kept)} of {total} lines shown. Ask for a smaller part to see more.]"]
    )


def _block(value: Any, redact: Redactor) -> TextBlock | ImageBlock:
    if isinstance(value, TextBlock | ImageBlock):
        return value
    if isinstance(value, bytes | bytearray):
        try:
            return image_block(bytes(value))
        except ValueError as error:
            raise ToolError(f"the tool returned bytes, but {error}") from None
    if value is None or isinstance(value, str):
        return TextBlock("Done." if value is None else value)
    encoded = msgspec.json.encode(_data(value, redact))
    return TextBlock(
        (msgspec.json.format(encoded, indent=1) if len(encoded) > MAX_BYTES else encoded).decode()
    )


def _data(value: Any, redact: Redactor) -> Any:
    """Redacted before it is encoded, which would disguise a secret that has a quote or a backslash."""
    return redact.json(mended(msgspec.to_builtins(value, enc_hook=_plain, str_keys=True)))


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, whose `str` leaves out the middle.
        return value.tolist()
    if isinstance(value, Iterator):  # It may block, or never end.
        raise ToolError(f"the tool returned a {type(value).__name__}; return a list")
    return list(value) if isinstance(value, ValuesView | Set) else str(value)
