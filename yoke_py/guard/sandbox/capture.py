"""A command's output: its head and tail in bounded memory, and whole lines of it as it comes."""

from collections.abc import Callable

from yoke_py.guard.redact import MARGIN, Redactor

MOST_OUTPUT = 256 * 2**20
_MOST_LIVE = 2**20
_HELD = 2**17
# Two halves and the notes stay within the limits of a tool result.
_HALF_BYTES, _HALF_LINES, _WIDTH = 23 * 1024, 980, 2000


class Capture:
    def __init__(self, redact: Redactor, live: Callable[[str], None] | None) -> None:
        self.size = 0
        self._redact, self._live = redact, live
        self._head, self._tail = bytearray(), bytearray()
        self._line = b""
        self._skipping = False

    def take(self, chunk: bytes) -> bool:
        if self._live and self.size < _MOST_LIVE:
            self._pass_on(chunk, self._live)
        self.size += len(chunk)
        room = _HELD - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-_HELD]
        return self.size <= MOST_OUTPUT

    def finish(self) -> str:
        if self._live and self._line and self.size <= _MOST_LIVE:
            self._live(self._text(self._line))
        if self.size > len(self._head) + len(self._tail):
            return self._joined(self._text(self._head)[:-MARGIN], self._text(self._tail)[MARGIN:])
        text = self._text(self._head + self._tail)
        if len(text.encode()) <= 2 * _HALF_BYTES and text.count("\n") <= 2 * _HALF_LINES:
            return text
        middle = text.find("\n", len(text) // 2, len(text) // 2 + _WIDTH) + 1 or len(text) // 2
        return self._joined(text[:middle], text[middle:])

    def _joined(self, head: str, tail: str) -> str:
        note = f"[Cut: the output was {self.size:,} bytes. Filter it, or send it to a file and read that.]"
        first = _fitting([line[:_WIDTH] + "…" * (len(line) > _WIDTH) for line in head.split("\n")])
        last = _fitting(["…" * (len(line) > _WIDTH) + line[-_WIDTH:] for line in tail.split("\n")[::-1]])
        return "\n".join([*first, note, *last[::-1]])

    def _pass_on(self, chunk: bytes, live: Callable[[str], None]) -> None:
        if self._skipping:
            _, ended, chunk = chunk.partition(b"\n")
            self._skipping = not ended
        lines, ended, self._line = (self._line + chunk).rpartition(b"\n")
        if ended:
            live(self._text(lines + ended))
        if len(self._line) > _HELD:
            live(self._text(self._line)[:-MARGIN][:_WIDTH] + "…\n")
            self._line, self._skipping = b"", True

    def _text(self, data: bytes | bytearray) -> str:
        return self._redact(data.decode(errors="replace"))


def _fitting(lines: list[str]) -> list[str]:
    room = _HALF_BYTES
    return [line for line in lines[:_HALF_LINES] if (room := room - len(line.encode()) - 1) >= 0]
