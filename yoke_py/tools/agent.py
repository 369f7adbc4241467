"""Handing work to a subagent."""

from typing import Annotated

from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Text


@tool(self_timed=True)
async def agent(
    context: ToolContext,
    prompt: Annotated[str, Text("The whole task: the subagent sees nothing of this conversation")],
    name: Annotated[str, Text("An agent definition to use")] = "",
) -> str:
    """Give a task to a subagent with a context of its own, and get its answer."""
    return await context.spawn(prompt, name or None)
