"""A Markdown table, laid out once its rows are known."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from rich.text import Text

from yoke_py.ui.terminal.inline import PARSER, inline, styled
from yoke_py.ui.terminal.layout import wrapped

MOST_HELD = 50
GAP = 2
LEAST_COLUMN = 8
_RULE = re.compile(r"[ |:]*-[-|: ]*")
_BAR = re.compile(r"(?<!\\)\|")
Align = Literal["left", "center", "right"]
_ALIGN: dict[object, Align] = {"text-align:center": "center", "text-align:right": "right"}


@dataclass
class Table:
    """Any line with a bar in it may be a table's head. The next line tells."""

    held: tuple[str, ...]
    widths: tuple[int, ...] = ()
    """Those of the rows that a long table has already let go."""

    def takes(self, line: str) -> bool:
        return "|" in line and (len(self.held) > 1 or bool(_RULE.fullmatch(line)))

    def add(self, line: str, width: int) -> list[Text]:
        self.held += (_within_columns(line, len(_cells(self.held[0]))),)
        return self.finish(width) if len(self.held) > MOST_HELD else []

    def finish(self, width: int) -> list[Text]:
        cells, aligns = _parsed(self.held)
        if not cells:
            held, self.held = self.held, ()
            return [row for line in held for row in wrapped(inline(line), width)]
        self.held, headed = self.held[:2], bool(self.widths)
        wanted = [max(1, *(cell.cell_len for cell in column)) for column in zip(*cells, strict=True)]
        wanted = [max(pair) for pair in zip_longest(wanted, self.widths, fillvalue=0)]
        self.widths = _fitted(wanted, width - GAP * (len(wanted) - 1))
        head, *body = cells
        for cell in head:
            cell.stylize("bold")
        if any(got < min(want, LEAST_COLUMN) for got, want in zip(self.widths, wanted, strict=True)):
            if not (body or headed):  # A table with no rows still shows its headings.
                body = [[Text()] * len(head)]
            return _stacked(head, body, width)
        rule = Text((" " * GAP).join("─" * each for each in self.widths), "dim")
        rows = [] if headed else [*self._row(head, aligns), rule]
        return rows + [row for each in body for row in self._row(each, aligns)]

    def _row(self, cells: list[Text], aligns: list[Align]) -> list[Text]:
        rows = []
        for pieces in zip_longest(*map(wrapped, cells, self.widths), fillvalue=Text()):
            padded = [piece.copy() for piece in pieces]
            for piece, align, width in zip(padded, aligns, self.widths, strict=True):
                piece.align(align, width)
            rows.append(Text(" " * GAP).join(padded))
            rows[-1].rstrip()
        return rows


def _cells(line: str) -> list[str]:
    return _BAR.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))


def _within_columns(line: str, count: int) -> str:
    """Markdown drops the cells that a row has too many, as after a bar in `a | b`. Keep their text."""
    cells = _cells(line)
    return "|".join(["", *cells[: count - 1], "\\|".join(cells[count - 1 :]), ""]) if cells[count:] else line


def _parsed(lines: tuple[str, ...]) -> tuple[list[list[Text]], list[Align]]:
    """No cells, unless every line is part of one table."""
    tokens = PARSER.parse("\n".join(line.strip() for line in lines))
    if not tokens or tokens[0].type != "table_open" or tokens[0].map != [0, len(lines)]:
        return [], []
    cells: list[list[Text]] = []
    for token in tokens:
        if token.type == "tr_open":
            cells.append([])
        elif token.type == "inline":
            cells[-1].append(styled(token.children or []))
    return cells, [_ALIGN.get(t.attrs.get("style"), "left") for t in tokens if t.type == "th_open"]


def _fitted(wanted: list[int], room: int) -> tuple[int, ...]:
    """Narrow columns get what they want, and the wide ones share the rest."""
    widths = list(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[index] = min(wanted[index], room // (len(wanted) - done))
        room -= widths[index]
    return tuple(widths)


def _stacked(head: list[Text], body: list[list[Text]], width: int) -> list[Text]:
    """For a window too narrow for columns: each cell under the last, with its heading."""
    rows = []
    for cells in body:
        rows.append(Text("─" * min(width, 20), "dim"))
        for name, cell in zip(head, cells, strict=True):
            rows += wrapped(Text.assemble(name, ": " if name else "", cell), width)
    return rows
