"""Markers say what a parameter is. The guard goes by them, never by a tool's name."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from yoke_py.errors import Refused
from yoke_py.guard.gate import Guard


class Marker:
    def __init__(self, description: str = "") -> None:
        self.description = description

    def check(self, value: str, guard: Guard) -> str:
        """The value that the tool gets. Raises Refused."""
        return value


class Text(Marker):
    """Plain text, which the guard has no rule for."""


class Path(Marker):
    """A file or directory. The tool gets it absolute, with symlinks resolved."""

    def __init__(self, description: str = "", *, write: bool = False) -> None:
        super().__init__(description)
        self.write = write

    def check(self, value: str, guard: Guard) -> str:
        return guard.path(value, write=self.write)


class Url(Marker):
    """An http or https address."""

    def check(self, value: str, guard: Guard) -> str:
        return guard.url(value)


class Query(Marker):
    """Words that leave the machine, for a search engine or the like."""

    def check(self, value: str, guard: Guard) -> str:
        return guard.query(value)


def markers(hint: Any) -> Iterator[Marker]:
    """The markers of a type, on it or anywhere within its brackets."""
    for each in get_args(hint):
        if isinstance(each, Marker):
            yield each
        elif isinstance(each, type) and issubclass(each, Marker):
            yield each()
        else:
            yield from markers(each)


def guarded(value: Any, hint: Any, guard: Guard) -> Any:
    """The value with each marked string in it checked, however deep it lies."""
    if value is None:
        return None
    for marker in markers(hint):
        if type(marker) is not Text:
            value = _checked(value, marker, guard)
    return _fields_guarded(value, hint, guard)


def _checked(value: Any, marker: Marker, guard: Guard) -> Any:
    if isinstance(value, str):
        return marker.check(value, guard)
    if isinstance(value, os.PathLike):
        return type(value)(marker.check(os.fspath(value), guard))  # type: ignore[call-arg]
    if isinstance(value, list | tuple | set | frozenset):
        return type(value)(_checked(item, marker, guard) for item in value)
    if isinstance(value, dict):
        return {key: _checked(item, marker, guard) for key, item in value.items()}
    if value is None:
        return None
    raise Refused(f"a {type(marker).__name__} parameter must be a string, not {type(value).__name__}")


def _fields_guarded(value: Any, hint: Any, guard: Guard) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, dict):
        fields = {name: each for kind in _typed_dicts(hint) for name, each in _field_hints(kind).items()}
        if any(any(markers(get_args(each)[0])) for each in _mappings(hint)):
            raise Refused("the keys of a mapping cannot be guarded; take a list instead")
        return {
            key: guarded(item, fields[key], guard) if key in fields else _fields_guarded(item, hint, guard)
            for key, item in value.items()
        }
    if isinstance(value, list | set | frozenset) or type(value) is tuple:
        return type(value)(_fields_guarded(item, hint, guard) for item in value)
    kind: Any = type(value)
    changes = {name: guarded(getattr(value, name), each, guard) for name, each in _field_hints(kind).items()}
    return _replaced(value, changes) if changes else value


def _replaced(value: Any, changes: dict[str, Any]) -> Any:
    if hasattr(value, "model_copy"):
        return value.model_copy(update=changes)
    if dataclasses.is_dataclass(value):
        import copy

        value = copy.copy(value)
        for name, item in changes.items():
            object.__setattr__(value, name, item)
        return value
    return type(value)(**changes)


@cache
def _field_hints(kind: Any) -> dict[str, Any]:
    if hasattr(kind, "model_fields"):
        return {
            name: Annotated[(field.annotation, *field.metadata, None)]
            for name, field in kind.model_fields.items()
        }
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    else:
        names = getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", [])
    hints = get_type_hints(kind, include_extras=True) if names or is_typeddict(kind) else {}
    return {name: hints.get(name, Any) for name in names} or hints


def _within(hint: Any) -> Iterator[Any]:
    yield hint
    for each in get_args(hint):
        yield from _within(each)


def _typed_dicts(hint: Any) -> Iterator[Any]:
    return (each for each in _within(hint) if is_typeddict(each))


def _mappings(hint: Any) -> Iterator[Any]:
    return (each for each in _within(hint) if get_origin(each) in (dict, Mapping) and get_args(each))


def is_unmarked_text(hint: Any) -> bool:
    """Whether a string can reach the tool through this type with no marker having said what it is."""
    if any(markers(hint)):
        return False
    if get_origin(hint) in (Annotated, Union, UnionType, list, set, frozenset, tuple):
        return any(is_unmarked_text(each) for each in get_args(hint))
    return hint is str or (isinstance(hint, type) and issubclass(hint, os.PathLike))
