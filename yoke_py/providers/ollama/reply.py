from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.provider.draft import Draft, Finish
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import decode, failure, json_text, usage_of
from yoke_py.providers.think_tags import ThinkTags

_FINISHES: dict[str, Finish] = {"stop": "stop", "tool_calls": "stop", "length": "length"}


class Function(Struct):
    name: str | None = None
    arguments: Any = None


class WholeCall(Struct):
    function: Function
    id: str | None = None


class Change(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[WholeCall] | None = None


class Event(Struct, gc=False):
    message: Change | None = None
    done: bool = False
    done_reason: str | None = None
    model: str | None = None
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    eval_count: int | None = None
    error: Any = None


_decoder = msgspec.json.Decoder(Event)


class Reader:
    def __init__(self, endpoint: Endpoint, draft: Draft) -> None:
        self.done = False
        self._endpoint, self._draft = endpoint, draft
        self._text = ThinkTags(draft)

    def feed(self, payload: bytes) -> None:
        event, draft = decode(_decoder, payload), self._draft
        if event.error:
            self._text.end()
            raise failure(self._endpoint, event.error)
        if change := event.message:
            if change.thinking:
                draft.thinking(change.thinking)
            if change.content:
                self._text.write(change.content)
            for call in change.tool_calls or ():
                part = draft.call(len(draft.calls))
                part.id, part.name = call.id or "", call.function.name or ""
                draft.add(part, json_text(call.function.arguments or {}))
        if event.done:
            self.done, draft.served_model, draft.raw_finish = True, event.model, event.done_reason
            cached = event.prompt_eval_cached_count or 0
            draft.usage = usage_of(event.prompt_eval_count or 0, event.eval_count or 0, cached)

    def end(self) -> None:
        self._text.end()
        if self.done:
            self._draft.finish = _FINISHES.get(self._draft.raw_finish or "stop", "refusal")
