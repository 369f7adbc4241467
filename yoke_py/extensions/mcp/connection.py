"""A session with one server, through the official SDK."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.message import SessionMessage

from yoke_py.errors import ToolError, UsageError
from yoke_py.extensions.mcp.config import Server
from yoke_py.extensions.mcp.process import MAX_MESSAGE, ServerProcess
from yoke_py.stream.messages import Json
from yoke_py.version import __version__

log = logging.getLogger("yoke_py.mcp")
MAX_TOOLS = 1000
# With no handler at all, logging would print the SDK's tracebacks on stderr.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, server: Server, process: ServerProcess | None) -> None:
        self.name, self._server, self._process = name, server, process
        self._listed: asyncio.Future[list[types.Tool]] = asyncio.get_running_loop().create_future()
        self._refusal = ""
        # The SDK's task groups must be left by the task that entered them, and cancel it when they fail.
        self._task = asyncio.create_task(self._hold())

    async def tools(self, timeout: float) -> list[types.Tool]:
        """Raises UsageError."""
        await asyncio.wait([self._listed], timeout=timeout)
        if not self._listed.done():
            why = f"no answer within {timeout:g} s (startupTimeout)"
        elif error := self._listed.exception():
            why = _explained(error)
        else:
            return self._listed.result()
        message = f"the MCP server {self.name} did not start: {why}{await self._details()}"
        raise UsageError(message, code="mcp")

    async def call(self, name: str, arguments: Json, show: Callable[[str], None]) -> types.CallToolResult:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            show(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        self._refusal = ""
        if self._task.done():
            raise ToolError(f"The MCP server {self.name} has stopped{await self._details()}")
        try:
            return await self._client.call_tool(name, arguments, progress_callback=on_progress)
        except Exception as error:
            lost = isinstance(error, ConnectionClosedError)
            details = await self._details() if lost else self._refusal
            raise ToolError(f"The MCP server {self.name} failed: {_explained(error)}{details}") from error

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task], timeout=2)
        if self._listed.done():
            self._listed.exception()  # Or asyncio would report it as never retrieved.

    async def _details(self) -> str:
        return await self._process.last_words() if self._process else self._refusal

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                self._client = await self._connected(stack)
                self._listed.set_result(await _all_tools(self._client))
                await asyncio.Event().wait()
        except Exception as error:
            log.debug("the MCP server %s failed", self.name, exc_info=True)
            if not self._listed.done():
                self._listed.set_exception(error)

    async def _connected(self, stack: AsyncExitStack) -> Client:
        info = types.Implementation(name="yoker", version=__version__)
        client = partial(Client, client_info=info, validate_tool_results=False)
        if not self._process:
            return await stack.enter_async_context(client(self._over_http()))
        # The handshake comes first, as the probe for the newer protocol crashes servers on an early SDK.
        try:
            return await stack.enter_async_context(client(_over_pipes(self._process), mode="legacy"))
        except Exception as error:
            if not isinstance(first := _first(error), MCPError) or isinstance(first, ConnectionClosedError):
                raise
        return await stack.enter_async_context(client(_over_pipes(self._process)))

    @asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            """The SDK reports a refusal without its status."""
            if response.request.method == "POST":
                self._refusal = f" (HTTP {response.status_code})" if response.is_error else ""

        async with (
            httpx2.AsyncClient(
                headers=self._server.headers, timeout=None, event_hooks={"response": [note]}
            ) as http,
            streamable_http_client(
                self._server.url,
                http_client=http,
                max_sse_event_size=MAX_MESSAGE,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams


async def _all_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools, cursor = [], None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it lists over {MAX_TOOLS} tools")
        if not (cursor := page.next_cursor):
            return tools


@asynccontextmanager
async def _over_pipes(process: ServerProcess) -> AsyncIterator[Any]:
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](0)

    async def read() -> None:
        with received, suppress(anyio.BrokenResourceError):
            async for line in process.lines():
                try:
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError:
                    log.debug("an MCP server wrote a line that is no message")  # Many print a banner.
                else:
                    await received.send(SessionMessage(message))

    async def write() -> None:
        async for each in to_send:
            process.send(each.message.model_dump_json(by_alias=True, exclude_unset=True))

    with incoming, outgoing, to_send:
        async with anyio.create_task_group() as group:
            group.start_soon(read)
            group.start_soon(write)
            yield incoming, outgoing
            group.cancel_scope.cancel()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _explained(error: BaseException) -> str:
    error = _first(error)
    cause = error.__cause__ if isinstance(error, ConnectionClosedError) else None
    return " ".join(str(cause or error).split()) or type(cause or error).__name__
