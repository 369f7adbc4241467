"""Replacing text in a file's bytes, so that all the others stay as they were."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from heapq import nlargest
from io import StringIO

from yoke_py.errors import ToolError
from yoke_py.guard.redact import PLACEHOLDER
from yoke_py.tool.output import clip

_NEAR_LINES = 20
_NEAR_WIDTH = 200
_NEAR_SCANNED = 200_000


def edited(
    data: bytes, old: str, new: str, *, every: bool, limit: int, redact: Callable[[str], str]
) -> tuple[bytes, int]:
    """The new content, and the number of matches. Raises ToolError."""
    if b"\0" in data:
        raise ToolError("That file is binary or UTF-16, and cannot be edited.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so nothing would change.")
    if not old and data:
        raise ToolError("old_text is empty. To insert, give the text beside the place in both arguments.")
    encoding = _encoding(data)
    wanted, replacement = _encoded(old, encoding), _encoded(new, encoding)
    if not data and not old:
        return replacement, 1
    literal = "\r" in old  # Whoever spells out a CR means it.
    text = data if literal else data.replace(b"\r\n", b"\n")
    if (first := text.find(wanted)) < 0:
        as_read = text.decode(errors="backslashreplace")
        if old in as_read:
            wanted, replacement = _unescaped(wanted), _unescaped(replacement)
        if (first := text.find(wanted)) < 0:
            raise ToolError(_not_found(redact(as_read), old))
    count = text.count(wanted)
    if not every and (second := text.find(wanted, first + 1)) >= 0:
        lines = " and ".join(str(text.count(b"\n", 0, at) + 1) for at in (first, second))
        raise ToolError(
            f"old_text matches {max(count, 2)} times, first at lines {lines}."
            " Add the text around it, or set replace_all."
        )
    if len(data) + count * (len(replacement) - len(wanted)) > limit:
        raise ToolError(f"The edit would make the file larger than {limit >> 20} MiB.")
    if len(text) == len(data):
        return data.replace(wanted, replacement), count
    return _among_crlf(data, _offsets_with_cr(data, _edges(text, wanted)), replacement), count


def _encoding(data: bytes) -> str:
    """Latin-1 for a file whose bytes beyond ASCII form no UTF-8 character at all."""
    return "latin-1" if not data.isascii() and data.decode(errors="ignore").isascii() else "utf-8"


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ToolError(f"That file is not UTF-8, and Latin-1 has no {text[error.start]!r}.") from None


def _unescaped(text: bytes) -> bytes:
    """The bytes that `read_file` shows as escapes, because they are not UTF-8."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda escape: bytes.fromhex(escape[1].decode()), text)


def _edges(text: bytes, wanted: bytes) -> Iterator[int]:
    """The start and the end of each match, in turn."""
    end = 0
    while (start := text.find(wanted, end)) >= 0:
        end = start + len(wanted)
        yield from (start, end)


def _offsets_with_cr(data: bytes, offsets: Iterable[int]) -> Iterator[int]:
    """Rising offsets into the text without its CRs, as offsets into the file."""
    passed, next_crlf = 0, data.find(b"\r\n")
    for offset in offsets:
        while 0 <= next_crlf < offset + passed:
            passed, next_crlf = passed + 1, data.find(b"\r\n", next_crlf + 2)
        yield offset + passed


def _among_crlf(data: bytes, edges: Iterator[int], replacement: bytes) -> bytes:
    """New lines end as those they replace do, or else as most of the file's do."""
    mostly_crlf = 2 * data.count(b"\r\n") >= data.count(b"\n")
    with_cr = replacement.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    result, done = bytearray(), 0
    for start, end in zip(edges, edges, strict=True):
        match = data[start:end]
        crlf = b"\r\n" in match if b"\n" in match else mostly_crlf
        result += data[done:start] + (with_cr if crlf else replacement)
        done = end
    return bytes(result + data[done:])


def _not_found(text: str, old: str) -> str:
    if PLACEHOLDER in old:
        return f"old_text was not found. {PLACEHOLDER} stands for a secret: match only the text around it."
    advice = "Leave out the line numbers." if re.match(r"\s*\d+\t", old) else "Spaces and case must match."
    lines = [line.rstrip("\n") for line, _ in zip(StringIO(text), range(_NEAR_SCANNED), strict=False)]
    wanted = old.rstrip("\n").split("\n", _NEAR_LINES)[:_NEAR_LINES]
    if (start := _nearest(lines, wanted)) is None:
        return f"old_text was not found, nor anything like it. {advice} Read the file again."
    near = "\n".join(map(clip, lines[start : start + len(wanted)]))
    return f"old_text was not found. {advice} The nearest text, from line {start + 1}:\n{near}"


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Where most of the wanted lines stand in their order, or else the line most like the longest of them."""
    keys, bare = ([line.strip()[:_NEAR_WIDTH] for line in each] for each in (lines, wanted))
    places = {line: index for index, line in enumerate(bare) if line}
    votes: Counter[int] = Counter()
    for number, key in enumerate(keys):
        if key in places:
            votes[max(0, number - places[key])] += len(key)
    if votes:
        return votes.most_common(1)[0][0]
    longest = max(bare, key=len)
    # difflib is quadratic, so it sees only the lines that share the most words.
    words = set(re.findall(r"\w+", longest.lower())[:10])
    likely = nlargest(50, keys, key=lambda key: sum(map(key.lower().__contains__, words)))
    close = get_close_matches(longest, filter(None, likely), n=1, cutoff=0.3)
    return max(0, keys.index(close[0]) - bare.index(longest)) if close else None
