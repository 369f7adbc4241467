"""The one writer: lines to bytes."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec

from yoke_py.stream.messages import Message
from yoke_py.stream.observations import Line

_encoder = msgspec.json.Encoder()
# Legal in a JSON string, but `str.splitlines` and many other readers end a line at them.
_LINE_BREAKS = [(char.encode(), f"\\u{ord(char):04x}".encode()) for char in "\u2028\u2029\x85"]


def encode(lines: Sequence[Line]) -> bytes:
    if {type(line) for line in lines}.isdisjoint(Message.__args__):
        return encode_values(lines)
    parts = [line.line if isinstance(line, Message) else _encoder.encode(line) for line in lines]
    return _escaped(b"\n".join([*parts, b""]))


def encode_values(values: Sequence[Any]) -> bytes:
    """Any JSON values, one a line."""
    return _escaped(_encoder.encode_lines(values))


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:  # Node and ssh leave the pipes they share non-blocking.
            import select

            select.select([], [fd], [])


def _escaped(data: bytes) -> bytes:
    if not data.isascii():
        for char, escape in _LINE_BREAKS:
            data = data.replace(char, escape)
    return data
