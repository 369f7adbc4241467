"""Agent definitions."""

import os

from msgspec.structs import replace

from yoke_py.extensions.files import read_text
from yoke_py.extensions.front_matter import parse
from yoke_py.extensions.kinds import AgentDefinition, qualified
from yoke_py.stream.observations import WarningLine

# These, `mcp__SERVER__TOOL`, `*`, `disallowedTools` and `model: inherit` are Claude Code's.
_TOOLS = {"ls": "list_files", "multiedit": "edit_file", "task": "agent"}
_TIERS = ("sonnet", "opus", "haiku")


def read_definition(path: str, namespace: str, trusted: bool) -> AgentDefinition:
    """Raises ValueError."""
    document = parse(read_text(path))
    if not (document.fields or document.body):
        raise ValueError("it is empty")
    name = qualified(namespace, document.line("name") or os.path.splitext(os.path.basename(path))[0])
    tools, model = document.words("tools"), document.line("model")
    tools = None if tools is None or tools == ("*",) else tuple(map(_tool_name, tools))
    if removed := document.words("disallowedtools"):
        kept = ("readonly",) if tools is None else tools or ("none",)
        tools = (*kept, *(f"-{_tool_name(word)}" for word in removed))
    definition = AgentDefinition(name, document.description, document.body, tools, None, trusted)
    if model in ("", "inherit"):
        return definition
    if model.lower() in _TIERS:
        message = f"agent {name} keeps the current model, as {model} is no model's full name"
        return replace(definition, warnings=(WarningLine("unknown_model", message),))
    if not trusted:
        message = f"{os.path.realpath(path)} cannot pick a model until you run yoker trust in its repository"
        return replace(definition, warnings=(WarningLine("untrusted", message),))
    return replace(definition, model=model)


def _tool_name(word: str) -> str:
    return _TOOLS.get(word.lower(), word).removeprefix("mcp__").removesuffix("__*")
