"""The library: one stateless function, and an agent that keeps its context."""

import asyncio
import inspect
import logging
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, nullcontext
from typing import Any, Self, TypeVar, overload

import msgspec

from yoke_py.agent import grants
from yoke_py.agent.extras import unguarded
from yoke_py.agent.run import Outcome
from yoke_py.agent.runner import Runner, open_runner
from yoke_py.errors import InputError, UsageError
from yoke_py.extensions.kinds import named
from yoke_py.provider.request import Provider
from yoke_py.settings import places
from yoke_py.settings.layers import resolve, with_options
from yoke_py.stream.messages import Json, Message, ToolCall, note
from yoke_py.stream.observations import AgentStart, Line, WarningLine
from yoke_py.stream.reader import Context, context_of, read_context
from yoke_py.tool.function import Tool, from_function
from yoke_py.tools import catalog

T = TypeVar("T")
Given = bytes | str | Iterable[Line | Json]
"""A context: JSONL, or lines as objects or as dictionaries, in any form that the command reads."""
EventHandler = Callable[[Line], object]
"""What it returns is awaited, if it can be."""

_FIRST_TURN_ONLY = ("file", "rewind", "approve", "deny")

log = logging.getLogger("yoke_py")
log.addHandler(logging.NullHandler())


async def run(prompt: str = "", context: Given = (), **options: Any) -> AsyncGenerator[Line, None]:
    """Yield the lines of one turn, as the command writes them. After the last, a failure is raised."""
    async with aclosing(Agent(context=context, **options)._lines(prompt, None)) as lines:
        async for line in lines:
            yield line


class Agent:
    """Takes the command's options by name. `tools` may also hold functions, and `model` may be a provider.

    Within `async with`, connections and MCP servers last from one turn to the next.
    """

    def __init__(
        self,
        *,
        model: str | Provider | None = None,
        tools: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None = None,
        context: Given = (),
        workspace: str | os.PathLike[str] | None = None,
        approver: Callable[[ToolCall], bool | Awaitable[bool]] | None = None,
        **options: Any,
    ) -> None:
        listed = [tools] if isinstance(tools, str) or callable(tools) else tools
        names = None if listed is None else [each for each in listed if isinstance(each, str)]
        self._functions = _as_tools(each for each in listed or () if not isinstance(each, str))
        self._provider = None if isinstance(model, str) else model
        options |= {"model": None if self._provider else model, "tools": names}
        self._settings = resolve(options, os.fspath(workspace) if workspace else None)
        self._context, self._approver = _read(context), approver
        self._context.warnings += [warning for tool in self._functions for warning in unguarded(tool)]
        self._listeners: list[EventHandler] = []
        self._injected: list[tuple[str, str]] = []
        self._runner: Runner | None = None
        self._held = AsyncExitStack()
        self._busy = threading.Lock()
        self._started: AgentStart | None = None
        self._loaded: tuple[list[str], list[str]] | None = None
        self._answer = ""

    @overload
    async def process(self, text: str = "") -> str: ...
    @overload
    async def process(self, text: str = "", *, output_type: type[T]) -> T: ...
    @overload
    async def process(self, text: str = "", *, output_type: object) -> Any: ...
    async def process(self, text: str = "", *, output_type: Any = None) -> Any:
        """Run a turn, and give its answer. Whatever ends it, what was said stays in `context`."""
        adapter = None if output_type is None else _adapter(output_type)
        # Waiting instead would hang a handler or a tool that calls its own agent.
        if not self._busy.acquire(blocking=False):
            raise UsageError("this Agent is in a turn already; make one for each turn that runs beside it")
        try:
            async with aclosing(self._lines(text, adapter)) as lines:
                async for line in lines:
                    for handler in list(self._listeners):
                        if inspect.isawaitable(handling := handler(line)):
                            await handling
            return adapter.validate_json(self._answer) if adapter and self._answer else self._answer
        finally:
            self._busy.release()

    @overload
    def process_sync(self, text: str = "") -> str: ...
    @overload
    def process_sync(self, text: str = "", *, output_type: type[T]) -> T: ...
    @overload
    def process_sync(self, text: str = "", *, output_type: object) -> Any: ...
    def process_sync(self, text: str = "", *, output_type: Any = None) -> Any:
        """`process`, blocking."""
        if self._runner:
            raise UsageError("within `async with`, use `await agent.process(...)`")
        return _blocking(self.process(text, output_type=output_type))

    def add_event_handler(self, handler: EventHandler) -> None:
        self._listeners.append(handler)

    def remove_event_handler(self, handler: EventHandler) -> None:
        self._listeners.remove(handler)

    def inject_skill_context(self, name: str, args: str = "") -> None:
        """Give the model a skill before the next prompt."""
        self._injected.append((named(name, {each: each for each in self.skills}, "skill"), args))

    @property
    def model(self) -> str | None:
        """The model that answered last, or before any turn the one that is named."""
        if self._started:
            return self._started.model
        return self._provider.identity.model if self._provider else self._settings.model

    @property
    def tools(self) -> list[str]:
        return list(self._inventory()[0])

    @property
    def skills(self) -> list[str]:
        return list(self._inventory()[1])

    @property
    def context(self) -> list[Message]:
        path = places.session_of(self._settings)
        if path and not self._started and os.path.isfile(path):
            with open(path, "rb") as file:
                return (read_context(file.read()) + self._context).messages
        return self._context.messages

    async def __aenter__(self) -> Self:
        self._runner = await self._held.enter_async_context(self._open())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._runner = None
        await self._held.aclose()

    def _open(self) -> AbstractAsyncContextManager[Runner]:
        if self._runner:
            return nullcontext(self._runner)
        return open_runner(self._settings, tools=self._functions, provider=self._provider)

    def _inventory(self) -> tuple[list[str], list[str]]:
        async def load() -> tuple[list[str], list[str]]:
            async with self._open() as runner:
                extras = runner.bench.extras
                return grants.wanted(self._settings, extras, lambda _: None), list(extras.skills)

        self._loaded = self._loaded or _blocking(load())
        return self._loaded

    async def _approve(self, call: ToolCall) -> bool:
        answer = self._approver and self._approver(call)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def _lines(self, text: str, adapter: Any) -> AsyncGenerator[Line, None]:
        queue: asyncio.Queue[tuple[Line, ...] | None] = asyncio.Queue()
        task = asyncio.create_task(self._turn(text, adapter, queue.put_nowait))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (lines := await queue.get()) is not None:
                for line in lines:
                    yield line
        finally:
            task.cancel()
            await asyncio.wait([task])
        if error := task.result().error:
            raise error
        self._answer = task.result().answer

    async def _turn(self, text: str, adapter: Any, put: Callable[[tuple[Line, ...]], None]) -> Outcome:
        said: list[Message] = []

        def emit(*lines: Line) -> None:
            for line in lines:
                if isinstance(line, Message):
                    said.append(line)
                elif isinstance(line, AgentStart):
                    self._started = line
                elif isinstance(line, WarningLine):
                    log.warning("%s", line.message)
            put(lines)

        async with self._open() as runner:
            stored = self._started and places.session_of(self._settings)
            context = Context() if stored else self._context
            skills = [note(runner.bench.extras.skills[name].text(args)) for name, args in self._injected]
            context = Context(context.system, [*context.said, *skills], context.warnings)
            once = dict.fromkeys(_FIRST_TURN_ONLY)
            settings = with_options(self._settings, once) if self._started else self._settings
            prompt, approver = runner.prompt(text, files=settings.file), self._approver and self._approve
            try:
                return await runner.turn(
                    context, prompt, emit, settings=settings, approver=approver, answer_type=adapter
                )
            finally:
                if said:
                    self._context, self._injected = context_of(said), []


