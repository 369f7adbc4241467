"""What every reader of replies needs: a body cut into payloads, for SSE and NDJSON alike, and decoded."""

import json
import re
from codecs import BOM_UTF8
from typing import Any, TypeVar

import msgspec

from yoke_py.errors import Unavailable, YokerError
from yoke_py.providers.endpoint import Endpoint
from yoke_py.stream.messages import Usage
from yoke_py.stream.values import MAX_INNER_DEPTH, is_deeper

T = TypeVar("T")
MAX_EVENT = 64 * 2**20
DONE = b"[DONE]"
"""The end marker of Chat Completions, which gateways also add to other protocols."""
_ORDINARY = rb"(?m)^(?:event: (?!error)[\w.]+\r?\n)?data: (\{.*\})\r?\n\r?\n"
_LONG_RUN = 2**14


class Framer:
    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._name = b""
        self._spread: list[bytes] = []
        self._held = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """A long run of ordinary events is cut in one go. All else is read line by line."""
        blank = b"\r\n\r\n" if b"\r" in chunk else b"\n\n"
        if len(chunk) < _LONG_RUN or (first := chunk.find(blank, 0, _LONG_RUN)) < 0:
            return self._by_line(chunk)
        start, end = first + len(blank), chunk.rfind(blank) + len(blank)
        before, pieces = self._by_line(chunk[:start]), re.split(_ORDINARY, chunk[start:end])
        if self._spread or any(pieces[::2]):
            return before + self._by_line(chunk[start:])
        self._held = 0
        return before + pieces[1::2] + self._by_line(chunk[end:])

    def _by_line(self, chunk: bytes) -> list[bytes]:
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
            raise Unavailable(
                f"the stream holds an event of over {MAX_EVENT >> 20} MiB", code="broken_stream"
            )
        return payloads

    def end(self) -> list[bytes]:
        payloads = self._payloads([b"".join(self._partial).removeprefix(BOM_UTF8), b""])
        return payloads + ([b"".join(self._spread)] if self._spread else [])

    def _payloads(self, lines: list[bytes]) -> list[bytes]:
        payloads, data = [], self._data
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif not line:
                if data and (payload := b"\n".join(data).strip()):
                    if self._name in (b"", b"message") or (self._name != b"error" and payload[:1] == b"{"):
                        payloads.append(payload)
                    else:
                        payloads += self._unusual(payload)
                data.clear()
                self._name = b""
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
            elif self._spread or line == b"{":  # Gemini ends a stream with an error spread over lines.
                self._spread.append(line)
                if line == b"}":
                    payloads.append(b"".join(self._spread))
                    self._spread = []
            elif line.startswith(b"{"):
                payloads.append(line)
            elif line.startswith(b"error:"):  # Older llama.cpp.
                self._name = b"error"
                data.append(line[6:])
        return payloads

    def _unusual(self, payload: bytes) -> list[bytes]:
        """An error event in the one shape that every reader knows. Unknown events that hold no object go."""
        if self._name != b"error":
            return [payload] if payload == DONE else []
        error = payload if payload[:1] == b"{" else msgspec.json.encode(payload.decode(errors="replace"))
        return [b'{"error":[%b]}' % error]


def decode(decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    if len(payload) > 2 * MAX_INNER_DEPTH and is_deeper(payload, MAX_INNER_DEPTH):
        raise _garbled(ValueError(f"an event is nested more than {MAX_INNER_DEPTH} deep"))
    try:
        try:
            return decoder.decode(payload)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # msgspec rejects half a surrogate pair, whose other half is in the next delta.
            value: T = msgspec.convert(json.loads(payload), decoder.type)
            return value
    except (ValueError, RecursionError) as error:
        raise _garbled(error) from None


def shaped(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except ValueError as error:
        raise _garbled(error) from None


def json_text(arguments: Any) -> str:
    """A call's arguments as text, whether or not the server parsed them."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def usage_of(prompt: int, output: int, read: int, written: int = 0, thinking: int | None = None) -> Usage:
    """For a protocol whose count of the prompt includes the tokens read from its cache and written to it."""
    return Usage.of(max(0, prompt - read - written), output, read, written, thinking or None)


def cut_short() -> Unavailable:
    return Unavailable("the stream ended before the reply did", code="broken_stream")


def failure(endpoint: Endpoint, error: Any) -> YokerError:
    from yoke_py.providers.failures import from_event

    return from_event(endpoint, error)


def _garbled(error: Exception) -> Unavailable:
    return Unavailable(f"the stream is garbled: {error}", code="broken_stream")
