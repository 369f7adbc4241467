"""Searching files in linear time and bounded memory."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any

import re2

from yoke_py.errors import ToolError
from yoke_py.guard.paths import shown
from yoke_py.guard.redact import MARGIN
from yoke_py.stream.messages import well_formed
from yoke_py.tool.context import ToolContext
from yoke_py.tool.output import MAX_BYTES, NOTE_ROOM

MAX_MATCHES = 500
CHUNK = 2**18
WIDTH = 400
_FULL = CHUNK - len(BOM_UTF8)
_BATCH = 2**15
"""Larger batches make the allocator give pages back and fault them in again."""
_QUIETLY = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$"}


def grep(regex: Any, paths: Iterable[str], context: ToolContext) -> str:
    lines: list[str] = []
    room = MAX_BYTES - NOTE_ROOM
    for path in paths:
        if context.cancelled.is_set():
            break
        for number, text in _matches(regex, path, context):
            line = f"{shown(path, context.guard.policy)}:{number}:{text}"
            if len(lines) == MAX_MATCHES or (room := room - len(line.encode(errors="replace")) - 1) < 0:
                return "\n".join([*lines, "[There are more. Narrow the pattern, the path or include.]"])
            lines.append(line)
    return "\n".join(lines) or "No matches." + " A match cannot span lines." * (rb"\n" in regex.pattern)


def compiled(pattern: str, case_sensitive: bool) -> Any:
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, case_sensitive
    options.never_nl = options.never_capture = True
    options.max_mem = 2**25  # With less, a long repetition falls to a matcher that is 100 times slower.
    # Many lines are searched at once, and a pattern is about one.
    pattern = re.sub(r"\\.", lambda escape: _ANCHORS.get(escape[0], escape[0]), well_formed(pattern))
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ToolError(
            f"Invalid pattern: {str(cause).replace('(?m)', '', 1)}. Put a backslash before a literal bracket."
            " RE2 has no look-around or back-references."
        ) from None


def candidates(regex: Any, context: ToolContext, paths: Iterable[str]) -> Iterator[str]:
    """Most files are small and hold no match. Many at once are ruled out for the price of one call of re2."""
    batch: dict[str, bytes] = {}
    # `os.read` would map and unmap a whole chunk for each small file, which takes longer than reading it.
    size, buffer = 0, memoryview(bytearray(CHUNK))
    for path in paths:
        try:
            fd = os.open(path, _QUIETLY)
            try:
                head = buffer[: os.readv(fd, [buffer])].tobytes()
            finally:
                os.close(fd)
        except OSError:
            continue
        if b"\0" not in head:
            batch[path] = head.removeprefix(BOM_UTF8)
        if (size := size + len(head) + 500) >= _BATCH:
            yield from _promising(regex, batch)
            batch, size = {}, 0
            if context.cancelled.is_set():
                return
    yield from _promising(regex, batch)


def _promising(regex: Any, heads: dict[str, bytes]) -> list[str]:
    """The files that match, and those of which only the start was read."""
    hit = regex.search(_unix(b"\n".join(heads.values())))
    return [path for path, head in heads.items() if len(head) >= _FULL or (hit and regex.search(_unix(head)))]


def _matches(regex: Any, path: str, context: ToolContext) -> Iterator[tuple[int, str]]:
    """re2 is many times quicker on a whole chunk than line by line."""
    number, reported, chunk, counted = 1, 0, b"", 0
    for following in _chunks(path, context):
        number += chunk.count(b"\n", counted)
        chunk, counted, position = following, 0, 0
        while position < len(chunk) and (match := regex.search(chunk, position)):
            at = match.start()
            start, position = chunk.rfind(b"\n", 0, at) + 1, chunk.find(b"\n", at) + 1 or len(chunk) + 1
            number, counted = number + chunk.count(b"\n", counted, start), start
            if number > reported and start < len(chunk):
                reported = number
                before, rest = chunk[max(start, at - MARGIN) : at], chunk[at : position - 1]
                yield number, _excerpt(before, rest, context)


def _chunks(path: str, context: ToolContext) -> Iterator[bytes]:
    """Whole lines, but for a line longer than a chunk, which comes in overlapping pieces."""
    try:
        fd = os.open(path, _QUIETLY)
    except OSError:
        return
    try:
        if b"\0" in (data := os.read(fd, CHUNK)):
            return
        data = data.removeprefix(BOM_UTF8)
        while len(data) >= _FULL and not context.cancelled.is_set():
            end = data.rfind(b"\n") + 1
            if b"\0" in data:  # Binary after all, or the holes of a sparse file.
                return
            yield _unix(data[:end] if end else data)
            data = data[end or -MARGIN :]
            data += os.read(fd, CHUNK - len(data))
        yield _unix(data)
    except OSError:  # One file that cannot be read should not hide the rest.
        return
    finally:
        os.close(fd)


def _unix(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def _excerpt(before: bytes, rest: bytes, context: ToolContext) -> str:
    line = context.guard.redact((before + rest[:MARGIN]).decode(errors="backslashreplace"))
    if len(line) <= WIDTH:
        return line
    start = max(0, len(context.guard.redact(before.decode(errors="backslashreplace"))) - WIDTH // 4)
    return f"{'…' * (start > 0)}{line[start : start + WIDTH]}… [line clipped]"
