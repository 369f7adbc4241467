"""HTML as text or Markdown."""

import math
import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = ("script", "style", "template", "noscript", "svg")
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
)
_BLOCKS = frozenset(
    {
        *("article", "aside", "blockquote", "br", "dd", "div", "dt", "figcaption", "footer", "header", "hr"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "li", "main", "nav", "p", "pre", "section", "title", "tr"),
    }
)
# markdownify recurses, holds the whole tree, and counts an item's siblings again for each item.
_MAX_DEPTH = 100
_MAX_TAGS = 40_000
_NUMBERED_ITEM = 20
"""How many tags an item of a numbered list counts as."""
_STEP = 2**15


class Reading(HTMLParser):
    """A page read once, in linear time, and only until it has given `wanted` characters of text."""

    def __init__(self, html: str, wanted: float = math.inf) -> None:
        super().__init__()
        self.title = ""
        self._pieces: list[str] = []
        self._open: list[str] = []
        self._unseen: str | None = None
        self._weight = self._depth = self._size = 0
        self._light = 0, 0
        """How much of the HTML, and of the pieces, a tree can be made of."""
        # Older parsers raise on an unknown `<![`, which to a browser is a comment.
        self._html = html.replace("<![", "<!-[") + "\n"
        start = 0
        # The steps grow, as a tag that never ends is read again at each. `close` is quadratic on those.
        while start < len(self._html) and self._size < wanted:
            if (end := self._html.find("<", start + max(_STEP, start // 4))) < 0:
                end = len(self._html)
            self.feed(self._html[start:end])
            if self._weight <= _MAX_TAGS and self._depth <= _MAX_DEPTH:
                self._light = end - len(self.rawdata), len(self._pieces)
            start = end
        self.whole = start == len(self._html)

    def text(self, first_piece: int = 0) -> str:
        lines = "".join(self._pieces[first_piece:]).split("\n")
        return "\n".join(line.strip(" ").replace("\xa0", " ").rstrip() for line in lines if line.strip())

    def markdown(self, url: str) -> str:
        """Links are made absolute. From where a page gets too large or too deep, it is plain text."""
        from bs4 import BeautifulSoup
        from markdownify import MarkdownConverter

        end, pieces = self._light
        # The wrapper keeps the library from warning that the markup looks like a URL or like XML.
        soup = BeautifulSoup(f"<div>{self._html[:end]}", "html.parser")
        for tag in soup.find_all(True):
            if tag.name in _UNSEEN:
                tag.clear()
            for attribute in {"href", "src"} & tag.attrs.keys():
                tag[attribute] = _absolute(str(tag[attribute]), url)
        converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
        return f"{converter.convert_soup(soup).rstrip()}\n{self.text(pieces)}".strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._weight += 1 + 100 * any(name == "colspan" and len(value or "") > 2 for name, value in attrs)
        self._weight += _NUMBERED_ITEM * (tag == "li" and "ol" in self._open)
        self._separate(tag)
        if tag in _UNSEEN and not self._unseen:
            self._unseen = tag
        if tag not in _VOID and len(self._open) <= _MAX_DEPTH:
            self._open.append(tag)
            self._depth = max(self._depth, len(self._open))

    def handle_endtag(self, tag: str) -> None:
        self._separate(tag)
        if tag == self._unseen:
            self._unseen = None
        if tag in self._open:
            while self._open.pop() != tag:
                pass

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._open[-1:] == ["title"] and not self.title:
            self.title = " ".join(data[:1000].split())
        self._size += sum(map(len, data.split()))
        # No-break spaces carry the indentation of code past the trimming of lines.
        self._pieces.append(data.replace(" ", "\xa0") if "pre" in self._open else re.sub(r"\s+", " ", data))

    def _separate(self, tag: str) -> None:
        if tag in _BLOCKS or tag in ("td", "th"):
            self._pieces.append("\n" if tag in _BLOCKS else " ")


def _absolute(link: str, url: str) -> str:
    """Empty for what nobody can fetch, such as an image written out as data."""
    with suppress(ValueError):
        if (whole := urljoin(url, link.strip())).startswith(("http://", "https://", "mailto:")):
            return whole
    return ""
