from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.provider.draft import Draft, Finish, Part
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import DONE, decode, failure, json_text, usage_of
from yoke_py.providers.think_tags import ThinkTags
from yoke_py.stream.messages import Json, Usage

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
}
_FAULTS = ("error", "abort", "network_error", "insufficient_system_resource", "malformed_function_call")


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
    signature: str | None = None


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
        if (draft.raw_finish or "").lower().endswith(_FAULTS):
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
            self._draft.state += [{"signature": chunk.signature}] if chunk.signature else []

    def _detail(self, detail: Json, *, shown: bool) -> None:
        """OpenRouter streams each reasoning block in pieces, and wants it back whole."""
        key = "summary" if detail.get("type") == "reasoning.summary" else "text"
        piece = str(detail.get(key) or "")
        if not shown:
            self._draft.thinking(piece)
        last = self._details[-1] if self._details else {}
        same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if last and same and "data" not in detail and not last.get("signature"):
            grown = str(last.get(key) or "") + piece
            last |= {name: value for name, value in detail.items() if value} | {key: grown}
        else:
            self._details.append(detail)

    def _call(self, delta: CallDelta) -> None:
        function, draft = delta.function or Function(), self._draft
        written = json_text(function.arguments) if function.arguments else ""
        part = self._continued(delta, function.name, written) or draft.call(len(draft.calls))
        self._by_index[delta.index] = part
        part.id, part.name = part.id or delta.id or "", part.name or function.name or ""
        if part.pieces == ["{}"] and written.startswith("{"):
            part.pieces.clear()  # It only held the place of these.
        if not _adds_nothing(written, part):
            draft.add(part, written)
        if delta.extra_content:  # Gemini's signature, on its Chat endpoint.
            position = [each is part for each in draft.calls.values()].index(True)
            draft.state.append({"call": position, "extra_content": delta.extra_content})

    def _continued(self, delta: CallDelta, name: str | None, written: str) -> Part | None:
        """The index may be missing, always 0 or always new; the id and the name blank, repeated or new."""
        calls, part = self._draft.calls.values(), self._by_index.get(delta.index)
        if not part:
            last = next(reversed(calls), None)
            return last if last and written and not name and delta.id in (None, "", last.id) else None
        if delta.id and part.id and delta.id != part.id:
            known = next((each for each in calls if each.id == delta.id), None)
            return known or (part if written and not name and not _is_whole(part) else None)
        if not (name and part.name):
            return part
        if name != part.name:
            return part if part.pieces and not _is_whole(part) else None
        amends = delta.id and (part.pieces == ["{}"] or _adds_nothing(written, part))
        return part if amends or not (written and _is_whole(part)) else None

    def _cite(self, event: Event) -> None:
        for page in (event.citations or []) + (event.search_results or []):
            self._draft.cite({"url": page} if isinstance(page, str) else page)

    def _usage(self, counts: Counts) -> Usage:
        prompt, output = counts.prompt_tokens or 0, counts.completion_tokens or 0
        cache = counts.prompt_tokens_details or Details()
        read = cache.cached_tokens or counts.prompt_cache_hit_tokens or counts.cached_tokens or 0
        written = cache.cache_write_tokens or 0
        thinking = (counts.completion_tokens_details or Details()).reasoning_tokens or 0
        # xAI and Gemini count thinking apart, also behind gateways, where only the total shows it.
        if (apart := (counts.total_tokens or 0) - prompt - output) > 0 and output and thinking in (0, apart):
            output, thinking = output + apart, apart
        elif not self._endpoint.vendor.output_has_thinking:
            output += thinking
        return usage_of(prompt, output, read, written, thinking)

    def _fail(self, error: Any) -> None:
        self._text.end()
        raise failure(self._endpoint, error)


def _flat_error(event: Event) -> Any:
    if event.message and (event.code or "error" in f"{event.object} {event.type}"):
        return {"message": event.message, "type": event.type, "code": event.code}
    return event.detail


def _adds_nothing(written: str, call: Part) -> bool:
    """Some servers end a call with all of its arguments again, or with none."""
    return written.startswith("{") and _is_whole(call) and written in ("{}", "".join(call.pieces))


def _is_whole(call: Part) -> bool:
    if not (call.pieces and call.pieces[-1].rstrip().endswith("}")):
        return False
    try:
        msgspec.json.decode("".join(call.pieces), type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True
