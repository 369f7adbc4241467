"""A terminal as rows that are written once, and below them a few live rows that are redrawn."""

import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from yoke_py.ui.terminal.layout import literal, wrapped

WIDEST = 120
NARROWEST = 10
# A terminal that knows mode 2026 shows a frame at once. Others ignore it.
_FRAME = "\x1b[?2026h{}\x1b[?2026l"
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
_DOWN, _UP, _SAVE, _RESTORE = "\x1bD", "\x1b[A", "\x1b7", "\x1b8"
_ERASE_RIGHT, _ERASE_BELOW = "\x1b[K", "\x1b[J"


class Screen:
    """Between frames the cursor rests where the live rows begin.

    So what another writer puts on the terminal, such as a warning or a question, is never drawn over, and a
    resized window cannot make the count of rows wrong.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._console = Console(file=file)
        self.styled = self._console.color_system is not None
        self.coloured = self.styled and not self._console.no_color
        self.redraws = file.isatty() and not self._console.is_dumb_terminal
        self._rows: list[str] = []
        self._live: list[str] = []
        self._gap = self._begun = False
        self.measure()

    def measure(self) -> None:
        size = os.get_terminal_size(self._file.fileno()) if self._file.isatty() else None
        columns, self._height = size if size and all(size) else self._console.size
        # The last column stays free: erasing from there would take the character in it.
        self.width = max(NARROWEST, min(columns - 1, WIDEST))

    def add(self, rows: Iterable[Text]) -> None:
        for row in rows:
            self._rows += [""] * self._gap + [self._encoded(row)]
            self._gap, self._begun = False, True

    def show(self, rows: Iterable[Text]) -> None:
        self.add(rows)
        self.draw()

    def say(self, text: str, style: str = "") -> None:
        self.measure()
        self.show(wrapped(literal(text, style), self.width))

    def gap(self) -> None:
        """One blank row, if a row came before and another follows."""
        self._gap = self._begun

    def draw(self, live: Sequence[Text] = ()) -> None:
        """Write the rows that were added, and replace the live ones."""
        rows, self._rows = self._rows, []
        if not self.redraws:
            return self._write("".join(f"{row}\n" for row in rows))
        shown = [""] * (self._gap and bool(live)) + [self._encoded(row) for row in live[-self._height :]]
        shown = shown[-max(1, self._height - 1) :]
        if not rows and shown == self._live:
            return None
        frame = "".join(f"{row}{_ERASE_RIGHT}\n" for row in rows)
        if shown:
            body = f"{_ERASE_RIGHT}\n".join(shown)
            # Scroll first, since a saved position does not move with the text.
            space = _DOWN * (len(shown) - 1) + _UP * (len(shown) - 1)
            frame = f"{_HIDE_CURSOR}{frame}{space}{_SAVE}{_NO_WRAP}{body}{_ERASE_BELOW}{_RESTORE}{_WRAP}"
        elif self._live:
            frame += _ERASE_BELOW + _SHOW_CURSOR
        self._live = shown
        return self._write(_FRAME.format(frame))

    def _write(self, text: str) -> None:
        if text:
            self._file.write(text)
            self._file.flush()

    def _encoded(self, row: Text) -> str:
        if not (self.styled and (row.spans or row.style)):
            return row.plain
        pieces = []
        # rich leaves out a text's own style unless it has spans, which joining gives it.
        for text, style, _ in Text.assemble(row).render(self._console):
            style = style if self.coloured or not style else style.without_color
            # The terminal's own sixteen colours suit its background, be that light or dark.
            pieces.append(style.render(text, color_system=ColorSystem.STANDARD) if style else text)
        return "".join(pieces)
