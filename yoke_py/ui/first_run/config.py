"""Writing the choice into the user's file, with its comments and its other settings left as they are."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import tomlkit
from tomlkit.items import Table

from yoke_py.errors import UsageError
from yoke_py.guard.files import replace_file
from yoke_py.providers.table import ALIASES


def save(path: str, provider: str, model: str, entry: Mapping[str, str], retired: Collection[str]) -> None:
    """`entry` joins the provider's table. The `retired` keys become comments."""
    path = os.path.realpath(path)  # It may be a link into a repository of dotfiles.
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        before = ""
        if os.path.exists(path):
            with open(path, encoding="utf-8-sig", newline="") as file:
                before = file.read()
        after = edited(before.replace("\r\n", "\n"), provider, model, entry, retired)
        replace_file(path, after.replace("\n", "\r\n" if "\r\n" in before else "\n").encode(), mode=0o600)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}", code="config") from None


def edited(text: str, provider: str, model: str, entry: Mapping[str, str], retired: Collection[str]) -> str:
    document: Any = tomlkit.parse(text if text.endswith("\n") or not text else f"{text}\n")
    kept = [tomlkit.dumps({key: document.pop(key)}) for key in retired if key in document]
    if "provider" in document:
        document["provider"], document["model"] = provider, model
    else:
        document["model"] = f"{provider}/{model}"
    if entry:
        providers = document.setdefault("providers", tomlkit.table(is_super_table=True))
        name = next((each for each in providers if ALIASES.get(each, each) == provider), provider)
        if name not in providers:
            providers[name] = tomlkit.table() if _takes_tables(providers) else tomlkit.inline_table()
        for key, value in entry.items():
            providers[name][key] = value
    comments = "".join(f"# {line}\n" for each in kept for line in each.splitlines())
    head = f"# These went with the model that was set before:\n{comments}\n" if kept else ""
    return head + tomlkit.dumps(document)


def _takes_tables(providers: Any) -> bool:
    """Not so `providers = {...}`, nor dotted keys, where a new header would swallow the keys after it."""
    return isinstance(providers, Table) and not any(
        key and key.is_dotted() for key, _ in providers.value.body
    )
