from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.errors import MalformedCall, StateRejected, Unavailable, YokerError
from yoke_py.provider.draft import Draft, Finish
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import DONE, decode, failure, json_text, usage_of
from yoke_py.providers.gemini.request import SERVER_PARTS, SIGNATURE
from yoke_py.stream.messages import Json
from yoke_py.stream.observations import DeltaKind

_FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "pause"}
_FAULTS: dict[str, type[YokerError]] = {
    "MALFORMED_FUNCTION_CALL": MalformedCall,
    "MISSING_THOUGHT_SIGNATURE": StateRejected,
    "MALFORMED_RESPONSE": Unavailable,
}


class Function(Struct):
    id: str | None = None
    name: str | None = None
    args: Any = None


class Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: Function | None = None
    tool_call: Json | None = None
    tool_response: Json | None = None
    executable_code: Json | None = None
    code_execution_result: Json | None = None


class Content(Struct, gc=False):
    parts: list[Part] | None = None


class Page(Struct):
    uri: str | None = None
    title: str | None = None


class Ground(Struct):
    web: Page | None = None


class Grounding(Struct, rename="camel"):
    grounding_chunks: list[Ground] | None = None


class Candidate(Struct, gc=False, rename="camel"):
    index: int | None = None
    content: Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None
    grounding_metadata: Grounding | None = None


class Counts(Struct, gc=False, rename="camel"):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None


class Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class Event(Struct, gc=False, rename="camel"):
    candidates: list[Candidate] | None = None
    usage_metadata: Counts | None = None
    model_version: str | None = None
    prompt_feedback: Feedback | None = None
    error: Any = None


_decoder = msgspec.json.Decoder(Event)


class Reader:
    done = False
    """There is no end marker, and text or an error may follow a finish reason."""

    def __init__(self, endpoint: Endpoint, draft: Draft) -> None:
        self._endpoint, self._draft = endpoint, draft
        self._counts = Counts()
        self._explanation = ""

    def feed(self, payload: bytes) -> None:
        if payload == DONE:
            return
        event, draft = decode(_decoder, payload), self._draft
        if event.error:
            raise failure(self._endpoint, event.error)
        draft.served_model = event.model_version or draft.served_model
        if (counts := event.usage_metadata) and counts != self._counts:
            self._count(counts)
        if event.prompt_feedback and event.prompt_feedback.block_reason:
            draft.raw_finish = event.prompt_feedback.block_reason
        for candidate in event.candidates or ():
            if not candidate.index:
                self._candidate(candidate)

    def end(self) -> None:
        if not (reason := self._draft.raw_finish):
            return
        if reason in _FAULTS:
            said = f"{self._endpoint.vendor.name} ended the reply with {reason} {self._explanation[:600]}"
            raise _FAULTS[reason](said.strip())
        self._draft.finish = _FINISHES.get(reason, "refusal")

    def _candidate(self, candidate: Candidate) -> None:
        draft = self._draft
        for part in (candidate.content and candidate.content.parts) or ():
            if part.text and not part.thought_signature:
                draft.write("thinking" if part.thought else "text", part.text)
            else:
                self._part(part)
        if candidate.finish_reason and candidate.finish_reason != "FINISH_REASON_UNSPECIFIED":
            draft.raw_finish, self._explanation = candidate.finish_reason, candidate.finish_message or ""
            draft.resume_token = candidate.continuation_token or ""
        if candidate.grounding_metadata:
            for ground in candidate.grounding_metadata.grounding_chunks or ():
                if ground.web:
                    draft.cite({"url": ground.web.uri, "title": ground.web.title})

    def _part(self, part: Part) -> None:
        """A signature goes back on the part that carried it, so such a part is joined to no other."""
        draft, text = self._draft, part.text or ""
        kind: DeltaKind = "thinking" if part.thought else "text"
        signed = {SIGNATURE: part.thought_signature} if part.thought_signature else {}
        if function := part.function_call:
            call = draft.call(len(draft.calls))
            call.id, call.name, call.fields = function.id or "", function.name or "", signed
            draft.add(call, json_text(function.args or {}))
        elif text.strip():
            draft.add(draft.begin(kind), text)
            draft.annotate(kind, signed)
        else:
            draft.write(kind, text)
            values = (part.tool_call, part.tool_response, part.executable_code, part.code_execution_result)
            served = {key: value for key, value in zip(SERVER_PARTS, values, strict=True) if value}
            if served or signed:
                draft.keep(served | signed)

    def _count(self, counts: Counts) -> None:
        if counts.prompt_token_count or counts.candidates_token_count:
            self._counts = counts
            cached, thoughts = counts.cached_content_token_count or 0, counts.thoughts_token_count or 0
            output = (counts.candidates_token_count or 0) + thoughts
            self._draft.usage = usage_of(counts.prompt_token_count or 0, output, cached, thinking=thoughts)
