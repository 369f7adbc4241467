"""A unified diff in bounded time, for those who watch a change."""

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher
from io import BytesIO
from itertools import takewhile

from yoke_py.tool.output import MAX_LINES

CONTEXT = 3


def unified(name: str, before: bytes | None, after: bytes) -> str:
    """`before` is None for a new file."""
    if (before or b"") == after:
        return ""
    skipped, old, new = _changed_lines(before or b"", after)
    head = f"--- {'/dev/null' if before is None else f'a/{name}'}\n+++ b/{name}\n"
    if max(old.count(b"\n"), new.count(b"\n")) > MAX_LINES:
        return f"{head}[The change spans more than {MAX_LINES} lines, and is not shown.]\n"
    hunks = _hunks(BytesIO(old).readlines(), BytesIO(new).readlines(), skipped)
    return head + b"".join(hunks).decode(errors="backslashreplace")


def _changed_lines(before: bytes, after: bytes) -> tuple[int, bytes, bytes]:
    """The number of lines left out at the start, and each side's lines around all that differs."""
    shorter = min(len(before), len(after))
    start = bisect_left(range(1, shorter + 1), True, key=lambda size: before[:size] != after[:size])
    tail = bisect_left(range(1, shorter - start + 1), True, key=lambda size: before[-size:] != after[-size:])
    end = len(before) - tail
    for _ in range(CONTEXT + 1):
        start = max(before.rfind(b"\n", 0, start), 0)
        end = before.find(b"\n", end) + 1 or len(before)
    start += start > 0
    return before.count(b"\n", 0, start), before[start:end], after[start : end + len(after) - len(before)]


def _hunks(old: list[bytes], new: list[bytes], skipped: int) -> Iterator[bytes]:
    """`difflib.unified_diff` cannot start its count at another line, nor mark a missing final newline."""
    # Numbers stand in for the lines that both ends share, or a repeated line could use up their context.
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    sides = ([*range(head), *lines[head : len(lines) - tail], *range(-tail, 0)] for lines in (old, new))
    for group in SequenceMatcher(None, next(sides), next(sides)).get_grouped_opcodes(CONTEXT):
        first, last = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_range(first[1], last[2], skipped), _range(first[3], last[4], skipped))
        for kind, old_start, old_end, new_start, new_end in group:
            yield from _marked(b" " if kind == "equal" else b"-", old[old_start:old_end])
            if kind != "equal":
                yield from _marked(b"+", new[new_start:new_end])


def _shared(old: list[bytes], new: list[bytes]) -> int:
    return sum(takewhile(bool, map(bytes.__eq__, old, new)))


def _range(start: int, end: int, skipped: int) -> bytes:
    return b"%d,%d" % (skipped + start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
