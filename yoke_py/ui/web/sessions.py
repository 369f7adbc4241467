"""This directory's saved sessions."""

import os
from contextlib import suppress
from functools import lru_cache

from yoke_py.errors import UsageError
from yoke_py.stream.messages import AssistantMessage, Json, is_prompt
from yoke_py.stream.reader import Context
from yoke_py.stream.session import open_session
from yoke_py.ui.saved_sessions import new_name, read_saved
from yoke_py.ui.summary import model_name, one_line


class Sessions:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def read(self, name: str) -> Context:
        """A name from the page becomes a path only once it is known to be in the folder."""
        if name not in self._files():
            raise UsageError(f"no session is named {name}", code="not_found")
        return read_saved(self.path(name))

    def entries(self) -> list[Json]:
        """The newest first."""
        files = sorted(self._files().items(), key=lambda item: -item[1].st_mtime_ns)
        return [
            {"name": name, "modified": int(status.st_mtime * 1000)}
            | _described(self.path(name), status.st_mtime_ns, status.st_size)
            for name, status in files
            if status.st_size
        ]

    async def save(self, context: Context) -> str:
        """As a new session, whose name this gives."""
        name = new_name()
        async with open_session(self.path(name), lambda: None) as file:
            file.append(context.messages)
        return name

    def _files(self) -> dict[str, os.stat_result]:
        found = {}
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.name.endswith(".jsonl") and entry.name.isprintable() and entry.is_file():
                        found[entry.name] = entry.stat()
        return found


def turn_starts(context: Context) -> list[int]:
    return [index for index, message in enumerate(context.said) if is_prompt(message)]


def as_far_as(context: Context, turn: int, *, answered: bool = True) -> Context:
    """To the end of this turn, counted from 1, or only to its prompt."""
    starts = [*turn_starts(context), len(context.said)]
    if not 0 < turn < len(starts):
        raise UsageError(f"the session has no turn {turn}")
    return Context(context.system, context.said[: starts[turn] if answered else starts[turn - 1] + 1])


def last_model(context: Context) -> str | None:
    replies = (each for each in reversed(context.said) if isinstance(each, AssistantMessage) and each.model)
    return next((model_name(each.provider, each.model) for each in replies), None)


@lru_cache(4096)
def _described(path: str, _modified: int, _size: int) -> Json:
    """One that cannot be read is listed by its name, and says why when it is opened."""
    try:
        context = read_saved(path)
    except UsageError:
        context = Context()
    title = next((one_line(message.text) for message in context.said if is_prompt(message)), "")
    return {"title": title or os.path.basename(path), "model": last_model(context)}
