"""Skills and agent definitions, once they are read."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from yoke_py.errors import UsageError

T = TypeVar("T")


class Skill(NamedTuple):
    name: str
    description: str
    text: Callable[[str], str]
    """The body as the model gets it, given the caller's arguments."""


class AgentDefinition(NamedTuple):
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None
    model: str | None
    trusted: bool
    """One that is not can only narrow the tools."""


def named(name: str, among: Mapping[str, T], kind: str) -> T:
    """By its full name, or by a bare one that is unique across namespaces."""
    if name in among:
        return among[name]
    matches = [full for full in among if name.lower() in (full.lower(), full.lower().rpartition(":")[2])]
    if len(matches) == 1:
        return among[matches[0]]
    if matches:
        raise UsageError(f"the {kind} name {name} is ambiguous: use {' or '.join(matches)}")
    raise UsageError(f"no {kind} is named {name}; there are: {', '.join(among) or 'none'}")
