"""What a command may do where. Every sandbox is built from this one description."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from yoke_py.guard.sandbox.children import Spawn


class Access(Enum):
    NONE = "none"
    READ = "read"
    WRITE = "write"


class Layout(NamedTuple):
    rules: Mapping[str, Access]
    """Paths that exist, parents first. The deepest rule holds, and where there is none, READ."""
    firm: frozenset[str] = frozenset()
    """Rules inside a writable directory that must hold whatever it costs, as no copy is kept to put back."""
    stand_ins: Mapping[str, str] = {}
    """What to show in place of a hidden path."""
    network: bool = False
    foreign_owner: bool = False
    """Root works in another user's directory, as in a CI container, and must override file modes."""


class Sandbox(Protocol):
    name: str
    guards_inside: bool
    """Whether it can hide and protect paths inside a writable directory."""

    def confine(self, argv: Sequence[str], layout: Layout) -> tuple[Sequence[str], Spawn]: ...


def ancestors(path: str) -> Iterator[str]:
    """Nearest first."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def access_at(path: str, rules: Mapping[str, Access]) -> Access:
    return next((rules[each] for each in (path, *ancestors(path)) if each in rules), Access.READ)
