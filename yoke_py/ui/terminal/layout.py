"""Text cut into rows that fit a width."""

from collections.abc import Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from yoke_py.ui.text import printable

LEAST_ROOM = 4
_WRAPPER = Console()


def literal(text: str, style: str = "") -> Text:
    """Neither rich's markup nor an escape sequence means anything in it."""
    return Text.assemble((printable(text).expandtabs(4), style))


def room(width: int, margin: Text) -> int:
    return max(LEAST_ROOM, width - margin.cell_len)


def wrapped(text: Text, width: int) -> list[Text]:
    """Broken between words."""
    if text.cell_len <= width and "\n" not in text.plain:
        return [text]
    rows = list(text.wrap(_WRAPPER, width, overflow="fold"))
    for row in rows:
        row.rstrip()
    return rows


def chopped(line: Text, width: int) -> list[Text]:
    """Broken at the edge, with every space kept."""
    if line.cell_len <= width:
        return [line]
    ends = [0]
    for piece in chop_cells(line.plain, width)[:-1]:
        ends.append(ends[-1] + len(piece))
    return list(line.divide(ends[1:]))


def clipped(line: Text, width: int) -> Text:
    line = line.copy()
    line.truncate(max(1, width), overflow="ellipsis")
    return line


def beside(first: Text, rest: Text, rows: Sequence[Text]) -> list[Text]:
    """The rows with a margin, which is another for the first of them."""
    return [Text.assemble(rest if index else first, row) for index, row in enumerate(rows)]


def marked(mark: str, style: str, text: Text, width: int) -> list[Text]:
    """A paragraph that hangs from a mark."""
    rest = Text(" " * (cell_len(mark) + 1))
    return beside(Text.assemble((mark, style), " "), rest, wrapped(text, room(width, rest)))


def columns(rows: Sequence[tuple[Text, Text]], width: int) -> list[Text]:
    """Names with what is said of each, side by side if there is room."""
    left = max((name.cell_len for name, _ in rows), default=0) + 4
    indent = Text(" " * (left if left < width * 0.6 else 4))
    laid_out = []
    for name, text in rows:
        head, body = Text.assemble("  ", name), wrapped(text, room(width, indent))
        if head.cell_len < indent.cell_len:
            head.pad_right(indent.cell_len - head.cell_len)
            laid_out += beside(head, indent, body)
        else:
            laid_out += [*wrapped(head, width), *beside(indent, indent, body)]
    return laid_out
