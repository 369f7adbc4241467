"""Facts that outlast a session."""

from typing import Annotated

from yoke_py.errors import Refused, ToolError
from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Text

Key = Annotated[str, Text("A short name")]


def remember(context: ToolContext, key: Key, value: Annotated[str, Text()]) -> str:
    """Keep a fact for later sessions. It replaces any under the same key."""
    if context.guard.redact(text := f"{key} {value}") != text:
        raise Refused("That holds a secret, and memories go into later prompts. Leave the secret out.")
    context.memory.remember(key, value)
    return f"Remembered {key}."


@tool(read_only=True)
def recall(context: ToolContext, key: Key) -> str:
    """Get the fact kept under a key."""
    if (value := context.memory.entries().get(key)) is None:
        raise _unknown(key)
    return value


@tool(read_only=True)
def list_memories(context: ToolContext) -> dict[str, str]:
    """List every kept fact, with its key."""
    return context.memory.entries()


def forget(context: ToolContext, key: Key) -> str:
    """Delete the fact kept under a key."""
    if not context.memory.forget(key):
        raise _unknown(key)
    return f"Forgot {key}."


def _unknown(key: str) -> ToolError:
    return ToolError(f"Nothing is remembered under {key!r}. list_memories shows the keys.")
