"""Markers say what a parameter is. The guard goes by them, never by a tool's name."""

import copy
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from yoke_py.errors import Refused
from yoke_py.guard.gate import Guard

ONLY_IN_A_MODEL = (
    "pydantic's Field and limits work only inside a model; use Annotated[int, msgspec.Meta(ge=1)]"
)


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
    for each in _within(hint):
        if isinstance(each, Marker):
            yield each
        elif isinstance(each, type) and issubclass(each, Marker):
            yield each()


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
        for each in filter(_is_mapping, _within(hint, until=_is_mapping)):
            value = _entries_guarded(value, each, guard)
        return value
    if isinstance(value, list | set | frozenset) or type(value) is tuple:
        return type(value)(_fields_guarded(item, hint, guard) for item in value)
    kind: Any = type(value)
    fields = {name: guarded(getattr(value, name), each, guard) for name, each in _field_hints(kind).items()}
    # msgspec leaves a dataclass's defaults on its class, where neither `vars` nor its own encoder finds them.
    own = getattr(value, "__dict__", fields)
    changes = {name: item for name, item in fields.items() if name not in own or item != getattr(value, name)}
    return _replaced(value, changes) if changes else value


def _entries_guarded(value: dict[Any, Any], mapping: Any, guard: Guard) -> dict[Any, Any]:
    if _is_typeddict(kind := get_origin(mapping) or mapping):
        return {key: guarded(item, _field_hints(kind).get(key), guard) for key, item in value.items()}
    keys, items = get_args(mapping) or (None, None)
    if any(type(marker) is not Text for marker in markers(keys)):
        raise Refused("the keys of a mapping cannot be guarded; take a list instead")
    return {key: _fields_guarded(item, items, guard) for key, item in value.items()}


def _replaced(value: Any, changes: dict[str, Any]) -> Any:
    if hasattr(value, "model_copy"):
        return value.model_copy(update=changes)
    if hasattr(value, "_replace"):
        return value._replace(**changes)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **changes)
    value = copy.copy(value)
    for name, item in changes.items():
        object.__setattr__(value, name, item)
    return value


@cache
def _field_hints(kind: Any) -> dict[str, Any]:
    if hasattr(kind, "model_fields"):
        return {
            name: Annotated[(field.annotation, *field.metadata, None)]
            for name, field in kind.model_fields.items()
        }
    if _is_typeddict(kind):
        return get_type_hints(kind, include_extras=True)
    names = _field_names(kind)
    hints = get_type_hints(kind, include_extras=True) if names else {}
    return {name: hints.get(name, Any) for name in names}


def _field_names(kind: Any) -> Sequence[str]:
    """Of a dataclass, an attrs class, a msgspec struct or a named tuple."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if hasattr(kind, "__attrs_attrs__"):
        return [field.name for field in kind.__attrs_attrs__]
    return getattr(kind, "__struct_fields__", getattr(kind, "_fields", ()))


def _parts(hint: Any) -> tuple[Any, ...]:
    """What is in a type's brackets, and what a NewType or a `type` statement stands for."""
    aliased = (getattr(hint, name) for name in ("__supertype__", "__value__") if hasattr(hint, name))
    return (*get_args(hint), *aliased)


def _within(hint: Any, until: Callable[[Any], bool] = lambda _: False) -> Iterator[Any]:
    """The type and all its parts, leaving those that `until` picks unopened."""
    waiting, seen = [hint], {}
    while waiting:
        if id(each := waiting.pop()) not in seen:  # An alias can hold itself.
            seen[id(each)] = each
            yield each
            waiting += () if until(each) else reversed(_parts(each))


def _is_typeddict(kind: Any) -> bool:
    """`typing`'s own test does not know those of `typing_extensions`, which pydantic asks for."""
    return isinstance(kind, type) and hasattr(kind, "__required_keys__")


def _is_mapping(hint: Any) -> bool:
    kind = get_origin(hint) or hint
    return isinstance(kind, type) and issubclass(kind, Mapping)


def check_hint(hint: Any, holders: tuple[Any, ...] = ()) -> None:
    """Raises TypeError for a type that would not be checked as its author means."""
    in_model = any(hasattr(holder, "model_fields") for holder in holders)
    if isinstance(hint, Marker) or (isinstance(hint, type) and issubclass(hint, Marker)):
        raise TypeError("a marker is no type; write it as in Annotated[str, Path()]")
    for each in _within(hint):
        if get_origin(each) is tuple and len({_rules(item) for item in get_args(each) if item != ...}) > 1:
            raise TypeError("a marker would hold for every item of the tuple; use a NamedTuple")
        if not isinstance(each, type):
            if not in_model and type(each).__module__.startswith(("pydantic.", "annotated_types")):
                raise TypeError(ONLY_IN_A_MODEL)
        elif not in_model and dataclasses.is_dataclass(each) and hasattr(each, "__pydantic_validator__"):
            raise TypeError("a pydantic dataclass would not be validated; use a BaseModel")
        elif each not in holders:
            for field in _field_hints(each).values():
                check_hint(field, (*holders, each))


def _rules(hint: Any) -> frozenset[tuple[type, bool]]:
    return frozenset((type(x), getattr(x, "write", False)) for x in markers(hint) if type(x) is not Text)


def is_unmarked_text(hint: Any, holders: tuple[Any, ...] = ()) -> bool:
    """Whether a string can reach the tool through this type with no marker having said what it is."""
    if any(markers(hint)) or hint in holders:
        return False
    if hint in (str, Any, list, dict) or (isinstance(hint, type) and issubclass(hint, os.PathLike)):
        return True
    if isinstance(hint, type):
        inner = tuple(_field_hints(hint).values())
    else:
        inner = _parts(hint)[1:] if _is_mapping(hint) else _parts(hint)  # Keys cannot be marked.
    return any(is_unmarked_text(each, (*holders, hint)) for each in inner)