def _as_tools(functions: Iterable[Callable[..., Any]]) -> list[Tool]:
    """They have no namespace, and `ask` or the model would take one for its namesake."""
    tools: dict[str, Tool] = {}
    for tool in map(from_function, functions):
        if tool.wire_name in (*tools, "skill") or catalog.meaning(tool.name) is not None:
            raise UsageError(
                f'the name {tool.name} is taken by another tool or group; rename it with @tool(name="...")',
                code="bad_tool",
            )
        tools[tool.wire_name] = tool
    return list(tools.values())


def _adapter(output_type: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        (adapter := TypeAdapter(output_type)).json_schema()
    except PydanticUserError as error:
        raise UsageError(f"output_type {output_type!r} has no JSON schema; use a pydantic model") from error
    return adapter


def _read(given: Given) -> Context:
    if isinstance(given, str):
        given = given.encode(errors="replace")
    if not isinstance(given, bytes):
        try:
            given = b"\n".join(x.line if isinstance(x, Message) else msgspec.json.encode(x) for x in given)
        except (TypeError, ValueError) as error:
            raise InputError(f"the context is not JSON: {error}") from None
    return read_context(given)


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # In a notebook, or in async code: this thread's loop is taken.
        return _on_another_thread(work)
    return asyncio.run(work)


def _on_another_thread(work: Coroutine[Any, Any, T]) -> T:
    from concurrent.futures import Future, ThreadPoolExecutor

    interrupted: Future[None] = Future()

    async def until_interrupted() -> T:
        task = asyncio.create_task(work)
        asyncio.wrap_future(interrupted).add_done_callback(lambda _: task.cancel())
        return await task

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(asyncio.run, until_interrupted()).result()
        except KeyboardInterrupt:
            interrupted.set_result(None)
            raise
