"""A plain function as a tool: the schema from its signature, the description from its docstring."""

import copy
import inspect
import os
import re
from collections.abc import Awaitable, Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar, get_args, get_type_hints, overload

import msgspec
from msgspec import Struct

from yoke_py.errors import ToolError, UsageError
from yoke_py.stream.messages import Json
from yoke_py.tool.context import ToolContext
from yoke_py.tool.markers import ONLY_IN_A_MODEL, check_hint, markers
from yoke_py.tool.schema import schema_of
from yoke_py.tool.threads import in_thread

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS = "__yoker_tool__"
_WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Tool(Struct, frozen=True):
    name: str
    """With its namespace, as `pkg:tool`."""
    description: str
    parameters: Json
    validate: Callable[[Json], dict[str, Any]]
    """The model's arguments to the function's, defaults filled in. Raises ToolError."""
    run: Callable[[dict[str, Any], ToolContext], Awaitable[Any]]
    hints: dict[str, Any] = {}
    """Each parameter's type, with its markers."""
    read_only: bool = False
    self_timed: bool = False

    @property
    def wire_name(self) -> str:
        return wire_name(self.name)


def wire_name(name: str) -> str:
    """The name in a form that every provider takes."""
    if _WIRE_NAME.fullmatch(name):
        return name
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name.replace(":", "__"))
    safe = safe if re.match("[A-Za-z_]", safe) else f"_{safe}"
    if len(safe) > 64:
        import zlib

        return f"{safe[:55]}_{zlib.crc32(safe.encode()):08x}"
    return safe


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    self_timed: bool = False,
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    self_timed: bool = False,
) -> Any:
    """Name or describe a tool. The function stays as it is.

    `read_only` lets it run beside other calls and under `--plan`. `self_timed` exempts it from
    `--tool-timeout`.
    """

    def mark(function: Any) -> Any:
        if not callable(function):
            raise TypeError('@tool takes its options by name: @tool(name="...")')
        function = partial(function) if inspect.ismethod(function) else function  # It takes no attribute.
        flags = {"read_only": read_only, "self_timed": self_timed}
        setattr(function, OPTIONS, {"name": name, "description": description, **flags})
        return function

    return mark if function is None else mark(function)


def from_function(function: Callable[..., Any], namespace: str = "", variable: str = "") -> Tool:
    """`variable` is the name that a module has it under, which a callable object does not know."""
    options, inner = getattr(function, OPTIONS, {}), _unbound(function)
    own_name = options.get("name") or variable or getattr(inner, "__name__", type(inner).__name__)
    name = f"{namespace}:{own_name}" if namespace else own_name
    try:
        return _built(function, name, options)
    except Exception as error:  # Annotations are the author's code, and can raise anything.
        raise UsageError(f"{name} cannot be a tool: {error}", code="bad_tool") from error


def description_of(function: Callable[..., Any]) -> str:
    given = getattr(function, OPTIONS, {}).get("description")
    return given or inspect.cleandoc(_routine(function).__doc__ or _unbound(function).__doc__ or "")


def _unbound(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unbound(function.func) if isinstance(function, partial) else function


def _routine(function: Callable[..., Any]) -> Callable[..., Any]:
    inner = _unbound(function)
    return inner if inspect.isroutine(inner) else type(inner).__call__


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    bound = function.keywords if isinstance(function, partial) else ()  # The model may not override these.
    parameters = {
        key: each for key, each in inspect.signature(function).parameters.items() if key not in bound
    }
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters.values()):
        raise TypeError("every parameter must have a name to call it by; no *args, **kwargs or /")
    return parameters


def _hints(routine: Callable[..., Any], parameters: dict[str, inspect.Parameter]) -> dict[str, Any]:
    """Of the parameters alone: the return type may well be imported only for type checkers."""
    given = {
        key: Any if each.annotation is each.empty else each.annotation for key, each in parameters.items()
    }
    names = getattr(inspect.unwrap(routine), "__globals__", {})
    return get_type_hints(SimpleNamespace(__annotations__=given), names, include_extras=True)


def _built(function: Callable[..., Any], name: str, options: dict[str, Any]) -> Tool:
    target, description, parameters = _routine(function), description_of(function), _parameters(function)
    if isinstance(function, type):
        raise TypeError("it is a class; give an instance")
    if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
        raise TypeError("it yields; return the result, and show progress through a ToolContext")
    hints = _hints(target, parameters)
    wants_context = [key for key, hint in hints.items() if ToolContext in (hint, *get_args(hint))]
    hints = {key: hint for key, hint in hints.items() if key not in wants_context}
    defaults = {key: each.default for key in hints if (each := parameters[key]).default is not each.empty}
    fields = [(key, hint, msgspec.UNSET) if key in defaults else (key, hint) for key, hint in hints.items()]
    if any(type(default).__name__ == "FieldInfo" for default in defaults.values()):
        raise TypeError(ONLY_IN_A_MODEL)
    for hint in hints.values():
        check_hint(hint)
    shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)

    async def run(arguments: dict[str, Any], context: ToolContext) -> Any:
        call = partial(function, **arguments, **dict.fromkeys(wants_context, context))
        value = call() if inspect.iscoroutinefunction(target) else await in_thread(call)
        return await value if inspect.isawaitable(value) else value

    schema = _described(schema_of(shape), hints, defaults)
    flags = {key: options.get(key, False) for key in ("read_only", "self_timed")}
    return Tool(name, description, schema, partial(_validated, shape, defaults), run, hints, **flags)


def _described(schema: Json, hints: dict[str, Any], defaults: dict[str, Any]) -> Json:
    del schema["additionalProperties"]
    for key, described in schema["properties"].items():
        if (
            key in defaults
            and len(options := described.get("anyOf", ())) == 2
            and {"type": "null"} in options
        ):
            # Leaving it out says the same as null, in fewer tokens and with less for a model to get wrong.
            described |= next(each for each in described.pop("anyOf") if each != {"type": "null"})
        texts = [marker.description for marker in markers(hints[key])]
        texts += [each for each in getattr(hints[key], "__metadata__", ()) if isinstance(each, str)]
        if text := next(filter(None, texts), None):
            described["description"] = text
        if isinstance(defaults.get(key), str | int | float) and defaults[key]:
            described["default"] = defaults[key]
    return schema


def _validated(shape: type[msgspec.Struct], defaults: dict[str, Any], arguments: Json) -> dict[str, Any]:
    # Models write null for a parameter they mean to leave out, and "5" for 5.
    given = {key: value for key, value in arguments.items() if value is not None or key not in defaults}
    try:
        checked = msgspec.convert(given, shape, strict=False, dec_hook=_foreign_value)
    except msgspec.ValidationError as error:
        expected = ", ".join(shape.__struct_fields__) or "none"
        raise ToolError(f"Invalid arguments: {error}. The parameters are: {expected}.") from None
    return {
        key: getattr(checked, key) if key in given else copy.copy(defaults[key])
        for key in shape.__struct_fields__
    }


def _foreign_value(kind: Any, value: Any) -> Any:
    return kind(value) if issubclass(kind, os.PathLike) else kind.model_validate(value)
