"""A fenced code block, highlighted a few lines at a time."""

from dataclasses import dataclass
from functools import cache

from pygments.lexer import Lexer
from pygments.token import (
    Comment,
    Generic,
    Keyword,
    Name,
    Number,
    Operator,
    String,
    _TokenType,
    is_token_subtype,
)
from rich.text import Span, Text

BATCH = 64
AHEAD = 16
"""Lines are let go once as many have followed, which is how far a lexer gets to look ahead."""
MOST_HELD = 2 * BATCH
MOST_CHARACTERS = 16_000
_STYLES = {
    Comment: "dim italic",
    Comment.Preproc: "magenta",
    Keyword: "magenta",
    Keyword.Type: "cyan",
    Operator.Word: "magenta",
    String: "green",
    Number: "yellow",
    Name.Builtin: "cyan",
    Name.Function: "blue",
    Name.Class: "yellow",
    Name.Decorator: "yellow",
    Name.Tag: "blue",
    Name.Attribute: "cyan",
    Name.Variable: "cyan",
    Generic.Inserted: "green",
    Generic.Deleted: "red",
    Generic.Heading: "bold",
    Generic.Subheading: "cyan",
    Generic.Prompt: "dim",
}


@dataclass
class Code:
    fence: str
    indent: int
    lexer: Lexer | None
    held: tuple[str, ...] = ()

    def ends_at(self, line: str) -> bool:
        mark = line.strip()
        near = len(line) - len(line.lstrip()) < self.indent + 4
        return near and mark.startswith(self.fence) and not mark.strip(self.fence[0])

    def add(self, line: str) -> list[Text]:
        """The lines whose colours are now settled."""
        self.held += (line[: self.indent].lstrip() + line[self.indent :],)
        if not self.lexer or sum(map(len, self.held)) > MOST_CHARACTERS:
            return self.finish()
        if len(self.held) % BATCH:
            return []
        lines, breaks = _highlighted(self.held, self.lexer)
        ready = len(self.held) - AHEAD
        cut = max((at for at in breaks if at <= ready), default=ready if ready >= MOST_HELD else 0)
        self.held = self.held[cut:]
        return lines[:cut]

    def finish(self) -> list[Text]:
        held, self.held = self.held, ()
        return _highlighted(held, self.lexer)[0] if self.lexer else [Text(line) for line in held]


def _highlighted(held: tuple[str, ...], lexer: Lexer) -> tuple[list[Text], list[int]]:
    """The lines, and the counts of lines after which no string or comment is open."""
    source = "".join(f"{line}\n" for line in held)
    tokens = [(kind, value) for _, kind, value in lexer.get_tokens_unprocessed(source)]
    if "".join(value for _, value in tokens) != source:  # Some lexers drop what they do not understand.
        return [Text(line) for line in held], [len(held) - AHEAD]
    lines, breaks, column = list[Text](), [], 0
    spans: list[Span] = []
    for kind, value in tokens:
        style = _style(kind)
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append(Text(held[len(lines)], spans=spans))
                spans, column = [], 0
                if not _spans_lines(kind):
                    breaks.append(len(lines))
            start, column = column, column + len(piece)
            if style and piece:
                joins = spans and spans[-1][1:] == (start, style)
                spans.append(Span(spans.pop().start if joins else start, column, style))
    return lines, breaks


@cache
def _style(kind: _TokenType) -> str | None:
    return _STYLES.get(kind) or (_style(kind.parent) if kind.parent else None)


@cache
def _spans_lines(kind: _TokenType) -> bool:
    return bool(is_token_subtype(kind, String) or is_token_subtype(kind, Comment.Multiline))
