"""Cuts bytes into JSON values, however they were laid out, and tells a torn line from a bad one."""

import json
import math
import re
from collections.abc import Iterator
from itertools import accumulate, dropwhile
from typing import Any

import msgspec
from msgspec import Struct

from yoke_py.errors import InputError
from yoke_py.stream.messages import Message, well_formed
from yoke_py.stream.observations import WarningLine

MAX_DEPTH = 200
MAX_INNER_DEPTH = 180
"""For what a provider sends. It ends up inside a line, which must still be readable."""
RUN_OPENERS = ('{"type":"tools"', '{"type":"agent_start"', '{"type":"error"', '{"role":"system"')

_decode = msgspec.json.Decoder().decode
_decode_message = msgspec.json.Decoder(Message).decode
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class Value(Struct, frozen=True):
    """`data` is a Message when the line was plainly one. `raw` is set when the value stood on one line."""

    number: int
    data: Any
    raw: bytes | None


class Torn(Struct, frozen=True):
    """What a killed writer left. `tail` is the count of bytes from here to the end, if nothing follows."""

    number: int
    tail: int

    @property
    def warning(self) -> WarningLine:
        return WarningLine("torn_line", f"line {self.number} is torn, and was dropped")


class Broken(InputError):
    """A line is not JSON."""


def values(data: bytes, number: int = 1) -> Iterator[Value | Torn]:
    """One value a line is the quick case. From the first line that is not, the general reader takes over."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start) + 1 or len(data)
        if line := data[start:end].strip():
            check_depth(line, number)
            try:
                value = _decode_line(line)
            except ValueError:
                yield from _laid_out(data[start:].decode(errors="surrogateescape"), number)
                return
            yield Value(number, value, line)
        start, number = end, number + 1


def loads(data: bytes | str, depth: int = MAX_DEPTH) -> Any:
    """One JSON value."""
    if is_deeper(data.encode(errors="replace") if isinstance(data, str) else data, depth):
        raise ValueError(f"nested more than {depth} deep")
    return loads_shallow(data)


def loads_shallow(data: bytes | str) -> Any:
    """For data whose depth is checked. The escape of a lone surrogate, which msgspec rejects, is U+FFFD."""
    try:
        return _decode(data)
    except ValueError:
        return mended(json.loads(data, parse_constant=_no_constant, parse_float=_finite))


def check_depth(data: bytes, number: int) -> None:
    if is_deeper(data, MAX_DEPTH):
        raise _too_deep(number)


def is_deeper(data: bytes, limit: int) -> bool:
    if data.count(b"[") + data.count(b"{") <= limit:
        return False
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = b"".join(structure.split(b'"')[::2])
    return any(depth > limit for depth in accumulate(1 if byte in b"[{" else -1 for byte in brackets))


def _decode_line(line: bytes) -> Any:
    if line.startswith(b'{"role":'):
        try:
            if not line.isascii():
                line.decode()  # msgspec does not look into the values of keys it skips.
            return _decode_message(line)
        except msgspec.ValidationError:
            pass
    return _decode(line)


def _laid_out(text: str, number: int) -> Iterator[Value | Torn]:
    decoder = json.JSONDecoder(parse_constant=_no_constant, parse_float=_finite)
    filled = re.compile(r"[^\s\ufeff]")
    end = counted = 0
    while found := filled.search(text, end):
        start = found.start()
        number, counted = number + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise _too_deep(number) from None
        except ValueError as error:
            end = _end_of_torn(text, start, number, error)
            last = not filled.search(text, end)
            yield Torn(number, len(text[start:].encode(errors="surrogateescape")) if last else 0)
            continue
        try:
            raw = text[start:end].encode()
        except UnicodeEncodeError:
            raise Broken(f"line {number}: not UTF-8; convert it with iconv") from None
        check_depth(raw, number)
        if b"\\ud" in raw or b"\\uD" in raw:
            value = mended(value)
        yield Value(number, value, None if b"\n" in raw or b"\r" in raw else raw)


def _end_of_torn(text: str, start: int, number: int, error: ValueError) -> int:
    """Where the torn line at `start` ends. If it is not one, say what is wrong with it."""
    end = text.find("\n", start) + 1 or len(text)
    line = text[start:end].rstrip()
    for length in _tears(line, end - start) if line.startswith("{") else ():
        after = without_stubs(text[start + length : start + length + 4096])
        if (not after or after.startswith(RUN_OPENERS)) and _is_cut_short(line[:length]):
            return start + length
    if isinstance(error, json.JSONDecodeError):
        if line in ("{", "["):
            number += text.count("\n", start, error.pos)
        raise Broken(f"line {number}: not JSON: {error.msg.removesuffix(' at').lower()}")
    raise Broken(f"line {number}: not JSON: {error}")


def _tears(line: str, length: int) -> list[int]:
    """Where a line may have been torn, likeliest first: at its end, or where a run was appended to it.

    A call's arguments can hold what looks like a run's first line. Of those, only `agent_start` would be
    missed if it was one after all.
    """
    glued = [at for each in RUN_OPENERS for at in (line.find(each, 1), line.rfind(each, 1)) if at > 0]
    if not glued:
        return [length]
    first, last = min(glued), max(glued)
    return [last, first, length] if line.startswith('{"type":"agent_start"', last) else [length, last, first]


def without_stubs(text: str) -> str:
    """Less its first lines, if those are runs that were cut before they could be told for runs."""
    lines = dropwhile(
        lambda line: any(each.startswith(line.strip()) for each in RUN_OPENERS), text.split("\n")
    )
    return "\n".join(lines).lstrip()


def _is_cut_short(line: str) -> bool:
    line = re.sub(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", "?", line)
    try:
        msgspec.json.decode(line.encode(errors="replace"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return "truncated" in str(error) or line.endswith(("-", ".", "e", "E", "+"))
    except RecursionError:
        pass
    return False


def mended(value: Any) -> Any:
    """A JSON value with no lone surrogate left in it."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")


def _finite(written: str) -> float:
    if math.isinf(number := float(written)):
        raise ValueError(f"the number {written[:40]} is out of range")
    return number


def _too_deep(number: int) -> InputError:
    return InputError(f"line {number}: nested more than {MAX_DEPTH} deep")
