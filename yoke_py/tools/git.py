"""The `git` tool. Every plain turn imports this for its schema, so the work is in `git_reader`."""

from typing import Annotated, Literal

from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Text


@tool(read_only=True)
async def git(
    context: ToolContext,
    operation: Literal["status", "log", "diff", "show", "branch", "blame"],
    args: Annotated[list[str] | None, Text()] = None,
) -> str:
    """Read the git repository. One word per item of args, e.g. ["-5", "--stat"]."""
    from yoke_py.tools.git_reader import read

    return await read(operation, args or [], context.guard)
