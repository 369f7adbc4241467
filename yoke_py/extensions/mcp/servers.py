"""Starts all servers side by side, and stops them with the run."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from importlib.util import find_spec

from yoke_py.errors import UsageError, missing_extra
from yoke_py.extensions.mcp.config import Server, read_servers
from yoke_py.extensions.mcp.process import ServerProcess
from yoke_py.guard.gate import Guard
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Children
from yoke_py.guard.sandbox.environment import child_environment
from yoke_py.stream.observations import Warn, WarningLine
from yoke_py.tool.function import Tool


async def start_servers(
    files: Sequence[str], guard: Guard, stack: AsyncExitStack, timeout: float | None, warn: Warn
) -> list[Tool]:
    """`timeout` cuts each server's own time to start. Raises UsageError."""
    if not (servers := read_servers(files, os.environ)):
        return []
    if not find_spec("mcp"):
        raise missing_extra("mcp")
    guard.redact.add(secret for server in servers.values() for secret in server.secrets())
    processes = await _launched(servers, guard.policy, stack)
    # The SDK takes a second to import, which the processes spend starting.
    from yoke_py.extensions.mcp.connection import Connection
    from yoke_py.extensions.mcp.tools import as_tool

    connections = [Connection(name, server, processes.get(name)) for name, server in servers.items()]
    stack.push_async_callback(lambda: asyncio.gather(*(each.close() for each in connections)))
    limits = [min(each.startup_timeout, timeout or each.startup_timeout) for each in servers.values()]
    waits = [asyncio.create_task(each.tools(limit)) for each, limit in zip(connections, limits, strict=True)]
    try:
        listings = await asyncio.gather(*waits)
    finally:
        for wait in waits:
            wait.cancel()
    tools = []
    for connection, listing in zip(connections, listings, strict=True):
        for listed in listing:
            try:
                tools.append(as_tool(connection, listed, guard.redact))
            except ValueError as error:
                warn(WarningLine("skipped", f"skipped the MCP tool {connection.name}:{listed.name}: {error}"))
    return tools


async def _launched(
    servers: Mapping[str, Server], policy: Policy, stack: AsyncExitStack
) -> dict[str, ServerProcess]:
    processes: dict[str, ServerProcess] = {}
    if not (local := {name: server for name, server in servers.items() if server.command}):
        return processes
    children = Children()
    stack.callback(children.close)
    stack.push_async_callback(lambda: asyncio.gather(*(each.stop() for each in processes.values())))
    for name, server in local.items():
        process, environment = ServerProcess(), child_environment(policy) | server.env
        try:
            await process.start(
                children, [server.command, *server.args], server.cwd or policy.workspace, environment
            )
        except (OSError, ValueError) as error:
            why = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            raise UsageError(f"the MCP server {name} did not start: {why}", code="mcp") from None
        processes[name] = process
    return processes
