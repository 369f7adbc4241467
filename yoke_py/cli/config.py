"""`yoker config`."""

import os
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from yoke_py.agent.services import guard_for
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.tables import show
from yoke_py.guard.redact import PLACEHOLDER, Redactor, is_secret_name
from yoke_py.settings.options import GROUPS, OPTIONS, Settings, flag, key, variable
from yoke_py.stream.messages import Json

Keys = tuple[str, ...]


@click.command("config", cls=Command, settings=GROUPS)
def command(**options: Any) -> None:
    """Show each setting as a run with these options would have it, and where it comes from.

    Keys are masked. A pipe gets JSONL.
    """
    settings = settings_from(options)
    redact = guard_for(settings).redact
    rows = [
        row | {"origin": _origin(settings, name, keys)}
        for name, (_, option) in OPTIONS.items()
        if option.where != "flag" or settings.layer_of(name)
        for keys, row in entries(name, getattr(settings, name), redact).items()
    ]
    show(rows, ("key", "value", "origin"))


def entries(name: str, value: Any, redact: Redactor) -> dict[Keys, Json]:
    """A row for a setting, or for each entry of its table, with secrets masked."""
    return {
        keys: {"key": ".".join((key(name), *keys)), "value": _masked(keys, leaf, redact)}
        for keys, leaf in _leaves(name, value).items()
    }


def _leaves(name: str, value: Any) -> dict[Keys, Any]:
    def below(keys: Keys, node: Any) -> Iterator[tuple[Keys, Any]]:
        if isinstance(node, dict) and node and name != "schema":
            for part, item in node.items():
                yield from below((*keys, part), item)
        else:
            yield keys, node

    return dict(below((), msgspec.to_builtins(value)))


def _masked(keys: Keys, value: Any, redact: Redactor) -> Any:
    last = keys[-1] if keys else ""
    secret = last != "key_env" and (is_secret_name(last) or last.lower() == "authorization")
    return PLACEHOLDER if secret and isinstance(value, str) else redact.json(value)


def _origin(settings: Settings, name: str, keys: Keys) -> str:
    for layer in settings.layers:
        if name in layer.values and keys in _leaves(name, layer.values[name]):
            file = os.fsencode(layer.origin).decode(errors="replace")
            return {"flag": flag(name), "variable": variable(name), "file": file}[layer.kind]
    return "default"
