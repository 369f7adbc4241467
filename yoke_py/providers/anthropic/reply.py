from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.provider.draft import Draft, Finish, Part
from yoke_py.providers.anthropic.request import is_kept
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import DONE, decode, failure, json_text, shaped
from yoke_py.providers.think_tags import ThinkTags
from yoke_py.stream.foreign import parse_arguments
from yoke_py.stream.messages import Json, Usage

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("end_turn", "tool_use", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "pause_turn": "pause",
}


class Change(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    citation: Json | None = None
    stop_reason: str | None = None


class Opening(Change):
    """A block as it starts. Gateways may put all of it here."""

    id: str | None = None
    name: str | None = None
    input: Any = None


class Details(Struct):
    thinking_tokens: int | None = None


class Counts(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: Details | None = None


class Start(Struct):
    model: str | None = None
    usage: Counts | None = None


class Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: Change | None = None
    content_block: Json | None = None
    message: Any = None
    usage: Counts | None = None
    error: Any = None


_decoder = msgspec.json.Decoder(Event)


class Reader:
    def __init__(self, endpoint: Endpoint, draft: Draft) -> None:
        self.done = False
        self._endpoint, self._draft = endpoint, draft
        self._text = ThinkTags(draft)
        self._parts: dict[int, Part] = {}
        self._inputs: dict[int, Any] = {}
        self._kept: dict[int, tuple[Json, list[str]]] = {}
        self._citations: list[Json] = []

    def feed(self, payload: bytes) -> None:
        if payload == DONE:
            return
        event = decode(_decoder, payload)
        if event.type == "content_block_delta" and event.delta:
            self._change(event.index, event.delta)
        elif event.error or event.type == "error":
            self._text.end()
            raise failure(self._endpoint, event.error or event.message)
        elif event.type == "content_block_start" and event.content_block:
            self._start(event.index, event.content_block)
        elif event.type == "content_block_stop":
            self._stop(event.index)
        elif event.type == "message_start":
            start = shaped(event.message, Start)
            self._draft.served_model = start.model
            self._count(start.usage)
        elif event.type == "message_delta":
            self._draft.raw_finish = (event.delta and event.delta.stop_reason) or self._draft.raw_finish
            self._count(event.usage)
        elif event.type == "message_stop":
            self.done = True

    def end(self) -> None:
        for index in [*self._inputs, *self._kept]:
            self._stop(index)
        self._text.end()
        if self._draft.raw_finish or self.done:
            self._draft.finish = _FINISHES.get(self._draft.raw_finish or "end_turn", "refusal")

    def _start(self, index: int, block: Json) -> None:
        draft, kind = self._draft, block.get("type")
        draft.close()
        self._parts.pop(index, None)
        if kind == "tool_use":
            opening = shaped(block, Opening)
            part = self._parts[index] = draft.call(len(draft.calls))
            part.id, part.name, self._inputs[index] = opening.id or "", opening.name or "", opening.input
        elif kind in ("text", "thinking"):
            if kind == "thinking":
                self._parts[index] = draft.begin("thinking")
            self._change(index, shaped(block, Change))
        elif is_kept(kind):
            draft.keep(block)
            self._kept[index] = (block, [])
            found = block.get("content")
            for result in found if isinstance(found, list) else ():
                draft.cite(result)

    def _change(self, index: int, change: Change) -> None:
        if change.text:
            self._text.write(change.text)
            return
        part = self._parts.get(index)
        if change.thinking:
            self._draft.thinking(change.thinking)
        if change.signature and part:
            part.signature = (part.signature or "") + change.signature
        if change.partial_json and part:
            self._draft.add(part, change.partial_json)
        elif change.partial_json and index in self._kept:  # The server runs this call itself.
            self._kept[index][1].append(change.partial_json)
        if change.citation:
            self._citations.append(change.citation)
            self._draft.cite(change.citation)

    def _stop(self, index: int) -> None:
        self._text.end()
        if self._citations:
            self._draft.annotate("text", {"citations": self._citations})
            self._citations = []
        part = self._parts.get(index)
        if (whole := self._inputs.pop(index, None)) and part and not part.pieces:
            self._draft.add(part, json_text(whole))
        block, pieces = self._kept.pop(index, ({}, []))
        if pieces:
            block["input"], _ = parse_arguments("".join(pieces))

    def _count(self, counts: Counts | None) -> None:
        """Each figure is a total so far, and one that is left out still stands."""
        if counts:
            old = self._draft.usage
            figures = [
                (counts.input_tokens, old.input),
                (counts.output_tokens, old.output),
                (counts.cache_read_input_tokens, old.cache_read),
                (counts.cache_creation_input_tokens, old.cache_write),
                ((counts.output_tokens_details or Details()).thinking_tokens, old.thinking_tokens or 0),
            ]
            input, output, read, written, thinking = (was if new is None else new for new, was in figures)
            self._draft.usage = Usage.of(input, output, read, written, thinking or None)
