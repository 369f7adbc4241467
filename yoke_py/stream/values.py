"""Cuts bytes into JSON values, however they were laid out, and tells a torn line from a bad one."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from yoke_py.errors import InputError
from yoke_py.stream.messages import Message, well_formed

MAX_DEPTH = 200
RUN_OPENERS = ('{"type":"tools"', '{"type":"agent_start"', '{"type":"error"', '{"role":"system"')

_decode = msgspec.json.Decoder().decode
_decode_message = msgspec.json.Decoder(Message).decode
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class Value(NamedTuple):
    """`data` is a Message when the line was plainly one. `raw` is set when the value stood on one line."""

    number: int
    data: Any
    raw: bytes | None


class Torn(NamedTuple):
    """What a killed writer left. `tail` is the count of bytes from here to the end, if nothing follows."""

    number: int
    tail: int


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


def loads(data: bytes | str) -> Any:
    """One JSON value. msgspec rejects the escape of a lone surrogate, which here becomes U+FFFD."""
    try:
        return _decode(data)
    except ValueError:
        return mended(json.loads(data, parse_constant=_no_constant))


def check_depth(data: bytes, number: int) -> None:
    if data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = b"".join(structure.split(b'"')[::2])
    if any(depth > MAX_DEPTH for depth in accumulate(1 if byte in b"[{" else -1 for byte in brackets)):
        raise _too_deep(number)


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
    decoder = json.JSONDecoder(parse_constant=_no_constant)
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
    if glued := [at for opener in RUN_OPENERS if (at := line.find(opener, 1)) > 0]:
        line, end = line[: min(glued)], start + min(glued)
    after = text[end : end + 4096].lstrip()
    if line.startswith("{") and (not after or after.startswith(RUN_OPENERS)) and _is_cut_short(line):
        return end
    if isinstance(error, json.JSONDecodeError):
        if line in ("{", "["):
            number += text.count("\n", start, error.pos)
        raise Broken(f"line {number}: not JSON: {error.msg.removesuffix(' at').lower()}")
    raise Broken(f"line {number}: not JSON: {error}")


def _is_cut_short(line: str) -> bool:
    line = re.sub(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", "?", line)
    try:
        msgspec.json.decode(line.encode(errors="replace"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return "truncated" in str(error) or line.endswith(("-", ".", "e", "E", "+"))
    return False


def mended(value: Any) -> Any:
    """A JSON value with no lone surrogate left in it."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")


def _too_deep(number: int) -> InputError:
    return InputError(f"line {number}: nested more than {MAX_DEPTH} deep")
