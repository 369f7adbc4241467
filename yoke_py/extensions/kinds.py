"""Skills and agent definitions, once they are read."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec import Struct

from yoke_py.errors import UsageError
from yoke_py.guard.policy import Policy
from yoke_py.stream.observations import WarningLine

T = TypeVar("T")
MAX_NAME = 64


class Skill(Struct, frozen=True):
    name: str
    description: str
    text: Callable[[str], str]
    """The body as the model gets it, given the caller's arguments."""


class AgentDefinition(Struct, frozen=True):
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None
    model: str | None
    trusted: bool
    """One that is not can only narrow the tools."""
    warnings: tuple[WarningLine, ...] = ()
    """For whoever uses it."""


class Shelf(Struct, frozen=True):
    """A directory to load from. A `fence` is the repository that its files must stay in."""

    path: str
    namespace: str = ""
    fence: Policy | None = None
    named: bool = False
    """The user expects something on it."""


def named(name: str, among: Mapping[str, T], kind: str) -> T:
    """By its full name, or by a bare one that is unique across namespaces."""
    if name in among:
        return among[name]
    matches = candidates(name, among)
    if len(matches) == 1:
        return among[matches[0]]
    if matches:
        raise UsageError(f"the {kind} name {name} is ambiguous: use {' or '.join(matches)}")
    raise UsageError(f"no {kind} is named {name}; there are: {', '.join(among) or 'none'}")


def candidates(name: str, among: Iterable[str]) -> list[str]:
    """The full names that a name could mean, in any case and with or without a namespace."""
    return [full for full in among if name.lower() in (full.lower(), full.lower().rpartition(":")[2])]


def qualified(namespace: str, name: str) -> str:
    """Raises ValueError."""
    if len(name) > MAX_NAME or not name.isprintable():
        raise ValueError(f"its name must be at most {MAX_NAME} printable characters")
    return f"{namespace}:{name}" if namespace else name
