"""Cuts a response body into event payloads, for server-sent events and for NDJSON alike."""

import json
from codecs import BOM_UTF8
from typing import TypeVar

import msgspec

from yoke_py.errors import Unavailable

T = TypeVar("T")
MAX_EVENT = 64 * 2**20


class Framer:
    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._held = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")
        self._partial.append(lines[0])
        payloads = []
        if len(lines) > 1:
            lines[0], self._partial = b"".join(self._partial).removeprefix(BOM_UTF8), [lines.pop()]
            payloads = self._payloads(lines)
        self._held = 0 if payloads else self._held + len(chunk)
        if self._held > MAX_EVENT:
            raise Unavailable(f"the stream holds an event of over {MAX_EVENT >> 20} MiB", code="broken_stream")
        return payloads

    def end(self) -> list[bytes]:
        return self._payloads([b"".join(self._partial), b""])

    def _payloads(self, lines: list[bytes]) -> list[bytes]:
        payloads, data = [], self._data
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif not line:
                if data and (payload := b"\n".join(data).strip()):
                    payloads.append(payload)
                data.clear()
            elif line.startswith(b"{"):
                payloads.append(line)
        return payloads


def decode(decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    try:
        try:
            return decoder.decode(payload)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # msgspec rejects half a surrogate pair, whose other half is in the next delta.
            value: T = msgspec.convert(json.loads(payload), decoder.type, strict=decoder.strict)
            return value
    except (ValueError, RecursionError) as error:
        raise Unavailable(f"the stream is garbled: {error}", code="broken_stream") from None
