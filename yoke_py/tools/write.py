"""Changing files. Each change is whole or not made at all."""

import os
from typing import Annotated

from yoke_py.errors import Refused, ToolError
from yoke_py.guard.files import replace_file
from yoke_py.guard.paths import shown
from yoke_py.guard.redact import PLACEHOLDER
from yoke_py.stream.messages import well_formed
from yoke_py.tool.context import ToolContext
from yoke_py.tool.markers import Path, Text
from yoke_py.tool.output import Result, bounded
from yoke_py.tools.read import open_regular

MAX_FILE = 16 * 2**20


def write_file(
    context: ToolContext,
    path: Annotated[str, Path(write=True)],
    content: Annotated[str, Text()],
    overwrite: bool = False,
) -> Result:
    """Write a whole file, making its parents. An existing file needs overwrite."""
    name = shown(path, context.guard.policy)
    exists = os.path.lexists(path)
    before = _content(path, name) if exists else b""
    if exists and not overwrite:
        raise ToolError(f"{name} exists. Change it with edit_file, or replace it with overwrite: true.")
    after = well_formed(content).encode()
    return _saved(path, before, after, f"Wrote {len(after)} bytes to {name}.", context)


def edit_file(
    context: ToolContext,
    path: Annotated[str, Path(write=True)],
    old_text: Annotated[str, Text()],
    new_text: Annotated[str, Text()],
    replace_all: bool = False,
) -> Result:
    """Replace old_text, which must match exactly once. To insert, repeat it in new_text."""
    from yoke_py.tools.edit import edited

    name = shown(path, context.guard.policy)
    if (before := _content(path, name)) is None:
        raise ToolError(f"{name} is over {MAX_FILE >> 20} MiB, too large to edit.")
    old, new = well_formed(old_text), well_formed(new_text)
    after, count = edited(before, old, new, every=replace_all, limit=MAX_FILE, redact=context.guard.redact)
    return _saved(path, before, after, f"Edited {name}{f' in {count} places' * (count > 1)}.", context)


def mkdir(context: ToolContext, path: Annotated[str, Path(write=True)]) -> str:
    """Make a directory and its parents."""
    name = shown(path, context.guard.policy)
    if os.path.isdir(path):
        return f"{name} is already there."
    _make_directory(path, context)
    return f"Made {name}."


def _content(path: str, name: str) -> bytes | None:
    """None for a file over the limit."""
    with open_regular(path, name) as file:
        return file.read(MAX_FILE) if os.fstat(file.fileno()).st_size <= MAX_FILE else None


def _saved(path: str, before: bytes | None, after: bytes, message: str, context: ToolContext) -> Result:
    from yoke_py.tools.diff import unified

    name, exists = shown(path, context.guard.policy), os.path.lexists(path)
    if len(after) > MAX_FILE:
        raise ToolError(f"A file can be written up to {MAX_FILE >> 20} MiB, and {name} would be larger.")
    if after.count(PLACEHOLDER.encode()) > (before or b"").count(PLACEHOLDER.encode()):
        raise Refused(
            f"{PLACEHOLDER} stands for a secret that you were not shown, and writing it would destroy that."
            " Use edit_file on the text around it."
        )
    # A rename needs no permission on the file itself.
    if exists and not os.access(path, os.W_OK):
        raise ToolError(f"{name} is read-only.")
    diff = "" if before is None else unified(name, before if exists else None, after)
    if context.cancelled.is_set():
        raise ToolError("Stopped before anything was written.")
    _make_directory(os.path.dirname(path), context)
    try:
        replace_file(path, after)
    except OSError as error:
        raise ToolError(f"{name} was not written: {error.strerror}.") from None
    return Result(message, {"diff": bounded(context.guard.redact(diff))})


def _make_directory(path: str, context: ToolContext) -> None:
    name = shown(path, context.guard.policy)
    try:
        os.makedirs(path, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise ToolError(f"{name} cannot be a directory: a file is in the way.") from None
    except OSError as error:
        raise ToolError(f"{name} cannot be made: {error.strerror}.") from None
