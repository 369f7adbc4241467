"""Names, groups and aliases. A tool's module is imported only when the tool is granted."""

from collections.abc import Collection, Iterable
from functools import cache
from importlib import import_module

from yoke_py.errors import UsageError
from yoke_py.tool.function import Tool, from_function, wire_name

_MODULES = {
    "read": ("read_file", "exists"),
    "find": ("list_files", "search"),
    "git": ("git",),
    "write": ("write_file", "edit_file", "mkdir"),
    "shell": ("bash", "nu"),
    "web": ("web_search", "web_fetch"),
    "memory": ("remember", "recall", "list_memories", "forget"),
    "agent": ("agent",),
}
BUILT_IN = {name: module for module, names in _MODULES.items() for name in names}
_READONLY = ("read_file", "list_files", "search", "exists", "git")
GROUPS = {
    "readonly": _READONLY,
    "files": (*_READONLY, *_MODULES["write"]),
    "code": (*_READONLY, *_MODULES["write"], "bash"),
    "web": _MODULES["web"],
    "memory": _MODULES["memory"],
    "none": (),
}
ALIASES = {
    "read": "read_file",
    "list": "list_files",
    "glob": "list_files",
    "grep": "search",
    "existence": "exists",
    "write": "write_file",
    "update": "edit_file",
    "edit": "edit_file",
    "websearch": "web_search",
    "webfetch": "web_fetch",
}


@cache
def load(name: str) -> Tool:
    return from_function(getattr(import_module(f"yoke_py.tools.{BUILT_IN[name]}"), name))


def select(
    words: Iterable[str], loaded: Collection[str] = (), *, start: Iterable[str] = (), lenient: bool = False
) -> list[str]:
    """The tools that a list names, in a fixed order, so that the same grant gives the same request.

    `loaded` are the names of tools that are not built in, and `start` those granted before the list.
    """
    words, chosen = list(words), set(start)
    if words and all(word.startswith("-") for word in words):
        chosen |= set(_READONLY)
    for word in words:
        names = meaning(word.removeprefix("-"), loaded)
        if names is None and not lenient:
            from difflib import get_close_matches

            known = [*GROUPS, "all", *BUILT_IN, *loaded]
            close = "".join(f"did you mean {x}? " for x in get_close_matches(word.lstrip("-"), known, n=1))
            raise UsageError(f"no tool or group is named {word}; {close}yoker tools lists them")
        chosen = chosen.difference(names or ()) if word.startswith("-") else chosen.union(names or ())
    return [name for name in (*BUILT_IN, *loaded) if name in chosen]


def to_ask(words: Collection[str], loaded: Collection[str]) -> list[str]:
    """For `--ask`, a built-in name also means a plugin's tool of that name: one question too many is safe."""
    namesakes = [name for name in loaded if name.rpartition(":")[2].lower() in map(str.lower, words)]
    return select(words, loaded, start=namesakes)


def meaning(word: str, loaded: Collection[str] = ()) -> tuple[str, ...] | None:
    word = word.lower().removeprefix("yoker:")
    if word == "all":
        return (*BUILT_IN, *loaded)
    # `--ask git` must reach a server named git as well as the built-in tool.
    namespaced = [name for name in loaded if name.lower().startswith(f"{word}:")]
    if word in GROUPS:
        return (*GROUPS[word], *namespaced)
    if (name := ALIASES.get(word, word)) in BUILT_IN:
        return (name, *namespaced)
    spellings = {name: (name, wire_name(name), *name.split(":", 1)) for name in loaded}
    return tuple(name for name in loaded if word in map(str.lower, spellings[name])) or None


def grant_flag(name: str) -> str | None:
    if name not in BUILT_IN:
        return None
    group = next((group for group in ("readonly", "files", "code") if name in GROUPS[group]), None)
    return f"--tools {group or 'readonly,' + name}"
