"""What a model wants back with its reply, beyond the reply's content.

Each entry of a reply's `state` names a place, `at`, among its blocks that are not blank. It holds `fields`
for the block there, or an `item` that stands before it. No text is copied, so an edit of the content is what
gets sent.
"""

from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.stream.messages import AssistantMessage, Block, Json, TextBlock, ThinkingBlock, ToolCall

Laid = list[tuple[Block | None, Json]]
"""In order: blocks with their fields, and None with each item."""
_KINDS: dict[type, str] = {TextBlock: "text", ThinkingBlock: "thinking", ToolCall: "tool_call"}


class Entry(Struct):
    at: int = 0
    kind: str | None = None
    fields: Json = {}
    item: Json | None = None
    resume: str | None = None


def laid_out(reply: AssistantMessage) -> Laid:
    entries = _entries(reply)
    fields = {entry.at: entry.fields for entry in entries if entry.kind}
    laid: Laid = [(block, fields.get(at, {})) for at, block in enumerate(reply.content)]
    for entry in reversed(entries):
        if entry.item is not None:
            laid.insert(entry.at, (None, entry.item))
    return laid


def resume_token(reply: AssistantMessage) -> str | None:
    """What resumes a paused reply: empty if the reply itself does, and None if nothing can."""
    entries = _entries(reply) if reply.noted("paused") else []
    return entries[-1].resume if entries else None


def joined(first: AssistantMessage, second: AssistantMessage) -> list[Any]:
    """The state of one reply that holds the content of both."""
    later = [msgspec.structs.replace(entry, at=entry.at + len(first.content)) for entry in _entries(second)]
    return [msgspec.structs.asdict(entry) for entry in _entries(first) + later]


def _entries(reply: AssistantMessage) -> list[Entry]:
    """None at all, if the state was damaged or an edit has moved the blocks."""
    if not (state := reply.noted("state")):
        return []
    try:
        entries = msgspec.convert(state, list[Entry])
    except msgspec.ValidationError:
        return []
    kinds = [*(_KINDS.get(type(block)) for block in reply.content), None]
    fit = all(0 <= entry.at < len(kinds) and entry.kind in (None, kinds[entry.at]) for entry in entries)
    return entries if fit else []
