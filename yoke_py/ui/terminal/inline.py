"""Emphasis, code and links within one line of Markdown."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.text import Text

from yoke_py.ui.text import printable

PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline blue"}


def inline(source: str) -> Text:
    return styled(PARSER.parseInline(source)[0].children or [])


def styled(tokens: Sequence[Token]) -> Text:
    text = Text()
    opened: list[tuple[int, Token]] = []
    for token in tokens:
        if token.nesting > 0:
            opened.append((len(text), token))
        elif token.nesting < 0:
            start, opening = opened.pop()
            text.stylize(_STYLES.get(opening.tag, ""), start)
            if opening.tag == "a" and opening.markup != "autolink":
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
