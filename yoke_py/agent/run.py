"""One run: its first lines, its session file, its time limit, and the one outcome that ends it."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from yoke_py.agent import conditions, grants, prompts
from yoke_py.agent.assembly import Assembly, Chosen, Workbench, choose_model
from yoke_py.agent.opening import Opening, opening
from yoke_py.errors import Aborted, LimitReached, Unavailable, UsageError, YokerError, unforeseen
from yoke_py.extensions.kinds import named
from yoke_py.settings import places
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Message, SystemMessage, Usage, UserMessage, well_formed
from yoke_py.stream.observations import (
    FORMAT_VERSION,
    AgentEnd,
    AgentStart,
    Continues,
    Emit,
    ErrorLine,
    Line,
    RequestLine,
    Tools,
    ToolSummary,
    WarningLine,
)
from yoke_py.stream.reader import Context
from yoke_py.turn.dispatch import Approver
from yoke_py.turn.limits import Budget
from yoke_py.turn.loop import Turn
from yoke_py.turn.transcript import Transcript, is_summary, shortened

if TYPE_CHECKING:
    from pydantic import TypeAdapter

log = logging.getLogger("yoke_py")


class Outcome(Struct):
    answer: str
    """The final answer; under a schema, the JSON alone. Empty unless the turn ended well."""
    error: YokerError | None
    context: Context
    """The whole session as it now stands."""
    usage: Usage

    @property
    def status(self) -> str:
        return self.error.status if self.error else "ok"

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 0

    @property
    def shortened(self) -> Context:
        """The session as the model is sent it, with a summary in place of what that stands for."""
        return Context(self.context.system, shortened(self.context.said))


class Run:
    def __init__(self, bench: Workbench, settings: Settings, emit: Emit, approver: Approver | None) -> None:
        self._bench, self._settings, self._emit, self._approver = bench, settings, emit, approver
        steps = None if settings.max_turns == "unlimited" else settings.max_turns
        self._budget = Budget(steps, settings.max_total_tokens, settings.max_cost)
        self._context = self._stored = Context()
        self._store: Callable[[Sequence[Message]], None] | None = None
        self._began: float | None = None

    async def turn(
        self, context: Context, prompt: UserMessage | None, answer_type: "TypeAdapter[Any] | None"
    ) -> Outcome:
        return await self._outcome(context, lambda: self._turn(prompt, answer_type))

    async def compact(self, context: Context, reuse: bool) -> Outcome:
        return await self._outcome(context, lambda: self._compact(reuse))

    async def _outcome(self, context: Context, work: Callable[[], Awaitable[str]]) -> Outcome:
        self._context, answer, error = context, "", None
        limit = asyncio.timeout(self._settings.timeout)
        try:
            async with limit, AsyncExitStack() as stack:
                await self._open_session(stack)
                answer = await work()
        except asyncio.CancelledError as cancelled:
            self._end(ending_of(cancelled))
            raise
        except YokerError as raised:
            error = raised
        except Exception as raised:
            advice = "continue the session, or raise --timeout"
            late = LimitReached(f"stopped after {self._settings.timeout} s; {advice}", code="timeout")
            error = late if limit.expired() else unexpected(raised)
        self._end(error)
        return Outcome(answer, error, Context(self._context.system, self._context.said), self._budget.usage)

    def _end(self, error: YokerError | None) -> None:
        lines: list[Line] = []
        if error:
            text = f"{error}; {_retry_advice(error)}" if isinstance(error, Unavailable) else str(error)
            error.args = (self._bench.guard.redact(well_formed(text)),)
            lines.append(ErrorLine(error.code, str(error)))
        if self._began is not None:
            budget, elapsed = self._budget, int((time.monotonic() - self._began) * 1000)
            status, code = (error.status, error.exit_code) if error else ("ok", 0)
            lines.append(AgentEnd(status, code, budget.usage, budget.steps, elapsed, budget.cost))
        self._emit(*lines)

    async def _open_session(self, stack: AsyncExitStack) -> None:
        settings, notice = self._settings, self._bench.notice
        if not (path := places.session_of(settings)):
            return
        if settings.rewind:
            raise UsageError(
                "a session file only grows, so it cannot be rewound: yoker --rewind < FILE > NEW"
            )
        if settings.dry_run and not os.path.exists(path):
            return
        from yoke_py.stream.session import open_session

        file = await stack.enter_async_context(
            open_session(path, lambda: notice(f"waiting for the run on {path}"))
        )
        if not (settings.session or file.context.messages):
            notice("nothing to resume in this directory, so this begins a new session")
        self._stored, self._store = file.context, file.append
        self._context = file.context + self._context

    async def _turn(self, prompt: UserMessage | None, answer_type: "TypeAdapter[Any] | None") -> str:
        settings, extras, read = self._settings, self._bench.extras, self._context
        warnings = read.warnings + extras.warnings
        checks, notes = await conditions.asked_for(settings, answer_type, self._bench.services)
        skills = [named(name, extras.skills, "skill").text("") for name in settings.skill]
        start = opening(settings, read.said, prompt, skills, [prompts.PLAN] * settings.plan + notes)
        names = grants.wanted(settings, extras, warnings.append)
        chosen = await self._choose()
        grant = await grants.grant(names, settings, extras, self._bench.services, chosen.provider)
        system = prompts.system_for(settings, read.system, grant.names, self._bench)
        if settings.approve:
            grants.require(start.waiting[0].name, grant)
        transcript = (
            Transcript(start.kept, lambda *_: None)
            if settings.dry_run
            else Transcript(start.kept, self._emit, self._store)
        )
        assembly = Assembly(self._bench, settings, chosen, grant, self._budget, self._emit, self._approver)
        turn = assembly.turn(system.content, transcript, checks)
        if settings.dry_run:
            if settings.deny is not None:
                turn.tools.deny(start.waiting, settings.deny)
            request = turn.window.model.request(transcript.visible + start.added)
            for warning in warnings:
                self._bench.notice(f"warning: {warning.message}")
            self._emit(RequestLine(*self._bench.guard.redact.json(chosen.provider.describe(request))))
            return ""
        self._save(system)
        self._context = Context(system, transcript.said)
        self._begin(chosen, grant, Continues(len(read.said), len(start.kept)) if read.said else None)
        warnings += [] if settings.plan else grants.lacking(start.kept, grant)
        answer = await turn.run(lambda: self._open(turn, start, warnings))
        return conditions.unfenced(answer) if notes else answer

    async def _compact(self, reuse: bool) -> str:
        context = self._context
        self._emit(*context.warnings)
        if not context.said:
            raise UsageError("there is no session to compact; pipe one in")
        transcript = Transcript(context.said, self._emit, self._store)
        if reuse and any(map(is_summary, transcript.visible)):
            return ""
        assembly = Assembly(
            self._bench,
            self._settings,
            await self._choose(),
            grants.Grant([], False),
            self._budget,
            self._emit,
            None,
        )
        self._save(context.system)
        self._context = Context(context.system, transcript.said)
        await assembly.compactor(context.system.content if context.system else "", transcript).compact(
            everything=True
        )
        return ""

    async def _choose(self) -> Chosen:
        return await choose_model(self._bench, self._settings, self._bench.extras.model, self._context.said)

    def _save(self, system: SystemMessage | None) -> None:
        """Bring the session file up to the context, which may hold more from stdin."""
        stored = self._stored
        changed = [] if not system or system.content == getattr(stored.system, "content", None) else [system]
        if changed and stored.system:
            changed = [SystemMessage(changed[0].content, replaces=True)]
        if self._store and (new := [*changed, *self._context.said[len(stored.said) :]]):
            self._store(new)

    def _begin(self, chosen: Chosen, grant: grants.Grant, continues: Continues | None) -> None:
        who, system = chosen.provider.identity, self._context.system
        offered = [ToolSummary(tool.wire_name, tool.description) for tool in grant.tools]
        offered += [ToolSummary("web_search", "The provider's own web search.")] * grant.own_search
        self._began = time.monotonic()
        start = AgentStart(FORMAT_VERSION, who.provider, who.model, continues)
        self._emit(*[Tools(offered)] * bool(offered), start, *([system] if system else []))

    async def _open(self, turn: Turn, start: Opening, warnings: list[WarningLine]) -> None:
        self._emit(*start.kept, *warnings)
        try:
            if self._settings.deny is not None:
                turn.tools.deny(start.waiting, self._settings.deny)
            elif start.waiting:
                await turn.tools.run(start.waiting, approved=True)
        finally:
            if start.added:
                turn.transcript.add(*start.added)


def _retry_advice(error: Unavailable) -> str:
    return f"try again in {error.retry_after:.0f} s" if (error.retry_after or 0) >= 1 else "try again later"


def ending_of(cancelled: asyncio.CancelledError) -> YokerError:
    return next((each for each in cancelled.args if isinstance(each, YokerError)), Aborted())


def unexpected(error: Exception) -> YokerError:
    log.debug("unexpected error", exc_info=error)
    wrapped = YokerError(unforeseen(error), code="internal")
    wrapped.__cause__ = error
    return wrapped
