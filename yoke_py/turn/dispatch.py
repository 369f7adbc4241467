"""The one road for tool calls: find, validate, guard, approve, run, redact, bound."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.errors import Paused, Refused, ToolError, YokerError
from yoke_py.guard.gate import Guard
from yoke_py.stream.messages import ToolCall, ToolResultMessage, now, well_formed
from yoke_py.stream.observations import (
    ApprovalRequired,
    Emit,
    ProgressMessage,
    ToolExecutionEnd,
    ToolExecutionStart,
    WarningLine,
)
from yoke_py.stream.spending import Spent
from yoke_py.tool.context import Services, ToolContext
from yoke_py.tool.function import Tool, wire_name
from yoke_py.tool.markers import guarded
from yoke_py.tool.output import MAX_BYTES, Result, to_output
from yoke_py.turn.transcript import Transcript

log = logging.getLogger("yoke_py.tools")
Approver = Callable[[ToolCall], Awaitable[bool]]
MAX_SIDE_BY_SIDE = 16
MAX_PROGRESS = 20 * MAX_BYTES


class Dispatch(Struct):
    tools: Mapping[str, Tool]
    """By wire name."""
    guard: Guard
    services: Services
    spawn: Callable[[list[Spent], str, str | None], Awaitable[str]]
    """Runs a subagent, and adds what that spent to the list."""
    transcript: Transcript
    emit: Emit
    timeout: float
    grant_flag: Callable[[str], str | None]
    """The flag that would grant a tool, if there is such a tool."""
    ask: Collection[str] = ()
    approver: Approver | None = None

    async def run(self, calls: Sequence[ToolCall], *, approved: bool = False) -> None:
        """Answer every call, in call order. Raises Paused at one that nobody is there to approve."""
        waiting = list(calls)
        running: list[asyncio.Task[ToolResultMessage]] = []
        try:
            for batch in self._batches(calls):
                running = [asyncio.create_task(self._answer(call, approved)) for call in batch]
                while running:
                    result = await asyncio.shield(running[0])
                    del running[0], waiting[0]
                    self.transcript.add(result)
        except Paused:
            self.emit(ApprovalRequired(waiting))
            raise
        except (asyncio.CancelledError, YokerError):
            await self._abandon(waiting, running)
            raise

    def deny(self, calls: Sequence[ToolCall], reason: str) -> None:
        self.transcript.add(*(self._message(call, _denied(reason))[0] for call in calls))

    def _batches(self, calls: Sequence[ToolCall]) -> list[list[ToolCall]]:
        def side_by_side(call: ToolCall) -> bool:
            tool = self.tools.get(wire_name(call.name))
            return bool(tool and tool.read_only and tool.name not in self.ask)

        batches = []
        for together, group in groupby(calls, side_by_side):
            run, size = list(group), MAX_SIDE_BY_SIDE if together else 1
            batches += [run[start : start + size] for start in range(0, len(run), size)]
        return batches

    async def _answer(self, call: ToolCall, approved: bool) -> ToolResultMessage:
        try:
            tool, arguments = self._admit(call)
            refusal = None if approved or await self._approved(tool, call) else _denied("")
        except ToolError as error:
            log.debug("refused %s: %s", call.name, error)
            refusal = Result(str(error), is_error=True)
        self.emit(ToolExecutionStart(call.id, call.name, call.arguments))
        spent: list[Spent] = []
        try:
            result = refusal or await self._run(tool, arguments, call, spent)
        except asyncio.CancelledError:
            # Only `_abandon` cancels this task, and it wants the result.
            result = Result("This call was interrupted while it ran. It may be partly done.", is_error=True)
        message, end = self._message(call, result, spent)
        self.emit(end)
        return message

    def _admit(self, call: ToolCall) -> tuple[Tool, dict[str, Any]]:
        tool = self._find(call.name)
        if call.invalid_arguments is not None:
            raise ToolError(
                "The arguments were cut off or are no JSON object, so nothing was run."
                " Call it again with valid JSON, in smaller pieces if it was long."
            )
        try:
            arguments = tool.validate(call.arguments)
            checked = {
                key: guarded(value, tool.hints.get(key), self.guard) for key, value in arguments.items()
            }
        except ToolError:
            raise
        except Exception as error:
            raise Refused(f"The arguments could not be checked, so nothing was run: {error}") from error
        log.debug("allowed %s", call.name)
        return tool, checked

    def _find(self, name: str) -> Tool:
        if tool := self.tools.get(wire_name(name)):
            return tool
        if flag := self.grant_flag(name):
            self.emit(WarningLine("tool_not_granted", f"the model called {name}; grant it with {flag}"))
            raise Refused(f"{name} is not granted. Tell the user that it needs {flag}.")
        raise ToolError(f"There is no tool named {name!r}. The tools are: {', '.join(self.tools) or 'none'}.")

    async def _approved(self, tool: Tool, call: ToolCall) -> bool:
        if tool.name not in self.ask:
            return True
        if not self.approver:
            advice = "continue the session with the same --tools and --ask, and --approve or --deny"
            raise Paused(f"{tool.name} waits for approval: {advice}")
        return await self.approver(call)

    async def _run(self, tool: Tool, arguments: dict[str, Any], call: ToolCall, spent: list[Spent]) -> Result:
        progress = _Progress(call, self)
        context = ToolContext(
            self.guard, self.services, self.timeout, progress.send, partial(self.spawn, spent)
        )
        limit = asyncio.timeout(None if tool.self_timed else self.timeout)
        try:
            if not tool.read_only:
                await asyncio.sleep(0)  # Let a pending cancellation land before anything changes.
            async with limit:
                value = await tool.run(arguments, context)
            return value if isinstance(value, Result) else Result(value)
        except (Exception, SystemExit) as error:
            log.debug("%s failed", tool.name, exc_info=not isinstance(error, YokerError))
            timed_out = f"Timed out after {self.timeout:g} s (--tool-timeout). Ask for less at once."
            return Result(timed_out if limit.expired() else _explained(error), is_error=True)
        finally:
            context.cancelled.set()
            progress.close()

    def _message(
        self, call: ToolCall, result: Result, spent: Sequence[Spent] = ()
    ) -> tuple[ToolResultMessage, ToolExecutionEnd]:
        try:
            output = to_output(result, self.guard.redact)
        except Exception as error:
            return self._message(call, Result(f"The result cannot be shown: {error}", is_error=True))
        noted = {"sources": (output.details or {}).get("sources"), "spent": msgspec.to_builtins(spent)}
        metadata = {key: value for key, value in noted.items() if value} or None
        message = ToolResultMessage(output.content, call.id, call.name, result.is_error, now(), metadata)
        return message, ToolExecutionEnd(call.id, call.name, output, result.is_error)

    async def _abandon(
        self, waiting: list[ToolCall], running: list["asyncio.Task[ToolResultMessage]"]
    ) -> None:
        """Stop what runs, and close every call that has no result yet."""
        for task in running:
            task.cancel()
        ended = await asyncio.gather(*running, return_exceptions=True)
        not_run = Result("The turn was stopped before this call ran.", is_error=True)
        closed = []
        for index, call in enumerate(waiting):
            outcome = ended[index] if index < len(ended) else None
            closed.append(
                outcome if isinstance(outcome, ToolResultMessage) else self._message(call, not_run)[0]
            )
        self.transcript.add(*closed)


class _Progress:
    """Carries a tool's live output from any thread to the stream, redacted and bounded."""

    def __init__(self, call: ToolCall, dispatch: Dispatch) -> None:
        self._call, self._dispatch = call, dispatch
        self._loop = asyncio.get_running_loop()
        self._room = MAX_PROGRESS
        self._texts: list[str] = []

    def send(self, text: str) -> None:
        if self._room > 0:
            text = str(text)  # Plugins call this as they would `print`.
            self._room -= len(text) + 100
            self._texts.append(text)
            with suppress(RuntimeError):  # A tool's thread can outlive the loop.
                self._loop.call_soon_threadsafe(self._flush)

    def close(self) -> None:
        self._room = 0
        self._flush()

    def _flush(self) -> None:
        while self._texts:
            text = self._dispatch.guard.redact(well_formed(self._texts.pop(0)))[:MAX_BYTES]
            self._dispatch.emit(ProgressMessage(self._call.id, self._call.name, text))


def _denied(reason: str) -> Result:
    return Result(f"The user denied this call{f': {reason}' if reason else '.'}", is_error=True)


def _explained(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_explained, error.exceptions))
    if isinstance(error, YokerError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
