"""An MCP server on the official SDK. Given a listening socket's descriptor, it serves HTTP there."""

import asyncio
import os
import socket
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("test")


class Point(BaseModel):
    x: int
    y: int


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def add(point: Point, context: Context, scale: int = 1) -> int:
    """Add a point's parts."""
    await context.report_progress(1, 2, "halfway")
    return (point.x + point.y) * scale


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
def flood() -> str:
    return "line\n" * 100_000


@server.tool()
def picture() -> Image:
    return Image(data=b"\x89PNG\r\n\x1a\n", format="png")


@server.tool()
def refuse() -> str:
    raise ToolError("not today")


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def crash() -> str:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(7)


if len(sys.argv) > 1:
    import uvicorn

    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
