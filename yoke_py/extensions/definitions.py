"""Agent definitions."""

import os
import re

from yoke_py.extensions.files import read_text
from yoke_py.extensions.front_matter import parse
from yoke_py.extensions.kinds import AgentDefinition, qualified


def read_definition(path: str, namespace: str, trusted: bool) -> AgentDefinition:
    """Raises ValueError."""
    document = parse(read_text(path))
    if not (document.fields or document.body):
        raise ValueError("it is empty")
    name = qualified(namespace, document.line("name") or os.path.splitext(os.path.basename(path))[0])
    tools, model = document.words("tools"), document.line("model")
    # `mcp__SERVER__TOOL`, `disallowedTools` and `model: inherit` are Claude Code's.
    if removed := document.words("disallowedtools"):
        kept = ("readonly",) if tools is None else tools or ("none",)
        tools = (*kept, *(f"-{word}" for word in removed))
    tools = tools and tuple(re.sub("^(-?)mcp__", r"\1", word) for word in tools)
    chosen = None if model in ("", "inherit") else model
    return AgentDefinition(name, document.description, document.body, tools, chosen, trusted)
