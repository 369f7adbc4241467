"""One source's raw values, checked and typed."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from yoke_py.errors import UsageError
from yoke_py.settings.options import DEFAULTS, OPTIONS, Option, PriceEntry, ProviderEntry, SearchEntry, key
from yoke_py.stream.values import loads

_FIELDS = {key(name): name for name in OPTIONS} | {name: name for name in OPTIONS}
_TABLES: dict[str, type[msgspec.Struct]] = {
    "providers": ProviderEntry,
    "prices": PriceEntry,
    "web_search": SearchEntry,
}
_TRUTHS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


def typed(raw: Mapping[str, Any], base: str, label: Callable[[str], str]) -> dict[str, Any]:
    """Relative paths are taken from `base`. `label` says how this source spells an option, for errors."""
    values = {}
    for given, value in raw.items():
        if not (name := _FIELDS.get(given)):
            raise UsageError(f"{label(given)}: no such setting{nearest(given, map(key, OPTIONS))}")
        try:
            values[name] = _value(name, value, base)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{label(given)}: {_explained(name, value, str(error))}") from None
    return values


def nearest(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word.lower().replace("-", "_"), list(known), n=1, cutoff=0.5)
    return f"; did you mean {close[0]}?" if close else ""


def _value(name: str, value: Any, base: str) -> Any:
    hint, option = OPTIONS[name]
    default = getattr(DEFAULTS, name)
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(default, tuple):
        items = value if isinstance(value, list | tuple) else [value]
        items = msgspec.convert([os.fspath(x) if isinstance(x, os.PathLike) else x for x in items], list[str])
        if option.commas:
            items = [part.strip() for item in items for part in item.split(",") if part.strip()]
        return tuple(_located(item, option, base) for item in items)
    if name == "param" and isinstance(value, str | list | tuple):
        value = dict(map(_parameter, [value] if isinstance(value, str) else value))
    elif isinstance(default, bool) and isinstance(value, str):
        value = _TRUTHS.get(value.strip().lower(), value)
    elif name == "max_turns" and isinstance(value, str) and value.isdigit():
        value = int(value)
    value = msgspec.convert(value, hint, strict=False)
    if value == math.inf:
        raise ValueError("give a finite number")
    if name == "plugins":
        return {
            k: _located(v, OPTIONS["with_"][1], base) if isinstance(v, str) else v for k, v in value.items()
        }
    return _located(value, option, base) if isinstance(value, str) else value


def _located(text: str, option: Option, base: str) -> str:
    if option.path == "no" or (option.path == "after_at" and not text.startswith("@")):
        return text
    if "\0" in text or not text:
        raise ValueError("that is no path")
    if option.path == "after_at":
        return "@" + os.path.join(base, os.path.expanduser(text[1:]))
    looks_like_one = not text.lstrip().startswith("{") and (
        "/" in text or text.endswith((".py", ".md", ".json"))
    )
    if option.path == "always" or looks_like_one or (option.metavar == "FILE|JSON" and "{" not in text):
        return os.path.normpath(os.path.join(base, os.path.expanduser(text)))
    return text


def _parameter(item: str) -> tuple[str, Any]:
    name, equals, text = item.partition("=")
    if not (name and equals):
        raise ValueError(f"{item!r} is not KEY=JSON")
    try:
        return name, loads(text)
    except ValueError:
        if re.fullmatch(r"[\w./:-]+", text):  # The shell has eaten the quotes of a word.
            return name, text
        raise ValueError(f"the value of {name} is not JSON") from None


def _explained(name: str, value: Any, error: str) -> str:
    if name in _TABLES and (unknown := re.search("unknown field `(.*?)`", error)):
        return f"no such key as {unknown[1]}{nearest(unknown[1], _TABLES[name].__struct_fields__)}"
    if name in _TABLES or not error.startswith(("Expected", "Invalid")):
        return error
    option = OPTIONS[name][1]
    if error.startswith("Invalid enum"):
        return (
            f"{value!r} is not valid. {option.help}" if name != "max_turns" else "give a number or unlimited"
        )
    return f"{value!r} is not valid: {error[0].lower()}{error[1:].replace('`', '').replace(' | null', '')}"
