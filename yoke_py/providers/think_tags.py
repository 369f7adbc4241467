"""Open models write their reasoning into the answer, inside a leading <think> tag."""

from collections.abc import Callable

from yoke_py.provider.draft import Draft

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """Call `write` with each piece of text, and `end` after the last."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._held = draft, ""
        self._repeated = False
        self.write: Callable[[str], None] = self._before

    def end(self) -> None:
        self._draft.write("thinking" if self.write == self._inside else "text", self._held)
        self._held = ""

    def _before(self, piece: str) -> None:
        self._held += piece
        start = self._held.lstrip()
        if start.startswith(OPEN):
            # Some servers send the reasoning in its own field, and then again in the tag.
            self._repeated = any(part.kind == "thinking" for part in self._draft.parts)
            self._held, self.write = "", self._inside
            self._inside(start.removeprefix(OPEN))
        elif not OPEN.startswith(start) or len(self._held) > 1000:
            self.end()
            self.write = self._draft.text

    def _inside(self, piece: str) -> None:
        thought, closed, rest = (self._held + piece).partition(CLOSE)
        held = 0 if closed else next((n for n in range(len(CLOSE), 0, -1) if thought.endswith(CLOSE[:n])), 0)
        self._held = thought[len(thought) - held :]
        if not self._repeated:
            self._draft.thinking(thought[: len(thought) - held])
        if closed:
            self.write = self._after
            self._after(rest)

    def _after(self, piece: str) -> None:
        if piece := piece.lstrip():
            self.write = self._draft.text
            self.write(piece)
