"""Markdown as it streams.

A parser of whole documents would read the answer again for each piece. Here each line is read once, and
only a bounded tail is ever held, so time is linear and the rows do not depend on how the text was cut.
"""

import re
from copy import copy

from rich.text import Text

from yoke_py.ui.lexers import lexer_for
from yoke_py.ui.terminal.code import Code
from yoke_py.ui.terminal.inline import inline
from yoke_py.ui.terminal.layout import beside, chopped, room, wrapped
from yoke_py.ui.terminal.table import Table
from yoke_py.ui.text import printable

LONGEST_LINE = 3000
DEEPEST = 8
QUOTE = 0
"""A container is this, or else a list item, known by the width of its marker."""
_QUOTE = re.compile(r" *> ?")
_ITEM = re.compile(r" *([-*+]|\d{1,9}[.)]) (?=.*\S)")
_RULE = re.compile(r"([-*_=])(?: *\1){2,}")
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +")
_BAR = ("▎ ", "dim")


class Markdown:
    def __init__(self, width: int, *, highlight: bool) -> None:
        self.width, self._highlight = width, highlight
        self._partial = ""
        self._containers: tuple[int, ...] = ()
        self._first = self._rest = Text()
        self._block: Code | Table | None = None
        self._carried: Text | None = None
        """The last row of a line too long to wait for, which its next piece goes on from."""
        self._blank: Text | None = None
        self._begun = False

    def feed(self, text: str) -> list[Text]:
        """The rows that nothing later can change."""
        rows = []
        lines = (self._partial + text).split("\n")
        for count, line in enumerate(lines, 1):
            start = 0
            while len(line) - start > LONGEST_LINE:
                end = _cut(line, start)
                rows += self._line(line[start:end], more=True)
                start = end
            if count < len(lines):
                rows += self._line(line[start:].removesuffix("\r"))
            else:
                self._partial = line[start:]
        return rows

    def preview(self) -> list[Text]:
        """What is held, as it would look if the text ended here."""
        twin = copy(self)
        twin._block = copy(self._block)
        if not twin._partial.strip(" `~#*-_=>|:+\r"):  # Not yet clear what these marks will be.
            twin._partial = ""
        return twin.finish()

    def finish(self) -> list[Text]:
        rows = self.feed("\n") if self._partial or self._carried is not None else []
        return rows + self._close()

    def _line(self, line: str, *, more: bool = False) -> list[Text]:
        line = printable(line).expandtabs(4)
        if self._carried is not None:
            return self._prose(Text.assemble(self._carried, inline(line)), more)
        kept, line = self._within(line)
        block = self._block
        # Models often leave the code in a list item unindented.
        if isinstance(block, Code) and QUOTE not in self._containers[kept:]:
            return self._close() if block.ends_at(line) else self._code(block.add(line))
        if isinstance(block, Table) and kept == len(self._containers) and block.takes(line) and not more:
            return self._placed(block.add(line, room(self.width, self._rest)))
        rows = self._close()
        line = self._enter(kept, line)
        if not line.strip():
            self._blank = self._rest
            return rows
        return rows + self._begin(line, more)

    def _within(self, line: str) -> tuple[int, str]:
        """How many of the open containers go on in this line, and what is left of it."""
        for index, container in enumerate(self._containers):
            indent = len(line) - len(line.lstrip(" "))
            if container == QUOTE and (quote := _QUOTE.match(line)):
                line = line[quote.end() :]
            elif container != QUOTE and (indent >= 2 or not line.strip()):
                line = line[min(indent, container) :]
            else:
                return index, line
        return len(self._containers), line

    def _enter(self, kept: int, line: str) -> str:
        containers = self._containers[:kept]
        first = _margin(containers)
        while len(containers) < DEEPEST and first.cell_len < self.width // 2:
            if found := _QUOTE.match(line):
                containers += (QUOTE,)
                first.append(*_BAR)
            elif (found := _ITEM.match(line)) and not _RULE.fullmatch(line.strip()):
                containers += (len(found[1]) + 1,)
                first.append("• " if len(found[1]) == 1 else f"{found[1]} ", "blue")
            else:
                break
            line = line[found.end() :]
        indent = len(line) - len(line.lstrip(" "))
        self._containers, self._first, self._rest = containers, first, _margin(containers)
        return line[indent:] if containers and indent < 4 else line

    def _begin(self, line: str, more: bool) -> list[Text]:
        if fence := _FENCE.match(line):
            lexer = lexer_for(fence[3].lower()) if self._highlight else None
            self._block = Code(fence[2], len(fence[1]), lexer)
            return []
        if _RULE.fullmatch(line.strip()):
            return self._placed([Text("─" * room(self.width, self._rest), "dim")])
        if heading := _HEADING.match(line):
            text = inline(line[heading.end() :].rstrip().removesuffix(f" {heading[1]}"))
            text.stylize("bold magenta" if len(heading[1]) < 3 else "bold")
            return self._prose(text, more)
        if line.startswith("    ") and not more:
            return self._placed(chopped(Text(line), room(self.width, self._rest)))
        if "|" in line and not more:
            self._block = Table((line,))
            return []
        return self._prose(inline(line), more)

    def _prose(self, text: Text, more: bool) -> list[Text]:
        spaced = text.plain.endswith(" ")
        text.rstrip()
        rows = wrapped(text, room(self.width, self._rest))
        self._carried = Text.assemble(rows.pop(), " " * spaced) if more else None
        return self._placed(rows)

    def _code(self, lines: list[Text]) -> list[Text]:
        width = room(self.width - 2, self._rest)
        return self._placed([Text.assemble("  ", row) for line in lines for row in chopped(line, width)])

    def _close(self) -> list[Text]:
        block, self._block = self._block, None
        if isinstance(block, Code):
            return self._code(block.finish())
        return self._placed(block.finish(room(self.width, self._rest))) if block else []

    def _placed(self, rows: list[Text]) -> list[Text]:
        if not rows:
            return []
        rows = beside(self._first, self._rest, rows) if self._containers else rows
        if self._blank is not None and self._begun:
            rows.insert(0, self._blank if self._blank.plain.strip() else Text())
        self._first, self._blank, self._begun = self._rest, None, True
        return rows


def _margin(containers: tuple[int, ...]) -> Text:
    return Text.assemble(*(_BAR if each == QUOTE else " " * each for each in containers))


def _cut(line: str, start: int) -> int:
    """After a sentence if possible, where emphasis is least likely to be open."""
    end = start + LONGEST_LINE
    for mark in (". ", " "):
        if (at := line.rfind(mark, start + LONGEST_LINE // 2, end)) > 0:
            return at + len(mark)
    return end
