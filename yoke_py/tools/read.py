"""Looking at one file."""

import os
import stat
from io import BufferedReader
from typing import Annotated

from yoke_py.errors import ToolError
from yoke_py.guard.paths import shown
from yoke_py.stream.images import MAX_IMAGE, image_block, image_type
from yoke_py.stream.messages import ImageBlock
from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Path
from yoke_py.tool.output import MAX_BYTES, MAX_LINE, MAX_LINES, NOTE_ROOM, clip

CHUNK = 2**20
# Far enough past the clip that a secret which lies across it is still whole when it is redacted.
_READ_OF_A_LINE = 8 * MAX_LINE


@tool(read_only=True)
def read_file(
    context: ToolContext,
    path: Annotated[str, Path()],
    offset: Annotated[int, "First line, from 1"] = 0,
    limit: Annotated[int, "Most lines"] = 0,
) -> str | ImageBlock:
    """Read a text file as numbered lines, or look at an image."""
    name = shown(path, context.guard.policy)
    with open_regular(path, name) as file:
        head = file.peek(8192)[:8192]
        if image_type(head):
            try:
                return image_block(file.read(MAX_IMAGE + 1))
            except ValueError as error:
                raise ToolError(f"{name}: {error}") from None
        if b"\0" in head:
            raise ToolError(f"{name} is binary or UTF-16. Only UTF-8 text and images can be read.")
        if offset < 0 or limit < 0:
            raise ToolError("offset and limit cannot be negative. Lines count from 1.")
        first = max(offset, 1)
        _skip_lines(file, first - 1, context)
        if not file.peek(1):
            if first > 1:
                raise ToolError(f"{name} ends before line {first}.")
            return f"{name} is empty."
        return _page(file, first, min(limit or MAX_LINES, MAX_LINES - 1), context)


@tool(read_only=True)
def exists(path: Annotated[str, Path()]) -> str:
    """Tell whether a path is a file, a directory or nothing."""
    return "directory" if os.path.isdir(path) else "file" if os.path.exists(path) else "nothing"


def open_regular(path: str, name: str) -> BufferedReader:
    """Never waits for a FIFO, nor follows a symlink made since the guard looked."""
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode):
            return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")
    except FileNotFoundError:
        raise ToolError(f"{name} does not exist. list_files shows what does.") from None
    except OSError as error:
        raise ToolError(f"{name}: {error.strerror}") from None
    kind = "a directory; use list_files" if stat.S_ISDIR(mode) else "not a regular file"
    raise ToolError(f"{name} is {kind}.")


def _skip_lines(file: BufferedReader, count: int, context: ToolContext) -> None:
    while count and not context.cancelled.is_set() and (chunk := file.read(CHUNK)):
        if (found := chunk.count(b"\n")) >= count:
            file.seek(-len(chunk.split(b"\n", count)[-1]), os.SEEK_CUR)
            return
        count -= found


def _page(file: BufferedReader, first: int, count: int, context: ToolContext) -> str:
    lines: list[str] = []
    room = MAX_BYTES - NOTE_ROOM
    while raw := file.readline(_READ_OF_A_LINE):
        number = first + len(lines)
        text = raw.decode("utf-8-sig" if number == 1 else "utf-8", "backslashreplace").rstrip("\r\n")
        line = f"{number}\t{clip(context.guard.redact(text)) if len(text) > MAX_LINE else text}"
        if len(lines) == count or (room := room - len(line.encode()) - 1) < 0:
            return "\n".join([*lines, f"[The file goes on. Continue with offset={number}.]"])
        lines.append(line)
        if len(raw) == _READ_OF_A_LINE and not raw.endswith(b"\n"):
            _skip_lines(file, 1, context)
    return "\n".join(lines)
