"""A reply while it is written. The turn owns it, so what has arrived survives a fault or a signal."""

import os
from collections.abc import Hashable
from typing import Any, Literal

from msgspec import Struct

from yoke_py.stream.foreign import parse_arguments
from yoke_py.stream.messages import Block, Json, TextBlock, ThinkingBlock, ToolCall, Usage, well_formed
from yoke_py.stream.observations import Delta, DeltaKind, Emit, WarningLine

Finish = Literal["stop", "length", "pause", "refusal"]
"""`stop` covers calls too. `pause` asks to be resumed. `refusal` covers safety stops and unknown reasons."""


class Part(Struct):
    """One block. `id` and `name` are a call's, `signature` is a thinking block's."""

    kind: DeltaKind
    pieces: list[str] = []
    id: str = ""
    name: str = ""
    signature: str | None = None
    fields: Json = {}
    """What the model wants back on this block."""

    @property
    def blank(self) -> bool:
        if self.kind == "text":
            return all(map(str.isspace, self.pieces))
        return self.kind == "thinking" and not (self.pieces or self.signature)


class Draft:
    def __init__(self, emit: Emit) -> None:
        self.parts: list[Part] = []
        self.calls: dict[Hashable, Part] = {}
        self.finish: Finish | None = None
        self.raw_finish: str | None = None
        self.usage = Usage.of()
        self.served_model: str | None = None
        self.state: list[Any] = []
        """What only this API, provider and model may get back, if it belongs to no block."""
        self.resume_token = ""
        self.sources: dict[str, str] = {}
        """Titles by URL."""
        self._emit = emit
        self._deltas: list[Delta] = []
        self._open: Part | None = None
        self._half = ""
        self._kept: dict[int, list[Json]] = {}
        self._annotated = 0

    def text(self, piece: str) -> None:
        self.write("text", piece)

    def thinking(self, piece: str) -> None:
        self.write("thinking", piece)

    def write(self, kind: DeltaKind, piece: str) -> None:
        """Add to the open block, or begin one if that is of another kind."""
        if piece:
            part = self._open
            self.add(part if part and part.kind == kind else self.begin(kind), piece)

    def begin(self, kind: DeltaKind) -> Part:
        self.close()
        self._open = Part(kind)
        self.parts.append(self._open)
        return self._open

    def close(self) -> None:
        """What is written next begins a new block."""
        if self._half and self._open:
            self._open.pieces.append("\ufffd")
        self._open, self._half = None, ""

    def keep(self, item: Json) -> None:
        """Something that the model wants back at this place, and that a session has no block for."""
        self.close()
        self._kept.setdefault(len(self.parts), []).append(item)

    def annotate(self, kind: DeltaKind, fields: Json) -> None:
        """End the latest block of this kind, with what the model wants back on it."""
        self.close()
        for part in reversed(self.parts[self._annotated :]):
            if part.kind == kind:
                part.fields = fields
                break
        self._annotated = len(self.parts)

    def cite(self, page: Any) -> None:
        """Note a source, if this is an object with a `url`."""
        if isinstance(page, dict) and isinstance(url := page.get("url"), str) and url:
            self.sources[url] = str(page.get("title") or self.sources.get(url, ""))

    def call(self, key: Hashable) -> Part:
        """The call known by this key, begun if it is new. `add` takes its arguments as JSON text."""
        if key not in self.calls:
            self.calls[key] = self.begin("tool_call")
        return self.calls[key]

    def add(self, part: Part, piece: str) -> None:
        if self._half or not piece.isascii():
            piece = self._whole(piece)
        if piece:
            part.pieces.append(piece)
            self._deltas.append(Delta(part.kind, piece))

    def warn(self, code: str, message: str) -> None:
        self._emit(WarningLine(code, message))

    def flush(self) -> None:
        """Emit the deltas so far. Once for each network chunk is much quicker than once for each."""
        deltas, self._deltas = self._deltas, []
        if deltas:
            self._emit(*deltas)

    def blocks(self) -> list[Block]:
        self.close()
        return [block for part in self.parts if (block := self._block(part))]

    def metadata(self) -> Json:
        sources = [{"url": url, "title": title} for url, title in self.sources.items()]
        noted = {
            "served_model": self.served_model,
            "finish_reason": self.raw_finish,
            "paused": self.finish == "pause",
            "sources": sources,
            "state": self.state + self._placed(),
        }
        return {key: value for key, value in noted.items() if value}

    def _placed(self) -> list[Json]:
        """The entries that `yoke_py.provider.state` reads."""
        self.close()
        entries: list[Json] = []
        at = 0
        for index, part in enumerate([*self.parts, None]):
            entries += [{"at": at, "item": item} for item in self._kept.get(index, ())]
            if part and not part.blank:
                entries += [{"at": at, "kind": part.kind, "fields": part.fields}] if part.fields else []
                at += 1
        return entries + ([{"at": at, "resume": self.resume_token}] if self.finish == "pause" else [])

    def _block(self, part: Part) -> Block | None:
        written = "".join(part.pieces)
        if part.kind == "text":
            return TextBlock(written) if written else None
        if part.kind == "thinking":
            return (
                None if part.blank else ThinkingBlock(written, part.signature and well_formed(part.signature))
            )
        arguments, invalid = parse_arguments(written)
        if not written and self.finish in ("length", None) and part is self.parts[-1]:
            invalid = ""  # Cut off before its first argument, which looks like a call with none.
        return ToolCall(well_formed(part.id) or _fresh_id(), well_formed(part.name), arguments, invalid)

    def _whole(self, piece: str) -> str:
        """Servers cut between the two halves of a surrogate pair. Hold the first until the second comes."""
        piece, self._half = self._half + piece, ""
        if piece and "\ud800" <= piece[-1] <= "\udbff":
            piece, self._half = piece[:-1], piece[-1]
        return well_formed(piece)


def _fresh_id() -> str:
    return "y" + os.urandom(4).hex()
