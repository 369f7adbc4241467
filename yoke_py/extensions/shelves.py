"""Finds the skills and agent definitions in directories. A bad file is skipped, with a warning."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from yoke_py.errors import Refused
from yoke_py.extensions.definitions import read_definition
from yoke_py.extensions.kinds import AgentDefinition, Shelf, Skill
from yoke_py.extensions.skills import MAIN_FILE, read_skill
from yoke_py.guard.paths import check_path, hidden_entry
from yoke_py.guard.policy import Policy
from yoke_py.stream.observations import Warn, WarningLine

Item = TypeVar("Item", Skill, AgentDefinition)


def find_skills(shelves: Iterable[Shelf], warn: Warn) -> tuple[dict[str, Skill], list[str]]:
    """The skills, and the directories of their bundled files."""
    skills: dict[str, Skill] = {}
    bundles = []
    for shelf, path in _each_file(shelves, _skill_files, "skill", warn):
        with _skipping(path, "skill", warn):
            is_main = os.path.basename(path).lower() == MAIN_FILE.lower()
            bundle = _admitted(os.path.dirname(path), shelf.fence) if is_main else None
            _add(skills, read_skill(path, shelf.namespace, bundle))
            bundles += [bundle] if bundle else []
    return skills, bundles


def find_agents(shelves: Iterable[Shelf], warn: Warn) -> dict[str, AgentDefinition]:
    agents: dict[str, AgentDefinition] = {}
    for shelf, path in _each_file(shelves, _markdown_files, "agent", warn):
        with _skipping(path, "agent", warn):
            _add(agents, read_definition(path, shelf.namespace, trusted=shelf.fence is None))
    return agents


def agent_at(path: str, fence: Policy | None) -> AgentDefinition:
    """Raises ValueError."""
    _admitted(path, fence)
    return read_definition(path, "", trusted=fence is None)


def _each_file(
    shelves: Iterable[Shelf], files: Callable[[str], list[str]], kind: str, warn: Warn
) -> Iterator[tuple[Shelf, str]]:
    found: dict[tuple[str, str], tuple[Shelf, str]] = {}
    for shelf in shelves:
        with _skipping(shelf.path, f"{kind} directory", warn):
            _admitted(shelf.path, shelf.fence)
            if not (paths := files(shelf.path)) and shelf.named:
                raise ValueError(f"it holds no NAME/{MAIN_FILE} or NAME.md")
            for path in paths:
                with _skipping(path, kind, warn):
                    found.setdefault((shelf.namespace, _admitted(path, shelf.fence)), (shelf, path))
    return iter(found.values())


def _skill_files(directory: str) -> list[str]:
    if own := _main_file(directory):
        return [own]
    return [*filter(None, map(_main_file, _entries(directory))), *_markdown_files(directory)]


def _main_file(directory: str) -> str | None:
    return next(filter(os.path.isfile, (f"{directory}/{name}" for name in (MAIN_FILE, "skill.md"))), None)


def _markdown_files(directory: str) -> list[str]:
    return [
        path
        for path in _entries(directory)
        if path.lower().endswith(".md") and not path.lower().endswith("/readme.md") and os.path.isfile(path)
    ]


def _entries(directory: str) -> list[str]:
    return [f"{directory}/{name}" for name in sorted(os.listdir(directory)) if not name.startswith(".")]


def _admitted(path: str, fence: Policy | None) -> str:
    """The resolved path. Raises ValueError."""
    try:
        real = check_path(path, fence) if fence else os.path.realpath(path)
    except Refused:
        raise ValueError("it leads outside the repository or to a hidden file") from None
    if hidden_entry(real):
        raise ValueError("it leads to a hidden file")
    return real


def _add(items: dict[str, Item], item: Item) -> None:
    if item.name in items:
        raise ValueError(f"one named {item.name} is already loaded")
    items[item.name] = item


@contextmanager
def _skipping(path: str, kind: str, warn: Warn) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        warn(WarningLine("skipped", f"skipped the {kind} {path}: {why}"))
