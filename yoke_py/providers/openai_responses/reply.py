from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.provider.draft import Draft, Part
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import DONE, decode, failure, json_text, shaped, usage_of
from yoke_py.providers.shapes import given
from yoke_py.providers.think_tags import ThinkTags
from yoke_py.stream.messages import Json

_THOUGHTS = ("reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta")
_ENDINGS = ("completed", "incomplete", "failed", "done")


class Content(Struct):
    text: str | None = None
    refusal: str | None = None
    annotations: list[Any] | None = None


class Item(Struct):
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | Json | None = None
    phase: str | None = None
    encrypted_content: str | None = None
    thought_signature: str | None = None
    results: list[Any] | None = None
    content: list[Content] | None = None
    summary: list[Content] | None = None


class Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    reasoning_tokens: int | None = None
    reason: str | None = None


class Counts(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None


class Response(Struct):
    model: str | None = None
    status: str | None = None
    error: Any = None
    incomplete_details: Details | None = None
    usage: Counts | None = None
    output: list[Json] | None = None


class Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    output_index: int | None = None
    item: Json | None = None
    annotation: Any = None
    arguments: Any = None
    response: Response | None = None
    error: Any = None


_decoder = msgspec.json.Decoder(Event)
_whole = msgspec.json.Decoder()


class Reader:
    """Goes by the order of events: some servers change an item's id, or its index, from one to the next."""

    def __init__(self, endpoint: Endpoint, draft: Draft) -> None:
        self.done = False
        self._endpoint, self._draft = endpoint, draft
        self._text = ThinkTags(draft)
        self._calls: dict[int | None, Part] = {}
        self._said = self._thought = False
        """Deltas have come since the last finished item of that kind."""
        self._spoke = self._reasoned = self._refused = False

    def feed(self, payload: bytes) -> None:
        if payload == DONE:
            return
        event = decode(_decoder, payload)
        if event.type == "response.output_text.delta" and isinstance(event.delta, str):
            self._said = True
            self._text.write(event.delta)
        elif event.error or event.type == "error":
            self._text.end()
            raise failure(self._endpoint, event.error or decode(_whole, payload))
        elif isinstance(event.delta, str):
            self._change(event.type.removeprefix("response."), event.output_index, event.delta)
        else:
            self._mark(event.type.removeprefix("response."), event)

    def end(self) -> None:
        self._text.end()

    def _change(self, kind: str, index: int | None, piece: str) -> None:
        if kind in _THOUGHTS:
            self._thought = True
            self._draft.thinking(piece)
        elif kind == "function_call_arguments.delta" and index in self._calls:
            self._draft.add(self._calls[index], piece)
        elif kind == "refusal.delta":
            self._said = self._refused = True
            self._draft.text(piece)

    def _mark(self, kind: str, event: Event) -> None:
        if kind in ("output_item.added", "reasoning_summary_part.added"):
            self._text.end()
            self._draft.close()
            if event.item and event.item.get("type") == "function_call":
                self._calls.pop(event.output_index, None)
                self._call(event.output_index, shaped(event.item, Item))
        elif kind == "output_item.done" and event.item:
            self._finished(event.output_index, event.item)
        elif kind == "function_call_arguments.done" and event.output_index in self._calls:
            self._arguments(self._calls[event.output_index], event.arguments)
        elif kind == "output_text.annotation.added":
            self._draft.cite(event.annotation)
        elif kind in _ENDINGS and event.response:
            self._ending(event.response.status or kind, event.response)

    def _finished(self, index: int | None, fields: Json) -> None:
        kind = fields.get("type")
        if kind == "message":
            self._message(shaped(fields, Item))
        elif kind == "reasoning":
            self._reasoning(shaped(fields, Item))
        elif kind == "function_call":
            item = shaped(fields, Item)
            same = [call for call in self._calls.values() if call.id == item.call_id]
            part = self._call(index, item) if len(same) != 1 else same[0]
            self._calls = {key: call for key, call in self._calls.items() if call is not part}
            self._arguments(part, item.arguments)
            part.fields = given(
                {"id": item.id if self._reasoned else None, "thought_signature": item.thought_signature}
            )
        elif kind == "search_results":
            for page in shaped(fields, Item).results or ():
                self._draft.cite(page)
        elif kind == "web_search_call" and self._reasoned:
            self._draft.keep(fields)

    def _call(self, index: int | None, item: Item) -> Part:
        part = self._calls[index] = self._calls.get(index) or self._draft.call(len(self._draft.calls))
        part.id, part.name = item.call_id or part.id, item.name or part.name
        return part

    def _arguments(self, part: Part, whole: Any) -> None:
        if whole and not part.pieces:
            self._draft.add(part, json_text(whole))

    def _message(self, item: Item) -> None:
        for content in item.content or ():
            self._refused = self._refused or bool(content.refusal)
            if not self._said:
                self._text.write(content.text or content.refusal or "")
            for annotation in content.annotations or ():
                self._draft.cite(annotation)
        self._text.end()
        self._draft.annotate("text", given({"id": item.id if self._reasoned else None, "phase": item.phase}))
        self._said, self._spoke = False, True

    def _reasoning(self, item: Item) -> None:
        if not self._thought:
            for content in item.content or item.summary or ():
                self._draft.close()
                self._draft.thinking(content.text or "")
        kept = given({"type": "reasoning", "id": item.id, "encrypted_content": item.encrypted_content})
        self._draft.keep(kept | {"content": []} if item.content and not item.encrypted_content else kept)
        self._thought, self._reasoned = False, True

    def _catch_up(self, output: list[Json]) -> None:
        """Some servers stream only the text, or nothing, and give the rest with the ending."""
        silent = not (self._draft.parts or self._reasoned)
        missed = {
            "message": not (self._spoke or self._said),
            "function_call": not self._draft.calls,
            "search_results": True,
        }
        for index, item in enumerate(output):
            if missed.get(str(item.get("type")), silent):
                self._finished(index, item)

    def _ending(self, status: str, response: Response) -> None:
        draft, counts = self._draft, response.usage or Counts()
        self._text.end()
        cache, thinking = counts.input_tokens_details or Details(), counts.output_tokens_details or Details()
        read = cache.cached_tokens or cache.cache_read_input_tokens or 0
        written = cache.cache_write_tokens or cache.cache_creation_input_tokens or 0
        prompt, output = counts.input_tokens or 0, counts.output_tokens or 0
        draft.usage = usage_of(prompt, output, read, written, thinking.reasoning_tokens)
        draft.served_model = response.model
        if response.error or status == "failed":
            raise failure(self._endpoint, response.error)
        self._catch_up(response.output or [])
        reason = (response.incomplete_details or Details()).reason
        draft.raw_finish = "refusal" if self._refused else reason or status
        if draft.raw_finish in ("completed", "done", "requires_action"):
            draft.finish = "stop"
        else:
            draft.finish = "length" if draft.raw_finish in ("max_output_tokens", "max_tokens") else "refusal"
        self.done = True
