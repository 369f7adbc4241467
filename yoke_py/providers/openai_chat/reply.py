from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.provider.draft import Draft, Finish, Part
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import DONE, decode, failure, json_text
from yoke_py.providers.think_tags import ThinkTags
from yoke_py.stream.messages import Json, Usage

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
}
_FAULTS = ("error", "network_error", "insufficient_system_resource")


class Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Json | None = None


class Annotation(Struct):
    url_citation: Any = None


class Chunk(Struct):
    """Mistral's list-valued content."""

    text: str | None = None
    thinking: "list[Chunk] | str | None" = None


class Change(Struct, gc=False):
    content: str | list[Chunk] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[CallDelta] | None = None
    annotations: list[Annotation] | None = None


class Choice(Struct, gc=False):
    index: int | None = None
    delta: Change | None = None
    message: Change | None = None
    finish_reason: str | None = None
    error: Any = None


class Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None


class Groq(Struct):
    usage: Counts | None = None
    error: Any = None


class Event(Struct, gc=False):
    choices: list[Choice] | None = None
    model: str | None = None
    usage: Counts | None = None
    error: Any = None
    message: Any = None
    detail: Any = None
    object: Any = None
    type: Any = None
    code: Any = None
    x_groq: Groq | None = None
    search_results: list[Any] | None = None
    citations: list[Any] | None = None


_decoder = msgspec.json.Decoder(Event)


class Reader:
    def __init__(self, endpoint: Endpoint, draft: Draft) -> None:
        self.done = False
        self._endpoint, self._draft = endpoint, draft
        self._text = ThinkTags(draft)
        self._by_index: dict[int | None, Part] = {}
        self._details: list[Json] = []
        self._refused = self._own_field = False

    def feed(self, payload: bytes) -> None:
        if payload == DONE:
            self.done = True
            return
        event, draft = decode(_decoder, payload), self._draft
        draft.served_model = event.model or draft.served_model
        if counts := event.usage or (event.x_groq and event.x_groq.usage):
            draft.usage = self._usage(counts)
        if event.search_results or event.citations:
            self._cite(event)
        for choice in event.choices or ():
            if not choice.index:
                if choice.delta:
                    self._change(choice.delta)
                elif choice.message and not draft.parts:  # A server that does not stream.
                    self._change(choice.message)
                if choice.finish_reason or choice.error:
                    draft.raw_finish = choice.finish_reason
                    event.error = event.error or choice.error
        flat = _flat_error(event) if event.choices is None else None
        if error := event.error or flat or (event.x_groq and event.x_groq.error):
            self._fail(error)

    def end(self) -> None:
        draft = self._draft
        self._text.end()
        draft.state += [{"detail": detail} for detail in self._details]
        draft.state += [{"field": "reasoning_content"}] if self._own_field and draft.calls else []
        if draft.raw_finish in _FAULTS:
            self._fail(f"the reply ended with {draft.raw_finish}")
        if self._refused:
            draft.finish, draft.raw_finish = "refusal", "refusal"
        elif draft.raw_finish:
            draft.finish = _FINISHES.get(draft.raw_finish.lower(), "refusal")
        elif self.done:
            draft.finish = "stop"

    def _change(self, change: Change) -> None:
        if thought := change.reasoning_content or change.reasoning:
            self._own_field = self._own_field or bool(change.reasoning_content)
            self._draft.thinking(thought)
        for detail in change.reasoning_details or ():
            self._detail(detail, shown=bool(thought))
        if content := change.content:
            if isinstance(content, str):
                self._text.write(content)
            else:
                self._chunks(content)
        if change.refusal:
            self._refused = True
            self._draft.text(change.refusal)
        for call in change.tool_calls or ():
            self._call(call)
        for annotation in change.annotations or ():
            self._draft.cite(annotation.url_citation)

    def _chunks(self, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            inner = chunk.thinking or ""
            self._draft.thinking(inner if isinstance(inner, str) else "".join(c.text or "" for c in inner))
            self._text.write(chunk.text or "")

    def _detail(self, detail: Json, *, shown: bool) -> None:
        """OpenRouter streams each reasoning block in pieces, and wants it back whole."""
        key = "summary" if detail.get("type") == "reasoning.summary" else "text"
        piece = str(detail.get(key) or "")
        if not shown:
            self._draft.thinking(piece)
        last = self._details[-1] if self._details else {}
        same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if last and same and "data" not in detail and not last.get("signature"):
            last |= {name: value for name, value in detail.items() if value} | {
                key: str(last.get(key) or "") + piece
            }
        else:
            self._details.append(detail)

    def _call(self, delta: CallDelta) -> None:
        function, draft = delta.function or Function(), self._draft
        part = self._by_index.get(delta.index)
        # The index may be missing or always 0, and the id blank or repeated: a new id is what tells.
        if part and delta.id and part.id and delta.id != part.id:
            part = next((each for each in draft.calls.values() if each.id == delta.id), None)
        elif part and function.name and part.name and _is_another(function, part):
            part = None
        part = self._by_index[delta.index] = part or draft.call(len(draft.calls))
        part.id, part.name = part.id or delta.id or "", part.name or function.name or ""
        if arguments := function.arguments:
            draft.add(part, json_text(arguments))
        if delta.extra_content:  # Gemini's signature, on its Chat endpoint.
            position = [each is part for each in draft.calls.values()].index(True)
            draft.state.append({"call": position, "extra_content": delta.extra_content})

    def _cite(self, event: Event) -> None:
        for page in (event.citations or []) + (event.search_results or []):
            self._draft.cite({"url": page} if isinstance(page, str) else page)

    def _usage(self, counts: Counts) -> Usage:
        prompt, output = counts.prompt_tokens or 0, counts.completion_tokens or 0
        cache = counts.prompt_tokens_details or Details()
        read = cache.cached_tokens or counts.prompt_cache_hit_tokens or counts.cached_tokens or 0
        written = cache.cache_write_tokens or 0
        thinking = (counts.completion_tokens_details or Details()).reasoning_tokens or 0
        # xAI counts thinking apart, also behind other vendors' gateways, where only the total shows it.
        if not self._endpoint.vendor.output_has_thinking or counts.total_tokens == prompt + output + thinking:
            output += thinking
        return Usage.of(max(0, prompt - read - written), output, read, written, thinking or None)

    def _fail(self, error: Any) -> None:
        self._text.end()
        raise failure(self._endpoint, error)


def _flat_error(event: Event) -> Any:
    if event.message and (event.code or "error" in f"{event.object} {event.type}"):
        return {"message": event.message, "type": event.type, "code": event.code}
    return event.detail


def _is_another(function: Function, call: Part) -> bool:
    """Whether a named delta begins a new call. Some servers repeat the name in each delta, the last too."""
    if not function.arguments and function.name == call.name:
        return False
    if not call.pieces:
        return function.name != call.name
    if not call.pieces[-1].rstrip().endswith("}"):
        return False
    try:
        msgspec.json.decode("".join(call.pieces), type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True
