"""What can be typed where, read from the commands themselves."""

from typing import Any, Literal, NamedTuple, get_args, get_origin

import click

from yoke_py.cli.main import COMMANDS, load
from yoke_py.providers.table import VENDORS
from yoke_py.settings.options import OPTIONS
from yoke_py.tools import catalog

_TOOLS = (*catalog.GROUPS, "all", *catalog.BUILT_IN)
_WORDS = {
    "provider": tuple(VENDORS),
    "model": tuple(f"{name}/{vendor.default_model or ''}" for name, vendor in VENDORS.items()),
    "tools": _TOOLS,
    "ask": _TOOLS,
}


class Flag(NamedTuple):
    names: list[str]
    help: str
    takes_value: bool
    words: tuple[str, ...]
    files: bool
    commas: bool


class Verb(NamedTuple):
    name: str
    help: str
    flags: list[Flag]
    words: tuple[str, ...]
    """For its arguments. With none, they are files."""


def commands() -> list[Verb]:
    verbs = []
    for name, text in COMMANDS.items():
        command = load(name)
        parameters = command.get_params(click.Context(command, **command.context_settings))
        flags = [_flag(each) for each in parameters if isinstance(each, click.Option) and not each.hidden]
        words = [word for each in parameters if isinstance(each, click.Argument) for word in _words(each)]
        verbs.append(Verb(name, _short(text), flags, tuple(words)))
    return verbs


def _flag(option: click.Option) -> Flag:
    declared = OPTIONS.get(option.name or "")
    takes_value = not (option.is_flag or option.count)
    if declared:
        files = declared[1].path in ("always", "if_there")
    else:
        files = isinstance(option.type, click.Path | click.File) or option.metavar in ("FILE", "DIR", "PATH")
    names = [name for name in (*option.opts, *option.secondary_opts) if "_" not in name]
    commas = bool(declared and declared[1].commas)
    return Flag(names, _short(option.help or ""), takes_value, _words(option), files, commas)


def _words(parameter: click.Parameter) -> tuple[str, ...]:
    if isinstance(parameter.type, click.Choice):
        return tuple(map(str, parameter.type.choices))
    name = parameter.name or ""
    if isinstance(parameter, click.Argument):
        return ()
    return _WORDS.get(name) or (_literals(OPTIONS[name][0]) if name in OPTIONS else ())


def _literals(hint: Any) -> tuple[str, ...]:
    if get_origin(hint) is Literal:
        return get_args(hint)
    return tuple(word for part in get_args(hint) for word in _literals(part))


def _short(text: str) -> str:
    return " ".join(text.split()).partition(". ")[0].removesuffix(".")
