"""A model's Markdown as HTML that runs nothing and loads nothing."""

from collections.abc import Sequence
from typing import Any

import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments.formatters import HtmlFormatter

from yoke_py.ui.html.tree import Node, escape
from yoke_py.ui.lexers import lexer_for
from yoke_py.ui.text import printable

MAX_HIGHLIGHTED = 30_000
"""Characters in a block of code. Some lexers take quadratic time."""
MAX_NESTING = 32
"""A level of a list counts twice. A run of brackets takes time in proportion to this."""
SHORT_TAIL = 2_000
GROWTH = 16


def _is_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "mailto:"))


def link_tag(url: str) -> str:
    """An address of any other kind, such as a relative one, leads nowhere."""
    leads = f' href="{escape(url)}" target="_blank" rel="noopener noreferrer"' if _is_link(url) else ""
    return f'<a{leads} title="{escape(url)}">'


def markdown(text: str) -> str:
    tokens = _parser.parse(printable(text))
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # markdown-it has dropped what follows.
        return f'<p class="plain">{escape(text)}</p>'
    return _rendered(tokens)


class Growing:
    """Markdown that is still being written, shown in time that is linear in its length.

    Finished blocks are rendered once. The last block is rendered again while it is short, and later only
    when it has grown by a share of its length; what comes in between is added as plain text.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._settled, self._tail = node.add("div", "part"), node.add("div", "part")
        self._pieces: list[str] = []
        self._shown = self._open_from = 0
        self._rendered = self._unrendered = 0

    def write(self, piece: str) -> None:
        self._pieces.append(piece)

    def show(self) -> None:
        if not (new := "".join(self._pieces[self._shown :])):
            return
        self._unrendered += len(new)
        if self._rendered <= SHORT_TAIL + GROWTH * self._unrendered:
            self._render()
        else:
            self._tail.write(new)
        self._shown = len(self._pieces)

    def finish(self) -> None:
        self._node.fill(markdown("".join(self._pieces)))

    def _render(self) -> None:
        lines = "".join(self._pieces[self._open_from :]).split("\n")
        tokens = _parser.parse(printable("\n".join(lines)))
        # An unfinished line may yet turn out to belong to the block above it.
        starts = [
            (index, token.map[0])
            for index, token in enumerate(tokens)
            if token.level == 0 and token.map and token.map[0] < len(lines) - 1
        ]
        index, line = starts[-1] if starts else (0, 0)
        self._settled.append(_rendered(tokens[:index]))
        self._tail.fill(_rendered(tokens[index:]))
        tail = "\n".join(lines[line:])
        self._pieces[self._open_from :] = ["".join(f"{each}\n" for each in lines[:line]), tail]
        self._open_from += 1
        self._rendered, self._unrendered = len(tail), 0


def _rendered(tokens: Sequence[Token]) -> str:
    return str(_parser.renderer.render(tokens, _parser.options, {}))


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """Empty tells markdown-it to escape the code itself."""
    lexer = lexer_for(language) if language and len(code) <= MAX_HIGHLIGHTED else None
    return pygments.highlight(code, lexer, _formatter) if lexer else ""


def _link_open(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return link_tag(str(tokens[index].attrs["href"]))


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Loading it would send its address, and whatever the model put there, to a stranger."""
    image = tokens[index]
    label = f"image: {image.content}" if image.content else "image"
    return f"{link_tag(str(image.attrs['src']))}[{escape(label)}]</a>"


def _cell_open(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """The content security policy forbids the `style` attribute that markdown-it would write."""
    side = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{side}">' if side else f"<{tokens[index].tag}>"


_formatter: "HtmlFormatter[str]" = HtmlFormatter(nowrap=True)
_parser = MarkdownIt("js-default", {"html": False, "maxNesting": MAX_NESTING, "highlight": _highlighted})
_parser.add_render_rule("link_open", _link_open)
_parser.add_render_rule("image", _image)
_parser.add_render_rule("th_open", _cell_open)
_parser.add_render_rule("td_open", _cell_open)
