"""Asking the model: one reply, through retries, as an assistant message."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from yoke_py.errors import (
    ContextOverflow,
    Rejected,
    StateRejected,
    ToolsUnsupported,
    Unavailable,
    YokerError,
)
from yoke_py.guard.redact import Redactor
from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Provider, Request
from yoke_py.stream.messages import AssistantMessage, Said, StopReason, Usage, now, well_formed
from yoke_py.stream.observations import Emit, Retry, WarningLine
from yoke_py.stream.values import mended
from yoke_py.turn import tokens
from yoke_py.turn.history import History
from yoke_py.turn.limits import Budget, Price

MAX_RETRY_WAIT = 120


class Backoff(Struct):
    """Shared by the turns that use one endpoint: a 429 for one makes them all wait."""

    until: float = 0

    async def wait(self) -> None:
        while (left := self.until - time.monotonic()) > 0:
            await asyncio.sleep(left)


class Model(Struct):
    provider: Provider
    template: Request
    """Everything of a request but its messages."""
    emit: Emit
    budget: Budget
    redact: Redactor
    retries: int
    price: Price | None = None
    tools_optional: bool = False
    backoff: Backoff = field(default_factory=Backoff)
    _state_dropped: bool = False
    _history: History | None = None

    def request(self, said: list[Said]) -> Request:
        tools, state = bool(self.template.tools), not self._state_dropped
        if not self._history or (self._history.tools, self._history.state) != (tools, state):
            self._history = History(self.provider.identity, tools, state)
        return replace(self.template, messages=self._history.prepare(said))

    async def ask(self, said: list[Said], keep: Callable[[AssistantMessage], None]) -> AssistantMessage:
        """`keep` gets the reply, also a partial one when this raises. Only an overflow leaves none."""
        attempt = 0
        while True:
            draft, request = Draft(self.emit), self.request(said)
            try:
                await self._send(request, draft)
            except asyncio.CancelledError:
                keep(self._message(draft, "aborted", "interrupted"))
                raise
            except ContextOverflow:
                raise
            except Exception as error:
                if (
                    not isinstance(error, YokerError)
                    or (delay := self._recover(error, request, attempt)) is None
                ):
                    keep(self._message(draft, "error", str(error)))
                    raise
                attempt += isinstance(error, Unavailable)
                self.emit(Retry(attempt, int(delay * 1000), error.code, self._safe(str(error))))
                await asyncio.sleep(delay)
            else:
                called: StopReason = "toolUse" if draft.calls else "stop"
                keep(reply := self._message(draft, "length" if draft.finish == "length" else called))
                return reply

    async def _send(self, request: Request, draft: Draft) -> None:
        def estimate() -> Usage:
            sent = tokens.of_text(request.system) + tokens.of_messages(request.messages)
            return Usage.of(sent, tokens.of_blocks(draft.blocks()))

        await self.backoff.wait()
        try:
            await self.provider.reply(request, draft)
        finally:
            draft.flush()
            self.budget.spend(draft.usage, self.price, estimate if draft.parts else None)
        if draft.finish == "refusal":
            reason = draft.raw_finish or "refusal"
            raise Rejected(f"the model did not answer ({reason}); reword the prompt", code="refusal")
        wrote = any(part.kind == "text" and "".join(part.pieces).strip() for part in draft.parts)
        resumed = isinstance(request.messages[-1], AssistantMessage) and request.messages[-1].text.strip()
        if draft.finish == "stop" and not (wrote or draft.calls or resumed):
            raise Rejected("the model gave an empty answer; continue the session to ask again", code="empty")

    def _recover(self, error: YokerError, request: Request, attempt: int) -> float | None:
        """Seconds to wait before asking again, or None to give up."""
        if isinstance(error, StateRejected) and not self._state_dropped and _has_state(request):
            self._state_dropped = True
            self.emit(WarningLine(error.code, "the provider rejected earlier reasoning; going on without it"))
            return 0
        if isinstance(error, ToolsUnsupported) and self.tools_optional and request.tools:
            self.template = replace(self.template, tools=[])
            self.emit(WarningLine(error.code, "this model takes no tools; going on without them"))
            return 0
        if not isinstance(error, Unavailable) or attempt >= self.retries:
            return None
        import random

        delay = min(0.5 * 2**attempt, 30) * random.uniform(0.75, 1.25)
        delay = delay if error.retry_after is None else error.retry_after * random.uniform(1, 1.1)
        if (error.retry_after or 0) > MAX_RETRY_WAIT:
            return None
        if error.code == "rate_limited":
            self.backoff.until = max(self.backoff.until, time.monotonic() + delay)
        return float(delay)

    def _message(self, draft: Draft, reason: StopReason, error: str | None = None) -> AssistantMessage:
        who = self.provider.identity
        ours = {"api": who.api, "base_url": who.custom_url, "state_dropped": self._state_dropped}
        metadata = {key: value for key, value in ours.items() if value} | draft.metadata()
        try:
            msgspec.json.encode(metadata)
        except UnicodeEncodeError:
            metadata = mended(metadata)
        error = error and self._safe(error)
        return AssistantMessage(
            draft.blocks(), reason, who.model, who.provider, draft.usage, now(), error, metadata
        )

    def _safe(self, text: str) -> str:
        return self.redact(well_formed(text))


def _has_state(request: Request) -> bool:
    return any(isinstance(each, AssistantMessage) and each.metadata is not None for each in request.messages)
