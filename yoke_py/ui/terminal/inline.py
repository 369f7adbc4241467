"""Emphasis, code and links within one line of Markdown."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.text import Text

from yoke_py.ui.text import printable

PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline blue"}
_ANY_MARK = re.compile(r"[*_~`\[<&\\]")
_NOT_EMPHASIS = re.compile(r"[A-Za-z0-9)*]\*.*|/\*+[/.].*|.__\w+")
"""From the character before the mark. Markdown would drop the marks of 2*3*4, a/*/b/* and __init__.py."""


def inline(source: str) -> Text:
    return styled(PARSER.parseInline(source)[0].children or []) if _ANY_MARK.search(source) else Text(source)


def styled(tokens: Sequence[Token]) -> Text:
    text = Text()
    opened: list[tuple[int, Token]] = []
    for token in tokens:
        if token.nesting > 0:
            opened.append((len(text), token))
        elif token.nesting < 0:
            start, opening = opened.pop()
            mark, before = opening.markup, text.plain[start - 1] if start else " "
            if mark and _NOT_EMPHASIS.fullmatch(before + mark + text.plain[start:]):
                text = Text.assemble(text[:start], mark, text[start:], mark)
                continue
            text.stylize(_STYLES.get(opening.tag, ""), start)
            if opening.tag == "a" and mark != "autolink":
                _address(text, start, str(opening.attrs["href"]))
        else:
            start = len(text)
            # An entity, such as &#13;, may have just become a control character.
            content = printable(token.content).replace("\n", " ").replace("\t", " ")
            text.append(content, "cyan" if token.type == "code_inline" else None)
            if token.type == "image":
                _address(text, start, str(token.attrs["src"]))
    return text


def _address(text: Text, start: int, url: str) -> None:
    """In the open, so that a link's words cannot pass it off as another."""
    if url and text.plain[start:] != url:
        text.append(f" ({printable(url)})", "dim")
